"""How each resource of a chain stands. Pure functions."""

from collections.abc import Mapping
import dataclasses
import enum

from storm import model
from storm.conductor import wanted
from storm.conductor.world import World
from storm.drivers import compute
from storm.model import OperatingStatus
from storm.rpc import box


class Standing(enum.Enum):
    READY = enum.auto()
    #: On its way. This and FAILING become an error if they last.
    WAITING = enum.auto()
    FAILING = enum.auto()
    #: An error at once: only the tenant can do something about it.
    FAILED = enum.auto()


@dataclasses.dataclass(frozen=True)
class Verdict:
    standing: Standing
    reason: str | None = None
    #: Further fields of the resource, as they are now known to be.
    facts: Mapping[str, object] = dataclasses.field(default_factory=dict)

    def with_facts(self, **facts: object) -> 'Verdict':
        return dataclasses.replace(self, facts={**self.facts, **facts})


READY = Verdict(Standing.READY)


def judge(
    world: World, failures: Mapping[str, str]
) -> list[tuple[model.Resource, Verdict]]:
    """Judge every resource, given why the steps for some of them fail."""
    path = _path(world, failures.get(world.chain.id))
    volumes = []
    parts: list[tuple[model.Resource, Verdict]] = []
    for binding in world.recorded.bindings:
        verdict = _binding(world, binding, path, failures.get(binding.id))
        parts.append((binding, verdict))
        for splice in world.splices_of(binding):
            parts.append((splice, _splice(world, binding, splice, verdict)))
        if wanted.task(world.chain, binding) is box.Task.SERVE:
            volumes.append(verdict)
    if middlebox := world.recorded.middlebox:
        parts.append((middlebox, path))
    return [*parts, (world.chain, _chain(path, volumes))]


def _path(world: World, failure: str | None) -> Verdict:
    """Judge what all of a chain's volumes share: the gateways and the box."""
    server = world.platform.server if world.platform else None
    if world.box_absent or world.chain.deleting:
        operating = OperatingStatus.OFFLINE
    elif not (world.status and world.report and world.report.generation):
        # Relays serve without their agent, and flows forward without theirs.
        known = world.recorded.published is not None
        operating = (
            OperatingStatus.UNKNOWN if known else OperatingStatus.OFFLINE
        )
    elif world.report.error:
        operating = OperatingStatus.DEGRADED
    else:
        operating = OperatingStatus.ONLINE

    if cause := failure or world.platform_error:
        verdict = Verdict(Standing.FAILING, cause)
    elif world.chain.deleting:
        verdict = Verdict(Standing.WAITING, 'waiting for its parts to go')
    elif server and server.state is compute.State.ERROR:
        cause = f'the middle-box has failed: {server.reason}'
        verdict = Verdict(Standing.FAILING, cause)
    elif world.status is None:
        cause = world.box_error or 'waiting for the middle-box to boot'
        verdict = Verdict(Standing.WAITING, cause)
    elif not world.steered:
        verdict = Verdict(Standing.WAITING, 'waiting for the gateways')
    else:
        verdict = READY
    return verdict.with_facts(operating_status=operating)


def _chain(path: Verdict, volumes: list[Verdict]) -> Verdict:
    if path.standing is not Standing.READY:
        return path
    standings = {verdict.standing for verdict in volumes}
    if Standing.WAITING in standings:
        return Verdict(Standing.WAITING, 'waiting for the relays')
    down = sum(
        verdict.facts['operating_status'] is not OperatingStatus.ONLINE
        for verdict in volumes
    )
    if not down:
        return path
    reason = f'{down} of its {len(volumes)} volumes cannot be served'
    return Verdict(Standing.READY, reason).with_facts(
        operating_status=OperatingStatus.DEGRADED
    )


def _binding(
    world: World, binding: model.Binding, path: Verdict, failure: str | None
) -> Verdict:
    outcome = wanted.outcome(world, binding)
    verdict = _progress(world, binding, outcome, path, failure)
    serves = wanted.task(world.chain, binding) is box.Task.SERVE
    if serves and outcome and outcome.state is box.State.SERVING:
        return verdict.with_facts(size=outcome.size, **path.facts)
    if serves and world.status is None:
        return verdict.with_facts(**path.facts)
    if serves and verdict.standing is Standing.WAITING:
        # Such as a change of accounts: the relay has said nothing new yet.
        return verdict
    return verdict.with_facts(operating_status=OperatingStatus.OFFLINE)


def _progress(
    world: World,
    binding: model.Binding,
    outcome: box.VolumeStatus | None,
    path: Verdict,
    failure: str | None,
) -> Verdict:
    state = outcome.state if outcome else None
    cause = failure or (outcome.reason if outcome else None)
    erasing = wanted.must_erase(world.chain, binding)
    serving = binding.format_state.touched and not binding.deleting
    refused = binding.format_state is model.FormatState.REFUSED
    if refused and not binding.deleting:
        return Verdict(Standing.FAILED, binding.status_reason)
    if (serving or erasing) and not wanted.key_fits(world.chain, binding):
        cause = "the volume is not in the format of the chain's services"
        return Verdict(Standing.FAILED, cause)
    if erasing and cause:
        final = state is box.State.REFUSED and (
            binding.format_state is model.FormatState.FORMATTED
        )
        way_out = 'abandon' if outcome and outcome.lacks_key else 'keep'
        return Verdict(
            Standing.FAILED if final else Standing.FAILING,
            f'cannot erase the volume: {cause} (--{way_out}-data removes it '
            'from the chain as it is)',
        )
    relayed = serving and state in (box.State.SERVING, box.State.STALLED)
    if relayed and path.standing is Standing.READY:
        return Verdict(Standing.READY, cause)
    if cause:
        return Verdict(Standing.FAILING, cause)
    if path.standing is not Standing.READY:
        return Verdict(path.standing, path.reason)
    job = wanted.task(world.chain, binding)
    if job is None:
        verb = 'release' if binding.deleting else 'take'
    else:
        verb = job.value
    return Verdict(
        Standing.WAITING, f'waiting for the middle-box to {verb} the volume'
    )


def _splice(
    world: World, binding: model.Binding, splice: model.Splice, of: Verdict
) -> Verdict:
    published, storage = world.recorded.published, wanted.connection(binding)
    if of.standing is not Standing.READY:
        return Verdict(of.standing, of.reason)
    open_now = published == wanted.gateways(world)
    if splice.deleting or not (published and storage and open_now):
        return Verdict(Standing.WAITING, 'waiting for the gateways')
    return READY.with_facts(
        portal=f'{published.ingress.address}:{binding.port}',
        target_iqn=storage.iqn,
        target_lun=storage.lun,
    )
