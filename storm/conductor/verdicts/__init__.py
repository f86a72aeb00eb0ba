"""How each resource of a chain stands. Pure functions."""

from collections.abc import Mapping
import dataclasses

from storm import model
from storm.conductor.verdicts import boxes
from storm.conductor.verdicts import copies
from storm.conductor.verdicts import logs
from storm.conductor.verdicts import monitors
from storm.conductor.verdicts import reports
from storm.conductor.verdicts import stores
from storm.conductor.verdicts import volumes
from storm.conductor.verdicts.verdict import Standing
from storm.conductor.verdicts.verdict import Verdict
from storm.conductor.wanted import tasks
from storm.conductor.world import World
from storm.rpc import box

__all__ = ['Standing', 'Verdict', 'judge']


def judge(
    world: World, setbacks: Mapping[str, Verdict]
) -> list[tuple[model.Resource, Verdict]]:
    """Judge every resource, given what holds up the steps for some."""
    shared = setbacks.get(world.chain.id)
    nodes = {
        node.id: boxes.of_box(world, node, shared, setbacks.get(node.id))
        for node in world.nodes
    }
    path = boxes.of_path(world, nodes, shared)
    served, amiss = [], []
    parts: list[tuple[model.Resource, Verdict]] = []
    for binding in world.recorded.bindings:
        setback = setbacks.get(binding.id) or stores.of_assembly(
            world, binding, setbacks
        )
        verdict = volumes.of_binding(world, binding, path, setback)
        verdict = copies.if_stopped(world, binding, verdict, setback)
        verdict = logs.if_stopped(world, binding, verdict)
        if conversion := world.conversion_of(binding):
            cause = setbacks.get(conversion.id) or verdict
            copy = volumes.of_conversion(world, binding, conversion, cause)
            parts.append((conversion, copy))
        watched = monitors.with_coverage(world, binding, verdict)
        trouble = copies.of_copies(world, binding, setbacks)
        trouble = trouble or stores.of_members(world, binding, setbacks)
        if trouble := trouble or logs.of_log(world, binding, setbacks):
            amiss.append(trouble)
            watched = copies.with_trouble(world, binding, watched, trouble)
        watched = stores.with_store(world, binding, watched)
        heard = reports.of_parts(world, binding, setbacks)
        heard += logs.of_parts(world, binding)
        parts.append((binding, dataclasses.replace(watched, parts=heard)))
        parts += [
            (splice, volumes.of_splice(world, binding, splice, verdict))
            for splice in world.splices_of(binding)
        ]
        if tasks.task(world, binding) is box.Task.SERVE:
            served.append(verdict)
    parts += [(node.record, nodes[node.id]) for node in world.nodes]
    whole = boxes.of_chain(world, nodes, path, served, amiss)
    return [*parts, (world.chain, whole)]
