"""How a binding's copies stand, and what its relay is to do about them.

A binding's replica set, not its chain, says whether a relay runs
``replicate``. So each binding takes the service up when its members are made,
and gives it up when its relay has shown that the original is the only copy.
It runs in the last box, whichever that is.
"""

from storm import model
from storm.conductor.wanted import logs
from storm.conductor.wanted import rollcall
from storm.conductor.wanted import versions
from storm.conductor.world import World
from storm.model import Authority
from storm.model import pipeline
from storm.rpc import box

#: The first revision of the box agent that replicates.
REVISION = 5


def service(world: World, binding: model.Binding) -> model.Service | None:
    """Return the ``replicate`` that a binding should have, if any."""
    formatted = binding.format_state is model.FormatState.FORMATTED
    if binding.deleting or binding.reopening or not formatted:
        return None
    stack = versions.services(world, world.chain.running_services, binding)
    return pipeline.replicate(stack, world.types)


def authority(world: World, binding: model.Binding) -> Authority:
    replicas = world.replicas_of(binding)
    return replicas.authority if replicas else Authority.ORIGINAL


def report(
    world: World, binding: model.Binding
) -> box.ReplicationStatus | None:
    status = rollcall.held(world, binding)
    return status.replication if status else None


def contradicted(world: World, binding: model.Binding) -> bool:
    """Tell whether a box uses copies or a log that the database denies."""
    status = rollcall.held(world, binding)
    replicating = status is not None and (status.replication or status.doubt)
    unrecorded = bool(replicating) and not by_records(world, binding)
    return unrecorded or logs.contradicted(world, binding)


def serves_alone(world: World, binding: model.Binding) -> bool:
    """Tell whether a relay serves the original, with no copies or log."""
    status = rollcall.held(world, binding)
    if status is None or status.replication or status.has_log:
        return False
    return status.state in (box.State.SERVING, box.State.STALLED)


def by_records(world: World, binding: model.Binding) -> bool:
    return authority(world, binding) is Authority.RECORDS


def uncounted(world: World, binding: model.Binding) -> bool:
    """Tell whether a binding may have members that the database knows not."""
    if binding.is_clone or binding.id in world.counted:
        return False
    return bool(
        world.team_of(binding)
        or pipeline.replicate(world.chain.running_services, world.types)
        or logs.suspected(world, binding)
        or contradicted(world, binding)
    )


def choice_is_moot(world: World, binding: model.Binding) -> bool:
    """Tell whether an ordered choice has been overtaken by events."""
    if authority(world, binding) is Authority.ORIGINAL:
        return service(world, binding) is None
    given_up = binding.disposition in (
        model.Disposition.DESTROY,
        model.Disposition.ABANDON,
    )
    return given_up or rollcall.working(world, binding)


def choosing(world: World, binding: model.Binding) -> bool:
    replicas = world.replicas_of(binding)
    return (
        bool(replicas and replicas.choice)
        and not uncounted(world, binding)
        and not choice_is_moot(world, binding)
    )


def suspended(world: World, binding: model.Binding) -> bool:
    """Tell whether nothing may be served until a copy has been chosen."""
    replicas = world.replicas_of(binding)
    if replicas is None or replicas.authority is Authority.ORIGINAL:
        return False
    awaited = replicas.choice and not choice_is_moot(world, binding)
    return bool(awaited) or replicas.authority is Authority.NOTHING


def handing_back(world: World, binding: model.Binding) -> bool:
    """Tell whether a relay must run on, to show that the original is current.

    That is due before the original leaves, or Cinder writes it.
    """
    erasing = binding.disposition is model.Disposition.DESTROY
    return (
        (binding.deleting or binding.reopening)
        and not erasing
        and by_records(world, binding)
        and not suspended(world, binding)
    )


def retired(heard: box.ReplicationStatus) -> set[str]:
    """Give the names that have left the records for good."""
    return {
        *(c.name for c in heard.copies if c.state is box.CopyState.RETIRED),
        *(
            each.name
            for each in heard.witnesses
            if each.state is box.WitnessState.RETIRED
        ),
    }
