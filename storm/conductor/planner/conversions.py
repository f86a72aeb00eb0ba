"""Imports and exports.

The plain volume is claimed, the box copies and compares, that is recorded,
the leg is closed, and the claim ends. A conversion has a port from just before
that claim until just after it.

Nothing is claimed, copied or erased on the word of the database alone, which
may have been restored to a time when a finished copy was under way.
"""

from collections.abc import Iterator

from storm import model
from storm.conductor import steps
from storm.conductor.wanted import orders
from storm.conductor.wanted import paths
from storm.conductor.wanted import tasks
from storm.conductor.world import World
from storm.rpc import box


def plan(world: World) -> Iterator[steps.Step]:
    bindings = {binding.id: binding for binding in world.recorded.bindings}
    for conversion in world.recorded.conversions:
        binding = bindings[conversion.binding_id]
        if conversion.finished:
            if conversion.deleting:
                yield steps.RemoveConversion(conversion.id)
        elif world.in_doubt(binding) and not _under_way(world, binding):
            yield steps.VetConversion(conversion.id)
        elif tasks.cancelled(binding, conversion):
            yield from _cancel(world, binding, conversion)
        elif not conversion.verified:
            yield from _copy(world, binding, conversion)
        elif paths.closed(world, conversion):
            yield steps.FinishConversion(conversion.id)


def _copy(
    world: World, binding: model.Binding, conversion: model.Conversion
) -> Iterator[steps.Step]:
    copying = tasks.task(world, binding) is box.Task.COPY
    outcome = orders.outcome(world, binding) if copying else None
    if conversion.connection is None or orders.unreachable(outcome):
        yield steps.AttachPlain(conversion.id)
    elif outcome and outcome.state is box.State.DONE:
        yield steps.RecordVerified(conversion.id)


def _under_way(world: World, binding: model.Binding) -> bool:
    """Tell whether the box is copying, and needs nothing for that."""
    outcome = orders.outcome(world, binding)
    copying = tasks.task(world, binding) is box.Task.COPY
    return copying and outcome is not None and not orders.unreachable(outcome)


def _cancel(
    world: World, binding: model.Binding, conversion: model.Conversion
) -> Iterator[steps.Step]:
    half_filled = tasks.half_filled(world, binding)
    if half_filled and not binding.deleting:
        yield steps.Condemn(binding.id)
    if conversion.port is not None:
        if conversion.connection is None or paths.closed(world, conversion):
            yield steps.DetachPlain(conversion.id)
    elif not half_filled:
        # That of an import goes with its binding, which it keeps unserved.
        yield steps.RemoveConversion(conversion.id)
