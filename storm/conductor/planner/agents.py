"""Telling the gateway host and the box what is wanted."""

from collections.abc import Iterator

from storm.conductor import steps
from storm.conductor.wanted import orders
from storm.conductor.wanted import paths
from storm.conductor.world import World
from storm.model import steering


def plan(world: World) -> list[steps.Step]:
    gateways = paths.gateways(world)
    for_gateways, for_box = _gateways(world, gateways), _box(world)
    published = world.recorded.published
    if world.steered and gateways and published:
        if set(gateways.legs) <= set(published.legs):
            # The box then does its part while the gateways do theirs.
            return [*for_box, *for_gateways]
    return [*for_gateways, *for_box]


def _gateways(
    world: World, gateways: steering.Chain | None
) -> Iterator[steps.Step]:
    published, host = world.recorded.published, world.chain.gateway_host
    # A box that is not there may be all that the host complains of.
    settled = world.steered or (world.box_absent and world.heard)
    if gateways and gateways != published:
        yield steps.Publish(world.chain.id, gateways)
    elif host and published and not settled:
        yield steps.Steer(world.chain.id, host, published.generation)


def _box(world: World) -> Iterator[steps.Step]:
    if world.certificate_due and (middlebox := world.recorded.middlebox):
        yield steps.RenewCertificate(middlebox.id)
    if world.status is None:
        return
    volumes = orders.volumes(world)
    held = {v.binding_id: v for v in world.status.volumes if v.digest}
    digests = {volume.binding_id: volume.digest for volume in volumes}
    held_digests = {name: status.digest for name, status in held.items()}
    if digests != held_digests or world.restored:
        yield steps.LoadBox(world.chain.id, volumes)
        return
    for volume in volumes:
        if volume.key_ref and held[volume.binding_id].lacks_key:
            yield steps.SendKey(volume.binding_id, volumes)
