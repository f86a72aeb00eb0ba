"""Where a chain's store is, and what its clones and rollbacks need of it.

A clone passes only the boxes up to the store's. There its relay runs the
services above the store, on an export of the first volume's relay.
"""

from storm import model
from storm.conductor.world import Node
from storm.conductor.world import World
from storm.model import FormatState
from storm.model import SnapshotState
from storm.model import pipeline
from storm.rpc import box


def home(world: World) -> Node | None:
    """Return the box of the line that runs the store."""
    types = world.types
    housing = (
        n for n in world.line if pipeline.stores(n.share.services, types)
    )
    return next(housing, None)


def exported(world: World, node: Node, binding: model.Binding) -> bool:
    """Tell whether a volume's relay in a box stands on a store's export."""
    return binding.is_clone and bool(
        pipeline.stores(node.share.services, world.types)
    )


def passes(world: World, node: Node, binding: model.Binding) -> bool:
    """Tell whether a box of the line has a relay for a volume."""
    last = home(world) if binding.is_clone else None
    return last is None or world.line.index(node) <= world.line.index(last)


def after(world: World, node: Node, binding: model.Binding) -> Node | None:
    """Return the box to which one in the line sends a volume's I/O."""
    return None if exported(world, node, binding) else world.after(node)


def services(
    world: World, stack: pipeline.Services, binding: model.Binding
) -> tuple[model.Service, ...]:
    """Give those of some services that a volume's own relays run."""
    if not (binding.is_clone and pipeline.stores(stack, world.types)):
        return tuple(stack)
    # The store reaches the first volume's cache, for all of its versions.
    above = pipeline.above_store(stack, world.types)
    return tuple(each for each in above if not world.types[each.name].caches)


def for_task(
    world: World, node: Node, binding: model.Binding, task: box.Task
) -> tuple[model.Service, ...]:
    """Give those of a box's services that a task on a volume may need.

    Work on a version as a whole needs nothing that is above the store.
    """
    own = services(world, node.share.services, binding)
    cloning = binding.is_clone and task in (box.Task.FORMAT, box.Task.ERASE)
    if cloning or task is box.Task.ROLLBACK:
        return own[len(pipeline.above_store(own, world.types)) :]
    return own


def keyed(world: World) -> bool:
    """Tell whether each version has a header, and so a key, of its own."""
    above = pipeline.above_store(world.chain.services, world.types)
    return pipeline.needs_key(above, world.types)


def clones(world: World, binding: model.Binding) -> list[model.Binding]:
    bindings = world.recorded.bindings
    return [each for each in bindings if each.store_binding_id == binding.id]


def first(world: World, binding: model.Binding) -> model.Binding:
    bindings = world.recorded.bindings
    return next(each for each in bindings if each.id == binding.first_id)


def snapshots(world: World, binding: model.Binding) -> list[model.Snapshot]:
    """List all that are in a first volume's store."""
    recorded = world.recorded.snapshots
    return [each for each in recorded if each.store_binding_id == binding.id]


def surveyed(world: World, binding: model.Binding) -> bool:
    """Tell whether the records agree with a volume's store, if it has one."""
    if (node := home(world)) is None:
        return True
    owner = first(world, binding)
    held = node.held(owner)
    return bool(
        held and held.store and str(held.store.revision) == owner.surveyed
    )


def awaited(binding: model.Binding) -> str | None:
    """Give the id of the snapshot whose data a volume is about to get."""
    if binding.deleting:
        return None
    unmade = FormatState.UNTOUCHED, FormatState.FORMATTING
    if binding.is_clone and binding.format_state in unmade:
        return binding.source_snapshot_id
    return binding.rollback_snapshot_id


def source(world: World, binding: model.Binding) -> model.Snapshot | None:
    """Return that snapshot, unless the store has turned out to lack it."""
    if wanted := awaited(binding):
        recorded = world.recorded.snapshots
        return next((each for each in recorded if each.id == wanted), None)
    return None


def clone(
    world: World, binding: model.Binding, task: box.Task
) -> box.Clone | None:
    """Give a clone's part of its orders, unless its snapshot is gone."""
    origin = source(world, binding) if task is box.Task.FORMAT else None
    if task is box.Task.FORMAT and origin is None:
        return None
    return box.Clone(
        store=binding.first_id,
        snapshot=origin.version if origin else None,
        size=binding.version_size,
    )


def rollback(world: World, binding: model.Binding) -> box.Rollback | None:
    if target := source(world, binding):
        return box.Rollback(
            snapshot=target.version, generation=binding.rollbacks + 1
        )
    return None


def holds_header(world: World, binding: model.Binding) -> bool:
    """Tell whether a rotation must not begin yet.

    A rollback would undo it, and a snapshot that is being taken must open
    with the key that has been recorded for it.
    """
    return binding.rollback_snapshot_id is not None or any(
        each.state is SnapshotState.CREATING and each.key_ref
        for each in world.snapshots_of(binding)
        if not each.stray
    )
