"""When a chain goes over to its wanted stack.

Nothing is disturbed until every box of the new line is up, has tried its
services and has its keys. A box that stays alone then just restarts its
relays, and a change of the monitor's rules restarts none. Otherwise they are
paused, first to last, so that each can finish its I/O through the rest.

None of this is recorded. If the new stack stops being ready, or the tenant
asks for yet another, the pause is no longer wanted and the old one resumes.
"""

from storm import model
from storm.conductor.wanted import lineup
from storm.conductor.wanted import logs
from storm.conductor.wanted import relays
from storm.conductor.wanted import tasks
from storm.conductor.wanted import versions
from storm.conductor.world import Node
from storm.conductor.world import World
from storm.conductor.world import derived
from storm.model import pipeline
from storm.rpc import box


def trial(world: World, node: Node) -> box.Trial | None:
    """Return the services that a box should try out, if any."""
    place = lineup.place_of(world, node)
    if place is None or not place.share.services or node.before(3):
        return None
    if lineup.unknown_service(world, node, place.share):
        return None
    stack = relays.stack(world, place.share.services)
    # A new chain shows a plugin's objections before it is given a volume.
    unproven = stack.plugins and not world.recorded.bindings
    return stack if unproven or lineup.changing(world) else None


def verdict(world: World, node: Node) -> box.Verdict | None:
    """Return how its trial went, if that is known. Without one, it passes."""
    if node.status is None:
        return None
    stack = trial(world, node)
    return node.status.verdict_on(stack) if stack else box.Verdict(digest='')


def has_keys(world: World, node: Node) -> bool:
    """Tell whether a standby box could serve with the key store away."""
    for binding in world.recorded.bindings:
        if tasks.task(world, binding) and binding.connection:
            held = node.held(binding)
            told = relays.is_paused(world, node, binding)
            if not (held and told) or held.lacks_key:
                return False
    return True


def _prepared(world: World, node: Node | None) -> bool:
    if node is None or not node.record.address:
        return False
    tried = verdict(world, node)
    if tried is None or tried.error:
        return False
    if not node.record.standby:
        return True
    return not lineup.too_old(world, node, ()) and has_keys(world, node)


def _ready(world: World) -> bool:
    places = lineup.places(world)
    return (
        lineup.changing(world)
        and all(_prepared(world, place.node) for place in places)
        and not lineup.strands_copies(world, places[-1].node)
        and not logs.hold_up_change(world)
    )


def _in_place(world: World) -> bool:
    places = lineup.places(world)
    if [place.node for place in places] != list(world.line):
        return False
    return len(places) == 1 or all(
        pipeline.fixed_part(place.share.services, world.types)
        == pipeline.fixed_part(node.record.services, world.types)
        for place, node in zip(places, world.line, strict=True)
    )


def _pausing(world: World) -> bool:
    """No pause begins that a box or the gateway host could not soon end."""
    prompt = all(node.status or node.lost for node in world.line)
    rewired = _ready(world) and not _in_place(world)
    return rewired and prompt and world.confirmed


def due(world: World) -> bool:
    """Tell whether the wanted stack can become the running one now."""
    if _in_place(world):
        return _ready(world)
    return _pausing(world) and all(
        _stopped(world, binding) for binding in world.recorded.bindings
    )


@derived
def pauses(world: World) -> frozenset[tuple[str, str]]:
    """List the relays to be paused, by the ids of box and binding."""
    if not _pausing(world):
        return frozenset()
    bindings = world.recorded.bindings
    # A relay in trouble can be slow to stop, so the others wait for it while
    # they still serve.
    troubled = [each for each in bindings if not _serves(world, each)]
    if not all(_stopped(world, each) for each in troubled):
        bindings = tuple(troubled)
    paused = set()
    for binding in bindings:
        clones = versions.clones(world, binding)
        if not all(_stopped(world, each) for each in clones):
            # They finish their I/O through its relay.
            continue
        running = [
            n for n in world.line if not relays.ended(world, n, binding)
        ]
        waiting = {node.id for node in running[1:]}
        paused |= {
            (n.id, binding.id) for n in world.line if n.id not in waiting
        }
    return frozenset(paused)


def _serves(world: World, binding: model.Binding) -> bool:
    if binding.is_clone and not _serves(world, versions.first(world, binding)):
        return False
    held = (
        node.held(binding)
        for node in world.line
        if versions.passes(world, node, binding) and not node.lost
    )
    return all(each and each.state is box.State.SERVING for each in held)


def _stopped(world: World, binding: model.Binding) -> bool:
    return all(relays.ended(world, node, binding) for node in world.line)
