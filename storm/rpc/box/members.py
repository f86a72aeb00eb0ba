"""The members of a replicated or dispersed volume, and how they stand."""

from collections.abc import Mapping
import dataclasses
import enum
from typing import Any, Self

from storm.rpc.box import protocol


@dataclasses.dataclass(frozen=True, kw_only=True)
class Member:
    """A further copy, a witness, or a further member of a store."""

    #: What the records know it by, wherever it is: its volume's id.
    name: str
    #: As storm-relay takes it.
    url: str
    secret: str | None = dataclasses.field(default=None, repr=False)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Rebuild:
    """An order to copy everything to one copy anew.

    A member of a store is scrubbed, or overwritten if it holds other data.
    """

    id: str
    copy: str


@dataclasses.dataclass(frozen=True, kw_only=True)
class Roster:
    """What the box adds to a service that has members."""

    #: Of the member at the volume's own ``url``.
    name: str
    #: Names that are to leave the record, whether given as members or not.
    retired: tuple[str, ...] = ()
    #: These two go to a serving relay, which is not restarted for them. Take
    #: each away once the status shows it done: a new relay would verify
    #: again, and a new box rebuild again. The first is an id.
    verify: str | None = None
    rebuild: Rebuild | None = None

    def __post_init__(self) -> None:
        names = [self.name, *(each.name for each in self.members)]
        protocol.check_names(*names, *self.retired, self.verify)
        if self.rebuild:
            protocol.check_names(self.rebuild.id, self.rebuild.copy)
        if len(set(names)) < len(names):
            raise ValueError('two members have the same name')

    @property
    def members(self) -> tuple[Member, ...]:
        """All but the one at the volume's own ``url``."""
        raise NotImplementedError

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        fields: dict[str, Any] = {**data, 'retired': tuple(data['retired'])}
        fields['rebuild'] = data['rebuild'] and Rebuild(**data['rebuild'])
        for name in data.keys() & {'replicas', 'witnesses', 'further'}:
            fields[name] = tuple(Member(**each) for each in data[name])
        return cls(**fields)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Replication(Roster):
    """For ``replicate``, which has the tenant's options."""

    replicas: tuple[Member, ...] = ()
    witnesses: tuple[Member, ...] = ()
    #: For the task ``choose``: the name of a copy.
    choice: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        protocol.check_names(self.choice)
        most, most_retired = protocol.MAX_MEMBERS, protocol.MAX_RETIRED
        if (
            max(1 + len(self.replicas), len(self.witnesses)) > most
            or len(self.retired) > most_retired
        ):
            raise ValueError(
                f'a volume has at most {most} copies, {most} witnesses and '
                f'{most_retired} retired names'
            )

    @property
    def members(self) -> tuple[Member, ...]:
        return self.replicas + self.witnesses


@dataclasses.dataclass(frozen=True, kw_only=True)
class Dispersal(Roster):
    """For ``disperse``, which has the tenant's options but for ``members``.

    The original stays at the volume's ``url`` even when it is lost or
    retired, since the relay exports its IQN and follows its size.
    """

    further: tuple[Member, ...] = ()
    #: How many members it is to have in the end; 0 for as many as are given.
    #: While there are more, a ``dedup`` above is given no more room.
    width: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        most = protocol.MAX_STORE_MEMBERS
        if max(1 + len(self.further), len(self.retired)) > most:
            raise ValueError(
                f'a store has at most {most} members and {most} retired names'
            )

    @property
    def members(self) -> tuple[Member, ...]:
        return self.further


class Health(enum.StrEnum):
    HEALTHY = 'healthy'
    DEGRADED = 'degraded'
    STALLED = 'stalled'


class CopyState(enum.StrEnum):
    IN_SYNC = 'in-sync'
    REBUILDING = 'rebuilding'
    FAILED = 'failed'
    #: It has left the record, so it need no longer be named.
    RETIRED = 'retired'


class WitnessState(enum.StrEnum):
    VOTING = 'voting'
    JOINING = 'joining'
    FAILED = 'failed'
    RETIRED = 'retired'


class VerifyState(enum.StrEnum):
    RUNNING = 'running'
    DONE = 'done'
    FAILED = 'failed'


class Doubt(enum.StrEnum):
    """Why a relay will not open a replicated volume. A choice ends either."""

    #: It cannot tell which copy is current.
    UNPROVEN = 'unproven'
    #: It can tell, but reaches no such copy.
    UNREACHABLE = 'unreachable'


@dataclasses.dataclass(frozen=True, kw_only=True)
class CopyStatus:
    name: str
    state: CopyState
    reason: str | None = None
    partial: bool = False
    connected: bool = True
    #: Of its LUN; 0 until that has been reached.
    size: int = 0
    #: Of the present rebuild. They are a few seconds old.
    bytes_left: int = 0
    bytes_total: int = 0
    #: Since the relay started. It is up to date while the copy is in sync.
    bytes_repaired: int = 0


@dataclasses.dataclass(frozen=True, kw_only=True)
class WitnessStatus:
    name: str
    state: WitnessState
    reason: str | None = None


@dataclasses.dataclass(frozen=True, kw_only=True)
class Verification:
    """The relay's latest, which need not be the one that is ordered."""

    id: str
    state: VerifyState
    reason: str | None = None
    #: While it runs, the counts are a few seconds old.
    bytes_done: int = 0
    bytes_total: int = 0
    #: How many ranges differ. Of a store: how many blocks lacked redundancy.
    differences: int = 0
    #: How many blocks of a store cannot be read.
    lost_blocks: int = 0


@dataclasses.dataclass(frozen=True, kw_only=True)
class ReplicationStatus:
    health: Health = Health.HEALTHY
    reason: str | None = None
    copies: tuple[CopyStatus, ...] = ()
    witnesses: tuple[WitnessStatus, ...] = ()
    verification: Verification | None = None
    #: Why the ordered verification has not started. It is tried again.
    verify_error: str | None = None
    #: The id of the ordered :class:`Rebuild`, once the relay has answered,
    #: and why it said no, if it did. ``copies`` is no older than the answer.
    rebuild_answered: str | None = None
    rebuild_error: str | None = None

    def copy(self, name: str) -> CopyStatus | None:
        return next((c for c in self.copies if c.name == name), None)

    def witness(self, name: str) -> WitnessStatus | None:
        return next((w for w in self.witnesses if w.name == name), None)


@dataclasses.dataclass(frozen=True, kw_only=True)
class MemberStatus:
    #: One that only the store knows of may have any name.
    name: str
    state: CopyState
    reason: str | None = None
    #: The orders retire it.
    retiring: bool = False
    connected: bool = True
    #: Of its LUN; 0 until that has been reached.
    size: int = 0
    #: How often a block of its was wrong or unreadable since the relay
    #: started. It is a few seconds old.
    damaged_blocks: int = 0


@dataclasses.dataclass(frozen=True, kw_only=True)
class DispersalStatus:
    health: Health = Health.HEALTHY
    reason: str | None = None
    #: As formatted.
    parity: int = 0
    block_size: int = 4096
    #: What rebuilds and retirements have left to do, a few seconds ago.
    bytes_to_move: int = 0
    #: Those of the orders, then those that only the store or ``retired`` has.
    members: tuple[MemberStatus, ...] = ()
    #: These four are as in :class:`ReplicationStatus`.
    verification: Verification | None = None
    verify_error: str | None = None
    rebuild_answered: str | None = None
    rebuild_error: str | None = None

    def member(self, name: str) -> MemberStatus | None:
        return next((m for m in self.members if m.name == name), None)
