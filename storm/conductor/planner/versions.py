"""The versions in a store: snapshots, clones and rollbacks.

A version is deleted only because a record says so, never for want of one.
"""

from collections.abc import Iterator
import datetime

from storm import model
from storm.conductor import steps
from storm.conductor.wanted import orders
from storm.conductor.wanted import tasks
from storm.conductor.wanted import versions
from storm.conductor.world import World
from storm.model import FormatState
from storm.model import SnapshotState
from storm.rpc import box

#: A snapshot that comes later than this is not the one that was wanted.
PATIENCE = datetime.timedelta(minutes=5)

_GONE = 'the store no longer has the snapshot'


def plan(world: World, binding: model.Binding) -> Iterator[steps.Step]:
    yield from _rollback(world, binding)
    if not binding.is_clone:
        yield from _store(world, binding)
    elif binding.handle_rescans < binding.rescans and not binding.deleting:
        yield steps.MeasureHandle(binding.id, binding.rescans)


def bind_clone(world: World, clone: model.Binding) -> Iterator[steps.Step]:
    outcome = orders.outcome(world, clone)
    state = outcome.state if outcome else None
    if clone.connection is None:
        yield steps.Connect(clone.id)
    elif clone.format_state is FormatState.FORMATTED:
        return
    elif state is box.State.DONE:
        yield steps.RecordFormat(clone.id, FormatState.FORMATTED)
    elif outcome and state is box.State.REFUSED:
        yield steps.Refuse(clone.id, f'cannot clone: {outcome.reason}')
    elif versions.source(world, clone) is None:
        yield steps.Refuse(clone.id, f'cannot clone: {_GONE}')
    elif clone.format_state is FormatState.UNTOUCHED:
        yield steps.RecordFormat(clone.id, FormatState.FORMATTING)


def erase_clone(world: World, clone: model.Binding) -> Iterator[steps.Step]:
    outcome = orders.outcome(world, clone)
    if outcome and outcome.state is box.State.DONE:
        yield steps.RecordFormat(clone.id, FormatState.ERASED)


def _rollback(world: World, binding: model.Binding) -> Iterator[steps.Step]:
    if tasks.task(world, binding) is not box.Task.ROLLBACK:
        return
    if world.order_in_doubt(binding):
        return
    outcome, count = orders.outcome(world, binding), binding.rollbacks + 1
    if versions.source(world, binding) is None:
        yield steps.EndRollback(binding.id, count, _GONE)
    elif outcome and outcome.state is box.State.DONE:
        yield steps.EndRollback(binding.id, count, None)
    elif outcome and outcome.state is box.State.REFUSED:
        cause = outcome.reason or 'the store has refused'
        yield steps.EndRollback(binding.id, count, cause)


def _store(world: World, first: model.Binding) -> Iterator[steps.Step]:
    store = _served(world, first)
    needed = set(map(versions.awaited, world.recorded.bindings))
    snapshots = versions.snapshots(world, first)
    # Deletions first: the store may be at its limit.
    for each in snapshots if store else ():
        if each.state is SnapshotState.DELETING and each.id not in needed:
            yield steps.DeleteVersion(each.id, first.id)
    for each in snapshots:
        if each.state is not SnapshotState.CREATING:
            continue
        if world.now - each.created_at > PATIENCE and not each.stray:
            cause = each.status_reason or _hindrance(world, each, store)
            yield steps.FailSnapshot(each.id, cause or 'it was not in time')
        elif not _hindrance(world, each, store):
            yield steps.TakeSnapshot(each.id, first.id)
    if store and str(store.revision) != first.surveyed:
        yield steps.SurveyStore(first.id, store.revision, len(snapshots))


def _served(world: World, first: model.Binding) -> box.StoreStatus | None:
    """Return the status of a store that would answer a call promptly."""
    node = versions.home(world)
    if node is None or tasks.task(world, first) is not box.Task.SERVE:
        return None
    outcome = orders.outcome_in(world, node, first)
    if not (outcome and outcome.store and outcome.state is box.State.SERVING):
        return None
    stalled = outcome.store.health is box.Health.STALLED
    return None if stalled else outcome.store


def _hindrance(
    world: World, snapshot: model.Snapshot, store: box.StoreStatus | None
) -> str | None:
    bindings = {each.id: each for each in world.recorded.bindings}
    if store is None:
        return 'its store is not served'
    if snapshot.stray:
        lost = snapshot.stray in store.exports
        return 'the clone is still served' if lost else None
    binding = bindings[snapshot.binding_id]
    if binding.deleting:
        return 'the volume is leaving its chain'
    if snapshot.key_ref or not versions.keyed(world):
        return None
    if binding.rotation:
        return 'the volume is changing its key'
    # Only a relay that has opened it proves the key that is to be recorded.
    outcome = orders.outcome_in(world, tasks.keeper(world), binding)
    opened = outcome and outcome.state is box.State.SERVING
    return None if opened else 'the volume is not served'
