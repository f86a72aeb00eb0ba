"""All that is known of one chain at one moment."""

from collections.abc import Mapping
import dataclasses

from storm import model
from storm.drivers import compute
from storm.drivers.network import BoxPort
from storm.drivers.network import ChainNetwork
from storm.model import steering
from storm.rpc import box

#: A box that has been silent for this many seconds no longer holds up a
#: detach or an unbind. A restart of its agent takes less.
SILENCE = 10.0


@dataclasses.dataclass(frozen=True, kw_only=True)
class Recorded:
    """What the database says."""

    chain: model.Chain
    middlebox: model.Middlebox | None = None
    bindings: tuple[model.Binding, ...] = ()
    splices: tuple[model.Splice, ...] = ()
    conversions: tuple[model.Conversion, ...] = ()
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
    """What the network and compute drivers say."""

    network: ChainNetwork | None = None
    port: BoxPort | None = None
    server: compute.Server | None = None


@dataclasses.dataclass(frozen=True, kw_only=True)
class World:
    recorded: Recorded
    #: Each of these three is None if it could not be had, or is not there.
    #: While the box answers, the platform is seldom asked for.
    platform: Platform | None = None
    report: steering.Report | None = None
    status: box.Status | None = None
    platform_error: str | None = None
    box_error: str | None = None
    #: The box is there, but its certificate is near its end or past it.
    certificate_due: bool = False
    #: For how many seconds the box has not answered.
    silent_for: float = 0.0
    #: The conversions that the volume service has just agreed about.
    vetted: frozenset[str] = frozenset()

    @property
    def chain(self) -> model.Chain:
        return self.recorded.chain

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
    def box_alive(self) -> bool:
        """Whether the box has shown itself, whatever the platform says."""
        return self.status is not None or self.certificate_due

    @property
    def server(self) -> compute.Server | None:
        return self.platform.server if self.platform else None

    @property
    def box_absent(self) -> bool:
        return bool(self.platform and not (self.server or self.box_alive))

    @property
    def box_lost(self) -> bool:
        """Whether it is no use waiting for the box to confirm anything."""
        silent = self.status is None and self.silent_for >= SILENCE
        return silent or self.box_absent

    @property
    def box_outdated(self) -> bool:
        """Whether its agent is too old to copy, rescan or change keys."""
        return self.status is not None and self.status.revision < 2

    @property
    def restored(self) -> bool:
        """Whether the box has had orders that the database does not recall."""
        generation = self.status.generation if self.status else 0
        return generation > self.chain.revision

    def splices_of(self, binding: model.Binding) -> list[model.Splice]:
        return [s for s in self.recorded.splices if s.binding_id == binding.id]

    def in_doubt(self, binding: model.Binding) -> bool:
        """Tell whether its unfinished copy may in truth be long over."""
        copy = self.conversion_of(binding)
        return bool(copy and not copy.verified and copy.id not in self.vetted)

    def conversion_of(self, binding: model.Binding) -> model.Conversion | None:
        """Return the binding's unfinished conversion, if it has one."""
        for each in self.recorded.conversions:
            if each.binding_id == binding.id and not each.finished:
                return each
        return None
