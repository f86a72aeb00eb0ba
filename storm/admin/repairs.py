"""Cures that rest on an operator's word, and so are not in the API.

None writes to a volume or deletes a key, and each can be repeated. Each gives
lines that say what it did.
"""

from collections.abc import Iterator

from keystoneauth1 import exceptions
from oslo_utils import uuidutils

from storm import db
from storm import model
from storm.admin.site import Site
from storm.api import currency
from storm.cinder.protocol import StoreRole
from storm.conductor import sweeper
from storm.drivers import errors as driver_errors
from storm.drivers.openstack import cinder
from storm.model import errors

_UNTOLD = 'StorM lost its record of which copy is current'
_AFTER_RELEASE = {
    StoreRole.PART: (
        'It holds only a part of a dispersed store. To read that, add it to '
        'a chain that disperses, with --adopt.'
    ),
    StoreRole.HANDLE: (
        "It was a clone's handle, and is blank. The data is still in the "
        'store of the volume that it was cloned from.'
    ),
}


def abandon_gateway(site: Site, host: str) -> Iterator[str]:
    """Give a dead host's chains to the others. They keep their addresses."""
    others = site.conf.conductor.gateway_hosts
    if host in others:
        raise errors.Conflict(
            f'take {host} out of [conductor] gateway_hosts first, and restart '
            'the conductors, so that it is given no new chain'
        )
    with site.database.read() as tx:
        chains = db.chains.list(tx, gateway_host=host)
    if not chains:
        yield f'No chain has {host} for its gateway host.'
        return
    silent = site.silent_gateways([host, *others])
    if host not in silent:
        raise errors.Conflict(
            f'the steering agent of {host} answers, so the host is not off'
        )
    if not (heirs := [each for each in others if each not in silent]):
        raise errors.Unavailable(
            'no host in [conductor] gateway_hosts answers; start '
            'storm-steering-agent on one'
        )
    for chain in chains:
        with site.database.write() as tx:
            heir = min(
                heirs, key=lambda h: db.chains.count(tx, gateway_host=h)
            )
            db.chains.bump(tx, chain.id, gateway_host=heir)
        yield f'Chain {chain.id} goes to {heir}.'


def abandon_claim(site: Site, record_id: str) -> Iterator[str]:
    """Let a binding or conversion end before its volume has been released."""
    with site.database.write() as tx:
        owner: model.Binding | model.Conversion | None = db.bindings.find(
            tx, id=record_id
        ) or db.conversions.find(tx, id=record_id)
        if owner is None:
            raise errors.NotFound(
                f'there is no binding or conversion {record_id!r}'
            )
        copied = isinstance(owner, model.Conversion) and owner.verified
        if not (owner.deleting or copied):
            raise errors.Conflict(
                f'{record_id} is not being deleted; first use "openstack '
                'storm chain remove volume" or "conversion delete"'
            )
        if not sweeper.is_marked(tx, owner):
            sweeper.mark(tx, owner)
        db.chains.bump(tx, owner.chain_id)
    yield (
        f'{record_id} no longer waits for the volume service. The volume is '
        'released if its back end returns.'
    )


def release_claim(site: Site, volume_id: str) -> Iterator[str]:
    """Free a volume that Cinder holds for something that StorM has lost."""
    if not uuidutils.is_uuid_like(volume_id):
        raise errors.Invalid(f'{volume_id!r} is not the ID of a volume')
    try:
        volume = site.cloud.cinder.get(f'/volumes/{volume_id}')['volume']
    except exceptions.NotFound:
        raise errors.NotFound(f'there is no volume {volume_id!r}') from None
    volume_id, project_id = volume['id'], volume[cinder.PROJECT]
    holder = site.cloud.holder(volume)
    if not (holder and (holder.binding_id or holder.member_id)):
        yield f'Nothing holds volume {volume_id}.'
        return
    if volume['attachments']:
        raise errors.VolumeAttached('the volume is attached; detach it first')
    volumes = site.drivers.volume
    original_id = holder.original_id or volume_id
    # The parts of a store say themselves how current they are.
    dispersed = holder.store_role is StoreRole.PART
    replicated = not dispersed and (
        holder.member_id or volumes.list_members(project_id, volume_id)
    )
    with site.database.write() as tx:
        db.projects.lock(tx, project_id)
        if db.bindings.count(tx, volume_id=original_id):
            raise errors.VolumeBound(
                f'volume {original_id} is in a chain; use "openstack storm '
                'chain remove volume"'
            )
        currency.refuse_if_member(tx, project_id, volume_id, 'the volume')
        # First, so that none of them is ever attached as if it were current.
        related = sorted({volume_id, original_id})
        for each in related:
            if replicated and not currency.of_released(tx, each):
                currency.remember(tx, project_id, each, _UNTOLD)
        doubts = {each: currency.of_released(tx, each) for each in related}
    if holder.member_id:
        why = 'StorM lost its record of this store' if dispersed else _UNTOLD
        volumes.release_member(holder.member_id, f'Released: {why}.')
    else:
        volumes.disconnect(volume_id, str(holder.binding_id))
    yield f'Volume {volume_id} is released, with its data as it was.'
    if holder.store_role in _AFTER_RELEASE:
        yield _AFTER_RELEASE[holder.store_role]
    for each, reason in doubts.items():
        if reason:
            yield model.printable(
                f'Volume {each} is marked as stale: {reason}.'
            )


def forget_key(
    site: Site, key_id: str, abandon_data: bool = False
) -> Iterator[str]:
    """Drop the record of a kept key that the key store has lost."""
    with site.database.read() as tx:
        key = db.kept_keys.get(tx, key_id)
    try:
        site.drivers.keys.fetch(key.project_id, key.key_ref)
    except driver_errors.NotFound:
        pass
    else:
        raise errors.KeyNeeded(
            f'key {key.key_ref} is still stored; its owner deletes it with '
            '"openstack storm key delete"'
        )
    if not abandon_data and site.has_data(key.project_id, key.volume_id):
        raise errors.KeyNeeded(
            f'volume {key.volume_id} or a copy of it exists, and this record '
            'is what tells that its data is encrypted; restore secret '
            f'{key.key_ref}, or delete those, or give --abandon-data'
        )
    with site.database.write() as tx:
        db.projects.lock(tx, key.project_id)
        db.kept_keys.delete(tx, key.id)
    yield f'Forgot key {key.key_ref} of volume {key.volume_id}.'


def forget_project(site: Site, project_id: str) -> Iterator[str]:
    """Drop what only a member of a deleted project could have deleted."""
    with site.database.read() as tx:
        if project_id not in db.projects.ids(tx):
            yield f'StorM has nothing of project {project_id!r}.'
            return
        keys = db.kept_keys.list(tx, project_id=project_id)
        stacks = db.kept_stacks.list(tx, project_id=project_id)
    if site.cloud.has_project(project_id):
        raise errors.Conflict(f'Keystone still has project {project_id}')
    shaped = {k.volume_id for k in keys} | {s.volume_id for s in stacks}
    remaining = {each for each in shaped if site.has_data(project_id, each)}
    with site.database.write() as tx:
        db.projects.lock(tx, project_id)
        if chains := db.chains.list(tx, project_id=project_id):
            raise errors.ChainInUse(
                'the project still has chains; as an administrator, remove '
                'their volumes and delete them: '
                + ' '.join(each.id for each in chains)
            )
        db.webhooks.delete_all(tx, project_id=project_id)
        for table, records in (db.kept_keys, keys), (db.kept_stacks, stacks):
            for each in records:
                if each.volume_id not in remaining:
                    table.delete(tx, each.id)
        if not remaining:
            db.plugins.delete_all(tx, project_id=project_id)
            db.projects.delete(tx, project_id)
    yield 'Its webhooks are deleted.'
    needed = {key.key_ref for key in keys if key.volume_id in remaining}
    for key_ref in sorted({key.key_ref for key in keys} - needed):
        yield f'Nothing needs secret {key_ref}, which stays in Barbican.'
    for volume_id in sorted(remaining):
        yield (
            f'Volume {volume_id} or a copy of it exists, so its keys, its '
            "format and the project's service types stay on record. Run this "
            'again once those are deleted.'
        )
    if not remaining:
        yield 'Its service types, settings and quotas are deleted.'
