"""Which box is to run which of a chain's services."""

from collections.abc import Callable, Sequence
import dataclasses

from storm import model
from storm.conductor.wanted import copies
from storm.conductor.wanted import dispersal
from storm.conductor.wanted import logs
from storm.conductor.world import Node
from storm.conductor.world import World
from storm.conductor.world import derived
from storm.model import pipeline


@dataclasses.dataclass(frozen=True)
class Place:
    """A share of the wanted stack, and its box if there is one yet."""

    share: pipeline.Box
    node: Node | None


def layout(
    world: World, services: Sequence[model.Service]
) -> tuple[pipeline.Box, ...]:
    if plugin := world.recorded.plugin:
        return (pipeline.Box(plugin.image),)
    return pipeline.layout(services, world.types)


@derived
def places(world: World) -> tuple[Place, ...]:
    """Find the boxes for the wanted stack, and keep as many as can be."""
    shares = layout(world, world.chain.services)
    usable = [
        node
        for node in world.line
        if not (too_old(world, node, shares) or _outgrown(world, node, shares))
    ]
    spares = [
        node
        for node in world.nodes
        if node.record.standby and not node.record.deleting
    ]
    chosen: dict[int, Node] = {}

    def assign(
        nodes: list[Node], suits: Callable[[Node, pipeline.Box], bool]
    ) -> None:
        for number, share in enumerate(shares):
            for node in nodes:
                if node not in chosen.values() and suits(node, share):
                    chosen.setdefault(number, node)

    assign([*spares, *usable], lambda node, share: node.share == share)
    assign(usable, lambda node, share: _can_take(world, node, share))
    return tuple(Place(s, chosen.get(n)) for n, s in enumerate(shares))


def _outgrown(
    world: World, node: Node, shares: Sequence[pipeline.Box]
) -> bool:
    """Tell whether a change had better replace a box that can do its share.

    A cache in another box may need it to give classes, or to pass them on.
    """
    old = node.before(logs.REVISION) and node.share.image is None
    changes = list(shares) != [each.share for each in world.line]
    return old and changes and any(_of_classes(world, s) for s in shares)


def _of_classes(world: World, share: pipeline.Box) -> str | None:
    kinds = (world.types[each.name] for each in share.services)
    return next((k.name for k in kinds if k.caches or k.classifies), None)


def _can_take(world: World, node: Node, share: pipeline.Box) -> bool:
    """Tell whether a box may go over to other services.

    One that has had no keys gets none, for it may have run anything. One that
    has is not used without them, for it may still hold some.
    """
    same_keys = world.needs_keys(node.share) == world.needs_keys(share)
    able = not unknown_service(world, node, share)
    return able and same_keys and node.share.image == share.image


def place_of(world: World, node: Node) -> Place | None:
    return next((p for p in places(world) if p.node is node), None)


def changing(world: World) -> bool:
    """Tell whether the line has yet to take up the wanted stack."""
    wanted = [place.share for place in places(world)]
    differs = wanted != [node.share for node in world.line]
    return differs or world.chain.outgoing_services is not None


@derived
def fit(world: World) -> bool:
    """Tell whether the line, as it is, may be given volumes.

    It may not if the chain got other services while it had no volume.
    """
    shares = [node.share for node in world.line]
    services = tuple(each for share in shares for each in share.services)
    current = bool(shares) and services == world.chain.running_services
    return current and not any(too_old(world, n, shares) for n in world.line)


def too_old(world: World, node: Node, shares: Sequence[pipeline.Box]) -> bool:
    """Tell whether a box's agent cannot do its part in such a line."""
    plugins = world.recorded.plugin or any(
        world.types[s.name].path for share in shares for s in share.services
    )
    simple = len(shares) == 1 and not (plugins or world.passthrough)
    if node.before(3) and (node.record.standby or not simple):
        return True
    return unknown_service(world, node, node.share) is not None


def unknown_service(
    world: World, node: Node, share: pipeline.Box
) -> str | None:
    """Name a service of a share that is newer than the box's agent."""
    if node.before(4) and world.monitors(share):
        return 'monitor'
    if node.before(copies.REVISION) and world.replicates(share):
        return 'replicate'
    if node.before(logs.REVISION) and (name := _of_classes(world, share)):
        return name
    if node.before(dispersal.REVISION):
        store = pipeline.top_store(share.services, world.types)
        return store.name if store else None
    return None


def strands_copies(world: World, node: Node | None) -> bool:
    """Tell whether a box could not be the last, while volumes have copies."""
    old = node is not None and node.before(copies.REVISION)
    return old and bool(world.recorded.replica_sets)
