"""A chain's network and its boxes, from their making to their removal."""

from collections.abc import Iterator

from storm.conductor import steps
from storm.conductor.world import Node
from storm.conductor.world import World
from storm.drivers.compute import State


def build(world: World) -> Iterator[steps.Step]:
    chain = world.chain
    if not world.line or chain.gateway_host is None:
        yield steps.Place(chain.id)
    elif any(_lacks_network(node, chain.gateway_host) for node in world.nodes):
        yield steps.CreateNetwork(chain.id, chain.gateway_host)
    else:
        for node in world.nodes:
            if not node.record.deleting:
                yield from _build(world, node)


def _lacks_network(node: Node, gateway_host: str) -> bool:
    if node.platform is None:
        return False
    network = node.platform.network
    return network is None or bool(network.hosts - {gateway_host})


def _build(world: World, node: Node) -> Iterator[steps.Step]:
    seen, server = node.platform, node.server
    if seen is None:
        return
    elif server and (server.state is State.ERROR or seen.port is None):
        if _proven_dead(world, node):
            yield steps.DiscardBox(node.id)
    elif seen.port is None:
        yield steps.CreatePort(node.id)
    elif node.absent:
        yield steps.BootBox(node.id, seen.port)
    elif server and server.state is State.STOPPED and not node.alive:
        yield steps.StartBox(node.id)
    elif server:
        facts = server.id, seen.port.port.address
        if facts != (node.record.compute_id, node.record.address):
            yield steps.RecordBox(node.id, *facts)


def _proven_dead(world: World, node: Node) -> bool:
    """Tell whether the box could have been called, and has not answered.

    A server can be in error and still run, as after a failed migration.
    """
    called = world.report is not None or world.recorded.published is None
    return called and not node.alive


def tear_down(world: World) -> Iterator[steps.Step]:
    chain = world.chain
    if chain.gateway_host:
        yield steps.RemoveGateways(chain.id, chain.gateway_host)
    for node in world.nodes:
        yield steps.RemoveBox(node.id)
    if not (chain.gateway_host or world.nodes):
        yield steps.RemoveChain(chain.id)
