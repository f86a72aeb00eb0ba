"""The volumes in which a binding keeps its data."""

from collections.abc import Mapping
import dataclasses
import datetime
import enum
from typing import Any

from storm.model.resources import Record


class Role(enum.StrEnum):
    #: The bound volume itself, which StorM neither makes nor deletes.
    ORIGINAL = 'original'
    COPY = 'copy'
    #: A small volume for the records of which copy is current.
    WITNESS = 'witness'
    #: One of the further volumes over which a volume is dispersed.
    MEMBER = 'member'
    #: Where a cache puts writes first. See ``caching`` for its stages.
    LOG = 'log'


class Stage(enum.StrEnum):
    """What the conductor wants of a member."""

    #: It is being made, and no relay has been told of it.
    NEW = 'new'
    ACTIVE = 'active'
    #: The relay is to let go of it, as soon as the data is safe without it.
    RETIRING = 'retiring'
    #: No relay gets it again, and it is to be deleted.
    LEAVING = 'leaving'
    #: No relay gets it, and its data is left as it is. A copy becomes a
    #: volume of the tenant's. The original waits to be rebuilt or chosen.
    ASIDE = 'aside'


class MemberState(enum.StrEnum):
    """What its relay last said of a member."""

    #: No relay speaks for it: it is new, or none runs, or its box is silent.
    UNKNOWN = 'unknown'
    #: For a witness: it votes.
    IN_SYNC = 'in-sync'
    REBUILDING = 'rebuilding'
    FAILED = 'failed'


class Dissent(enum.StrEnum):
    """How a verification found a copy to differ."""

    #: From a majority, or as a partial copy from the original.
    OUTVOTED = 'outvoted'
    #: There was no majority, so it may be the one that is right.
    TIED = 'tied'


@dataclasses.dataclass(frozen=True, kw_only=True)
class Member(Record):
    """One of a binding's volumes. Its id is the volume driver's tag for it.

    ``state`` and what follows it are reports, and may be late.
    """

    chain_id: str
    binding_id: str
    role: Role
    stage: Stage = Stage.NEW
    #: None until the volume has been made. Relays know a member by this.
    volume_id: str | None = None
    volume_name: str = ''
    #: Members whose back ends are equal are lost together.
    backend: str | None = None
    #: The id of the member whose back end it is to share.
    beside: str | None = None
    #: Its leg's TCP port and, as JSON, the way to it, which the API never
    #: shows. The original's are the binding's.
    port: int | None = None
    connection: Mapping[str, Any] | None = dataclasses.field(
        default=None, repr=False
    )
    #: The binding's ``rescans`` for which it is known to be large enough.
    grown: int = 0
    #: The tenant wants another in its place.
    unwanted: bool = False
    #: The id of the tenant's order to rebuild it, until a relay has answered.
    rebuild_id: str | None = None
    #: An adoption took it back from the tenant, and no relay has yet found it
    #: to be part of the store. So it may hold other data, and is not deleted.
    on_loan: bool = False
    #: The volume service says that it is gone, or beyond use.
    lost: bool = False
    #: It stands until a rebuild, a choice or a verification that is clean.
    dissent: Dissent | None = None
    state: MemberState = MemberState.UNKNOWN
    status_reason: str | None = None
    #: It holds only the files of ``only=``.
    partial: bool = False
    #: Of the rebuild under way.
    bytes_left: int = 0
    bytes_total: int = 0
    #: When it last came into sync. None if it never has, or if a rebuild has
    #: begun since: it is then no image of the volume as that ever was.
    synced_at: datetime.datetime | None = None
    #: When it first failed, since it was last in sync.
    failed_at: datetime.datetime | None = None

    @property
    def is_copy(self) -> bool:
        """Whether it holds data. The original counts as a copy."""
        return self.role not in (Role.WITNESS, Role.LOG)

    @property
    def is_further(self) -> bool:
        """Whether it holds data beside the original, and is as large."""
        return self.role in (Role.COPY, Role.MEMBER)

    @property
    def serving(self) -> bool:
        """Whether relays are given it."""
        return self.stage in (Stage.ACTIVE, Stage.RETIRING)

    @property
    def in_sync(self) -> bool:
        current = self.state is MemberState.IN_SYNC
        return current and self.serving and not self.lost

    @property
    def lags(self) -> bool:
        """Whether it may hold old data that could yet be chosen or kept."""
        empty = self.lost or self.stage in (Stage.NEW, Stage.LEAVING)
        return self.is_copy and not (empty or self.in_sync)

    @property
    def label(self) -> str:
        """Name it in a message."""
        name = self.volume_name or self.volume_id or self.id
        return f'{self.role} {name!r}'
