"""A cache's log: made, opened, drained, closed and let go.

An open log is taken from the relays only when one has drained it under orders
that admit nobody, so that the report cannot be late, or if the tenant says so.
"""

from collections.abc import Iterator
import datetime

from storm import model
from storm.conductor import steps
from storm.conductor.planner import stages
from storm.conductor.wanted import copies
from storm.conductor.wanted import logs
from storm.conductor.wanted import orders
from storm.conductor.wanted import paths
from storm.conductor.wanted import tasks
from storm.conductor.world import World
from storm.model import Stage
from storm.rpc import box

#: From the making of a log that turns out useless to that of the next.
PAUSE = datetime.timedelta(minutes=1)
#: A drain may fail for this long on end before the log is given up. That
#: should come before the binding's ERROR, at which whoever waits would stop.
PATIENCE = datetime.timedelta(seconds=10)


def plan(world: World, binding: model.Binding) -> Iterator[steps.Step]:
    """List what the box's next orders depend on."""
    log = logs.current(world, binding)
    if copies.uncounted(world, binding):
        return
    if log is None:
        if logs.wanted(world, binding):
            yield steps.AddLog(binding.id)
    elif log.stage is Stage.ACTIVE:
        yield from _while_open(world, binding, log)
    elif _is_useless(world, binding, log):
        yield from stages.let_go(binding, [log])
    elif _may_open(world, binding, log):
        yield steps.OpenLog(log.id)
    elif log.stage is Stage.RETIRING:
        yield steps.CloseLog(log.id)


def follow_up(world: World, binding: model.Binding) -> Iterator[steps.Step]:
    """List what may be slow, and must not keep a relay waiting."""
    if copies.uncounted(world, binding):
        return
    for log in world.logs_of(binding):
        if log.stage in (Stage.LEAVING, Stage.ASIDE):
            if paths.closed(world, log):
                yield steps.DropMember(log.id)
        elif log.lost or log.stage is Stage.ACTIVE:
            continue
        elif log.volume_id is None:
            yield steps.MakeMember(log.id)
        elif not log.connection:
            yield steps.ConnectMember(log.id)


def _while_open(
    world: World, binding: model.Binding, log: model.Member
) -> Iterator[steps.Step]:
    outcome = orders.from_copies(world, binding)
    state = outcome.state if outcome else None
    if state is box.State.DONE and logs.must_drain(world, binding):
        yield steps.RecordDrained(log.id)
    elif state is box.State.SERVING and log.synced_at is None:
        yield steps.RecordLogUsed(log.id)
    elif _may_give_up(world, binding) and _is_hopeless(world, binding, log):
        yield steps.GiveUpLog(log.id)
    elif not log.lost and (orders.unreachable(outcome) or not log.connection):
        yield steps.ConnectMember(log.id)


def _may_give_up(world: World, binding: model.Binding) -> bool:
    """Even then a drain is tried first: an erase may yet be called off."""
    if tasks.must_erase(world, binding):
        return not world.order_in_doubt(binding)
    return logs.is_expendable(binding)


def _is_hopeless(
    world: World, binding: model.Binding, log: model.Member
) -> bool:
    since = orders.failing_since(world, binding, log)
    tried = since is not None and world.now - since >= PATIENCE
    return log.lost or tried or tasks.overdue(binding)


def _is_useless(
    world: World, binding: model.Binding, log: model.Member
) -> bool:
    beyond_use = log.lost and world.now - log.created_at >= PAUSE
    return beyond_use or not logs.wanted(world, binding)


def _may_open(world: World, binding: model.Binding, log: model.Member) -> bool:
    taking = any(
        each.state is model.SnapshotState.CREATING and not each.in_store
        for each in world.snapshots_of(binding)
    )
    return (
        logs.wanted_open(world, binding)
        and stages.reachable(world, log)
        and not (log.lost or taking)
    )
