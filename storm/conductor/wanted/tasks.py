"""What is to be done with each volume."""

from storm import model
from storm.conductor.wanted import copies
from storm.conductor.wanted import lineup
from storm.conductor.wanted import logs
from storm.conductor.wanted import versions
from storm.conductor.world import Node
from storm.conductor.world import World
from storm.drivers.volume import Connection
from storm.model import pipeline
from storm.rpc import box

#: What a leg can lead to.
LegOwner = model.Binding | model.Conversion | model.Member


def task(world: World, binding: model.Binding) -> box.Task | None:
    """Return what the chain should do with a volume, if anything."""
    if not lineup.fit(world):
        return None
    if logs.must_drain(world, binding):
        return box.Task.DRAIN
    if copies.choosing(world, binding):
        return box.Task.CHOOSE
    if not key_fits(world, binding):
        # Above all, never write plaintext over an encrypted volume.
        return None
    if binding.deleting:
        return box.Task.ERASE if must_erase(world, binding) else None
    if binding.reopening or half_filled(world, binding):
        return None
    if copies.suspended(world, binding):
        return None
    match binding.format_state:
        case model.FormatState.FORMATTED:
            conversion = world.conversion_of(binding)
            if conversion and must_copy(binding, conversion):
                return box.Task.COPY
            # The last host is seen off first.
            if binding.rollback_snapshot_id and not world.splices_of(binding):
                return box.Task.ROLLBACK
            return box.Task.SERVE
        case model.FormatState.FORMATTING:
            return box.Task.FORMAT
        case model.FormatState.UNTOUCHED if binding.adopt:
            return box.Task.CHECK if shapes_data(world) else None
    return None


def worker(world: World, task: box.Task) -> Node:
    """Return the box that does a task. A copy passes every service."""
    if task in (box.Task.CHOOSE, box.Task.DRAIN):
        return world.line[-1]
    whole = task in (box.Task.SERVE, box.Task.COPY)
    return world.line[0] if whole else keeper(world)


def keeper(world: World) -> Node:
    """Return the box after which nothing changes the data.

    It holds the volume's format, if there is one.
    """
    for node in reversed(world.line):
        if pipeline.shapes_data(node.record.services, world.types):
            return node
    return world.line[0]


def shapes_data(world: World) -> bool:
    return pipeline.shapes_data(world.chain.services, world.types)


def connection(of: LegOwner) -> Connection | None:
    return Connection(**of.connection) if of.connection else None


def key_fits(world: World, binding: model.Binding) -> bool:
    """Tell whether the binding has a key just if the stack takes one."""
    services = versions.services(world, world.chain.services, binding)
    keyed = pipeline.needs_key(services, world.types)
    return keyed == (binding.key_ref is not None)


def must_erase(world: World, binding: model.Binding) -> bool:
    """Tell whether a volume is to be erased before it leaves.

    One that is still to be formatted may not even have been found blank. An
    erase opens it first, but only a key proves that what opens is ours.
    """
    accepted = binding.format_state is model.FormatState.FORMATTED
    return (
        binding.deleting
        and binding.disposition is model.Disposition.DESTROY
        and binding.format_state.touched
        and (accepted or binding.is_clone or binding.key_ref is not None)
        and shapes_data(world)
    )


def must_copy(binding: model.Binding, conversion: model.Conversion) -> bool:
    return not (conversion.verified or cancelled(binding, conversion))


def cancelled(binding: model.Binding, conversion: model.Conversion) -> bool:
    return conversion.deleting or binding.deleting


def half_filled(world: World, binding: model.Binding) -> bool:
    """Tell whether a volume holds what a cancelled import left."""
    conversion = world.conversion_of(binding)
    return (
        conversion is not None
        and conversion.direction is model.Direction.IMPORT
        and cancelled(binding, conversion)
    )


def overdue(resource: model.Resource) -> bool:
    """Tell whether a box has had its time to carry out a delete."""
    failed = resource.provisioning_status is model.ProvisioningStatus.ERROR
    return resource.deleting and failed


def open_splices(world: World, binding: model.Binding) -> list[model.Splice]:
    return [s for s in world.splices_of(binding) if not s.deleting]
