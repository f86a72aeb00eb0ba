"""A binding's copies: what is asked of them, and what may be believed.

Only a relay knows which copy is current. What is stored here is its latest
report: good enough to refuse a request with, but never to destroy data on.
"""

from collections.abc import Sequence
import dataclasses
import datetime
import enum
from typing import Any

from storm.model import errors
from storm.model import globs
from storm.model.member import Dissent
from storm.model.member import Member
from storm.model.member import MemberState
from storm.model.member import Role
from storm.model.member import Stage
from storm.model.resources import Record
from storm.model.resources import now
from storm.model.service import Service

DEFAULT_COPIES = 2
WITNESS_BYTES = 8 << 20
#: Of the ranges that differ, so many are stored.
MAX_RANGES = 10_000
#: As many values of ``only`` as a relay takes.
MAX_GLOBS = 256


class Authority(enum.StrEnum):
    """What says which of a binding's copies is current."""

    #: The original is, for it is served alone.
    ORIGINAL = 'original'
    #: The records on the witnesses.
    RECORDS = 'records'
    #: Nothing, for the original may have been written behind the records.
    NOTHING = 'nothing'


class Health(enum.StrEnum):
    #: The copies are being made, or given up.
    UNREPLICATED = 'unreplicated'
    HEALTHY = 'healthy'
    DEGRADED = 'degraded'
    #: I/O waits, because no current copy or too few witnesses can be reached.
    STALLED = 'stalled'
    #: Nothing is served, for want of a copy that is proved to be current.
    UNPROVEN = 'unproven'
    UNKNOWN = 'unknown'


@dataclasses.dataclass(frozen=True, kw_only=True)
class ReplicaSet(Record):
    """What a binding has for as long as it has members. It shares its id."""

    chain_id: str
    #: The one ``replicate`` that it runs. That outlasts its removal from the
    #: chain, until the original is the only copy.
    services: tuple[Service, ...]
    authority: Authority = Authority.ORIGINAL
    #: The id of the member that is to be declared current ...
    choice: str | None = None
    #: ... and when the latest choice was ordered.
    chosen_at: datetime.datetime | None = None
    #: How many times in a row members have had to be replaced, and when last.
    repairs: int = 0
    repaired_at: datetime.datetime | None = None
    health: Health = Health.UNREPLICATED
    status_reason: str | None = None

    @property
    def service(self) -> Service:
        return self.services[0]

    @property
    def copies(self) -> int:
        """How many are wanted, the original included."""
        return int(dict(self.service.options).get('copies', DEFAULT_COPIES))

    @property
    def partial(self) -> bool:
        return bool(self.service.values('only'))


class VerifyState(enum.StrEnum):
    PENDING = 'pending'
    RUNNING = 'running'
    DONE = 'done'
    FAILED = 'failed'


@dataclasses.dataclass(frozen=True, kw_only=True)
class Verification(Record):
    """A comparison of a binding's copies, or a scrub of its members."""

    chain_id: str
    binding_id: str
    state: VerifyState = VerifyState.PENDING
    status_reason: str | None = None
    bytes_done: int = 0
    bytes_total: int = 0
    #: How many ranges differ. Once it is done, ``ranges`` has the first
    #: MAX_RANGES, each with its ``offset``, ``length`` and ``copies``.
    differences: int = 0
    ranges: Sequence[dict[str, Any]] = ()
    #: Of a store, whose ``differences`` are the blocks that lacked redundancy:
    #: those that cannot be read. None for copies.
    lost_blocks: int | None = None
    finished_at: datetime.datetime | None = None


@dataclasses.dataclass(frozen=True, kw_only=True)
class StaleVolume(Record):
    """A volume that left its binding with data not known to be the latest."""

    volume_id: str
    #: A sentence that says why, and which volumes are current.
    reason: str


def check(service: Service) -> None:
    """Refuse what the pattern of no single option can."""
    chosen = service.values('only')
    if len(chosen) > MAX_GLOBS:
        raise errors.InvalidService(
            f'replicate: only can be given {MAX_GLOBS} times at most'
        ).at('options', 'only')
    for glob in chosen:
        try:
            globs.check(glob)
        except globs.BadGlob as error:
            raise errors.InvalidService(
                f'replicate: only={glob!r}: {error}'
            ).at(*service.place('only', glob)) from None


def original(members: Sequence[Member]) -> Member:
    return next(each for each in members if each.role is Role.ORIGINAL)


def why_stale(
    replicas: ReplicaSet | None, members: Sequence[Member]
) -> str | None:
    """Tell why the original's own bytes cannot be taken for the volume's."""
    if replicas is None or replicas.authority is Authority.ORIGINAL:
        return None
    if replicas.authority is Authority.NOTHING or replicas.choice:
        return 'it is not settled which of its copies is current'
    own = original(members)
    if own.in_sync:
        why = difference(members, own)
        return why and f'its original may be damaged: {why}'
    if own.lost:
        return 'its original is lost'
    if own.state is MemberState.UNKNOWN and own.serving:
        return 'no relay confirms that its original is current'
    cause = f': {own.status_reason}' if own.status_reason else ''
    return f'its original is {own.state}{cause}'


def difference(members: Sequence[Member], member: Member) -> str | None:
    """Say what a verification holds against a copy."""
    if member.dissent is Dissent.OUTVOTED:
        return 'a verification outvoted it'
    # A tie ends when all but one of its copies have been overwritten.
    tied = [e for e in members if e.dissent and e.serving and not e.lost]
    if member.dissent and any(each.id != member.id for each in tied):
        return 'a verification found it to differ, with no majority'
    return None


def sound(members: Sequence[Member], member: Member) -> bool:
    """Tell whether the other copies could go, and this one be the volume."""
    whole = member.is_copy and member.in_sync and not member.partial
    return whole and not difference(members, member)


def sharing(members: Sequence[Member]) -> str | None:
    """Say so if copies that are meant to stay would be lost together."""
    backends = [
        each.backend
        for each in members
        if each.is_copy and each.stage is Stage.ACTIVE and not each.lost
    ]
    for backend in filter(None, backends):
        if (count := backends.count(backend)) > 1:
            return f'{count} of its copies share the back end {backend}'
    return None


def may_choose(replicas: ReplicaSet) -> bool:
    """Tell whether the binding has stopped for want of a proven copy."""
    if replicas.authority is Authority.ORIGINAL:
        return False
    stopped = replicas.health in (Health.STALLED, Health.UNPROVEN)
    return stopped or replicas.choice is not None


def choose(
    replicas: ReplicaSet,
    members: Sequence[Member],
    member: Member,
    *,
    force: bool = False,
) -> dict[str, Any]:
    """Give the fields of the set that order a choice, if it is allowed."""
    if not may_choose(replicas):
        raise errors.Conflict(
            'a copy can be chosen only while the volume is stopped for want '
            f'of one that is proved current, and it is {replicas.health}'
        )
    _check_copy(member)
    if member.role is not Role.ORIGINAL:
        if member.partial or replicas.partial:
            raise errors.Conflict(
                f'{member.label} holds only some files, so it cannot be '
                'chosen; to get them back, remove the volume with --keep-data'
            )
        if not _whole(member):
            raise errors.Conflict(
                f'{member.label} is not known to hold a whole volume; to get '
                'what it has, remove the volume with --keep-data'
            )
    elif member.synced_at is None and not member.lost:
        _check_last_resort(replicas, members)
    if member.lost:
        raise errors.Conflict(f'the volume of {member.label} is lost')
    if member.dissent is Dissent.OUTVOTED and not force:
        raise errors.Conflict(
            f'a verification outvoted {member.label}, and its damage would '
            'overwrite the other copies; choose another, or give --force'
        )
    return choice_of(replicas, member)


def _whole(member: Member) -> bool:
    return member.serving and member.synced_at is not None


def _check_last_resort(
    replicas: ReplicaSet, members: Sequence[Member]
) -> None:
    """Refuse to have a whole copy overwritten from a half-rebuilt original."""
    # Without records, the original may have been restored since.
    if replicas.partial or replicas.authority is Authority.NOTHING:
        return
    for each in members:
        usable = each.role is Role.COPY and not (each.lost or each.partial)
        if usable and _whole(each):
            raise errors.Conflict(
                'the original is not known to hold a whole volume, and '
                f'{each.label} is; choose that, or remove the volume with '
                '--keep-data'
            )


def choice_of(replicas: ReplicaSet, member: Member) -> dict[str, Any]:
    """Whatever the clocks say, each choice is later than the one before."""
    chosen_at = now()
    if replicas.chosen_at:
        tick = datetime.timedelta(microseconds=1)
        chosen_at = max(chosen_at, replicas.chosen_at + tick)
    return {'choice': member.id, 'chosen_at': chosen_at}


def check_rebuild(
    replicas: ReplicaSet, members: Sequence[Member], member: Member
) -> None:
    """Refuse to have a copy overwritten, unless another can fill it."""
    _check_copy(member)
    check_running(replicas)
    restorable = member.role is Role.ORIGINAL or member.stage is Stage.ACTIVE
    if member.lost or not restorable:
        raise errors.Conflict(f'{member.label} is lost, new or leaving')
    sources = (
        each
        for each in members
        if each.is_copy and each.in_sync and not each.partial
    )
    if all(each.id == member.id for each in sources):
        raise errors.Conflict(
            f'no whole copy but {member.label} is in sync to rebuild it from'
        )


def check_replace(replicas: ReplicaSet, member: Member) -> None:
    if member.role is Role.ORIGINAL:
        raise errors.Invalid(
            'the original cannot be replaced. If it is lost, a further copy '
            'takes its place unasked'
        )
    check_running(replicas)


def check_running(replicas: ReplicaSet) -> None:
    """Refuse an order that only a relay which serves can carry out."""
    if replicas.health not in (Health.HEALTHY, Health.DEGRADED):
        cause = f': {replicas.status_reason}' if replicas.status_reason else ''
        raise errors.NotReady(f'the volume is {replicas.health}{cause}')


def _check_copy(member: Member) -> None:
    if not member.is_copy:
        raise errors.Invalid(f'{member.label} holds no data')
