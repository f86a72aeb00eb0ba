"""What a conductor and a box agent say to each other.

This needs the standard library only, because it also runs in the box.
"""

import base64
from collections.abc import Mapping
import dataclasses
import datetime
import enum
import hashlib
import json
import re
from typing import Any, Self
import uuid

#: Of the boot data and the wanted state, both of which a box stores.
VERSION = 1
#: Grows when an agent learns to do more. Those of revision 1 neither copy,
#: rescan, change keys, back up headers nor renew their certificates. Those of
#: revision 2 know no modes, pauses, plugins' traits, trials or logs. Those
#: of revision 3 run no monitor, those of revision 4 do not replicate, and
#: those of revision 5 keep no statistics.
REVISION = 6
AGENT_PORT = 9443

MAX_VOLUMES = 256
MAX_BODY_BYTES = 8 << 20
MAX_EVENT_BYTES = 16 << 10
#: Of a header backup: the parts in use, their number, and the whole.
MAX_HEADER_BYTES = 4 << 20
MAX_HEADER_EXTENTS = 64
MAX_HEADER_SIZE = 256 << 20
MAX_REASON_LENGTH = 500
MAX_WAIT_SECONDS = 60
#: How long a relay may take to read a header from its storage.
HEADER_SECONDS = 10
#: How long a relay may take to finish the writes in flight, for a freeze.
FREEZE_WAIT_SECONDS = 10
MAX_FREEZE_SECONDS = 600
#: Of the plugins that a box is asked to describe at once.
MAX_DESCRIPTIONS = 16
MAX_LOG_LINES = 1000
#: A longer line of a log is cut short.
MAX_LOG_LINE_BYTES = 1000
#: Of a volume's copies, the original among them, and of its witnesses.
MAX_MEMBERS = 6
#: Of the names that a volume retires at once.
MAX_RETIRED = 12
#: A sample of a volume's I/O covers at least this long.
SAMPLE_SECONDS = 10
MAX_SAMPLES = 360
HISTORY_SECONDS = SAMPLE_SECONDS * MAX_SAMPLES


def check_version(document: Mapping[str, Any], what: str) -> None:
    if document['version'] != VERSION:
        raise ValueError(
            f'{what} has version {document["version"]!r}, but this box agent '
            f'reads version {VERSION}'
        )


def _fingerprint(fields: Mapping[str, Any]) -> str:
    text = json.dumps(fields, sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()


@dataclasses.dataclass(frozen=True, kw_only=True)
class BootData:
    """All that a box is told at boot."""

    box_id: str
    #: The authority's certificate, as PEM.
    authority: str
    #: The box's certificate and private key, as PEM.
    identity: str = dataclasses.field(repr=False)

    def to_bytes(self) -> bytes:
        document = {'version': VERSION, **dataclasses.asdict(self)}
        return json.dumps(document).encode()

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        document = json.loads(data)
        check_version(document, 'the boot data')
        return cls(
            box_id=document['box_id'],
            authority=document['authority'],
            identity=document['identity'],
        )


class Task(enum.StrEnum):
    SERVE = 'serve'
    #: Format a blank volume, unless the stack already opens on it.
    FORMAT = 'format'
    CHECK = 'check'
    ERASE = 'erase'
    #: Copy between a plain volume and the formatted stack, then compare.
    COPY = 'copy'
    #: Drain and end the relay, but keep the keys, log and reservations.
    PAUSE = 'pause'
    #: Declare one copy current. It needs no key, and runs no other service.
    CHOOSE = 'choose'


class Mode(enum.StrEnum):
    """Of a relay. A box that forwards has none: see :class:`Wanted`."""

    ACTIVE = 'active'
    PASSIVE = 'passive'


class KeyAction(enum.StrEnum):
    ADD = 'add'
    REMOVE = 'remove'


class Direction(enum.StrEnum):
    #: From the plain volume into the stack.
    IMPORT = 'import'
    EXPORT = 'export'


@dataclasses.dataclass(frozen=True, kw_only=True)
class Copy:
    """The other end of a copy."""

    direction: Direction
    #: The plain volume, as storm-relay takes it.
    url: str
    secret: str | None = dataclasses.field(default=None, repr=False)
    #: Where to resume, for a box that has no checkpoint of its own.
    checkpoint: int = 0

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        return cls(
            **{
                **data,
                'direction': Direction(data['direction']),
                'checkpoint': int(data['checkpoint']),
            }
        )


@dataclasses.dataclass(frozen=True, kw_only=True)
class Plugin:
    """What a plugin declared when it was registered.

    Chains were checked against that, so a box refuses to run a file that now
    declares otherwise.
    """

    path: str
    formats: bool
    transforms: bool


class Order(enum.StrEnum):
    """What a monitor is to do about an incident."""

    #: Start with writes held, should a new relay be needed.
    HOLD = 'hold'
    RELEASE = 'release'
    DISMISS = 'dismiss'


@dataclasses.dataclass(frozen=True, kw_only=True)
class Monitor:
    """The part of a monitor's orders that changes while its relay runs."""

    #: The text of its rule file.
    rules: str = dataclasses.field(default='', repr=False)
    #: An order stands for good, and concerns no incident but this one.
    incident: str | None = None
    order: Order | None = None

    def __post_init__(self) -> None:
        if (self.incident is None) != (self.order is None):
            raise ValueError('incident and order go together')

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        incident, order = data['incident'], data['order']
        return cls(
            rules=data['rules'],
            # It goes into a relay's command line.
            incident=incident and str(uuid.UUID(incident)),
            order=order and Order(order),
        )


#: The form of members' names, and of the ids of orders about them.
NAME_PATTERN = r'^[A-Za-z0-9][A-Za-z0-9._-]{0,63}\Z'


def _check_names(*names: str | None) -> None:
    for name in names:
        if name is not None and not re.match(NAME_PATTERN, name):
            raise ValueError(f'{name!r} is not 1 to 64 letters, digits or ._-')


@dataclasses.dataclass(frozen=True, kw_only=True)
class Member:
    """A further copy, or a witness."""

    #: What the records know it by, wherever it is: its volume's id.
    name: str
    #: As storm-relay takes it.
    url: str
    secret: str | None = dataclasses.field(default=None, repr=False)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Rebuild:
    """An order to copy everything to one copy anew."""

    id: str
    copy: str


@dataclasses.dataclass(frozen=True, kw_only=True)
class Replication:
    """What the box adds to ``replicate``, which has the tenant's options."""

    #: Of the copy at the volume's own ``url``.
    name: str
    replicas: tuple[Member, ...] = ()
    witnesses: tuple[Member, ...] = ()
    #: Names that are to leave the record, whether given above or not.
    retired: tuple[str, ...] = ()
    #: For :attr:`Task.CHOOSE`: the name of a copy.
    choice: str | None = None
    #: These two go to a serving relay, which is not restarted for them. Take
    #: each away once the status shows it done: a new relay would verify
    #: again, and a new box rebuild again. The first is an id.
    verify: str | None = None
    rebuild: Rebuild | None = None

    def __post_init__(self) -> None:
        names = [self.name, *(each.name for each in self.members)]
        _check_names(*names, *self.retired, self.choice, self.verify)
        if self.rebuild:
            _check_names(self.rebuild.id, self.rebuild.copy)
        if len(set(names)) < len(names):
            raise ValueError('two members have the same name')
        if (
            max(1 + len(self.replicas), len(self.witnesses)) > MAX_MEMBERS
            or len(self.retired) > MAX_RETIRED
        ):
            raise ValueError(
                f'a volume has at most {MAX_MEMBERS} copies, {MAX_MEMBERS} '
                f'witnesses and {MAX_RETIRED} retired names'
            )

    @property
    def members(self) -> tuple[Member, ...]:
        return self.replicas + self.witnesses

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        rebuild = data['rebuild']
        return cls(
            **{
                **data,
                'replicas': tuple(Member(**m) for m in data['replicas']),
                'witnesses': tuple(Member(**m) for m in data['witnesses']),
                'retired': tuple(data['retired']),
                'rebuild': rebuild and Rebuild(**rebuild),
            }
        )


@dataclasses.dataclass(frozen=True, kw_only=True)
class Volume:
    """What a box should do for one binding."""

    binding_id: str
    task: Task
    #: ``HOST:PORT`` for the relay to listen on.
    listen: str
    #: The back end, as storm-relay takes it.
    url: str
    initiator_name: str
    serial: str
    services: tuple[str, ...] = ()
    backend_secret: str | None = dataclasses.field(default=None, repr=False)
    #: The CHAP names and secrets that may log in.
    accounts: tuple[tuple[str, str], ...] = dataclasses.field(
        default=(), repr=False
    )
    #: Names the passphrase, if the stack needs one.
    key_ref: str | None = None
    #: The passphrase in hex. None tells the box to use the one it holds.
    key: str | None = dataclasses.field(default=None, repr=False)
    #: Refuse a target that shows other disks, from the relay's next start.
    sole_lun: bool = False
    #: Raised to make a serving relay read the volume's size again.
    rescans: int = 0
    #: A second passphrase, named and sent like the first, and what a serving
    #: relay should do with it. ``key`` always goes on opening the volume.
    other_key_ref: str | None = None
    other_key: str | None = dataclasses.field(default=None, repr=False)
    other_key_action: KeyAction | None = None
    #: For :attr:`Task.COPY`.
    copy: Copy | None = None
    #: A passive relay has no ``accounts``: hosts log in to the storage.
    mode: Mode = Mode.ACTIVE
    #: Those among ``services``.
    plugins: tuple[Plugin, ...] = ()
    #: Its initiator is the relay before it, which has the hosts' reservations.
    inner: bool = False
    #: Given just if StorM's monitor is among ``services``.
    monitor: Monitor | None = None
    #: Given just if ``replicate`` is, whatever the task.
    replication: Replication | None = None

    def __post_init__(self) -> None:
        choice = self.replication and self.replication.choice
        if (self.task is Task.CHOOSE) != (choice is not None):
            raise ValueError(
                'a choice goes with the task choose, and no other'
            )
        if (self.task is Task.COPY) != (self.copy is not None):
            raise ValueError('copy goes with the task copy, and no other')
        if (self.other_key_ref is None) != (self.other_key_action is None):
            raise ValueError('other_key_ref and other_key_action go together')

    @property
    def digest(self) -> str:
        """A fingerprint that neither keys nor a copy's progress change."""
        # Empty fields are left out, so that a release which adds one agrees
        # with older ones about the volumes that do not use it.
        fields = {k: v for k, v in self.to_dict().items() if v}
        fields.pop('key', None)
        fields.pop('other_key', None)
        fields.get('copy', {}).pop('checkpoint', None)
        return _fingerprint(fields)

    @property
    def lacks_key(self) -> bool:
        """Tell whether either passphrase is named but not given."""
        return (self.key_ref is not None and self.key is None) or (
            self.other_key_ref is not None and self.other_key is None
        )

    def to_dict(self) -> dict[str, Any]:
        # An agent refuses fields that it does not know.
        return {
            name: value
            for name, value in dataclasses.asdict(self).items()
            if name not in _AFTER_REVISION_1 or value != getattr(Volume, name)
        }

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        action, copy = data.get('other_key_action'), data.get('copy')
        monitor, members = data.get('monitor'), data.get('replication')
        return cls(
            **{
                **data,
                # It names a directory in the box.
                'binding_id': str(uuid.UUID(data['binding_id'])),
                'task': Task(data['task']),
                'services': tuple(data['services']),
                'accounts': tuple(map(tuple, data['accounts'])),
                'rescans': int(data.get('rescans', 0)),
                'other_key_action': action and KeyAction(action),
                'copy': copy and Copy.from_dict(copy),
                'mode': Mode(data.get('mode', Mode.ACTIVE)),
                'plugins': tuple(Plugin(**p) for p in data.get('plugins', ())),
                'monitor': monitor and Monitor.from_dict(monitor),
                'replication': members and Replication.from_dict(members),
            }
        )


_AFTER_REVISION_1 = (
    'sole_lun',
    'rescans',
    'other_key_ref',
    'other_key',
    'other_key_action',
    'copy',
    'mode',
    'plugins',
    'inner',
    'monitor',
    'replication',
)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Trial:
    """A stack to load and check beside the serving one, with no volume."""

    services: tuple[str, ...]
    mode: Mode = Mode.ACTIVE
    plugins: tuple[Plugin, ...] = ()

    @property
    def digest(self) -> str:
        return _fingerprint(dataclasses.asdict(self))

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        return cls(
            services=tuple(data['services']),
            mode=Mode(data['mode']),
            plugins=tuple(Plugin(**each) for each in data['plugins']),
        )


@dataclasses.dataclass(frozen=True, kw_only=True)
class Wanted:
    """A box's whole wanted state: a volume that is left out is stopped."""

    generation: int = 0
    volumes: tuple[Volume, ...] = ()
    #: Route the packets that are steered through the box.
    forward: bool = False
    #: The paths of plugins whose declarations are wanted.
    describe: tuple[str, ...] = ()
    trial: Trial | None = None

    def to_dict(self) -> dict[str, Any]:
        volumes = [volume.to_dict() for volume in self.volumes]
        # A rule file is large and volumes share it, so each travels once.
        texts: dict[str, int] = {}
        for monitor in (v['monitor'] for v in volumes if 'monitor' in v):
            monitor['rules'] = texts.setdefault(monitor['rules'], len(texts))
        optional = {
            'rules': list(texts),
            'forward': self.forward,
            'describe': self.describe,
            'trial': self.trial and dataclasses.asdict(self.trial),
        }
        return {
            'version': VERSION,
            'generation': self.generation,
            'volumes': volumes,
            **{name: value for name, value in optional.items() if value},
        }

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        check_version(data, 'the wanted state')
        if len(data['volumes']) > MAX_VOLUMES:
            raise ValueError(f'a box serves at most {MAX_VOLUMES} volumes')
        describe, trial = tuple(data.get('describe', ())), data.get('trial')
        if len(describe) > MAX_DESCRIPTIONS:
            raise ValueError(
                f'a box describes at most {MAX_DESCRIPTIONS} plugins at once'
            )
        texts = dict(enumerate(data.get('rules', ())))
        return cls(
            generation=int(data['generation']),
            volumes=tuple(
                Volume.from_dict(_with_rules(volume, texts))
                for volume in data['volumes']
            ),
            forward=bool(data.get('forward')),
            describe=describe,
            trial=trial and Trial.from_dict(trial),
        )


def _with_rules(
    volume: Mapping[str, Any], texts: Mapping[int, str]
) -> Mapping[str, Any]:
    if 'monitor' not in volume:
        return volume
    monitor = volume['monitor']
    return {**volume, 'monitor': monitor | {'rules': texts[monitor['rules']]}}


class State(enum.StrEnum):
    #: At work on the task, with nothing to tell yet.
    PENDING = 'pending'
    SERVING = 'serving'
    #: Serving, but holding I/O because the storage is away.
    STALLED = 'stalled'
    #: A task other than serving has succeeded.
    DONE = 'done'
    #: The task failed, and is being tried again.
    FAILING = 'failing'
    #: A task other than serving was refused. It is not tried again.
    REFUSED = 'refused'
    #: No longer wanted, but its relay has not ended yet.
    STOPPING = 'stopping'


class Phase(enum.StrEnum):
    COPYING = 'copying'
    VERIFYING = 'verifying'


class Coverage(enum.StrEnum):
    FULL = 'full'
    PARTIAL = 'partial'
    NONE = 'none'


@dataclasses.dataclass(frozen=True, kw_only=True)
class MonitorStatus:
    """What a running monitor says.

    Times are in ms since 1970. The caller's client puts them by its own clock.
    """

    #: Differs from one run of the relay to the next.
    epoch: int = 0
    coverage: Coverage = Coverage.FULL
    coverage_reason: str | None = None
    #: The earliest damage that is under suspicion now, or 0.
    suspect_ms: int = 0
    #: The open incident, when its first damage was done, and to how many
    #: files.
    incident: str | None = None
    started_ms: int = 0
    damaged: int = 0
    held: bool = False
    #: Why the rules or the order have not been taken. It is tried again.
    error: str | None = None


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
    #: How many ranges differ.
    differences: int = 0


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
class VolumeStatus:
    binding_id: str
    #: Of the :class:`Volume` that ``state`` is about; None when stopping.
    digest: str | None
    state: State
    reason: str | None = None
    lacks_key: bool = False
    size: int | None = None
    #: The ``rescans`` that ``size`` takes into account.
    rescanned: int = 0
    #: The ``other_key_action`` has been carried out, and ``header_digest``
    #: is of the header that it left.
    keys_settled: bool = False
    #: Why it has not. It is tried again, and the volume is served meanwhile.
    key_error: str | None = None
    #: Changes with the header of a served volume, if it has one.
    header_digest: str | None = None
    #: A copy's progress. ``bytes_done`` starts again with each phase.
    phase: Phase | None = None
    bytes_done: int = 0
    bytes_total: int = 0
    #: The bytes that are copied and flushed.
    checkpoint: int = 0
    #: Why the relay keeps crashing or hanging. While ``state`` comes and goes
    #: with each restart, this stays until a relay has run for a good while.
    crashing: str | None = None
    #: None unless a relay with StorM's monitor serves.
    monitor: MonitorStatus | None = None
    #: Why the monitor has fallen silent. After a relay's death, this stays
    #: until the next has served for a few seconds.
    silence: str | None = None
    #: None unless a relay with ``replicate`` serves. It is no older than
    #: ``digest`` and ``rescanned``.
    replication: ReplicationStatus | None = None
    #: Goes with ``FAILING`` or ``REFUSED``, and ``reason`` says more.
    doubt: Doubt | None = None
    #: The members that the latest attempt at a choice could not reach.
    unreached: tuple[str, ...] = ()


@dataclasses.dataclass(frozen=True, kw_only=True)
class Description:
    """A plugin's declaration, or why there is none."""

    path: str
    #: What ``storm-relay --describe`` printed.
    declaration: Mapping[str, Any] | None = None
    error: str | None = None


@dataclasses.dataclass(frozen=True, kw_only=True)
class Verdict:
    #: Of the :class:`Trial`.
    digest: str
    #: None if the stack passed. One that failed is tried again now and then.
    error: str | None = None


@dataclasses.dataclass(frozen=True, kw_only=True)
class Status:
    generation: int = 0
    volumes: tuple[VolumeStatus, ...] = ()
    revision: int = REVISION
    #: When the certificate ends that the box showed in this call. The caller
    #: fills it in, and leaves None for an agent that cannot renew.
    certificate_expiry: datetime.datetime | None = None
    forwarding: bool = False
    #: These two lack what has not been answered yet.
    descriptions: tuple[Description, ...] = ()
    verdict: Verdict | None = None

    def volume(self, binding_id: str) -> VolumeStatus | None:
        matches = (v for v in self.volumes if v.binding_id == binding_id)
        return next(matches, None)

    def description(self, path: str) -> Description | None:
        return next((d for d in self.descriptions if d.path == path), None)

    def verdict_on(self, trial: Trial) -> Verdict | None:
        fits = self.verdict and self.verdict.digest == trial.digest
        return self.verdict if fits else None


@dataclasses.dataclass(frozen=True, kw_only=True)
class LogLine:
    #: By the box's clock, in UTC: ``2026-01-31T23:59:59.123Z``.
    time: str
    #: None for a line that is about no one volume.
    binding_id: str | None
    text: str


@dataclasses.dataclass(frozen=True, kw_only=True)
class Sample:
    """The requests that one relay completed in a stretch of time."""

    #: How long ago it ended, which no setting of the box's clock can change.
    age_ms: int
    length_ms: int
    reads: int = 0
    writes: int = 0
    read_bytes: int = 0
    written_bytes: int = 0
    errors: int = 0
    #: What the reads took, in sum. It is 0 from a relay that does not measure.
    read_us: int = 0
    write_us: int = 0


@dataclasses.dataclass(frozen=True, kw_only=True)
class News:
    """The answer to a long poll."""

    #: Changes whenever the status does.
    status_tag: str
    #: Names these events. They are sent again until it is acknowledged.
    batch: str | None = None
    #: Pairs of a binding's id and a line that its relay wrote.
    events: tuple[tuple[str, str], ...] = ()
    #: Alerts and critical events that do not wait for their turn. They come
    #: again among ``events``, unless the spool has lost them by then.
    ahead: tuple[tuple[str, str], ...] = ()


@dataclasses.dataclass(frozen=True, kw_only=True)
class Incident:
    """The evidence for an open incident, and one page of its files.

    The texts are as the relay gave them, so they may hold anything. Times are
    as in :class:`MonitorStatus`.
    """

    id: str
    started_ms: int = 0
    opened_ms: int = 0
    held: bool = False
    damaged: int = 0
    #: How many of the damaged files the pages list.
    listed: int = 0
    #: The offset of the next page, or 0 after the last.
    next: int = 0
    #: Each has ``signal``, ``files`` and ``message``.
    evidence: tuple[Mapping[str, Any], ...] = ()
    #: Each has ``path``, ``filesystem``, ``how``, ``time_ms`` and ``held``,
    #: and may have ``path_hex``, ``new_path`` and ``new_path_hex``.
    files: tuple[Mapping[str, Any], ...] = ()


@dataclasses.dataclass(frozen=True, kw_only=True)
class Difference:
    offset: int
    length: int
    #: The copies concerned, in the relay's words.
    copies: str


@dataclasses.dataclass(frozen=True, kw_only=True)
class Differences:
    """One page of what a relay's latest verification has found."""

    ranges: tuple[Difference, ...] = ()
    #: The offset of the next page, or 0 after the last.
    next: int = 0


@dataclasses.dataclass(frozen=True, kw_only=True)
class Header:
    """A header backup: ``size`` bytes, which are zero but for the extents."""

    #: The ``header_digest`` of a status in which this was the header.
    digest: str
    size: int
    #: Pairs of an offset and the bytes there.
    extents: tuple[tuple[int, bytes], ...] = dataclasses.field(repr=False)

    def __post_init__(self) -> None:
        if (
            self.size > MAX_HEADER_SIZE
            or len(self.extents) > MAX_HEADER_EXTENTS
            or sum(len(data) for _, data in self.extents) > MAX_HEADER_BYTES
        ):
            raise ValueError('the header is too large')
        for offset, data in self.extents:
            if not 0 <= offset <= self.size - len(data):
                raise ValueError('an extent lies outside the header')

    def to_dict(self) -> dict[str, Any]:
        extents = [
            {'offset': offset, 'data': base64.b64encode(data).decode()}
            for offset, data in self.extents
        ]
        return {'digest': self.digest, 'size': self.size, 'extents': extents}

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        extents = tuple(
            (int(e['offset']), base64.b64decode(e['data'], validate=True))
            for e in data['extents']
        )
        return cls(
            digest=data['digest'], size=int(data['size']), extents=extents
        )
