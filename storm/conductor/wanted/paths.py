"""What the gateway host is told: the ways into and out of a chain."""

from collections.abc import Iterator
import dataclasses
import itertools

from storm import model
from storm.conductor.wanted import copies
from storm.conductor.wanted import orders
from storm.conductor.wanted import tasks
from storm.conductor.world import Node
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
    # A copy runs in the first box.
    copier = frame.relays[0].id if len(frame.relays) > 1 else None
    for binding in world.recorded.bindings:
        if _keeps_leg(world, binding):
            if not binding.is_clone:
                legs += _leg(world, binding, binding)
            entrances += _entrance(world, binding)
            for member in *world.members_of(binding), *world.logs_of(binding):
                if _keeps_member_leg(world, binding, member):
                    legs += _leg(world, binding, member)
        conversion = world.conversion_of(binding)
        if conversion and _keeps_plain_leg(world, binding, conversion):
            legs += _leg(world, binding, conversion, copier)
    return dataclasses.replace(
        frame, entrances=tuple(entrances), legs=tuple(legs)
    )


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


def closed(world: World, of: tasks.LegOwner) -> bool:
    """Tell whether the egress is known to have no leg to a volume."""
    unbuilt = world.recorded.published is None
    return unbuilt or (world.confirmed and not world.has_leg(of.port))


def in_force(world: World) -> bool:
    """Tell whether the gateways admit nobody who is no longer wanted."""
    published = world.recorded.published
    current = world.confirmed and published == gateways(world)
    return published is None or current


def _frame(world: World) -> steering.Chain | None:
    """Return the ports and the hops: as last published, unless seen anew."""
    published = world.recorded.published
    hops = _hops(world)
    if not world.line or any(node.id not in hops for node in world.line):
        return published
    for node in world.line:
        if node.platform and (network := node.platform.network):
            return steering.Chain(
                id=world.chain.id,
                generation=published.generation if published else 0,
                ingress=network.ingress,
                egress=network.egress,
                uplink=network.uplink,
                hops=tuple(hops.values()),
            )
    return published and dataclasses.replace(
        published, hops=tuple(hops.values()), legs=()
    )


def _hops(world: World) -> dict[str, steering.Hop]:
    published = world.recorded.published
    known = {hop.id: hop for hop in published.hops} if published else {}
    taken = {hop.management_port for hop in known.values()}
    free = (p for p in itertools.count(box.AGENT_PORT) if p not in taken)
    hops = {}
    for node in (*world.line, *filter(_stands_by, world.nodes)):
        old = known.get(node.id)
        if seen := (node.platform and node.platform.port) or old:
            hops[node.id] = steering.Hop(
                id=node.id,
                port=seen.port,
                interface=seen.interface,
                management_port=old.management_port if old else next(free),
                agent_port=box.AGENT_PORT,
                active=world.chain.mode is not model.Mode.FORWARD,
                standby=node.record.standby,
            )
    return hops


def _stands_by(node: Node) -> bool:
    """A spare that does not exist must not spoil the gateways' report."""
    record = node.record
    exists = record.compute_id is not None and not node.absent
    return record.standby and exists and not record.deleting


def _keeps_leg(world: World, binding: model.Binding) -> bool:
    if tasks.task(world, binding) or copies.handing_back(world, binding):
        return True
    return world.has_leg(binding.port) and not orders.let_go(world, binding)


def _keeps_member_leg(
    world: World, binding: model.Binding, member: model.Member
) -> bool:
    if member.serving or member.stage is model.Stage.NEW:
        return True
    done = orders.moved_on(world, binding, -1)
    return world.has_leg(member.port) and not done


def _keeps_plain_leg(
    world: World, binding: model.Binding, conversion: model.Conversion
) -> bool:
    if tasks.must_copy(binding, conversion):
        return tasks.task(world, binding) is box.Task.COPY
    done = orders.moved_on(world, binding) or tasks.overdue(conversion)
    return world.has_leg(conversion.port) and not done


def _leg(
    world: World,
    binding: model.Binding,
    to: tasks.LegOwner,
    hop_id: str | None = None,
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
            hop_id=hop_id,
            passthrough=world.passthrough,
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
