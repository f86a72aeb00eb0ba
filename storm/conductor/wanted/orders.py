"""What the box is told, and how far it is with that."""

import dataclasses

from storm import model
from storm.conductor.wanted import tasks
from storm.conductor.world import World
from storm.drivers.volume import Connection
from storm.model import steering
from storm.rpc import box

_KEY_ACTIONS = {
    model.Rotation.ADDING: box.KeyAction.ADD,
    model.Rotation.REMOVING: box.KeyAction.REMOVE,
}


def volumes(world: World) -> tuple[box.Volume, ...]:
    orders = (volume(world, binding) for binding in world.recorded.bindings)
    return tuple(each for each in orders if each)


def volume(world: World, binding: model.Binding) -> box.Volume | None:
    """Return the box's orders for one binding, without the keys."""
    task, storage = tasks.task(world, binding), tasks.connection(binding)
    middlebox = world.recorded.middlebox
    if not (task and storage and middlebox and middlebox.address):
        return None
    copy = None
    if task is box.Task.COPY and not (copy := _copy(world, binding)):
        return None
    orders = box.Volume(
        binding_id=binding.id,
        task=task,
        listen=f'{middlebox.address}:{binding.port}',
        url=_url(storage, binding.port),
        initiator_name=binding.initiator_name,
        serial=binding.volume_id,
        services=tuple(map(str, world.chain.services)),
        backend_secret=storage.secret,
        accounts=tuple(
            (splice.chap_name, splice.chap_secret)
            for splice in tasks.open_splices(world, binding)
        ),
        key_ref=binding.key_ref,
        sole_lun=storage.exclusive and not world.box_outdated,
        copy=copy,
    )
    if task in (box.Task.COPY, box.Task.ERASE) and world.in_doubt(binding):
        # A box may go on with these, but not begin.
        held = world.status and world.status.volume(binding.id)
        return orders if held and held.digest == orders.digest else None
    # An older agent would refuse all of its orders over one unknown field.
    if task is not box.Task.SERVE or world.box_outdated:
        return orders
    return dataclasses.replace(
        orders,
        rescans=binding.rescans,
        other_key_ref=binding.other_key_ref,
        other_key_action=(
            _KEY_ACTIONS[binding.rotation] if binding.rotation else None
        ),
    )


def _copy(world: World, binding: model.Binding) -> box.Copy | None:
    conversion = world.conversion_of(binding)
    assert conversion
    plain = tasks.connection(conversion)
    if plain is None or world.box_outdated:
        return None
    return box.Copy(
        direction=box.Direction(conversion.direction),
        url=_url(plain, conversion.port),
        secret=plain.secret,
        checkpoint=conversion.checkpoint,
    )


def _url(storage: Connection, port: int | None) -> str:
    user = f'{storage.username}@' if storage.username else ''
    portal = f'{steering.EGRESS_ADDRESS}:{port}'
    return f'iscsi://{user}{portal}/{storage.iqn}/{storage.lun}'


def outcome(world: World, binding: model.Binding) -> box.VolumeStatus | None:
    """Return what the box says of its present orders, not of older ones."""
    orders = volume(world, binding)
    status = world.status and world.status.volume(binding.id)
    if orders and status and status.digest == orders.digest:
        return status
    return None


def unreachable(outcome: box.VolumeStatus | None) -> bool:
    """Tell whether an export may have moved or been lost."""
    trouble = box.State.FAILING, box.State.STALLED
    return outcome is not None and outcome.state in trouble


def let_go(world: World, binding: model.Binding) -> bool:
    """Tell whether the volume's relay has ended, or is waited for no more.

    Until then it keeps its leg, over which it flushes as it stops.
    """
    if world.status and not world.status.volume(binding.id):
        return True
    return world.box_lost or tasks.overdue(binding)


def moved_on(world: World, binding: model.Binding) -> bool:
    """Tell whether the box is done with its earlier orders for a volume."""
    if status := outcome(world, binding):
        return status.state is not box.State.PENDING or status.lacks_key
    return let_go(world, binding)
