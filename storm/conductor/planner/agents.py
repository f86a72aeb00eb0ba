"""Telling the gateway host and the boxes what is wanted."""

from collections.abc import Iterator

from storm.conductor import steps
from storm.conductor.wanted import copies
from storm.conductor.wanted import orders
from storm.conductor.wanted import paths
from storm.conductor.world import Node
from storm.conductor.world import World
from storm.model import steering
from storm.rpc import box


def plan(world: World) -> list[steps.Step]:
    gateways = paths.gateways(world)
    for_gateways = _gateways(world, gateways)
    for_box = [step for node in world.nodes for step in _box(world, node)]
    published = world.recorded.published
    if world.steered and gateways and published:
        same_boxes = gateways.hops == published.hops
        if same_boxes and set(gateways.legs) <= set(published.legs):
            # The boxes then do their part while the gateways do theirs.
            return [*for_box, *for_gateways]
    return [*for_gateways, *for_box]


def _gateways(
    world: World, gateways: steering.Chain | None
) -> Iterator[steps.Step]:
    published, host = world.recorded.published, world.chain.gateway_host
    if gateways and gateways != published:
        yield steps.Publish(world.chain.id, gateways)
    elif host and published and not world.confirmed:
        yield steps.Steer(world.chain.id, host, published.generation)


def _box(world: World, node: Node) -> Iterator[steps.Step]:
    if node.certificate_due:
        yield steps.RenewCertificate(node.id)
    if node.status is None or _knows_better(world, node):
        return
    wanted = orders.wanted(world, node)
    # A box is ahead if the database was restored from a backup.
    ahead = node.status.generation > world.chain.revision
    if ahead or not _has(node.status, wanted):
        yield steps.LoadBox(node.id, wanted)
    if not _has_volumes(node.status, wanted):
        return
    lacking = {v.binding_id for v in node.status.volumes if v.lacks_key}
    for volume in wanted.volumes:
        if volume.key_ref and volume.binding_id in lacking:
            yield steps.SendKey(volume.binding_id, node.id, wanted)


def _knows_better(world: World, node: Node) -> bool:
    """Tell whether a box's orders may be the only sign of some copies."""
    return node in world.line[-1:] and any(
        copies.contradicted(world, each) and copies.uncounted(world, each)
        for each in world.recorded.bindings
    )


def _has(status: box.Status, wanted: box.Wanted) -> bool:
    """Tell whether a box shows that it has these orders.

    A question shows only once it is answered, and is repeated until then.
    """
    tried = status.verdict.digest if status.verdict else None
    return (
        _has_volumes(status, wanted)
        and status.forwarding == wanted.forward
        and tried == (wanted.trial.digest if wanted.trial else None)
        and all(map(status.description, wanted.describe))
    )


def _has_volumes(status: box.Status, wanted: box.Wanted) -> bool:
    held = {v.binding_id: v.digest for v in status.volumes if v.digest}
    return held == {v.binding_id: v.digest for v in wanted.volumes}
