"""What the gateway host and the box should be told. Pure functions."""

from storm import model
from storm.conductor.world import World
from storm.drivers.volume import Connection
from storm.model import pipeline
from storm.model import steering
from storm.rpc import box
from storm.rpc import box_client

ANYWHERE = '0.0.0.0/0'


def initiator_name(binding: model.Binding) -> str:
    return f'iqn.2010-10.org.openstack:storm:{binding.id}'


def connection(binding: model.Binding) -> Connection | None:
    return Connection(**binding.connection) if binding.connection else None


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


def task(chain: model.Chain, binding: model.Binding) -> box.Task | None:
    """Return what the box should do with a volume, if anything."""
    if not key_fits(chain, binding):
        # Above all, never write plaintext over an encrypted volume.
        return None
    if binding.deleting:
        return box.Task.ERASE if must_erase(chain, binding) else None
    match binding.format_state:
        case model.FormatState.FORMATTED:
            return box.Task.SERVE
        case model.FormatState.FORMATTING:
            return box.Task.FORMAT
        case model.FormatState.UNTOUCHED if binding.adopt:
            return box.Task.CHECK if pipeline.formats(chain.services) else None
    return None


def volume(world: World, binding: model.Binding) -> box.Volume | None:
    """Return the box's orders for one binding, without the key."""
    job, storage = task(world.chain, binding), connection(binding)
    middlebox = world.recorded.middlebox
    if not (job and storage and middlebox and middlebox.address):
        return None
    user = f'{storage.username}@' if storage.username else ''
    return box.Volume(
        binding_id=binding.id,
        task=job,
        listen=f'{middlebox.address}:{binding.port}',
        url=f'iscsi://{user}{steering.EGRESS_ADDRESS}:{binding.port}'
        f'/{storage.iqn}/{storage.lun}',
        initiator_name=initiator_name(binding),
        serial=binding.volume_id,
        services=tuple(map(str, world.chain.services)),
        backend_secret=storage.secret,
        accounts=tuple(
            (splice.chap_name, splice.chap_secret)
            for splice in _open_splices(world, binding)
        ),
        key_ref=binding.key_ref,
    )


def volumes(world: World) -> tuple[box.Volume, ...]:
    orders = (volume(world, binding) for binding in world.recorded.bindings)
    return tuple(each for each in orders if each)


def outcome(world: World, binding: model.Binding) -> box.VolumeStatus | None:
    """Return what the box says of its present orders, not of older ones."""
    orders = volume(world, binding)
    status = world.status and world.status.volume(binding.id)
    if orders and status and status.digest == orders.digest:
        return status
    return None


def has_leg(world: World, binding: model.Binding) -> bool:
    published = world.recorded.published
    legs = published.legs if published else ()
    return any(leg.binding_id == binding.id for leg in legs)


def let_go(world: World, binding: model.Binding) -> bool:
    """Tell whether the volume's relay has ended, or is waited for no more.

    Until then it keeps its leg, over which it flushes as it stops.
    """
    if world.status and not world.status.volume(binding.id):
        return True
    return world.box_lost or overdue(binding)


def overdue(resource: model.Resource) -> bool:
    """Tell whether a box has had its time to carry out a delete."""
    failed = resource.provisioning_status is model.ProvisioningStatus.ERROR
    return resource.deleting and failed


def gateways(world: World) -> steering.Chain | None:
    """Return the chain's steering, with the generation now published."""
    platform, middlebox = world.platform, world.recorded.middlebox
    if not (platform and platform.network and platform.port and middlebox):
        return None
    entrances, legs = [], []
    for binding in world.recorded.bindings:
        job, storage = task(world.chain, binding), connection(binding)
        draining = has_leg(world, binding) and not let_go(world, binding)
        if not ((job or draining) and storage and binding.port):
            continue
        legs.append(
            steering.Leg(
                binding_id=binding.id,
                port=binding.port,
                target_address=storage.host,
                target_port=storage.port,
            )
        )
        clients = {
            splice.initiator_address or ANYWHERE
            for splice in _open_splices(world, binding)
        }
        entrances.append(
            steering.Entrance(
                binding_id=binding.id,
                port=binding.port,
                relay_port=binding.port,
                clients=tuple(sorted(clients)),
            )
        )
    published = world.recorded.published
    return steering.Chain(
        id=world.chain.id,
        generation=published.generation if published else 0,
        ingress=platform.network.ingress,
        egress=platform.network.egress,
        uplink=platform.network.uplink,
        hops=(
            steering.Hop(
                id=middlebox.id,
                port=platform.port.port,
                interface=platform.port.interface,
                management_port=box.AGENT_PORT + middlebox.position,
                agent_port=box.AGENT_PORT,
            ),
        ),
        entrances=tuple(entrances),
        legs=tuple(legs),
    )


def endpoint(published: steering.Chain | None) -> box_client.Endpoint | None:
    """Return where the box agent can be called."""
    if published is None:
        return None
    (hop,) = published.hops
    address = published.ingress.address
    return box_client.Endpoint(hop.id, address, hop.management_port)


def _open_splices(world: World, binding: model.Binding) -> list[model.Splice]:
    return [s for s in world.splices_of(binding) if not s.deleting]
