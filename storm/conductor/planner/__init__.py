"""Chooses what to do next for a chain. Pure functions."""

from storm.conductor import steps
from storm.conductor.planner import agents
from storm.conductor.planner import bindings
from storm.conductor.planner import changes
from storm.conductor.planner import conversions
from storm.conductor.planner import copies
from storm.conductor.planner import dispersal
from storm.conductor.planner import incidents
from storm.conductor.planner import inspection
from storm.conductor.planner import keys
from storm.conductor.planner import logs
from storm.conductor.planner import members
from storm.conductor.planner import platform
from storm.conductor.planner import receipts
from storm.conductor.planner import snapshots
from storm.conductor.planner import versions
from storm.conductor.world import World


def plan(world: World) -> list[steps.Step]:
    """List the steps that are due, the best first.

    Any of them is safe to take without the others, so one that keeps failing
    holds up only what depends on it.
    """
    if world.chain.deleting and not world.recorded.bindings:
        return list(platform.tear_down(world))
    due = [*inspection.plan(world), *changes.plan(world)]
    due += platform.build(world)
    # Records go before the agents, who then hear of many changes at once.
    due += [*receipts.plan(world), *members.look_for(world)]
    due += conversions.plan(world)
    for binding in world.recorded.bindings:
        due += incidents.plan(world, binding)
        due += snapshots.plan(world, binding)
        due += versions.plan(world, binding)
        due += members.plan(world, binding)
        due += logs.plan(world, binding)
        due += copies.plan(world, binding)
        due += dispersal.plan(world, binding)
        due += bindings.plan(world, binding)
        due += keys.plan(world, binding)
    due += [*agents.plan(world), *changes.clear_up(world)]
    for binding in world.recorded.bindings:
        due += incidents.follow_up(world, binding)
    for binding in world.recorded.bindings:
        due += members.follow_up(world, binding)
        due += logs.follow_up(world, binding)
    return due
