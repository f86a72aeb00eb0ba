"""What the gateway host is told: the ways into and out of a chain."""

from collections.abc import Iterator
import dataclasses

from storm import model
from storm.conductor.wanted import orders
from storm.conductor.wanted import tasks
from storm.conductor.world import World
from storm.model import steering
from storm.rpc import box
from storm.rpc import box_client

ANYWHERE = '0.0.0.0/0'


def gateways(world: World) -> steering.Chain | None:
    """Return the chain's steering, with the generation now published."""
    frame = _frame(world)
    if frame is None:
        return None
    entrances: list[steering.Entrance] = []
    legs: list[steering.Leg] = []
    for binding in world.recorded.bindings:
        if _keeps_leg(world, binding):
            legs += _leg(binding, binding)
            entrances += _entrance(world, binding)
        conversion = world.conversion_of(binding)
        if conversion and _keeps_plain_leg(world, binding, conversion):
            legs += _leg(binding, conversion)
    return dataclasses.replace(
        frame, entrances=tuple(entrances), legs=tuple(legs)
    )


def endpoint(published: steering.Chain | None) -> box_client.Endpoint | None:
    """Return where the box agent can be called."""
    if published is None:
        return None
    (hop,) = published.hops
    address = published.ingress.address
    return box_client.Endpoint(hop.id, address, hop.management_port)


def endpoints(
    published: steering.Chain | None,
) -> dict[str, box_client.Endpoint]:
    """Return where each box's agent can be called."""
    if published is None:
        return {}
    address = published.ingress.address
    return {
        hop.id: box_client.Endpoint(hop.id, address, hop.management_port)
        for hop in published.hops
    }


def has_leg(world: World, of: model.Binding | model.Conversion) -> bool:
    published = world.recorded.published
    legs = published.legs if published else ()
    return any(leg.port == of.port for leg in legs)


def closed(world: World, of: model.Binding | model.Conversion) -> bool:
    """Tell whether the egress is known to have no leg to a volume.

    Without a box the gateways may not be complete. Their host must still have
    heard, or it would build the leg again when it restarts.
    """
    confirmed = world.steered or (world.box_absent and world.heard)
    unbuilt = world.recorded.published is None
    return unbuilt or (confirmed and not has_leg(world, of))


def _frame(world: World) -> steering.Chain | None:
    """Return the ports and the hop: as last published, unless seen anew."""
    platform, middlebox = world.platform, world.recorded.middlebox
    published = world.recorded.published
    if not (platform and platform.network and platform.port and middlebox):
        return published
    return steering.Chain(
        id=world.chain.id,
        generation=published.generation if published else 0,
        ingress=platform.network.ingress,
        egress=platform.network.egress,
        uplink=platform.network.uplink,
        hops=(
            steering.Hop(
                id=middlebox.id,
                port=platform.port.port,
                interface=platform.port.interface,
                management_port=box.AGENT_PORT + middlebox.position,
                agent_port=box.AGENT_PORT,
            ),
        ),
    )


def _keeps_leg(world: World, binding: model.Binding) -> bool:
    draining = has_leg(world, binding) and not orders.let_go(world, binding)
    return bool(tasks.task(world, binding)) or draining


def _keeps_plain_leg(
    world: World, binding: model.Binding, conversion: model.Conversion
) -> bool:
    if tasks.must_copy(binding, conversion):
        return tasks.task(world, binding) is box.Task.COPY
    done = orders.moved_on(world, binding) or tasks.overdue(conversion)
    return has_leg(world, conversion) and not done


def _leg(
    binding: model.Binding, to: model.Binding | model.Conversion
) -> Iterator[steering.Leg]:
    if (storage := tasks.connection(to)) and to.port:
        yield steering.Leg(
            binding_id=binding.id,
            port=to.port,
            target_address=storage.host,
            target_port=storage.port,
            target_iqn=storage.iqn,
            initiator_name=binding.initiator_name,
            lun=storage.lun,
        )


def _entrance(
    world: World, binding: model.Binding
) -> Iterator[steering.Entrance]:
    clients = {
        splice.initiator_address or ANYWHERE
        for splice in tasks.open_splices(world, binding)
    }
    if binding.connection and binding.port:
        yield steering.Entrance(
            binding_id=binding.id,
            port=binding.port,
            relay_port=binding.port,
            clients=tuple(sorted(clients)),
        )
