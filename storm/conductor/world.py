"""All that is known of one chain at one moment."""

from collections.abc import Callable, Mapping
import dataclasses
import datetime
import functools
from typing import Any, TypeVar

from storm import model
from storm.drivers import compute
from storm.drivers.network import BoxPort
from storm.drivers.network import ChainNetwork
from storm.model import catalogue
from storm.model import pipeline
from storm.model import steering
from storm.rpc import box

#: A box that has been silent for this many seconds no longer holds up a
#: detach, an unbind or a change. A restart of its agent takes less.
SILENCE = 10.0

T = TypeVar('T')
#: What a binding has for as long as it has members.
Team = model.ReplicaSet | model.Dispersal


@dataclasses.dataclass(frozen=True, kw_only=True)
class Recorded:
    """What the database says, but for the middle-boxes."""

    chain: model.Chain
    types: catalogue.Catalogue = catalogue.BUILT_IN
    #: The plugin that the chain was made to inspect.
    plugin: model.Plugin | None = None
    bindings: tuple[model.Binding, ...] = ()
    splices: tuple[model.Splice, ...] = ()
    conversions: tuple[model.Conversion, ...] = ()
    #: By the id of the binding.
    replica_sets: Mapping[str, model.ReplicaSet] = dataclasses.field(
        default_factory=dict
    )
    dispersals: Mapping[str, model.Dispersal] = dataclasses.field(
        default_factory=dict
    )
    #: Oldest first.
    members: tuple[model.Member, ...] = ()
    #: Those that are unfinished.
    verifications: tuple[model.Verification, ...] = ()
    #: Those of the bindings above, oldest first.
    incidents: tuple[model.Incident, ...] = ()
    #: Oldest first.
    snapshots: tuple[model.Snapshot, ...] = ()
    #: For each binding that waits to adopt its volume, the keys to try.
    candidates: Mapping[str, tuple[str, ...]] = dataclasses.field(
        default_factory=dict
    )
    #: The digest of each binding's header backup.
    headers: Mapping[str, str] = dataclasses.field(default_factory=dict)
    #: What the gateway host is told when it asks.
    published: steering.Chain | None = None


@dataclasses.dataclass(frozen=True, kw_only=True)
class Platform:
    """What the network and compute drivers say of a box."""

    network: ChainNetwork | None = None
    port: BoxPort | None = None
    server: compute.Server | None = None


@dataclasses.dataclass(frozen=True, kw_only=True)
class Node:
    """A middle-box: its record, and what has been seen of it."""

    record: model.Middlebox
    #: Each of these two is None if it could not be had. While the box
    #: answers, the platform is seldom asked for.
    platform: Platform | None = None
    status: box.Status | None = None
    platform_error: str | None = None
    error: str | None = None
    #: The box is there, but its certificate is near its end or past it.
    certificate_due: bool = False
    #: For how many seconds the box has not answered.
    silent_for: float = 0.0

    @property
    def id(self) -> str:
        return self.record.id

    @property
    def share(self) -> pipeline.Box:
        """The part of the stack that it runs, or was booted for."""
        return pipeline.Box(self.record.image, self.record.services)

    @property
    def alive(self) -> bool:
        """Whether the box has shown itself, whatever the platform says."""
        return self.status is not None or self.certificate_due

    @property
    def server(self) -> compute.Server | None:
        return self.platform.server if self.platform else None

    @property
    def absent(self) -> bool:
        return bool(self.platform and not (self.server or self.alive))

    @property
    def lost(self) -> bool:
        """Whether it is no use waiting for the box to confirm anything."""
        silent = self.status is None and self.silent_for >= SILENCE
        return silent or self.absent

    def before(self, revision: int) -> bool:
        """Tell whether its agent is known to be older than a revision."""
        return self.status is not None and self.status.revision < revision

    def held(self, binding: model.Binding) -> box.VolumeStatus | None:
        """Return what it says of a volume, under whichever orders."""
        return self.status.volume(binding.id) if self.status else None


@dataclasses.dataclass(frozen=True, kw_only=True)
class World:
    recorded: Recorded
    nodes: tuple[Node, ...] = ()
    #: None if the gateway host has nothing of the chain.
    report: steering.Report | None = None
    #: The conversions that the volume service has just agreed about.
    vetted: frozenset[str] = frozenset()
    #: The bindings whose members the volume service has listed, since this
    #: conductor took the chain on and since the database last went back ...
    counted: frozenset[str] = frozenset()
    #: ... those whose receipts it has shown since then ...
    audited: frozenset[str] = frozenset()
    #: ... and those about whose members it was asked a short while ago.
    checked: frozenset[str] = frozenset()
    #: The bindings for which there is no more cause to look for members.
    cleared: frozenset[str] = frozenset()
    #: How long a member may stay failed.
    replace_after: datetime.timedelta = datetime.timedelta.max
    now: datetime.datetime = dataclasses.field(
        default_factory=model.now, compare=False
    )
    #: See :func:`derived`.
    memo: dict[object, Any] = dataclasses.field(
        default_factory=dict, init=False, repr=False, compare=False
    )

    @property
    def chain(self) -> model.Chain:
        return self.recorded.chain

    @property
    def types(self) -> catalogue.Catalogue:
        return self.recorded.types

    @functools.cached_property
    def line(self) -> tuple[Node, ...]:
        """The boxes in the data path, from the ingress to the egress."""
        serving = (node for node in self.nodes if not node.record.standby)
        return tuple(sorted(serving, key=lambda node: node.record.position))

    @property
    def answering(self) -> bool:
        return bool(self.line) and all(node.status for node in self.line)

    @property
    def passthrough(self) -> bool:
        """Whether hosts log in to the storage itself."""
        return self.chain.mode is not model.Mode.ACTIVE

    @property
    def heard(self) -> bool:
        """Whether the gateway host knows what is published, built or not."""
        published, report = self.recorded.published, self.report
        return published is None or (
            report is not None and report.generation == published.generation
        )

    @property
    def steered(self) -> bool:
        """Whether the gateway host has built what is published."""
        published, report = self.recorded.published, self.report
        return bool(published and report and self.heard and not report.error)

    @property
    def confirmed(self) -> bool:
        """Whether the gateway host has done all that it can.

        Without a box the gateways may not be complete. Their host must still
        have heard, or it would build the old ones again when it restarts.
        """
        incomplete = any(node.absent for node in self.line)
        return self.steered or (incomplete and self.heard)

    def node(self, box_id: str) -> Node:
        return next(node for node in self.nodes if node.id == box_id)

    def after(self, node: Node) -> Node | None:
        """Return the box to which one in the line sends its I/O."""
        return next(iter(self.line[self.line.index(node) + 1 :]), None)

    def needs_keys(self, share: pipeline.Box) -> bool:
        return pipeline.needs_key(share.services, self.types)

    def monitors(self, share: pipeline.Box) -> bool:
        return any(self.types[each.name].monitors for each in share.services)

    def replicates(self, share: pipeline.Box) -> bool:
        return pipeline.replicate(share.services, self.types) is not None

    def has_leg(self, port: int | None) -> bool:
        """Tell whether a leg is published, whether or not it is built."""
        published = self.recorded.published
        return bool(published and any(port == e.port for e in published.legs))

    def replicas_of(self, binding: model.Binding) -> model.ReplicaSet | None:
        return self.recorded.replica_sets.get(binding.id)

    def dispersal_of(self, binding: model.Binding) -> model.Dispersal | None:
        return self.recorded.dispersals.get(binding.id)

    def team_of(self, binding: model.Binding) -> Team | None:
        return self.replicas_of(binding) or self.dispersal_of(binding)

    def members_of(self, binding: model.Binding) -> list[model.Member]:
        """List all but the logs."""
        members = self._members.get(binding.id, [])
        return [each for each in members if each.role is not model.Role.LOG]

    def logs_of(self, binding: model.Binding) -> list[model.Member]:
        members = self._members.get(binding.id, [])
        return [each for each in members if each.role is model.Role.LOG]

    @functools.cached_property
    def _members(self) -> dict[str, list[model.Member]]:
        by_binding: dict[str, list[model.Member]] = {}
        for each in self.recorded.members:
            by_binding.setdefault(each.binding_id, []).append(each)
        return by_binding

    def verification_of(
        self, binding: model.Binding
    ) -> model.Verification | None:
        running = self.recorded.verifications
        return next((v for v in running if v.binding_id == binding.id), None)

    def splices_of(self, binding: model.Binding) -> list[model.Splice]:
        return [s for s in self.recorded.splices if s.binding_id == binding.id]

    def incidents_of(self, binding: model.Binding) -> list[model.Incident]:
        incidents = self.recorded.incidents
        return [each for each in incidents if each.binding_id == binding.id]

    def incident_of(self, binding: model.Binding) -> model.Incident | None:
        """Return the binding's latest incident, dismissed or not."""
        return next(reversed(self.incidents_of(binding)), None)

    def snapshots_of(self, binding: model.Binding) -> list[model.Snapshot]:
        return self._snapshots.get(binding.id, [])

    def automatic_of(self, binding: model.Binding) -> list[model.Snapshot]:
        """List the snapshots that a binding's schedule looks after."""
        return [each for each in self.snapshots_of(binding) if not each.manual]

    @functools.cached_property
    def _snapshots(self) -> dict[str, list[model.Snapshot]]:
        by_binding: dict[str, list[model.Snapshot]] = {}
        for each in self.recorded.snapshots:
            by_binding.setdefault(each.binding_id, []).append(each)
        return by_binding

    def in_doubt(self, binding: model.Binding) -> bool:
        """Tell whether its unfinished copy may in truth be long over."""
        copy = self.conversion_of(binding)
        return bool(copy and not copy.verified and copy.id not in self.vetted)

    def order_in_doubt(self, binding: model.Binding) -> bool:
        """Tell the same of its rollback or its erase."""
        return binding.has_open_order and binding.id not in self.audited

    def conversion_of(self, binding: model.Binding) -> model.Conversion | None:
        """Return the binding's unfinished conversion, if it has one."""
        for each in self.recorded.conversions:
            if each.binding_id == binding.id and not each.finished:
                return each
        return None


def derived(function: Callable[[World], T]) -> Callable[[World], T]:
    """Have a pure function of the world worked out once for each world."""

    @functools.wraps(function)
    def recall(world: World) -> T:
        if function not in world.memo:
            world.memo[function] = function(world)
        result: T = world.memo[function]
        return result

    return recall
