"""When a volume's snapshots are begun, and when they are given up.

These steps only change records. The photographer calls the volume driver,
and ``versions`` a store.
"""

from collections.abc import Iterator, Sequence
import datetime

from storm import model
from storm.conductor import retention
from storm.conductor import steps
from storm.conductor.wanted import copies
from storm.conductor.wanted import monitors
from storm.conductor.wanted import tasks
from storm.conductor.wanted import versions
from storm.conductor.world import World
from storm.model import SnapshotState
from storm.model import monitoring
from storm.model.incident import box_time
from storm.rpc import box

#: After a failure, the pause grows with the wait so far, within these bounds.
FIRST_RETRY = datetime.timedelta(seconds=10)
LAST_RETRY = datetime.timedelta(hours=1)

_POSTPONED = (
    'it is put off for as long as the monitor suspects ransomware, so that it '
    'cannot replace a clean one'
)


def plan(world: World, binding: model.Binding) -> Iterator[steps.Step]:
    settings = monitors.settings(world)
    if not settings or tasks.task(world, binding) is not box.Task.SERVE:
        return
    if binding.rollback_snapshot_id:
        # One that was begun now might be taken on either side of that.
        return
    snapshots = world.automatic_of(binding)
    standing = [each for each in world.incidents_of(binding) if each.standing]
    status = _trusted_status(world, binding)
    if standing:
        if settings.ransomware.snapshots:
            yield from _for_incidents(world, binding, standing)
    elif status and not status.incident:
        if suspected := box_time(status.suspect_ms):
            if last := retention.to_guard(snapshots, suspected, world.now):
                yield steps.GuardSnapshot(last.id)
        elif settings.snapshot_every and versions.surveyed(world, binding):
            keep = settings.snapshot_keep
            for each in retention.surplus(snapshots, keep, world.now):
                yield steps.DiscardSnapshot(each.id)
        yield from _on_schedule(world, binding, settings, bool(suspected))
    for each in retention.litter(snapshots, standing):
        yield steps.DiscardSnapshot(each.id)


def _trusted_status(
    world: World, binding: model.Binding
) -> box.MonitorStatus | None:
    node = monitors.runner(world)
    held = node.held(binding) if node else None
    return held.monitor if held and not held.silence else None


def _for_incidents(
    world: World, binding: model.Binding, standing: list[model.Incident]
) -> Iterator[steps.Step]:
    snapshots = world.automatic_of(binding)
    for incident in standing[: retention.MOST_TAINTED]:
        own = [each for each in snapshots if each.incident_id == incident.id]
        rested = _rested(world, own, incident.created_at, LAST_RETRY)
        if rested and not incident.snapshotted:
            yield steps.BeginSnapshot(binding.id, _latest(own), incident.id)


def _on_schedule(
    world: World,
    binding: model.Binding,
    settings: monitoring.Settings,
    suspected: bool,
) -> Iterator[steps.Step]:
    every = settings.snapshot_every
    own = [s for s in world.automatic_of(binding) if s.incident_id is None]
    under_way = any(each.state is SnapshotState.CREATING for each in own)
    if not every or under_way or world.conversion_of(binding):
        return
    creating = binding.provisioning_status is model.ProvisioningStatus.CREATING
    if creating and copies.service(world, binding):
        # Its relay is about to be restarted.
        return
    last = next((each for each in reversed(own) if each.clean), None)
    if last and last.idle_generation == world.chain.generation:
        return
    due = last.created_at + every if last else binding.created_at
    if last and (rolled_back := binding.rolled_back_at):
        # The last one is of a past that the volume no longer has.
        due = min(due, rolled_back) if rolled_back > last.created_at else due
    postponed = bool(own) and own[-1].status_reason == _POSTPONED
    if suspected:
        if world.now >= due + every and not postponed:
            yield steps.ForgoSnapshot(binding.id, _latest(own), _POSTPONED)
    elif world.now >= due and (postponed or _rested(world, own, due, every)):
        yield steps.BeginSnapshot(binding.id, _latest(own))


def _rested(
    world: World,
    attempts: Sequence[model.Snapshot],
    due: datetime.datetime,
    longest: datetime.timedelta,
) -> bool:
    """Tell whether the latest attempt, if it failed, is long enough ago."""
    if not attempts or attempts[-1].state is not SnapshotState.FAILED:
        return True
    tried = attempts[-1].created_at
    pause = max(FIRST_RETRY, min(tried - due, longest, LAST_RETRY))
    return world.now >= tried + pause


def _latest(attempts: Sequence[model.Snapshot]) -> str | None:
    return attempts[-1].id if attempts else None
