"""A chain's network and its box, from their making to their removal."""

from collections.abc import Iterator

from storm.conductor import steps
from storm.conductor.world import World
from storm.drivers.compute import State


def build(world: World) -> Iterator[steps.Step]:
    chain, middlebox = world.chain, world.recorded.middlebox
    seen, server = world.platform, world.server
    if middlebox is None or chain.gateway_host is None:
        yield steps.Place(chain.id)
    elif seen is None:
        return
    elif seen.network is None:
        yield steps.CreateNetwork(chain.id, chain.gateway_host)
    elif server and (server.state is State.ERROR or seen.port is None):
        if _proven_dead(world):
            yield steps.DiscardBox(chain.id, middlebox.id)
    elif seen.port is None:
        yield steps.CreatePort(chain.id, middlebox.id)
    elif world.box_absent:
        yield steps.BootBox(chain.id, middlebox.id, seen.port)
    elif server and server.state is State.STOPPED and not world.box_alive:
        yield steps.StartBox(chain.id, middlebox.id)
    elif server:
        facts = server.id, seen.port.port.address
        if facts != (middlebox.compute_id, middlebox.address):
            yield steps.RecordBox(chain.id, middlebox.id, *facts)


def _proven_dead(world: World) -> bool:
    """Tell whether the box could have been called, and has not answered.

    A server can be in error and still run, as after a failed migration.
    """
    called = world.report is not None or world.recorded.published is None
    return called and not world.box_alive


def tear_down(world: World) -> Iterator[steps.Step]:
    chain, middlebox = world.chain, world.recorded.middlebox
    if chain.gateway_host:
        yield steps.RemoveGateways(chain.id, chain.gateway_host)
    if middlebox:
        yield steps.RemoveBox(chain.id, middlebox.id)
    if not (chain.gateway_host or middlebox):
        yield steps.RemoveChain(chain.id)
