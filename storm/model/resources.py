"""The things StorM keeps a record of."""

from collections.abc import Mapping
import dataclasses
import datetime
from typing import Any
import uuid

from storm.model.service import Service
from storm.model.status import Disposition
from storm.model.status import FormatState
from storm.model.status import Mode
from storm.model.status import OperatingStatus
from storm.model.status import ProvisioningStatus
from storm.model.status import Severity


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
    """The key of a volume that left its chain with its data."""

    volume_id: str
    key_ref: str


@dataclasses.dataclass(frozen=True, kw_only=True)
class Event(Record):
    """What a service reported; unique by binding, epoch and sequence."""

    chain_id: str
    binding_id: str
    volume_id: str
    epoch: int
    sequence: int
    time: datetime.datetime
    service: str
    type: str
    severity: Severity
    #: The event's further fields, as JSON.
    details: Mapping[str, Any] = dataclasses.field(default_factory=dict)
