"""The store of ``dedup`` or ``disperse``: its size, and how it stands."""

from collections.abc import Mapping
import dataclasses
import enum
from typing import Any, Self

from storm.model import errors
from storm.model.service import Service

#: As large as a store's volume can be.
MAX_BYTES = 4 << 50
_UNITS = 'KMGT'
_INDEX_MEMORY = range(64 << 10, (64 << 30) + 1)


class StoreHealth(enum.StrEnum):
    HEALTHY = 'healthy'
    #: It is full, lacks a member, or fails at its upkeep.
    DEGRADED = 'degraded'
    #: Nothing can be written.
    STALLED = 'stalled'
    #: No relay speaks for it.
    UNKNOWN = 'unknown'


@dataclasses.dataclass(frozen=True, kw_only=True)
class Store:
    """What a relay last said of a volume's store. The bytes may be old."""

    #: The names of the services that keep one, the topmost first.
    services: tuple[str, ...]
    health: StoreHealth = StoreHealth.UNKNOWN
    reason: str | None = None
    #: The room for data, and how much of it is taken.
    bytes_capacity: int | None = None
    bytes_used: int | None = None
    #: What the volume and its versions hold, and how much of that takes no
    #: room, being equal to another block.
    bytes_mapped: int | None = None
    bytes_saved: int | None = None
    #: Says so if the loss of one back end would be more than parity covers.
    shared_backend: str | None = None

    def to_dict(self) -> dict[str, Any]:
        return dataclasses.asdict(self) | {'services': list(self.services)}

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        typed = {
            'services': tuple(data['services']),
            'health': StoreHealth(data['health']),
        }
        return cls(**{**data, **typed})


def option_bytes(service: Service, key: str) -> int | None:
    """Read an option such as ``size=512M``, if it is given."""
    for text in service.values(key):
        shift = 10 * (_UNITS.find(text[-1]) + 1)
        return int(text.rstrip(_UNITS)) << shift
    return None


def room_for(data: int) -> int:
    """Tell what a store takes at most to hold data, and to go on writing."""
    return data * 5 // 4 + (48 << 20)


def check(service: Service) -> None:
    """Refuse what the pattern of no single option can."""
    size = option_bytes(service, 'size')
    block = option_bytes(service, 'block-size') or 4096
    if size and (size % block or size > MAX_BYTES):
        raise errors.InvalidService(
            f'{service.name}: size must be a multiple of {block >> 10}K, and '
            f'at most {MAX_BYTES >> 40}T'
        ).at('options', 'size')
    memory = option_bytes(service, 'index-memory')
    if memory and memory not in _INDEX_MEMORY:
        raise errors.InvalidService(
            f'{service.name}: index-memory must be from 64K to 64G'
        ).at('options', 'index-memory')
