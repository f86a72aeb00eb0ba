"""Going over from one stack, and one line of boxes, to another."""

from collections.abc import Iterator

from storm.conductor import steps
from storm.conductor.wanted import changes
from storm.conductor.wanted import lineup
from storm.conductor.wanted import orders
from storm.conductor.wanted import tasks
from storm.conductor.world import World
from storm.rpc import box


def plan(world: World) -> Iterator[steps.Step]:
    if not world.line or world.chain.deleting:
        return
    places = lineup.places(world)
    surplus = [
        node
        for node in world.nodes
        if node.record.standby and not lineup.place_of(world, node)
    ]
    for node in surplus:
        if not node.record.deleting:
            yield steps.RetireBox(node.id)
    if changes.due(world):
        yield steps.Switch(world.chain.id)
    elif lineup.changing(world) and not surplus:
        # No quota counts surplus boxes, so they go before any more come.
        for position, place in enumerate(places):
            if place.node is None:
                yield steps.AddBox(world.chain.id, position, place.share)


def clear_up(world: World) -> Iterator[steps.Step]:
    """Delete retired boxes.

    That can take long, so not while I/O waits, unless a new box waits too.
    """
    needed = any(place.node is None for place in lineup.places(world))
    published = world.recorded.published
    steered = {hop.id for hop in published.hops} if published else set()
    for node in world.nodes:
        if node.record.deleting and node.id not in steered:
            if needed or tasks.overdue(node.record) or not _resuming(world):
                yield steps.RemoveBox(node.id)


def _resuming(world: World) -> bool:
    outcomes = (
        orders.outcome(world, binding)
        for binding in world.recorded.bindings
        if tasks.task(world, binding) is box.Task.SERVE
    )
    return not world.heard or any(
        each is None or each.state is box.State.PENDING for each in outcomes
    )
