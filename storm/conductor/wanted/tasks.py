"""What is to be done with each volume."""

from storm import model
from storm.conductor.world import World
from storm.drivers.volume import Connection
from storm.model import pipeline
from storm.rpc import box


def task(world: World, binding: model.Binding) -> box.Task | None:
    """Return what the box should do with a volume, if anything."""
    chain = world.chain
    if not key_fits(chain, binding):
        # Above all, never write plaintext over an encrypted volume.
        return None
    if binding.deleting:
        return box.Task.ERASE if must_erase(chain, binding) else None
    if binding.reopening or half_filled(world, binding):
        return None
    match binding.format_state:
        case model.FormatState.FORMATTED:
            conversion = world.conversion_of(binding)
            if conversion and must_copy(binding, conversion):
                return box.Task.COPY
            return box.Task.SERVE
        case model.FormatState.FORMATTING:
            return box.Task.FORMAT
        case model.FormatState.UNTOUCHED if binding.adopt:
            return box.Task.CHECK if pipeline.formats(chain.services) else None
    return None


def connection(of: model.Binding | model.Conversion) -> Connection | None:
    return Connection(**of.connection) if of.connection else None


def key_fits(chain: model.Chain, binding: model.Binding) -> bool:
    """Tell whether the binding has a key just if the stack takes one."""
    return pipeline.needs_key(chain.services) == (binding.key_ref is not None)


def must_erase(chain: model.Chain, binding: model.Binding) -> bool:
    return (
        binding.deleting
        and binding.disposition is model.Disposition.DESTROY
        and binding.format_state.touched
        and pipeline.formats(chain.services)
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
