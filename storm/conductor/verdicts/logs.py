"""What the log of a volume's cache adds to its status."""

from collections.abc import Mapping
import dataclasses

from storm import model
from storm.conductor.verdicts.verdict import Report
from storm.conductor.verdicts.verdict import Standing
from storm.conductor.verdicts.verdict import Verdict
from storm.conductor.wanted import logs
from storm.conductor.wanted import orders
from storm.conductor.world import World
from storm.model import OperatingStatus
from storm.model import Stage
from storm.rpc import box

_WAY_OUT = (
    'To do without the writes that it holds, remove the volume with '
    '--abandon-data, then add it with --adopt --force'
)


def if_stopped(
    world: World, binding: model.Binding, verdict: Verdict
) -> Verdict:
    """Say why, if its open log keeps a volume from being served or let go."""
    log = logs.opened(world, binding)
    if log is None:
        return verdict
    outcome = orders.from_copies(world, binding)
    if log.lost and not (outcome and outcome.state is box.State.SERVING):
        cause = f'the log of its cache is lost: {log.status_reason}'
        return Verdict(Standing.FAILED, f'{cause}. {_WAY_OUT}').with_facts(
            operating_status=OperatingStatus.OFFLINE
        )
    if logs.must_drain(world, binding) and outcome and outcome.reason:
        cause = f'cannot drain the log of its cache: {outcome.reason}'
        if not logs.is_expendable(binding):
            cause = f'{cause}. {_WAY_OUT}'
        return Verdict(Standing.FAILING, cause).with_facts(**verdict.facts)
    if verdict.standing is Standing.FAILING and _is_refused(outcome):
        cause = f'{verdict.reason}. {_WAY_OUT}'
        return dataclasses.replace(verdict, reason=cause)
    return verdict


def _is_refused(outcome: box.VolumeStatus | None) -> bool:
    """Tell whether a relay has read the log, and will not apply it."""
    reason = outcome.reason if outcome else None
    return bool(reason and reason.startswith('cache: '))


def of_parts(world: World, binding: model.Binding) -> tuple[Report, ...]:
    log = logs.opened(world, binding)
    if log is None:
        return ()
    return ((log, {'failed_at': orders.failing_since(world, binding, log)}),)


def of_log(
    world: World, binding: model.Binding, setbacks: Mapping[str, Verdict]
) -> Verdict | None:
    """Say why a volume that is served does not write back as it should.

    It is READY if that is the work of a fault, and not a change under way.
    """
    log = logs.current(world, binding)
    if not logs.wanted(world, binding):
        going = world.logs_of(binding) and not binding.deleting
        return (
            Verdict(Standing.WAITING, 'giving up its log') if going else None
        )
    if log and log.stage is Stage.ACTIVE:
        outcome = orders.from_copies(world, binding)
        if cause := outcome and outcome.log_error:
            return Verdict(Standing.READY, f'its log fails: {cause}')
        return None
    setback = setbacks.get(log.id if log else binding.id)
    cause = setback.reason if setback else None
    if log and log.lost:
        cause = f'it writes through, for want of a log: {log.status_reason}'
        return Verdict(Standing.FAILING, cause)
    if log and log.connection:
        if cause and logs.wanted_open(world, binding):
            return Verdict(Standing.READY, f'it writes through: {cause}')
        return None
    if setback and setback.standing is Standing.FAILING:
        return Verdict(Standing.FAILING, f'cannot make its log: {cause}')
    return Verdict(Standing.WAITING, 'making its log')
