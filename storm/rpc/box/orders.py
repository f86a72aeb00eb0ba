"""What a conductor wants of a box."""

from collections.abc import Mapping
import dataclasses
import enum
from typing import Any, Self
import uuid

from storm.rpc.box import members
from storm.rpc.box import protocol
from storm.rpc.box import stores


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
    #: Give a store's volume, or a clone, the content of a snapshot. It admits
    #: no initiator and runs no service above the store, so it needs a key only
    #: for ``encrypt`` below ``dedup``. A store's clones are served meanwhile.
    ROLLBACK = 'rollback'
    #: Empty a cache's log into the volume. It admits no initiator, needs no
    #: key, and runs no other service.
    DRAIN = 'drain'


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
class WriteLog(members.Member):
    """The volume to which a cache writes back."""

    #: No relay is known to have had it, so it is formatted if it is blank.
    fresh: bool = False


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
    replication: members.Replication | None = None
    #: Given just if ``disperse`` is, whatever the task.
    dispersal: members.Dispersal | None = None
    clone: stores.Clone | None = None
    #: For :attr:`Task.ROLLBACK`.
    rollback: stores.Rollback | None = None
    #: Without one, ``cache`` writes through.
    log: WriteLog | None = None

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
        if (self.task is Task.ROLLBACK) != (self.rollback is not None):
            raise ValueError(
                'rollback goes with the task rollback, and no other'
            )
        if self.task is Task.DRAIN and self.log is None:
            raise ValueError('the task drain needs a log')
        if sum(map(bool, (self.replication, self.dispersal, self.clone))) > 1:
            raise ValueError(
                'a volume is at most one of replicated, dispersed and a clone'
            )
        if self.clone and self.task is Task.FORMAT and not self.clone.snapshot:
            raise ValueError('a clone is made of a snapshot')

    @property
    def first_id(self) -> str:
        """Of the binding whose relay has the store, if there is one."""
        return self.clone.store if self.clone else self.binding_id

    @property
    def roster(self) -> members.Roster | None:
        return self.replication or self.dispersal

    @property
    def digest(self) -> str:
        """A fingerprint that neither keys nor a copy's progress change."""
        # Empty fields are left out, so that a release which adds one agrees
        # with older ones about the volumes that do not use it.
        fields = {k: v for k, v in self.to_dict().items() if v}
        fields.pop('key', None)
        fields.pop('other_key', None)
        fields.get('copy', {}).pop('checkpoint', None)
        return protocol.fingerprint(fields)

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
        monitor, copies = data.get('monitor'), data.get('replication')
        dispersal, clone = data.get('dispersal'), data.get('clone')
        rollback, log = data.get('rollback'), data.get('log')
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
                'replication': copies
                and members.Replication.from_dict(copies),
                'dispersal': dispersal
                and members.Dispersal.from_dict(dispersal),
                'clone': clone and stores.Clone(**clone),
                'rollback': rollback and stores.Rollback(**rollback),
                'log': log and WriteLog(**log),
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
    'dispersal',
    'clone',
    'rollback',
    'log',
)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Trial:
    """A stack to load and check beside the serving one, with no volume."""

    services: tuple[str, ...]
    mode: Mode = Mode.ACTIVE
    plugins: tuple[Plugin, ...] = ()

    @property
    def digest(self) -> str:
        return protocol.fingerprint(dataclasses.asdict(self))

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
            'version': protocol.VERSION,
            'generation': self.generation,
            'volumes': volumes,
            **{name: value for name, value in optional.items() if value},
        }

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        protocol.check_version(data, 'the wanted state')
        if len(data['volumes']) > protocol.MAX_VOLUMES:
            raise ValueError(
                f'a box serves at most {protocol.MAX_VOLUMES} volumes'
            )
        describe, trial = tuple(data.get('describe', ())), data.get('trial')
        if len(describe) > protocol.MAX_DESCRIPTIONS:
            raise ValueError(
                f'a box describes at most {protocol.MAX_DESCRIPTIONS} '
                'plugins at once'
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


def service_name(service: str) -> str:
    """Tell which service a text for the relay's ``--service`` names."""
    return service.partition(',')[0]
