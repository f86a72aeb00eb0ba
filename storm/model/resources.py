"""The things StorM keeps a record of."""

from collections.abc import Mapping
import dataclasses
import datetime
import secrets
from typing import Any
import uuid

from storm.model.receipt import Receipt
from storm.model.service import Service
from storm.model.status import Coverage
from storm.model.status import Direction
from storm.model.status import Disposition
from storm.model.status import FormatState
from storm.model.status import Mode
from storm.model.status import OperatingStatus
from storm.model.status import Phase
from storm.model.status import ProvisioningStatus
from storm.model.status import Rotation
from storm.model.status import Severity
from storm.model.store import Store


def new_id() -> str:
    return str(uuid.uuid4())


def now() -> datetime.datetime:
    return datetime.datetime.now(datetime.UTC)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Record:
    id: str = dataclasses.field(default_factory=new_id)
    project_id: str
    created_at: datetime.datetime = dataclasses.field(default_factory=now)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Resource(Record):
    """A record of wanted state, which the conductor makes true."""

    provisioning_status: ProvisioningStatus = ProvisioningStatus.CREATING
    status_reason: str | None = None
    #: Apart from the status, so that an ERROR does not cancel a delete.
    deleting: bool = False
    #: Grows each time the wanted state changes.
    generation: int = 1
    updated_at: datetime.datetime = dataclasses.field(default_factory=now)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Chain(Resource):
    """A project's ordered list of services, from the VM to the storage.

    Its generation also grows when one of its bindings or splices changes.
    """

    name: str
    description: str = ''
    mode: Mode = Mode.ACTIVE
    services: tuple[Service, ...] = ()
    operating_status: OperatingStatus = OperatingStatus.OFFLINE
    #: Numbers the states sent to agents, so that they can refuse older ones.
    revision: int = 0
    gateway_host: str | None = None
    #: While ``services`` are yet to be taken up, those that serve meanwhile.
    #: Both lists always store data alike.
    outgoing_services: tuple[Service, ...] | None = None
    #: Set in a chain that no tenant sees, whose only work is to boot this
    #: plugin's image and ask for its declaration.
    plugin_id: str | None = None

    @property
    def running_services(self) -> tuple[Service, ...]:
        """What the boxes are to run now."""
        outgoing = self.outgoing_services
        return self.services if outgoing is None else outgoing


@dataclasses.dataclass(frozen=True, kw_only=True)
class Middlebox(Resource):
    """A VM or a namespace that runs one chain's relays."""

    chain_id: str
    #: Its place in the chain, counted from the ingress.
    position: int = 0
    operating_status: OperatingStatus = OperatingStatus.OFFLINE
    #: The compute driver's name for it.
    compute_id: str | None = None
    address: str | None = None
    #: The compute driver's id of the image it boots. None is StorM's own.
    image: str | None = None
    #: Booted for a change or being retired, and not in the data path.
    standby: bool = False
    #: Its share of the chain: what it runs, or is booted for.
    services: tuple[Service, ...] = ()


@dataclasses.dataclass(frozen=True, kw_only=True)
class Binding(Resource):
    """A volume's membership of a chain."""

    chain_id: str
    volume_id: str
    volume_name: str = ''
    adopt: bool = False
    format_state: FormatState = FormatState.UNTOUCHED
    #: Set with ``deleting``. None leaves the volume as it is.
    disposition: Disposition | None = None
    #: The key driver's reference to the passphrase, never the passphrase.
    key_ref: str | None = None
    operating_status: OperatingStatus = OperatingStatus.OFFLINE
    #: Its durable TCP port in the chain, shared by all of its splices.
    port: int | None = None
    #: Usable bytes, as the relay exports them.
    size: int | None = None
    #: How to reach the storage, as JSON. Never shown through the API.
    connection: Mapping[str, Any] | None = dataclasses.field(
        default=None, repr=False
    )
    #: The volume whose data Cinder copied to this one, if any.
    source_volume_id: str | None = None
    #: Its data is about to be replaced, so it must be let go and adopted anew.
    reopening: bool = False
    #: A rotation waits until the volume is formatted, and is not reopening.
    rotation: Rotation | None = None
    other_key_ref: str | None = None
    #: How many times the relay was asked to read the volume's size again ...
    rescans: int = 0
    #: ... and the last of those requests that ``size`` answers.
    rescanned: int = 0
    #: From this come the accounts with which its relays log in to each other.
    link_secret: str = dataclasses.field(
        default_factory=secrets.token_hex, repr=False
    )
    #: As last observed. None without a monitor, or before it has reported.
    coverage: Coverage | None = None
    #: What the monitor cannot see.
    coverage_reason: str | None = None
    #: As last observed. None in a chain that keeps no store.
    store: Store | None = None
    #: The revision of its store's tree with which the records last agreed.
    #: Empty if they are to be compared again, and None if they never were.
    surveyed: str | None = None
    #: Of a clone: the binding in whose store it lives, and what it began as.
    store_binding_id: str | None = None
    source_snapshot_id: str | None = None
    #: Its bytes in the store. A clone's follow those of its volume, which
    #: were read at so many ``rescans``.
    version_size: int = 0
    handle_rescans: int = 0
    #: The snapshot from which its data descends, as last observed.
    parent_snapshot_id: str | None = None
    #: The snapshot to which it is being rolled back.
    rollback_snapshot_id: str | None = None
    #: How often it has been. An order names the count that it is to bring
    #: about, so that a repeat undoes no later write.
    rollbacks: int = 0
    rolled_back_at: datetime.datetime | None = None
    #: Why the latest rollback was not carried out.
    rollback_error: str | None = None
    #: When a rollback or an erase was last ordered, and the time of the last
    #: such order that is known to be over. See ``Receipt``.
    ordered_at: datetime.datetime | None = None
    settled_at: datetime.datetime | None = None

    @property
    def has_open_order(self) -> bool:
        """Whether its volume is still to get a receipt."""
        since = self.settled_at or self.created_at
        return self.ordered_at is not None and self.ordered_at > since

    @property
    def is_clone(self) -> bool:
        """Whether its volume is only a handle, and its data a version."""
        return self.store_binding_id is not None

    @property
    def first_id(self) -> str:
        """The id of the binding that has the store, if there is one."""
        return self.store_binding_id or self.id

    @property
    def initiator_name(self) -> str:
        """The name under which its relay logs in to the storage."""
        return f'iqn.2010-10.org.openstack:storm:{self.id}'

    @property
    def key_refs(self) -> tuple[str, ...]:
        """The keys that it uses: two during a rotation."""
        return tuple(filter(None, (self.key_ref, self.other_key_ref)))

    @property
    def opened(self) -> bool:
        """Whether the volume is known to open with ``key_ref``."""
        formatted = self.format_state is FormatState.FORMATTED
        return formatted and not self.reopening

    @property
    def claimed(self) -> bool:
        """Whether StorM has taken the volume on, so that it may hold data.

        A format that was only ordered counts if there is a key to look after.
        """
        if self.format_state is FormatState.FORMATTING:
            return self.key_ref is not None
        return self.format_state is FormatState.FORMATTED

    @property
    def shaped_since(self) -> datetime.datetime | None:
        """Before this, the volume's data was not in the chain's form.

        None for an adopted volume, whose past is not known.
        """
        return None if self.adopt else self.created_at

    @property
    def awaits_copy(self) -> bool:
        """Whether Cinder may still be writing the volume from its source."""
        untouched = self.format_state is FormatState.UNTOUCHED
        unclaimed = self.adopt and untouched and self.connection is None
        return self.reopening or bool(self.source_volume_id and unclaimed)

    def receipt(self, rolled_back: bool) -> Receipt:
        """Give the one that says how its latest order has ended."""
        assert self.ordered_at
        erased = self.format_state is FormatState.ERASED
        return Receipt(self.ordered_at, self.rollbacks + rolled_back, erased)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Conversion(Resource):
    """A copy between a plain volume and a bound one, through the chain."""

    chain_id: str
    binding_id: str
    direction: Direction
    #: The bound volume.
    volume_id: str
    volume_name: str = ''
    plain_volume_id: str
    plain_volume_name: str = ''
    #: How to reach the plain volume, as JSON. Never shown through the API.
    connection: Mapping[str, Any] | None = dataclasses.field(
        default=None, repr=False
    )
    #: The TCP port of the plain volume's leg.
    port: int | None = None
    phase: Phase = Phase.PREPARING
    bytes_done: int = 0
    bytes_total: int | None = None
    #: So many bytes are copied and flushed; a new relay resumes there.
    checkpoint: int = 0
    #: All is copied and compared; the plain volume is yet to be released.
    verified: bool = False

    @property
    def finished(self) -> bool:
        return self.phase is Phase.DONE


@dataclasses.dataclass(frozen=True, kw_only=True)
class Splice(Resource):
    """One attached host's way in to a binding."""

    chain_id: str
    binding_id: str
    volume_id: str
    host: str
    #: The only address that may connect; None admits any.
    initiator_address: str | None = None
    chap_name: str
    chap_secret: str = dataclasses.field(repr=False)
    #: Where the host logs in: ``HOST:PORT`` on the ingress gateway.
    portal: str | None = None
    target_iqn: str | None = None
    target_lun: int | None = None


@dataclasses.dataclass(frozen=True, kw_only=True)
class KeptKey(Record):
    """A key that a volume, or a snapshot or backup of it, may need.

    The volume left its chain with its data, or changed its key, or is a copy
    of one that had this key. So several volumes can keep the same key.
    """

    volume_id: str
    key_ref: str
    #: The chain in which it was used, which may be gone.
    chain_id: str | None = None
    #: The volume itself no longer opens with it.
    spent: bool = False
    #: It did not open the volume before the one, nor after the other. None
    #: sets no bound.
    used_from: datetime.datetime | None = None
    spent_at: datetime.datetime | None = None

    @property
    def used(self) -> bool:
        """False for a key that was made, but never written to the volume."""
        return not self.spent or self.chain_id is not None


@dataclasses.dataclass(frozen=True, kw_only=True)
class KeptStack(Record):
    """The services through which a volume was written, before it left them.

    Data that was only transformed has no header to tell that by.
    """

    volume_id: str
    #: Only what decides the stored bytes.
    services: tuple[Service, ...]
    #: Its data was not in their form before this. None sets no bound.
    used_from: datetime.datetime | None = None
    #: The chain that it left last, which may be gone.
    chain_id: str | None = None


@dataclasses.dataclass(frozen=True, kw_only=True)
class Tombstone(Record):
    """Names something deleted, for which a late call may still leave parts."""

    kind: str
    owner_id: str
    volume_id: str | None = None


@dataclasses.dataclass(frozen=True, kw_only=True)
class Event(Record):
    """What a service reported; unique by binding, box, epoch, sequence."""

    chain_id: str
    binding_id: str
    volume_id: str
    #: Empty for an event that comes from no relay.
    middlebox_id: str = ''
    epoch: int
    sequence: int
    time: datetime.datetime
    service: str
    type: str
    severity: Severity
    #: The event's further fields, as JSON.
    details: Mapping[str, Any] = dataclasses.field(default_factory=dict)
