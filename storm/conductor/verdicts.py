"""How each resource of a chain stands. Pure functions."""

from collections.abc import Mapping
import dataclasses
import enum

from storm import model
from storm.conductor.wanted import orders
from storm.conductor.wanted import paths
from storm.conductor.wanted import tasks
from storm.conductor.world import World
from storm.drivers import compute
from storm.model import OperatingStatus
from storm.rpc import box

_OUTDATED = "the middle-box runs an older release's agent; restart it"


class Standing(enum.Enum):
    READY = enum.auto()
    #: In a copy or the like, which may take any time.
    WORKING = enum.auto()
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

    def without_facts(self) -> 'Verdict':
        return Verdict(self.standing, self.reason)


READY = Verdict(Standing.READY)


def judge(
    world: World, setbacks: Mapping[str, Verdict]
) -> list[tuple[model.Resource, Verdict]]:
    """Judge every resource, given what holds up the steps for some."""
    middlebox = world.recorded.middlebox
    renewal = setbacks.get(middlebox.id) if middlebox else None
    path = _path(world, setbacks.get(world.chain.id), renewal)
    volumes = []
    parts: list[tuple[model.Resource, Verdict]] = []
    for binding in world.recorded.bindings:
        verdict = _binding(world, binding, path, setbacks.get(binding.id))
        if conversion := world.conversion_of(binding):
            own = setbacks.get(conversion.id)
            copy = _conversion(world, binding, conversion, own or verdict)
            parts.append((conversion, copy))
        parts.append((binding, verdict))
        for splice in world.splices_of(binding):
            parts.append((splice, _splice(world, binding, splice, verdict)))
        if tasks.task(world, binding) is box.Task.SERVE:
            volumes.append(verdict)
    if middlebox:
        parts.append((middlebox, path))
    return [*parts, (world.chain, _chain(path, volumes))]


def _path(
    world: World, setback: Verdict | None, renewal: Verdict | None
) -> Verdict:
    """Judge what all of a chain's volumes share: the gateways and the box."""
    note = None
    if renewal:
        note = f'cannot renew the certificate of the box: {renewal.reason}'
    if setback:
        verdict = setback
    elif world.chain.deleting:
        verdict = Verdict(Standing.WAITING, 'waiting for its parts to go')
    elif world.status is None:
        verdict = Verdict(Standing.FAILING, note) if note else _silence(world)
    elif not world.steered:
        verdict = Verdict(Standing.WAITING, 'waiting for the gateways')
    else:
        verdict = Verdict(Standing.READY, note)
    return verdict.with_facts(operating_status=_operating(world))


def _silence(world: World) -> Verdict:
    server = world.server
    if world.platform_error:
        return Verdict(Standing.FAILING, world.platform_error)
    if server and server.state is compute.State.ERROR:
        cause = f'the middle-box has failed: {server.reason}'
        return Verdict(Standing.FAILING, cause)
    if server and server.state is compute.State.RUNNING:
        cause = world.box_error or 'waiting for the gateways'
        return Verdict(Standing.WAITING, cause)
    return Verdict(Standing.WAITING, 'waiting for the middle-box to boot')


def _operating(world: World) -> OperatingStatus:
    server = world.server
    stopped = server and server.state is compute.State.STOPPED
    if world.status and world.report and world.report.generation:
        if world.report.error:
            return OperatingStatus.DEGRADED
        return OperatingStatus.ONLINE
    if world.box_absent or stopped or world.recorded.published is None:
        return OperatingStatus.OFFLINE
    if world.chain.deleting:
        return OperatingStatus.OFFLINE
    # Relays serve without their agent, and flows forward without theirs.
    return OperatingStatus.UNKNOWN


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
    world: World,
    binding: model.Binding,
    path: Verdict,
    setback: Verdict | None,
) -> Verdict:
    outcome = orders.outcome(world, binding)
    verdict = _dead_end(world, binding, outcome, setback) or _progress(
        world, binding, outcome, path, setback
    )
    serves = tasks.task(world, binding) is box.Task.SERVE
    if serves and outcome and outcome.state is box.State.SERVING:
        rescanned = min(outcome.rescanned, binding.rescans)
        return verdict.with_facts(
            size=outcome.size,
            rescanned=max(rescanned, binding.rescanned),
            **path.facts,
        )
    if serves and world.status is None:
        return verdict.with_facts(**path.facts)
    if serves and verdict.standing is Standing.WAITING:
        # Such as a change of accounts: the relay has said nothing new yet.
        return verdict
    return verdict.with_facts(operating_status=OperatingStatus.OFFLINE)


def _dead_end(
    world: World,
    binding: model.Binding,
    outcome: box.VolumeStatus | None,
    setback: Verdict | None,
) -> Verdict | None:
    """Judge a binding that may need the tenant to get any further."""
    state = outcome.state if outcome else None
    cause = setback.reason if setback else outcome and outcome.reason
    erasing = tasks.must_erase(world.chain, binding)
    staying = not (binding.deleting or binding.reopening)
    if staying and binding.format_state is model.FormatState.REFUSED:
        return Verdict(Standing.FAILED, binding.status_reason)
    if (staying and binding.format_state.touched) or erasing:
        if not tasks.key_fits(world.chain, binding):
            cause = "the volume is not in the format of the chain's services"
            return Verdict(Standing.FAILED, cause)
    if erasing and cause:
        final = state is box.State.REFUSED and (
            binding.format_state is model.FormatState.FORMATTED
        )
        keyless = outcome and outcome.lacks_key
        useless = keyless or tasks.half_filled(world, binding)
        way_out = 'abandon' if useless else 'keep'
        return Verdict(
            Standing.FAILED if final else Standing.FAILING,
            f'cannot erase the volume: {cause} (--{way_out}-data removes it '
            'from the chain as it is)',
        )
    if tasks.task(world, binding) is box.Task.COPY:
        if world.box_outdated:
            return Verdict(Standing.FAILED, _OUTDATED)
        if outcome and state is box.State.REFUSED:
            cause = f'the copy has failed: {outcome.reason}'
            return Verdict(Standing.FAILED, f'{cause}. Delete the conversion')
    return None


def _progress(
    world: World,
    binding: model.Binding,
    outcome: box.VolumeStatus | None,
    path: Verdict,
    setback: Verdict | None,
) -> Verdict:
    task = tasks.task(world, binding)
    state = outcome.state if outcome else None
    relayed = state in (box.State.SERVING, box.State.STALLED)
    if outcome and relayed and path.standing is Standing.READY:
        return Verdict(Standing.READY, _note(world, binding, outcome, setback))
    if setback:
        return setback
    if outcome and outcome.reason:
        return Verdict(Standing.FAILING, outcome.reason)
    if path.standing is not Standing.READY:
        return path.without_facts()
    if task is box.Task.COPY:
        return Verdict(Standing.WORKING, 'the volume is being copied')
    if task is None:
        verb = 'release' if binding.deleting or binding.reopening else 'take'
    else:
        verb = task.value
    return Verdict(
        Standing.WAITING, f'waiting for the middle-box to {verb} the volume'
    )


def _note(
    world: World,
    binding: model.Binding,
    outcome: box.VolumeStatus,
    setback: Verdict | None,
) -> str | None:
    """Say what is amiss with a volume that is served all the same."""
    cause = setback.reason if setback else outcome.reason
    if binding.rotation:
        cause = _OUTDATED if world.box_outdated else cause or outcome.key_error
        return cause and f'cannot change the passphrase: {cause}'
    if world.box_outdated and binding.rescans > binding.rescanned:
        return f'cannot read the new size: {_OUTDATED}'
    return cause


def _conversion(
    world: World,
    binding: model.Binding,
    conversion: model.Conversion,
    of: Verdict,
) -> Verdict:
    """Judge an unfinished conversion by its own setback, or by its binding."""
    verdict = of.without_facts()
    if tasks.task(world, binding) is box.Task.COPY:
        outcome = orders.outcome(world, binding)
        if of.standing is Standing.WORKING and outcome:
            verdict = Verdict(Standing.WORKING)
        return _with_progress(verdict, conversion, outcome)
    if of.standing in (Standing.READY, Standing.WORKING):
        if not tasks.must_copy(binding, conversion):
            reason = of.reason or 'waiting to release the plain volume'
            return Verdict(Standing.WAITING, reason)
    return verdict


def _with_progress(
    verdict: Verdict,
    conversion: model.Conversion,
    outcome: box.VolumeStatus | None,
) -> Verdict:
    if outcome and outcome.state is box.State.REFUSED:
        # What has been copied is in doubt, so a new box starts again.
        return verdict.with_facts(checkpoint=0)
    if outcome is None or outcome.phase is None:
        return verdict
    done = outcome.state is box.State.DONE
    return verdict.with_facts(
        phase=model.Phase(outcome.phase),
        bytes_done=outcome.bytes_total if done else outcome.bytes_done,
        bytes_total=outcome.bytes_total,
        checkpoint=max(outcome.checkpoint, conversion.checkpoint),
    )


def _splice(
    world: World, binding: model.Binding, splice: model.Splice, of: Verdict
) -> Verdict:
    published, storage = world.recorded.published, tasks.connection(binding)
    if of.standing is not Standing.READY:
        return of.without_facts()
    open_now = published == paths.gateways(world)
    if splice.deleting or not (published and storage and open_now):
        return Verdict(Standing.WAITING, 'waiting for the gateways')
    return READY.with_facts(
        portal=f'{published.ingress.address}:{binding.port}',
        target_iqn=storage.iqn,
        target_lun=storage.lun,
    )
