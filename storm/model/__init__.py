"""StorM's vocabulary and rules, on the standard library alone."""

from storm.model.dispersal import Dispersal
from storm.model.header import Extent
from storm.model.header import Header
from storm.model.incident import DamagedFile
from storm.model.incident import Incident
from storm.model.incident import IncidentState
from storm.model.incident import Snapshot
from storm.model.incident import SnapshotKind
from storm.model.incident import SnapshotState
from storm.model.member import Dissent
from storm.model.member import Member
from storm.model.member import MemberState
from storm.model.member import Role
from storm.model.member import Stage
from storm.model.plugin import Declaration
from storm.model.plugin import Plugin
from storm.model.project import Project
from storm.model.receipt import Receipt
from storm.model.replication import Authority
from storm.model.replication import Health
from storm.model.replication import ReplicaSet
from storm.model.replication import StaleVolume
from storm.model.replication import Verification
from storm.model.replication import VerifyState
from storm.model.resources import Binding
from storm.model.resources import Chain
from storm.model.resources import Conversion
from storm.model.resources import Event
from storm.model.resources import KeptKey
from storm.model.resources import KeptStack
from storm.model.resources import Middlebox
from storm.model.resources import Record
from storm.model.resources import Resource
from storm.model.resources import Splice
from storm.model.resources import Tombstone
from storm.model.resources import new_id
from storm.model.resources import now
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
from storm.model.store import StoreHealth
from storm.model.text import printable
from storm.model.webhook import Webhook

__all__ = [
    'Authority',
    'Binding',
    'Chain',
    'Conversion',
    'Coverage',
    'DamagedFile',
    'Declaration',
    'Direction',
    'Dispersal',
    'Disposition',
    'Dissent',
    'Event',
    'Extent',
    'FormatState',
    'Header',
    'Health',
    'Incident',
    'IncidentState',
    'KeptKey',
    'KeptStack',
    'Member',
    'MemberState',
    'Middlebox',
    'Mode',
    'OperatingStatus',
    'Phase',
    'Plugin',
    'Project',
    'ProvisioningStatus',
    'Receipt',
    'Record',
    'ReplicaSet',
    'Resource',
    'Role',
    'Rotation',
    'Service',
    'Severity',
    'Snapshot',
    'SnapshotKind',
    'SnapshotState',
    'Splice',
    'Stage',
    'StaleVolume',
    'Store',
    'StoreHealth',
    'Tombstone',
    'Verification',
    'VerifyState',
    'Webhook',
    'new_id',
    'now',
    'printable',
]
