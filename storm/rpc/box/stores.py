"""A volume's topmost store: its space, its versions, and what it leaks."""

from collections.abc import Mapping
import dataclasses
import enum
from typing import Any, Self
import uuid

from storm.rpc.box import members
from storm.rpc.box import protocol

#: The services that keep a store, in the order that a stack has them.
STORE_SERVICES = 'dedup', 'disperse'
#: The name of the version that a store's own volume serves.
FIRST_VERSION = 'main'
VERSION_PATTERN = r'^[A-Za-z0-9._:-]{1,63}\Z'
#: Where a box exports clones to their relays.
EXPORT_HOST = '127.0.0.1'


@dataclasses.dataclass(frozen=True, kw_only=True)
class Clone:
    """Makes a volume a version of another volume's store, in the same box.

    The version's name is the volume's ``binding_id``, and its ``services``
    are only those above the store. The box exports the version just where the
    volume's ``url`` says, on :data:`EXPORT_HOST`, to that URL's user with the
    ``backend_secret``.

    The task ``format`` makes the version unless it exists, and ``erase``
    deletes it. Leaving the volume out deletes nothing.
    """

    #: The ``binding_id`` of the volume that has the store.
    store: str
    #: For the task ``format``: what the version starts as.
    snapshot: str | None = None
    #: A served version grows to this many bytes, if it has fewer, before
    #: ``rescanned`` is reported. The services above take their part of it.
    size: int = 0

    def __post_init__(self) -> None:
        if str(uuid.UUID(self.store)) != self.store:
            raise ValueError('a store is named by the id of its binding')
        if self.snapshot is not None:
            protocol.check_names(self.snapshot, pattern=VERSION_PATTERN)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Rollback:
    snapshot: str
    #: The one that the version is to have: its present one, plus 1. Record it
    #: before ordering, so that a repeat undoes no later write.
    generation: int

    def __post_init__(self) -> None:
        protocol.check_names(self.snapshot, pattern=VERSION_PATTERN)


@dataclasses.dataclass(frozen=True, kw_only=True)
class StoreStatus:
    #: Those of :data:`STORE_SERVICES` that the volume has.
    services: tuple[str, ...]
    #: The worst of theirs. A store that is full is degraded.
    health: members.Health = members.Health.HEALTHY
    reason: str | None = None
    #: Writes fail for want of room.
    full: bool = False
    #: These are of the topmost store, before parity. While they keep
    #: changing, the last three are up to a minute old.
    bytes_capacity: int = 0
    bytes_used: int = 0
    bytes_mapped: int = 0
    bytes_saved: int = 0
    #: Is another whenever the tree of versions is. It does not count up.
    revision: int = 0
    version_count: int = 1
    #: How often the first version has been rolled back.
    generation: int = 0
    #: The clones that are exported just now.
    exports: tuple[str, ...] = ()


class VersionKind(enum.StrEnum):
    VOLUME = 'volume'
    SNAPSHOT = 'snapshot'


@dataclasses.dataclass(frozen=True, kw_only=True)
class Version:
    name: str
    kind: VersionKind
    #: The snapshot that it descends from.
    parent: str | None = None
    #: The version that it was made of, unless that has been deleted.
    origin: str | None = None
    #: When it was made, in ms since 1970, by the caller's clock.
    time_ms: int = 0
    #: With whatever the services above the store keep in it.
    size: int = 0
    generation: int = 0


@dataclasses.dataclass(frozen=True, kw_only=True)
class Versions:
    """All of a store's, each after its parent."""

    #: As in :class:`StoreStatus`.
    revision: int = 0
    versions: tuple[Version, ...] = ()

    def find(self, name: str) -> Version | None:
        return next((v for v in self.versions if v.name == name), None)


class Basis(enum.StrEnum):
    """How much a measurement of leakage could learn."""

    #: Where the files lie.
    PLACEMENT = 'placement'
    #: Only their sizes, so there are figures by the model alone.
    SIZES = 'sizes'
    #: Nothing of files.
    BLOCKS = 'blocks'


@dataclasses.dataclass(frozen=True, kw_only=True)
class Leak:
    """What so many captured members reveal, in parts per billion."""

    captured: int
    blocks_ppb: int
    worst_blocks_ppb: int
    #: The files that leak whole, and their share of the bytes, by placement
    #: and by the model. Each is None if the basis does not give it.
    files_ppb: int | None = None
    bytes_ppb: int | None = None
    model_files_ppb: int | None = None
    model_bytes_ppb: int | None = None


@dataclasses.dataclass(frozen=True, kw_only=True)
class Spread:
    """The files that lie on exactly so many members."""

    members: int
    files: int
    bytes: int


@dataclasses.dataclass(frozen=True, kw_only=True)
class Leakage:
    """A finished measurement. The manual's page on leakage has the fields."""

    #: In ms since 1970, by the caller's clock.
    time_ms: int = 0
    basis: Basis = Basis.PLACEMENT
    encrypted: bool = False
    transforms: tuple[str, ...] = ()
    #: ``full``, ``partial`` or ``none``.
    coverage: str = 'full'
    coverage_reason: str | None = None
    members: int = 0
    parity: int = 0
    block_size: int = 4096
    files: int = 0
    bytes: int = 0
    files_left_out: int = 0
    #: One for each number of members, from 1.
    rows: tuple[Leak, ...] = ()
    spread: tuple[Spread, ...] = ()

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        typed = {
            'basis': Basis(data['basis']),
            'transforms': tuple(data['transforms']),
            'rows': tuple(Leak(**each) for each in data['rows']),
            'spread': tuple(Spread(**each) for each in data['spread']),
        }
        return cls(**{**data, **typed})
