"""A tenant's own service, and what its plugin says about itself."""

import dataclasses
import re
from typing import Any, Self, TypeVar

from storm.model import errors
from storm.model.resources import Resource
from storm.model.service_type import BOX
from storm.model.service_type import Option
from storm.model.service_type import ServiceType

VERSION = 1
MAX_OPTIONS = 64
MAX_CHOICES = 64
MAX_TEXT = 1024
#: Bytes that an import adds for a plugin's format, whose size is not declared.
FORMAT_ALLOWANCE = 16 * 1024 * 1024

_OPTION_NAME = re.compile(r'[A-Za-z0-9][A-Za-z0-9_.-]{0,63}')
_OPTION_FIELDS = 'name', 'description', 'default', 'required', 'repeatable'

T = TypeVar('T')


@dataclasses.dataclass(frozen=True, kw_only=True)
class Declaration:
    """The answer of ``storm-relay --describe``."""

    name: str
    description: str = ''
    options: tuple[Option, ...] = ()
    formats: bool = False
    transforms: bool = False
    passive: bool = False
    #: Earlier relays leave these out.
    needs_plaintext: bool = False
    uses_classes: bool = False

    @classmethod
    def from_dict(cls, document: object) -> Self:
        """Read the answer, which comes from a box and so may be anything.

        :raises InvalidService: with a reason that is fit to show.
        """
        if (version := _field(document, 'version', int)) != VERSION:
            raise _bad(
                f'is of version {version}, and this release reads {VERSION}'
            )
        options = tuple(map(_option, _list(document, 'options', MAX_OPTIONS)))
        if len({option.name for option in options}) < len(options):
            raise _bad('names an option twice')
        return cls(
            name=_field(document, 'name', str),
            description=_text(document, 'description') or '',
            options=options,
            formats=_field(document, 'formats', bool),
            transforms=_field(document, 'transforms', bool),
            passive=_field(document, 'passive', bool),
            needs_plaintext=_get(document, 'needs_plaintext') is True,
            uses_classes=_get(document, 'uses_classes') is True,
        )

    def to_dict(self) -> dict[str, Any]:
        options = [
            {name: getattr(option, name) for name in _OPTION_FIELDS}
            | {'choices': list(option.choices) or None}
            for option in self.options
        ]
        return {'version': VERSION, **vars(self), 'options': options}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Plugin(Resource):
    """A shared object in an image, registered as a project's service type.

    It is ACTIVE once it has its declaration, and never changes after that.
    """

    name: str
    description: str = ''
    path: str
    #: The compute driver's id of the image. None is StorM's own.
    image: str | None = None
    declaration: Declaration | None = None

    @property
    def service_type(self) -> ServiceType:
        declared = self.declaration or Declaration(name=self.name)
        return ServiceType(
            self.name,
            self.description or declared.description,
            options=declared.options,
            available=self.declaration is not None,
            formats=declared.formats,
            transforms=declared.transforms,
            passive=declared.passive,
            needs_plaintext=declared.needs_plaintext,
            uses_classes=declared.uses_classes,
            overhead=FORMAT_ALLOWANCE if declared.formats else 0,
            path=self.path,
            image=self.image,
        )


def _option(document: object) -> Option:
    name = _field(document, 'name', str)
    if name == BOX.name:
        raise _bad(f'has an option {name!r}, a name that StorM reserves')
    if not _OPTION_NAME.fullmatch(name):
        raise _bad(
            f'has an option {name!r}; a name has at most 64 letters, digits, '
            'dots, dashes and underscores, and begins with a letter or digit'
        )
    choices = _list(document, 'choices', MAX_CHOICES)
    return Option(
        name,
        _text(document, 'description') or '',
        choices=tuple(_checked(each, 'choices', str) for each in choices),
        default=_text(document, 'default'),
        required=_field(document, 'required', bool),
        repeatable=_field(document, 'repeatable', bool),
    )


def _get(document: object, key: str) -> object:
    if not isinstance(document, dict):
        raise _bad('is malformed: an object is expected')
    return document.get(key)


def _field(document: object, key: str, kind: type[T]) -> T:
    return _checked(_get(document, key), key, kind)


def _text(document: object, key: str) -> str | None:
    return None if _get(document, key) is None else _field(document, key, str)


def _list(document: object, key: str, most: int) -> list[object]:
    items = [] if _get(document, key) is None else _field(document, key, list)
    if len(items) > most:
        raise _bad(f'has more than {most} {key}')
    return items


def _checked(value: object, key: str, kind: type[T]) -> T:
    if not isinstance(value, kind):
        raise _bad(f'has no valid "{key}"')
    if isinstance(value, str):
        if len(value) > MAX_TEXT:
            raise _bad(f'has more than {MAX_TEXT} characters in "{key}"')
        if re.search(r'[\x00\ud800-\udfff]', value):
            raise _bad(f'has something other than text in "{key}"')
    return value


def _bad(complaint: str) -> errors.InvalidService:
    return errors.InvalidService(f"the plugin's declaration {complaint}")
