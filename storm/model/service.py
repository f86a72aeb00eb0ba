"""One service with its options, and the ``NAME,KEY=VALUE`` syntax."""

from collections.abc import Mapping, Sequence
import dataclasses
import re
from typing import Any, Self

from storm.model import errors

# Commas pair up from the left: ",,," is a literal comma, then a separator.
_FIELD = re.compile(r'((?:[^,]|,,)*),?')


@dataclasses.dataclass(frozen=True)
class Service:
    """A function in the data path. A key of ``options`` may repeat."""

    name: str
    options: tuple[tuple[str, str], ...] = ()

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read ``NAME[,KEY=VALUE]...``, where ``,,`` is a literal comma."""
        name, *fields = _split(text)
        if not name:
            raise errors.InvalidService(f'{text!r} does not name a service')
        options = []
        for field in fields:
            key, equals, value = field.partition('=')
            if not key or not equals:
                raise errors.InvalidService(
                    f'{name}: expected KEY=VALUE, not {field!r}'
                )
            options.append((key, value))
        return cls(name, tuple(options))

    @classmethod
    def from_dict(cls, document: Mapping[str, Any]) -> Self:
        """Read what :meth:`to_dict` wrote; one value needs no list."""
        options: Mapping[str, str | Sequence[str]]
        options = document.get('options', {})
        return cls(
            document['name'],
            tuple(
                (key, value)
                for key, values in sorted(options.items())
                for value in ([values] if isinstance(values, str) else values)
            ),
        )

    def to_dict(self) -> dict[str, Any]:
        options = {key: self.values(key) for key, _ in self.options}
        return {'name': self.name, 'options': options}

    def values(self, key: str) -> list[str]:
        return [value for name, value in self.options if name == key]

    def place(self, key: str, value: str | None = None) -> list[str | int]:
        """Lead to an option in :meth:`to_dict`, or to one of its several."""
        values = self.values(key)
        if value is None or len(values) < 2:
            return ['options', key]
        return ['options', key, values.index(value)]

    def __str__(self) -> str:
        """Give the form that :meth:`parse` and storm-relay read."""
        fields = [self.name, *(f'{k}={v}' for k, v in self.options)]
        return ','.join(field.replace(',', ',,') for field in fields)


def _split(text: str) -> list[str]:
    fields = []
    for match in _FIELD.finditer(text):
        fields.append(match[1].replace(',,', ','))
        if match[0] == match[1]:
            break
    return fields
