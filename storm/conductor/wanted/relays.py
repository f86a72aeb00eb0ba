"""One box's orders for one volume, without the keys."""

from collections.abc import Sequence
import dataclasses
import hmac
import json

from storm import model
from storm.conductor.wanted import copies
from storm.conductor.wanted import dispersal
from storm.conductor.wanted import insights
from storm.conductor.wanted import logs
from storm.conductor.wanted import monitors
from storm.conductor.wanted import rollcall
from storm.conductor.wanted import tasks
from storm.conductor.wanted import versions
from storm.conductor.world import Node
from storm.conductor.world import World
from storm.drivers.volume import Connection
from storm.model import pipeline
from storm.model import steering
from storm.rpc import box

#: The CHAP name with which one relay logs in to the next.
LINK_USER = 'storm-link'

_KEY_ACTIONS = {
    model.Rotation.ADDING: box.KeyAction.ADD,
    model.Rotation.REMOVING: box.KeyAction.REMOVE,
}


def stack(world: World, services: Sequence[model.Service]) -> box.Trial:
    """Put services in a box's terms."""
    kinds = [world.types[service.name] for service in services]
    passive = world.chain.mode is model.Mode.PASSIVE
    return box.Trial(
        services=tuple(
            str(pipeline.for_relay(each, world.types)) for each in services
        ),
        mode=box.Mode.PASSIVE if passive else box.Mode.ACTIVE,
        plugins=tuple(
            box.Plugin(path=k.path, formats=k.formats, transforms=k.transforms)
            for k in kinds
            if k.path
        ),
    )


def volume(
    world: World, node: Node, binding: model.Binding, task: box.Task
) -> box.Volume | None:
    """Return the orders for a task, unless something is lacking for it."""
    storage = tasks.connection(binding)
    after = versions.after(world, node, binding)
    if not (storage and all(each.record.address for each in world.line)):
        return None
    clone = rollback = None
    if versions.exported(world, node, binding):
        if not (clone := versions.clone(world, binding, task)):
            return None
    if task is box.Task.ROLLBACK:
        if not (rollback := versions.rollback(world, binding)):
            return None
    copy = None
    if task is box.Task.COPY and not (copy := _copy(world, node, binding)):
        return None
    needed = versions.for_task(world, node, binding, task)
    services = tuple(
        each for each in needed if not world.types[each.name].replicates
    )
    # So that neither a key nor a plugin is needed to settle copies or a log.
    settling = task in (box.Task.CHOOSE, box.Task.DRAIN)
    bare = settling or hands_back(world, node, binding)
    if bare:
        services = ()
    if task is box.Task.ERASE:
        # So that a broken bystander cannot keep the data in being.
        services = tuple(
            each for each in services if world.types[each.name].shapes_data
        )
    # StorM's own work on a volume is no guest's, and no attack.
    copying = tasks.task(world, binding) is box.Task.COPY
    watched = task is box.Task.SERVE and not (copying or bare)
    if not watched:
        services = tuple(
            each for each in services if not world.types[each.name].monitors
        )
    monitor = None
    if watched and world.monitors(node.share):
        monitor = monitors.orders(world, binding)
    replicas, members = world.replicas_of(binding), None
    if replicas and not after and (bare or copies.by_records(world, binding)):
        members = _replication(world, binding, replicas, task)
        if members is None or node.before(copies.REVISION):
            return None
        services += replicas.services
    scattered = None
    if not after and dispersal.service(world, binding):
        if not (scattered := _dispersal(world, binding, task)):
            return None
    host, storage = _back_end(world, node, binding, storage)
    running, log = stack(world, services), None
    if watched:
        running = insights.supply(world, node, services, running)
    if task is box.Task.DRAIN:
        running = box.Trial(services=('cache',))
    if node is world.line[-1] and (member := logs.opened(world, binding)):
        # Never around the log.
        if not (log := _log(node, member, running)):
            return None
    # A box that kept no key over a choice would wait for the key store.
    keyed = pipeline.needs_key(needed, world.types) and not (
        bare and (binding.deleting or binding.reopening)
    )
    orders = box.Volume(
        binding_id=binding.id,
        task=task,
        listen=f'{node.record.address}:{binding.port}',
        url=_url(storage, f'{host}:{binding.port}'),
        initiator_name=binding.initiator_name,
        serial=binding.volume_id,
        services=running.services,
        plugins=running.plugins,
        mode=running.mode if task is box.Task.SERVE else box.Mode.ACTIVE,
        backend_secret=storage.secret,
        accounts=()
        if task is box.Task.DRAIN
        else _accounts(world, node, binding),
        key_ref=binding.key_ref if keyed else None,
        sole_lun=storage.exclusive and not (after or node.before(2)),
        copy=copy,
        monitor=monitor,
        replication=members,
        dispersal=scattered,
        clone=clone,
        rollback=rollback,
        log=log,
    )
    # An older agent would refuse all of its orders over one unknown field.
    if task is not box.Task.SERVE or node.before(2):
        return orders
    orders = dataclasses.replace(
        orders,
        rescans=_rescans(world, after, binding),
        # A relay that hands back has no other before it.
        inner=node is not world.line[0] and not bare,
    )
    rotating = binding.rotation if orders.key_ref else None
    if not rotating or versions.holds_header(world, binding):
        return orders
    return dataclasses.replace(
        orders,
        other_key_ref=binding.other_key_ref,
        other_key_action=_KEY_ACTIONS[rotating],
    )


def pause(world: World, node: Node, binding: model.Binding) -> box.Volume:
    return box.Volume(
        binding_id=binding.id,
        task=box.Task.PAUSE,
        listen='',
        url='',
        initiator_name=binding.initiator_name,
        serial=binding.volume_id,
        key_ref=_key_ref(world, node, binding),
    )


def is_paused(world: World, node: Node, binding: model.Binding) -> bool:
    """Tell whether the box has the orders to pause."""
    held = node.held(binding)
    return bool(held and held.digest == pause(world, node, binding).digest)


def started(world: World, node: Node, binding: model.Binding) -> bool:
    """Tell whether the box has orders to run a relay."""
    held = node.held(binding)
    return bool(held and held.digest) and not is_paused(world, node, binding)


def ended(world: World, node: Node, binding: model.Binding) -> bool:
    """Tell whether the box runs no relay, or is waited for no more."""
    if held := node.held(binding):
        return held.state is box.State.DONE and is_paused(world, node, binding)
    return node.status is not None or node.lost


def hands_back(world: World, node: Node, binding: model.Binding) -> bool:
    """Tell whether a box is to run ``replicate`` alone, for no initiator."""
    *earlier, last = world.line
    if node is not last or not copies.handing_back(world, binding):
        return False
    stopped = all(ended(world, each, binding) for each in earlier)
    return stopped or tasks.overdue(binding)


def _back_end(
    world: World, node: Node, binding: model.Binding, storage: Connection
) -> tuple[str | None, Connection]:
    """Tell to which host a volume's relay in a box logs in, and how."""
    after = world.after(node)
    if versions.exported(world, node, binding):
        secret = _derive(binding, 'export')
        return box.EXPORT_HOST, dataclasses.replace(
            storage, username=LINK_USER, secret=secret, exclusive=False
        )
    if after and not world.passthrough:
        secret = _link_secret(world, after, binding)
        storage = dataclasses.replace(
            storage, username=LINK_USER, secret=secret
        )
    return after.record.address if after else steering.EGRESS_ADDRESS, storage


def _key_ref(world: World, node: Node, binding: model.Binding) -> str | None:
    return binding.key_ref if world.needs_keys(node.share) else None


def _accounts(
    world: World, node: Node, binding: model.Binding
) -> tuple[tuple[str, str], ...]:
    if world.passthrough:
        return ()
    if node is not world.line[0]:
        return ((LINK_USER, _link_secret(world, node, binding)),)
    splices = tasks.open_splices(world, binding)
    return tuple((each.chap_name, each.chap_secret) for each in splices)


def _link_secret(world: World, into: Node, binding: model.Binding) -> str:
    """Derive a secret from the whole line, so that no two can be joined.

    Half of one stack and half of another may have no ``encrypt``, or two.
    """
    line = [
        [n.id, *map(str, pipeline.fixed_part(n.record.services, world.types))]
        for n in world.line
    ]
    return _derive(binding, [into.id, line])


def _derive(binding: model.Binding, purpose: object) -> str:
    link = json.dumps(purpose).encode()
    return hmac.digest(binding.link_secret.encode(), link, 'sha256')[:16].hex()


def _rescans(world: World, after: Node | None, binding: model.Binding) -> int:
    """A relay can see a new size only once all that it writes to have it."""
    if after:
        held = after.held(binding)
        visible = held is not None and held.rescanned >= binding.rescans
    elif binding.is_clone:
        visible = binding.handle_rescans >= binding.rescans
    else:
        visible = not any(
            rollcall.holds_up_rescan(binding, each)
            for each in rollcall.members(world, binding)
        )
    return binding.rescans if visible else binding.rescanned


def _replication(
    world: World,
    binding: model.Binding,
    replicas: model.ReplicaSet,
    task: box.Task,
) -> box.Replication | None:
    """Give the members and the orders about them, unless some are lacking."""
    members = _named(world, binding)
    choice = None
    if task is box.Task.CHOOSE:
        chosen = (e.volume_id for e in members if e.id == replicas.choice)
        if not (choice := next(chosen, None)):
            return None
    if not (witnesses := _given(members, model.Role.WITNESS)):
        return None
    return box.Replication(
        name=binding.volume_id,
        replicas=_given(members, model.Role.COPY),
        witnesses=witnesses,
        retired=tuple(
            str(each.volume_id)
            for each in members
            if each.stage is not model.Stage.ACTIVE
            and each.volume_id != choice
        ),
        choice=choice,
        verify=_verify(world, binding, task),
        rebuild=_rebuild(members, task),
    )


def _dispersal(
    world: World, binding: model.Binding, task: box.Task
) -> box.Dispersal | None:
    """Do the same for a store."""
    beginning = task in (box.Task.FORMAT, box.Task.CHECK)
    if beginning and not dispersal.assembled(world, binding):
        return None
    members, erasing = _named(world, binding), task is box.Task.ERASE
    return box.Dispersal(
        name=binding.volume_id,
        further=_given(members, model.Role.MEMBER),
        width=dispersal.wanted_count(world, binding),
        retired=tuple(
            str(each.volume_id)
            for each in members
            if each.stage is not model.Stage.ACTIVE
            or (erasing and dispersal.spared(each))
        ),
        verify=_verify(world, binding, task),
        rebuild=_rebuild(members, task),
    )


def _log(
    node: Node, member: model.Member, running: box.Trial
) -> box.WriteLog | None:
    """Give an open log, unless this relay cannot be given it."""
    last = [box.service_name(each) for each in running.services[-1:]]
    if node.before(logs.REVISION) or last != ['cache']:
        return None
    for given in _given([member], model.Role.LOG):
        return box.WriteLog(**vars(given), fresh=member.synced_at is None)
    return None


def _named(world: World, binding: model.Binding) -> list[model.Member]:
    """List the members that a relay is told of."""
    return [
        each
        for each in world.members_of(binding)
        if each.volume_id
        and (each.serving or each.volume_id == binding.volume_id)
    ]


def _given(
    members: Sequence[model.Member], role: model.Role
) -> tuple[box.Member, ...]:
    return tuple(
        box.Member(
            name=str(each.volume_id),
            url=_url(storage, f'{steering.EGRESS_ADDRESS}:{each.port}'),
            secret=storage.secret,
        )
        for each in members
        if each.role is role and (storage := tasks.connection(each))
    )


def _verify(
    world: World, binding: model.Binding, task: box.Task
) -> str | None:
    verification = world.verification_of(binding)
    return verification.id if verification and task is box.Task.SERVE else None


def _rebuild(
    members: Sequence[model.Member], task: box.Task
) -> box.Rebuild | None:
    for each in members if task is box.Task.SERVE else ():
        if each.rebuild_id and each.stage is model.Stage.ACTIVE:
            return box.Rebuild(id=each.rebuild_id, copy=str(each.volume_id))
    return None


def _copy(world: World, node: Node, binding: model.Binding) -> box.Copy | None:
    conversion = world.conversion_of(binding)
    assert conversion
    plain = tasks.connection(conversion)
    if plain is None or node.before(2):
        return None
    return box.Copy(
        direction=box.Direction(conversion.direction),
        url=_url(plain, f'{steering.EGRESS_ADDRESS}:{conversion.port}'),
        secret=plain.secret,
        checkpoint=conversion.checkpoint,
    )


def _url(storage: Connection, portal: str) -> str:
    user = f'{storage.username}@' if storage.username else ''
    return f'iscsi://{user}{portal}/{storage.iqn}/{storage.lun}'
