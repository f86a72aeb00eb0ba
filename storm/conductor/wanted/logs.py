"""Which volumes need a log for their cache, and when it is to be open.

A binding's log, not its chain, says whether its relay writes back. Whatever
needs the volume by itself waits until the log has been drained and closed.
"""

from storm import model
from storm.conductor.wanted import rollcall
from storm.conductor.wanted import versions
from storm.conductor.world import World
from storm.model import Disposition
from storm.model import Stage
from storm.model import caching
from storm.model import pipeline

#: The first revision of the box agent that caches and classifies.
REVISION = 8


def writes_back(world: World, services: pipeline.Services) -> bool:
    return caching.writes_back(caching.service(services, world.types))


def current(world: World, binding: model.Binding) -> model.Member | None:
    """Return the log that is not on its way out."""
    staying = Stage.NEW, Stage.RETIRING
    closed = (e for e in world.logs_of(binding) if e.stage in staying)
    return opened(world, binding) or next(closed, None)


def opened(world: World, binding: model.Binding) -> model.Member | None:
    logs = world.logs_of(binding)
    return next((each for each in logs if each.stage is Stage.ACTIVE), None)


def wanted(world: World, binding: model.Binding) -> bool:
    """Tell whether a binding should have a log, open or not."""
    chain = world.chain
    return (
        writes_back(world, chain.services)
        and writes_back(world, chain.running_services)
        and binding.opened
        and not (binding.deleting or binding.is_clone)
        and world.replicas_of(binding) is None
    )


def wanted_open(world: World, binding: model.Binding) -> bool:
    """A store's clones write through the log of its first volume."""
    busy = world.conversion_of(binding) or binding.rollback_snapshot_id
    if busy or not wanted(world, binding):
        return False
    return any(
        not splice.deleting
        for each in (binding, *versions.clones(world, binding))
        for splice in world.splices_of(each)
    )


def must_drain(world: World, binding: model.Binding) -> bool:
    return bool(opened(world, binding)) and not wanted_open(world, binding)


def is_expendable(binding: model.Binding) -> bool:
    """Tell whether the tenant would do without what cannot be drained."""
    return binding.disposition in (Disposition.ABANDON, Disposition.DESTROY)


def hold_up_change(world: World) -> bool:
    """The new line may be unable to drain them, or would copy around them."""
    return not writes_back(world, world.chain.services) and any(
        opened(world, each) for each in world.recorded.bindings
    )


def contradicted(world: World, binding: model.Binding) -> bool:
    """Tell whether a box has a log that the database does not call open."""
    status = rollcall.held(world, binding)
    return bool(status and status.has_log) and not opened(world, binding)


def suspected(world: World, binding: model.Binding) -> bool:
    """Tell whether a volume may have a log, whatever its records say."""
    return bool(
        world.logs_of(binding)
        or writes_back(world, world.chain.running_services)
    )
