"""What a box says of itself."""

from collections.abc import Mapping
import dataclasses
import datetime
import enum
from typing import Any

from storm.rpc.box import members
from storm.rpc.box import orders
from storm.rpc.box import protocol
from storm.rpc.box import stores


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
    replication: members.ReplicationStatus | None = None
    #: Likewise for ``disperse``, and for any store, but also while the volume
    #: is rolled back. A clone has neither: see its store's volume.
    dispersal: members.DispersalStatus | None = None
    store: stores.StoreStatus | None = None
    #: Goes with ``FAILING`` or ``REFUSED``, and ``reason`` says more.
    doubt: members.Doubt | None = None
    #: The members that the latest attempt at a choice could not reach.
    unreached: tuple[str, ...] = ()
    #: Whether the orders name a log, and why a relay's log does not work.
    has_log: bool = False
    log_error: str | None = None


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
    revision: int = protocol.REVISION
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

    def verdict_on(self, trial: orders.Trial) -> Verdict | None:
        fits = self.verdict and self.verdict.digest == trial.digest
        return self.verdict if fits else None
