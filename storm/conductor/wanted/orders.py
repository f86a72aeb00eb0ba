"""What each box is told just now, and how far it is with that.

A volume's relays start from the storage towards the host, and stop from the
host towards the storage. So each has a way out for as long as it runs.
"""

import dataclasses
import datetime

from storm import model
from storm.conductor.wanted import changes
from storm.conductor.wanted import copies
from storm.conductor.wanted import lineup
from storm.conductor.wanted import relays
from storm.conductor.wanted import tasks
from storm.conductor.wanted import versions
from storm.conductor.world import Node
from storm.conductor.world import World
from storm.conductor.world import derived
from storm.rpc import box

#: One volume's orders, by the id of the box.
_Orders = dict[str, box.Volume]


def wanted(world: World, node: Node) -> box.Wanted:
    """Return all of a box's orders, without keys or a generation."""
    volumes = tuple(
        orders[node.id] for orders in _all(world).values() if node.id in orders
    )
    if node.before(3):
        return box.Wanted(volumes=volumes)
    plugin = world.recorded.plugin
    return box.Wanted(
        volumes=volumes,
        forward=world.chain.mode is model.Mode.FORWARD,
        describe=(plugin.path,) if plugin else (),
        trial=changes.trial(world, node),
    )


@derived
def _all(world: World) -> dict[str, _Orders]:
    if world.chain.mode is model.Mode.FORWARD or not lineup.fit(world):
        return {}
    return {each.id: _orders(world, each) for each in world.recorded.bindings}


def _orders(world: World, binding: model.Binding) -> _Orders:
    orders: _Orders = {}
    for node in reversed(world.line):
        task = _task(world, node, binding)
        if not (task and binding.connection):
            if _awaits_drain(world, node, binding):
                orders[node.id] = relays.pause(world, node, binding)
            continue
        volume = _volume(world, node, binding, task)
        if (node.id, binding.id) in changes.pauses(world):
            # An older agent cannot pause, but it can stop.
            if not node.before(3):
                orders[node.id] = relays.pause(world, node, binding)
        elif volume and _may_run(world, node, binding, volume, orders):
            orders[node.id] = volume
        elif relays.is_paused(world, node, binding):
            orders[node.id] = relays.pause(world, node, binding)
    if tasks.task(world, binding) and binding.connection:
        for spare in (place.node for place in lineup.places(world)):
            if spare and spare.record.standby and not spare.before(3):
                orders[spare.id] = relays.pause(world, spare, binding)
    return orders


def _awaits_drain(world: World, node: Node, binding: model.Binding) -> bool:
    """An earlier box keeps its keys and its events over so short a task."""
    draining = tasks.task(world, binding) is box.Task.DRAIN
    return draining and bool(binding.connection) and not node.before(3)


def _volume(
    world: World, node: Node, binding: model.Binding, task: box.Task
) -> box.Volume | None:
    volume = relays.volume(world, node, binding, task)
    if task is box.Task.ROLLBACK and world.order_in_doubt(binding):
        if not _answer(node, binding, volume):
            # It must not begin yet, and the store's clones must go on.
            return relays.volume(world, node, binding, box.Task.SERVE)
    return volume


def _task(world: World, node: Node, binding: model.Binding) -> box.Task | None:
    """Return a box's part in a volume's task: those after its own serve."""
    if not versions.passes(world, node, binding):
        return None
    task, line = tasks.task(world, binding), world.line
    position = line.index(node)
    working = line.index(tasks.worker(world, task)) if task else len(line)
    if position > working or relays.hands_back(world, node, binding):
        return box.Task.SERVE
    if relays.started(world, node, binding) and not tasks.overdue(binding):
        if not all(relays.ended(world, n, binding) for n in line[:position]):
            return box.Task.SERVE
    return task if position == working else None


def _may_run(
    world: World,
    node: Node,
    binding: model.Binding,
    volume: box.Volume,
    later: _Orders,
) -> bool:
    destructive = volume.task in (box.Task.COPY, box.Task.ERASE)
    erasing = volume.task is box.Task.ERASE
    if (destructive and world.in_doubt(binding)) or (
        erasing and world.order_in_doubt(binding)
    ):
        # A box may go on with these, but not begin.
        return _answer(node, binding, volume) is not None
    if node is world.line[-1] and not _vouched(world, node, binding, volume):
        return False
    if relays.started(world, node, binding):
        return True
    if after := versions.after(world, node, binding):
        status = _answer(after, binding, later.get(after.id))
        return status is not None and status.state is box.State.SERVING
    # Until the gateways follow the line, a box that has left it may write,
    # and a host may get past the first. A passive relay would admit either.
    wary = world.passthrough or relays.is_paused(world, node, binding)
    return not wary or _lined_up(world)


def _vouched(
    world: World, node: Node, binding: model.Binding, volume: box.Volume
) -> bool:
    """Tell whether the last box's orders are safe for the copies."""
    if _answer(node, binding, volume):
        return True
    if volume.task is box.Task.CHOOSE and copies.suspended(world, binding):
        # A member that the box misses is given up, so it must have its leg.
        ports = [e.port for e in world.members_of(binding) if e.serving]
        return world.steered and all(
            map(world.has_leg, filter(None, [binding.port, *ports]))
        )
    if volume.roster or volume.log or not copies.uncounted(world, binding):
        return True
    # The database may be older than copies or a log, and the original stale.
    return copies.serves_alone(world, binding)


def _lined_up(world: World) -> bool:
    published = world.recorded.published
    steered = published.relays if published and world.steered else []
    return [hop.id for hop in steered] == [node.id for node in world.line]


def _answer(
    node: Node, binding: model.Binding, volume: box.Volume | None
) -> box.VolumeStatus | None:
    held = node.held(binding)
    if volume and held and volume.task is not box.Task.PAUSE:
        return held if held.digest == volume.digest else None
    return None


def outcome_in(
    world: World, node: Node, binding: model.Binding
) -> box.VolumeStatus | None:
    """Return what a box says of its present orders, not of older ones."""
    return _answer(node, binding, _all(world).get(binding.id, {}).get(node.id))


def outcome(world: World, binding: model.Binding) -> box.VolumeStatus | None:
    """Return how a volume's task stands, with any trouble further down."""
    task = tasks.task(world, binding)
    if task is None:
        return None
    worker = tasks.worker(world, task)
    if world.chain.mode is model.Mode.FORWARD:
        return _forwarded(worker, binding)
    own = None
    if _task(world, worker, binding) is task:
        own = outcome_in(world, worker, binding)
    if own and own.state in (box.State.DONE, box.State.REFUSED):
        return own
    for node in reversed(world.line[world.line.index(worker) + 1 :]):
        later = outcome_in(world, node, binding)
        if later and (later.crashing or unreachable(later)):
            holding = own and own.state in (
                box.State.SERVING,
                box.State.STALLED,
            )
            return dataclasses.replace(
                own or later,
                state=box.State.STALLED if holding else box.State.FAILING,
                reason=later.reason,
                crashing=later.crashing,
            )
    return own


def _forwarded(node: Node, binding: model.Binding) -> box.VolumeStatus | None:
    """Speak for a box that routes, and so knows of no volume."""
    if not (node.status and node.status.forwarding and binding.connection):
        return None
    return box.VolumeStatus(
        binding_id=binding.id,
        digest=None,
        state=box.State.SERVING,
        rescanned=binding.rescans,
    )


def unreachable(outcome: box.VolumeStatus | None) -> bool:
    """Tell whether an export may have moved or been lost."""
    trouble = box.State.FAILING, box.State.STALLED
    return outcome is not None and outcome.state in trouble


def let_go(world: World, binding: model.Binding) -> bool:
    """Tell whether the volume's relays have ended, or are waited for no more.

    Until then they keep their leg, over which they flush as they stop.
    """
    ended = all(relays.ended(world, node, binding) for node in world.line)
    return ended or tasks.overdue(binding)


def moved_on(world: World, binding: model.Binding, position: int = 0) -> bool:
    """Tell whether a box of the line is done with its earlier orders."""
    if not world.line:
        return True
    node = world.line[position]
    if status := outcome_in(world, node, binding):
        return status.state is not box.State.PENDING or status.lacks_key
    return relays.ended(world, node, binding) or tasks.overdue(binding)


def from_copies(
    world: World, binding: model.Binding
) -> box.VolumeStatus | None:
    """Return what the box that reaches the copies says of its orders."""
    return outcome_in(world, world.line[-1], binding) if world.line else None


def failing_since(
    world: World, binding: model.Binding, log: model.Member
) -> datetime.datetime | None:
    """Tell since when the relay that has a log has failed without a break."""
    if not unreachable(from_copies(world, binding)):
        return None
    return log.failed_at or world.now
