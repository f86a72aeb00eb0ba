"""When a volume's receipt is read.

No rollback or erase begins before that. Hosts do not wait for a volume service
that is away: a survey then finds out about a rollback, a moment later.
"""

from collections.abc import Iterator

from storm import model
from storm.conductor import steps
from storm.conductor.wanted import tasks
from storm.conductor.wanted import versions
from storm.conductor.world import World


def plan(world: World) -> Iterator[steps.Step]:
    for binding in world.recorded.bindings:
        if binding.id not in world.audited and _at_stake(world, binding):
            yield steps.ReadReceipt(binding.id)


def _at_stake(world: World, binding: model.Binding) -> bool:
    if binding.deleting:
        return binding.has_open_order and tasks.must_erase(world, binding)
    attached = versions.home(world) and tasks.open_splices(world, binding)
    return binding.has_open_order or bool(attached)
