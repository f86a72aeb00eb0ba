"""How bindings, conversions and splices stand."""

from storm import model
from storm.conductor.verdicts.verdict import OUTDATED
from storm.conductor.verdicts.verdict import READY
from storm.conductor.verdicts.verdict import Standing
from storm.conductor.verdicts.verdict import Verdict
from storm.conductor.wanted import lineup
from storm.conductor.wanted import orders
from storm.conductor.wanted import paths
from storm.conductor.wanted import tasks
from storm.conductor.world import World
from storm.model import OperatingStatus
from storm.rpc import box


def of_binding(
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
    steady = outcome and not outcome.crashing
    if serves and outcome and steady and outcome.state is box.State.SERVING:
        rescanned = min(outcome.rescanned, binding.rescans)
        return verdict.with_facts(
            size=outcome.size,
            rescanned=max(rescanned, binding.rescanned),
            **path.facts,
        )
    if serves and not world.answering:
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
    erasing = tasks.must_erase(world, binding)
    staying = not (binding.deleting or binding.reopening)
    if staying and binding.format_state is model.FormatState.REFUSED:
        return Verdict(Standing.FAILED, binding.status_reason)
    if (staying and binding.format_state.touched) or erasing:
        if not tasks.key_fits(world, binding):
            cause = "the volume is not in the format of the chain's services"
            return Verdict(Standing.FAILED, cause)
    if erasing and cause:
        final = state is box.State.REFUSED and (
            binding.format_state is model.FormatState.FORMATTED
        )
        keyless = outcome and outcome.lacks_key
        useless = (
            keyless or binding.is_clone or tasks.half_filled(world, binding)
        )
        way_out = 'abandon' if useless else 'keep'
        return Verdict(
            Standing.FAILED if final else Standing.FAILING,
            f'cannot erase the volume: {cause} (--{way_out}-data removes it '
            'from the chain as it is)',
        )
    if outcome and outcome.crashing:
        cause = f'its relay keeps failing: {outcome.crashing}'
        return Verdict(Standing.FAILED, cause)
    if tasks.task(world, binding) is box.Task.COPY:
        if _outdated(world):
            return Verdict(Standing.FAILED, OUTDATED)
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
    if not (lineup.fit(world) or binding.deleting):
        return Verdict(Standing.WAITING, "waiting for the chain's services")
    if task is box.Task.COPY:
        return Verdict(Standing.WORKING, 'the volume is being copied')
    if task is None:
        verb = 'release' if binding.deleting or binding.reopening else 'take'
    elif task is box.Task.CHOOSE:
        verb = 'record the current copy of'
    elif task is box.Task.ROLLBACK:
        verb = 'roll back'
    elif task is box.Task.FORMAT and binding.is_clone:
        verb = 'clone'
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
        keeper = orders.outcome_in(world, tasks.keeper(world), binding)
        cause = cause or (keeper.key_error if keeper else None)
        cause = OUTDATED if _outdated(world) else cause
        return cause and f'cannot change the passphrase: {cause}'
    if _outdated(world) and binding.rescans > binding.rescanned:
        return f'cannot read the new size: {OUTDATED}'
    return cause


def _outdated(world: World) -> bool:
    """Tell whether an agent is too old to copy, rescan or change keys."""
    return any(node.before(2) for node in world.line)


def of_conversion(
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


def of_splice(
    world: World, binding: model.Binding, splice: model.Splice, of: Verdict
) -> Verdict:
    published, storage = world.recorded.published, tasks.connection(binding)
    if of.standing is not Standing.READY:
        return of.without_facts()
    open_now = published == paths.gateways(world)
    if splice.deleting or not (published and storage and open_now):
        return Verdict(Standing.WAITING, 'waiting for the gateways')
    verdict = READY
    if world.passthrough:
        verdict = verdict.with_facts(
            chap_name=storage.username or '', chap_secret=storage.secret or ''
        )
    return verdict.with_facts(
        portal=f'{published.ingress.address}:{binding.port}',
        target_iqn=storage.iqn,
        target_lun=storage.lun,
    )
