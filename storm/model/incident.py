"""Ransomware incidents, and the snapshots to which a volume can return."""

from collections.abc import Iterable, Mapping
import dataclasses
import datetime
import enum
from typing import Any

from storm.model import resources
from storm.model.service import Service
from storm.model.status import Coverage

#: By how much the time that a monitor gives for some damage may be late.
SKEW = datetime.timedelta(seconds=2)
#: Of each incident, the names of so many damaged files are stored.
MOST_FILES = 65_536


class IncidentState(enum.StrEnum):
    """What the tenant has said about an incident. It only moves down."""

    OPEN = 'open'
    #: Writes may flow, but the volume is still taken for damaged.
    RELEASED = 'released'
    #: A false alarm, or dealt with.
    DISMISSED = 'dismissed'


class SnapshotKind(enum.StrEnum):
    #: The volume driver keeps it, with its id as the tag.
    VOLUME = 'volume'
    #: It is a version in the chain's topmost store.
    STORE = 'store'


class SnapshotState(enum.StrEnum):
    CREATING = 'creating'
    READY = 'ready'
    #: It holds nothing, and stays on show until the next attempt.
    FAILED = 'failed'
    DELETING = 'deleting'


@dataclasses.dataclass(frozen=True, kw_only=True)
class Incident(resources.Record):
    """An attack that a monitor has reported, under the monitor's id for it.

    It outlives its binding and its chain.
    """

    chain_id: str
    binding_id: str
    volume_id: str
    volume_name: str = ''
    state: IncidentState = IncidentState.OPEN
    #: Whether writes are held, as last observed.
    held: bool = False
    #: When the first damage was done.
    started_at: datetime.datetime
    #: How many files were damaged ...
    damaged: int = 0
    #: ... and how many of their names are stored.
    listed: int = 0
    #: The detector's signals, as JSON. None until they have been fetched.
    evidence: Mapping[str, Any] | None = None
    #: Names the run of the relay whose list of files is being fetched ...
    source: str = ''
    #: ... and this is how far into that list the fetching is.
    fetched: int = 0
    #: Whether a snapshot has been begun for it, and has not failed.
    snapshotted: bool = False
    #: The volume that the latest restore made.
    restored_volume_id: str | None = None
    #: The user who released or dismissed it, and when.
    decided_by: str | None = None
    decided_at: datetime.datetime | None = None

    @property
    def standing(self) -> bool:
        """Whether the volume is taken for damaged."""
        return self.state is not IncidentState.DISMISSED

    @property
    def holds(self) -> bool:
        """Whether a new relay must start with writes held."""
        return self.held and self.state is IncidentState.OPEN


@dataclasses.dataclass(frozen=True, kw_only=True)
class DamagedFile:
    #: From the root of its file system. These bytes are the guest's.
    path: bytes
    #: What else the monitor says of it, as JSON.
    details: Mapping[str, Any] = dataclasses.field(default_factory=dict)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Snapshot(resources.Record):
    """A volume's data as it was at one instant."""

    chain_id: str
    binding_id: str
    volume_id: str
    volume_name: str = ''
    kind: SnapshotKind = SnapshotKind.VOLUME
    name: str = ''
    #: Only the tenant has it deleted, and never a schedule.
    manual: bool = False
    #: The user who asked for it.
    created_by: str | None = None
    #: The incident at whose opening it was taken.
    incident_id: str | None = None
    state: SnapshotState = SnapshotState.CREATING
    #: Why it has failed, or is not gone yet.
    status_reason: str | None = None
    #: The volume driver's name for it, or the store's.
    storage_id: str | None = None
    #: The signature of the services that wrote its data.
    services: tuple[Service, ...] = ()
    #: When it was first seen complete. Its instant lies before this.
    ready_at: datetime.datetime | None = None
    #: It may hold damage.
    tainted: bool = False
    #: How much of the volume its monitor saw while it was taken.
    coverage: Coverage = Coverage.NONE
    #: Set in the last clean one before a suspicion, to the time of that.
    suspected_at: datetime.datetime | None = None
    #: The chain's generation at ``ready_at``, if nothing could write the
    #: volume then. While that stays, the volume has not changed.
    idle_generation: int | None = None
    #: When the volume driver is next asked about it. Whoever moves this on
    #: has the snapshot to itself until then.
    due_at: datetime.datetime = dataclasses.field(
        default_factory=resources.now
    )
    # The rest are of a store's snapshots only.
    #: The binding that has the store. None while that is in no chain.
    store_binding_id: str | None = None
    #: The snapshot from which it descends.
    parent_id: str | None = None
    #: In bytes, with what the services above the store keep in it.
    size: int | None = None
    #: The key that opens it, if ``encrypt`` is above the store.
    key_ref: str | None = None
    #: StorM did not see it taken, so its key is a guess.
    found: bool = False
    #: The version that it is of, if that is a clone which has no binding.
    #: The two are deleted together.
    stray: str | None = None

    @property
    def in_store(self) -> bool:
        return self.kind is SnapshotKind.STORE

    @property
    def version(self) -> str:
        """Its name in its store."""
        return self.storage_id or self.id

    @property
    def clean(self) -> bool:
        return self.state is SnapshotState.READY and not self.tainted

    def precedes(self, damage: datetime.datetime) -> bool:
        """Tell whether it was complete before damage at that time."""
        return self.ready_at is not None and self.ready_at < damage - SKEW


def box_time(milliseconds: int) -> datetime.datetime | None:
    """Read a time as a monitor gives it, where 0 is none."""
    if not milliseconds:
        return None
    return datetime.datetime.fromtimestamp(milliseconds / 1000, datetime.UTC)


def clean_before(
    snapshots: Iterable[Snapshot], damage: datetime.datetime
) -> list[Snapshot]:
    """List the snapshots that are free of some damage, the latest first."""
    clean = (s for s in snapshots if s.clean and s.precedes(damage))
    return sorted(clean, key=lambda each: each.created_at, reverse=True)
