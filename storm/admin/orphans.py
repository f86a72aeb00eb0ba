"""Where the database and the cloud disagree, and nothing mends it unasked.

What the cloud lists is compared with records that are read afterwards, and a
record's object is asked for by itself. So new things do not pass for orphans.
"""

from collections.abc import Iterator, Sequence
from concurrent import futures
import re

from keystoneauth1 import exceptions

from storm import db
from storm import model
from storm.admin import cloud
from storm.admin.checks import Check
from storm.admin.checks import Finding
from storm.admin.checks import explain
from storm.admin.checks import failure
from storm.admin.preflight import identity
from storm.admin.preflight import own
from storm.admin.site import Site
from storm.cinder import protocol
from storm.cinder.protocol import StoreRole
from storm.drivers import errors
from storm.drivers.openstack import cinder

_INQUIRIES_AT_ONCE = 8
_PART_OF_CHAIN = re.compile(r'storm-(?:chain|ingress|egress|uplink|box)-(.+)')


def _gateways(site: Site) -> Iterator[Finding]:
    with site.database.read() as tx:
        hosts = [c.gateway_host for c in db.chains.list(tx) if c.gateway_host]
    for host in site.silent_gateways(sorted(set(hosts))):
        yield failure(
            f'{host} has {hosts.count(host)} chains, and does not answer',
            'start its steering agent or, if the host is gone for good: '
            f'storm-manage gateway abandon {host} --is-off',
        )


def _projects(site: Site) -> Iterator[Finding]:
    with site.database.read() as tx:
        known = db.projects.ids(tx)
    for project_id in known:
        if not site.cloud.has_project(project_id):
            yield failure(
                'Keystone no longer has the project',
                f'storm-manage project forget {project_id}',
                project_id,
            )


def _bindings(site: Site) -> Iterator[Finding]:
    with site.database.read() as tx:
        bindings = db.bindings.list(tx, deleting=False)
        splices = db.splices.list(tx, deleting=False)
    volumes = site.cloud.volumes
    gone = {
        each.volume_id
        for each in bindings
        if each.volume_id not in volumes
        and not site.drivers.volume.exists(each.project_id, each.volume_id)
    }
    for splice in splices:
        if splice.volume_id in gone:
            yield failure(
                f'splice {splice.id} leads to a volume that Cinder has lost',
                f'openstack storm splice delete {splice.id}',
                splice.project_id,
            )
    for each in bindings:
        if each.volume_id in gone:
            yield failure(
                f'Cinder no longer has volume {each.volume_id}',
                _without_volume(each, bindings),
                each.project_id,
            )


def _without_volume(
    lost: model.Binding, bindings: Sequence[model.Binding]
) -> str:
    remove = (
        f'openstack storm chain remove volume {lost.chain_id} {lost.volume_id}'
    )
    if lost.is_clone:
        return f'{remove} --abandon-data, which leaves its data as a snapshot'
    if clones := [
        b.volume_id for b in bindings if b.store_binding_id == lost.id
    ]:
        return (
            f'export and remove its clones, {", ".join(clones)}; then '
            f'{remove} --keep-data'
        )
    return f'{remove} --keep-data'


def _keys(site: Site) -> Iterator[Finding]:
    with site.database.read() as tx:
        bindings = db.bindings.list(tx, deleting=False)
        kept = db.kept_keys.list(tx)
    for each in bindings:
        if each.key_ref and _is_lost(site, each.project_id, each.key_ref):
            yield failure(
                f'key {each.key_ref} of volume {each.volume_id} is gone, and '
                'its middle-box may have the last copy',
                'have the data copied off now; then: openstack storm chain '
                f'remove volume {each.chain_id} {each.volume_id} '
                '--abandon-data',
                each.project_id,
            )
    for key in kept:
        if _is_lost(site, key.project_id, key.key_ref):
            yield failure(
                f'key {key.key_ref}, kept for volume {key.volume_id}, is gone',
                f'restore it, or: storm-manage key forget {key.id}',
                key.project_id,
            )


def _is_lost(site: Site, project_id: str, key_ref: str) -> bool:
    try:
        site.drivers.keys.fetch(project_id, key_ref)
    except errors.NotFound:
        return True
    except errors.Refused:
        pass  # Its owner has withdrawn it.
    return False


def _images(site: Site) -> Iterator[Finding]:
    with site.database.read() as tx:
        plugins = [each for each in db.plugins.list(tx) if each.image]
    for each in plugins:
        try:
            site.cloud.glance.get(f'/images/{each.image}')
        except exceptions.NotFound:
            yield failure(
                f'image {each.image} of service type {each.name!r} is gone, '
                'so its middle-boxes cannot be replaced',
                'upload it again with "openstack image create --id", or have '
                'the type registered anew',
                each.project_id,
            )


def _claims(site: Site) -> Iterator[Finding]:
    chainable = site.cloud.chainable_types
    volumes = site.cloud.volumes.values()
    known = _held(site)
    unknown = [
        each
        for each in volumes
        if each['volume_type_id'] in chainable
        and each['id'] not in known
        and each['status'] not in ('creating', 'deleting')
    ]

    def ask(volume: cloud.Document) -> cloud.Holder | Exception | None:
        try:
            return site.cloud.holder(volume)
        except exceptions.NotFound:
            return None
        except (errors.DriverError, exceptions.ClientException) as error:
            return error

    with futures.ThreadPoolExecutor(_INQUIRIES_AT_ONCE) as pool:
        holders = list(pool.map(ask, unknown))
    known = _held(site)
    for volume, holder in zip(unknown, holders, strict=True):
        if holder and volume['id'] not in known:
            yield from _claim(volume, holder)


def _held(site: Site) -> set[str | None]:
    with site.database.read() as tx:
        bound = {each.volume_id for each in db.bindings.list(tx)}
        return {*bound, *(each.volume_id for each in db.members.list(tx))}


def _claim(
    volume: cloud.Document, holder: cloud.Holder | Exception
) -> Iterator[Finding]:
    name, owner = f'volume {volume["id"]}', volume[cinder.PROJECT]
    release = f'storm-manage claim release {volume["id"]}'
    if isinstance(holder, Exception):
        text = f'cannot ask about {name}: {explain(holder)}'
        yield failure(text, 'mend that, and run this again', owner)
    elif holder.member_id and holder.store_role is StoreRole.PART:
        yield failure(
            f'{name} holds a part of the dispersed volume '
            f'{holder.original_id}, and StorM has no record of it',
            'add that volume to a chain that disperses, with --adopt, or: '
            + release,
            owner,
        )
    elif holder.binding_id and holder.store_role is StoreRole.HANDLE:
        yield failure(
            f'{name} is the empty handle of a clone that StorM has no record '
            'of',
            f'{release}; the data shows as a snapshot of the volume that has '
            'the store, once that is in a chain',
            owner,
        )
    elif holder.member_id:
        kind, does = 'a copy or witness', 'replicates'
        if volume['metadata'].get(protocol.ROLE) == protocol.LOG:
            kind, does = 'the log', 'writes back'
        yield failure(
            f'{name} is {kind} of volume {holder.original_id}, which StorM '
            'has no record of',
            f'add that volume to a chain that {does}, with --adopt, or: '
            + release,
            owner,
        )
    elif holder.binding_id:
        yield failure(
            f'Cinder holds {name} for binding {holder.binding_id}, which '
            'StorM has no record of',
            f'add it to a chain with --adopt, or: {release}',
            owner,
        )


def _attachments(site: Site) -> Iterator[Finding]:
    volumes = site.cloud.volumes.values()
    with site.database.read() as tx:
        known = {each.id for each in db.conversions.list(tx)}
    for volume in volumes:
        for each in volume['attachments']:
            claim_id = each['server_id']
            ours = each['host_name'] == f'storm-{claim_id}'
            if ours and claim_id not in known:
                yield failure(
                    f'volume {volume["id"]} is attached to an import or '
                    'export that StorM has no record of',
                    'openstack --os-volume-api-version 3.27 volume attachment '
                    f'delete {each["attachment_id"]}',
                    volume[cinder.PROJECT],
                )


def _leftovers(site: Site) -> Iterator[Finding]:
    nova, neutron = site.cloud.nova, site.cloud.neutron
    ours = {'project_id': site.cloud.project_id}
    # In the order in which they can be deleted.
    found = {
        'server': list(nova.pages('/servers', tags='storm')),
        'port': list(neutron.pages('/ports', **ours)),
        'network': list(neutron.pages('/networks', **ours)),
    }
    with site.database.read() as tx:
        known = {each.id for each in db.chains.list(tx)}
        known |= {each.id for each in db.middleboxes.list(tx)}
        known |= {each.owner_id for each in db.tombstones.list(tx)}
    for kind, listed in found.items():
        for each in listed:
            match = _PART_OF_CHAIN.fullmatch(each['name'] or '')
            if match and match[1] not in known:
                yield failure(
                    f'StorM has no record of {kind} {each["name"]}',
                    f'openstack {kind} delete {each["id"]}',
                )


NEEDS = (own.DATABASE, identity.LOGIN)
CLAIMS = Check('Unknown claims', _claims, needs=NEEDS)
ATTACHMENTS = Check('Unknown attachments', _attachments, needs=NEEDS)
LEFTOVERS = Check('Unknown servers and networks', _leftovers, needs=NEEDS)
CHECKS = (
    *NEEDS,
    own.BUS,
    Check('Silent gateways', _gateways, needs=(own.DATABASE, own.BUS)),
    Check('Lost projects', _projects, needs=NEEDS),
    Check('Lost volumes', _bindings, needs=NEEDS),
    Check('Lost keys', _keys, needs=NEEDS),
    Check('Lost images', _images, needs=NEEDS),
    CLAIMS,
    ATTACHMENTS,
    LEFTOVERS,
)
