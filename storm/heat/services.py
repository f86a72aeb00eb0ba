"""A template's services, in the form that the API takes and shows."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from storm.client import Document
from storm.model import catalogue
from storm.model.service_type import ServiceType

#: What YAML reads as true and false. The first pair is StorM's own.
_SWITCHES = (('on', 'off'), ('true', 'false'), ('yes', 'no'))

GetType = Callable[[str], Document]


def for_api(
    services: Iterable[Mapping[str, Any]] | None, get_type: GetType
) -> list[Document]:
    """Give each option a list of texts, and drop those that have none."""
    return [
        _service(each['name'], each['options'] or {}, get_type)
        for each in services or ()
    ]


def stores(services: Iterable[Mapping[str, Any]] | None) -> list[ServiceType]:
    """Give the built-in types among them that keep a store."""
    names = {each['name'] for each in services or ()}
    return [k for k in catalogue.BUILT_IN if k.stores and k.name in names]


def _service(
    name: str, options: Mapping[str, Any], get_type: GetType
) -> Document:
    def text(key: str, value: Any) -> Any:
        if isinstance(value, bool):
            true, false = _switch(get_type(name), key)
            return true if value else false
        if (name, key) == ('cache', 'shares') and isinstance(value, int):
            return _sexagesimal(value)
        # Anything else that is not text is for the API to refuse.
        return str(value) if isinstance(value, int | float) else value

    lists = {
        key: value if isinstance(value, list) else [value]
        for key, value in options.items()
        if value not in (None, [])
    }
    return {
        'name': name,
        'options': {
            key: [text(key, value) for value in values]
            for key, values in lists.items()
        },
    }


def _sexagesimal(number: int) -> str:
    """YAML reads 25:50:25 as a number in base 60."""
    if number < 60 * 60:
        return str(number)
    return f'{number // 3600}:{number // 60 % 60}:{number % 60}'


def _switch(kind: Document, key: str) -> tuple[str, str]:
    """Give the words for true and false that an option takes."""
    choices = {each['name']: each.get('choices') for each in kind['options']}
    offered = set(choices.get(key) or ())
    return next(
        (pair for pair in _SWITCHES if offered & {*pair}), _SWITCHES[0]
    )
