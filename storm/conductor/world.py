"""All that is known of one chain at one moment."""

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
    #: Those of the volumes that wait to be adopted, newest first.
    kept_keys: tuple[model.KeptKey, ...] = ()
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
    platform: Platform | None = None
    report: steering.Report | None = None
    status: box.Status | None = None
    platform_error: str | None = None
    box_error: str | None = None
    #: For how many seconds the box has not answered.
    silent_for: float = 0.0

    @property
    def chain(self) -> model.Chain:
        return self.recorded.chain

    @property
    def steered(self) -> bool:
        """Whether the gateway host has built what is published."""
        published, report = self.recorded.published, self.report
        return bool(
            published
            and report
            and report.generation == published.generation
            and report.error is None
        )

    @property
    def box_absent(self) -> bool:
        return self.platform is not None and self.platform.server is None

    @property
    def box_lost(self) -> bool:
        """Whether it is no use waiting for the box to confirm anything."""
        silent = self.status is None and self.silent_for >= SILENCE
        return silent or self.box_absent

    def splices_of(self, binding: model.Binding) -> list[model.Splice]:
        return [s for s in self.recorded.splices if s.binding_id == binding.id]
