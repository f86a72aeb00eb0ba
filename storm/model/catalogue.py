"""The services StorM knows, and the options each one takes."""

import dataclasses
import re

from storm.model import errors
from storm.model.service import Service

MAX_PASSPHRASE_BYTES = 8192
#: Random bytes in a passphrase that StorM makes. It is written in hex.
KEY_BYTES = 32


@dataclasses.dataclass(frozen=True)
class Option:
    """An option a tenant may set; ``pattern`` matches a whole value."""

    name: str
    description: str
    pattern: str
    expected: str
    repeatable: bool = False


@dataclasses.dataclass(frozen=True)
class ServiceType:
    name: str
    description: str
    options: tuple[Option, ...] = ()
    #: Options that name a file or a URL. They are for storm-relay alone: in
    #: a chain they would let a tenant point a box at anything.
    local_options: tuple[str, ...] = ()
    #: Whether this release can run it.
    available: bool = False
    #: Whether the volume is unreadable without the service.
    formats: bool = False
    needs_key: bool = False
    #: Bytes of the volume that its format takes.
    overhead: int = 0

    def check(self, service: Service) -> None:
        """Refuse options that a tenant cannot give this service."""
        for key, value in service.options:
            option = self._option(key)
            if not re.fullmatch(option.pattern, value):
                raise errors.InvalidService(
                    f'{self.name}: {key} must be {option.expected}, '
                    f'not {value!r}'
                )
            if not option.repeatable and len(service.values(key)) > 1:
                raise errors.InvalidService(
                    f'{self.name}: {key} can be given only once'
                )

    def _option(self, key: str) -> Option:
        if key in self.local_options:
            raise errors.InvalidService(
                f'{self.name}: {key} names a local file or a URL, so it is '
                'for storm-relay alone; in a chain StorM supplies it'
            )
        for option in self.options:
            if option.name == key:
                return option
        known = ', '.join(option.name for option in self.options)
        raise errors.InvalidService(
            f'{self.name} has no option {key!r}; it takes {known}'
        )


def _choice(name: str, description: str, *values: str) -> Option:
    return Option(name, description, '|'.join(values), ' or '.join(values))


def _count(name: str, description: str) -> Option:
    return Option(name, description, '[1-9][0-9]?', 'a number from 1 to 99')


def _size(name: str, description: str) -> Option:
    pattern = '[1-9][0-9]{0,18}[KMGT]?'
    return Option(name, description, pattern, 'a size such as 512M')


def _paths(name: str, description: str) -> Option:
    return Option(
        name, description, r'[^\x00]+', 'a path or a glob', repeatable=True
    )


SERVICE_TYPES = (
    ServiceType(
        'encrypt',
        'Encrypts the volume as LUKS2, with AES-256-XTS.',
        options=(
            _choice(
                'sector-size',
                'Bytes in a cipher sector, fixed when a volume is formatted '
                '(default 512).',
                '512',
                '4096',
            ),
            _choice(
                'discard',
                'Pass discards to the storage, which shows it what is unused '
                '(default off).',
                'on',
                'off',
            ),
        ),
        local_options=('key-file',),
        available=True,
        formats=True,
        needs_key=True,
        overhead=16 * 1024 * 1024,
    ),
    ServiceType(
        'monitor',
        'Reports access to files.',
        options=(
            _paths('watch', 'Files whose use is reported.'),
            _paths('alert', 'Files whose use raises an alert.'),
        ),
        local_options=('rules',),
    ),
    ServiceType(
        'replicate',
        'Keeps copies of the volume.',
        options=(
            _count('copies', 'Number of copies, the original included.'),
            _paths('only', 'Copy only these files.'),
        ),
        local_options=('replica', 'state'),
    ),
    ServiceType(
        'cache',
        'Caches blocks in the middle-box.',
        options=(
            _size('size', 'Size of the cache.'),
            _choice('policy', 'What to keep.', 'insight', 'lru'),
        ),
        local_options=('file',),
    ),
    ServiceType(
        'dedup',
        'Stores equal blocks once.',
        options=(
            _size('size', 'Size of the volume as exported.'),
            _size('index-memory', 'Memory for the index.'),
        ),
        formats=True,
    ),
    ServiceType(
        'disperse',
        'Spreads the volume over several, with parity.',
        options=(
            _count('members', 'Number of member volumes.'),
            _count('parity', 'Members that may be lost.'),
            _size('size', 'Size of the volume as exported.'),
        ),
        local_options=('member',),
        formats=True,
    ),
)

_BY_NAME = {kind.name: kind for kind in SERVICE_TYPES}


def get(name: str) -> ServiceType:
    if name not in _BY_NAME:
        raise errors.NotFound(
            f'there is no service type {name!r}; '
            f'the types are {", ".join(sorted(_BY_NAME))}'
        )
    return _BY_NAME[name]
