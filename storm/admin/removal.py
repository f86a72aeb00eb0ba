"""All that still depends on StorM.

A failure stands in the way of unwrapping Cinder. A warning is data that will
stay in a chain's form, with nothing left to read it or to guard it.
"""

import collections
from collections.abc import Iterator
import datetime

from storm import db
from storm import model
from storm.admin import cloud
from storm.admin import orphans
from storm.admin.checks import Check
from storm.admin.checks import Finding
from storm.admin.checks import failure
from storm.admin.checks import ok
from storm.admin.checks import warning
from storm.admin.site import Site
from storm.api import heritage
from storm.cinder import protocol
from storm.drivers.openstack import cinder

_NEEDS = orphans.NEEDS


def _settings(site: Site) -> Iterator[Finding]:
    with site.database.read() as tx:
        projects = [db.projects.get(tx, each) for each in db.projects.ids(tx)]
    for each in projects:
        if each.default_chain_id or each.require_binding:
            yield failure(
                'the project counts on its volumes being in a chain',
                f'openstack storm project set {each.id} --no-default-chain '
                '--no-require-binding',
                each.id,
            )


def _bindings(site: Site) -> Iterator[Finding]:
    with site.database.read() as tx:
        chains = {each.id: each for each in db.chains.list(tx)}
        # Clones must leave first.
        for each in sorted(db.bindings.list(tx), key=lambda b: not b.is_clone):
            chain = chains[each.chain_id]
            kind = 'clone' if each.is_clone else 'volume'
            yield failure(
                f'{kind} {each.volume_id} is in chain {chain.name!r}',
                '; then '.join(_way_out(tx, chain, each)),
                each.project_id,
            )


def _way_out(
    tx: db.Transaction, chain: model.Chain, binding: model.Binding
) -> Iterator[str]:
    volume_id = binding.volume_id
    remove = f'openstack storm chain remove volume {chain.id} {volume_id}'
    if db.splices.count(tx, binding_id=binding.id):
        yield 'detach it'
    if count := db.snapshots.count(
        tx, binding_id=binding.id, kind=model.SnapshotKind.STORE
    ):
        yield (
            f'clone and export those of its {count} snapshots that are to '
            'last, since an export has none'
        )
    if db.bindings.count(tx, store_binding_id=binding.id):
        yield 'remove its clones'
    if not heritage.signature(tx, chain):
        yield remove
        return
    yield f'openstack storm binding export {volume_id}'
    yield f'{remove} --{"destroy" if binding.is_clone else "keep"}-data'


def _conversions(site: Site) -> Iterator[Finding]:
    with site.database.read() as tx:
        conversions = db.conversions.list(tx)
    for each in conversions:
        if not each.finished:
            yield failure(
                f'an {each.direction} holds volume {each.plain_volume_id}',
                f'wait, or: openstack storm conversion delete {each.id}',
                each.project_id,
            )


def _members(site: Site) -> Iterator[Finding]:
    with site.database.read() as tx:
        originals = {each.id: each.volume_id for each in db.bindings.list(tx)}
        members = db.members.list(tx)
    for each in members:
        if each.role is not model.Role.ORIGINAL:
            remedy = 'remove that volume from its chain while it is in sync'
            if each.role is model.Role.MEMBER:
                remedy = 'export that volume, and remove it from its chain'
            elif each.role is model.Role.LOG:
                remedy = 'remove that volume from its chain'
            yield failure(
                f'{each.label} serves volume {originals.get(each.binding_id)}',
                remedy,
                each.project_id,
            )


def _chains(site: Site) -> Iterator[Finding]:
    with site.database.read() as tx:
        chains = db.chains.list(tx)
    for each in chains:
        remedy = f'openstack storm chain delete {each.id}'
        if each.deleting or each.plugin_id:
            remedy = 'keep the conductors running until it has gone'
        text = f'chain {each.name!r} has servers and ports'
        yield failure(text, remedy, each.project_id)


def _kept_volumes(site: Site) -> Iterator[Finding]:
    volumes = site.cloud.volumes
    with site.database.read() as tx:
        for volume_id, project_id in _shaped(tx).items():
            bound = db.bindings.count(tx, volume_id=volume_id)
            if volume_id not in volumes or bound:
                continue
            data = heritage.of_volume(tx, project_id, volume_id, None)
            if data.stack:
                yield warning(
                    f'volume {volume_id} {_describe(data)}',
                    'delete it if it has been exported; or add it to a chain '
                    'with --adopt, to export it or to make a recovery kit',
                    project_id,
                )


def _kept_parts(site: Site) -> Iterator[Finding]:
    """The volumes themselves tell, even where StorM has lost its records."""
    parts = collections.defaultdict[tuple[str, str], list[str]](list)
    for each in site.cloud.volumes.values():
        if first_id := each['metadata'].get(protocol.PART_OF):
            parts[each[cinder.PROJECT], first_id].append(each['id'])
    for (project_id, first_id), ids in sorted(parts.items()):
        yield warning(
            f'the data of volume {first_id} is dispersed over '
            f'{", ".join(sorted(ids))}, and only storm-relay reads it',
            'delete them all if it has been exported; or add one to a chain '
            'with --adopt, to export it or to make a recovery kit',
            project_id,
        )


def _kept_copies(site: Site) -> Iterator[Finding]:
    cinder = site.cloud.cinder
    copies: list[tuple[str, cloud.Document, str]] = [
        (kind, each, each.get('data_timestamp') or each['created_at'])
        for kind in ('snapshot', 'backup')
        for each in cinder.pages(f'/{kind}s/detail', all_tenants=True)
    ]
    with site.database.read() as tx:
        owners = _shaped(tx)
        for kind, copy, time in copies:
            volume_id = copy['volume_id']
            if not (project_id := owners.get(volume_id)):
                continue
            binding = db.bindings.find(tx, volume_id=volume_id)
            taken_at = datetime.datetime.fromisoformat(time).replace(
                tzinfo=datetime.UTC
            )
            data = heritage.of_snapshot(
                tx, project_id, volume_id, binding, taken_at
            )
            if data.stack:
                yield warning(
                    f'{kind} {copy["id"]} of volume {volume_id} '
                    f'{_describe(data)}',
                    'delete it; or make a chainable volume of it, and export '
                    'that; or keep it with a recovery kit',
                    project_id,
                )


def _shaped(tx: db.Transaction) -> dict[str, str]:
    """Give the projects of the volumes that a chain may have written."""
    return {
        each.volume_id: each.project_id
        for table in (db.kept_keys, db.kept_stacks, db.bindings)
        for each in table.list(tx)
    }


def _describe(data: heritage.Heritage) -> str:
    text = f'was written through {heritage.spell(data.stack)}'
    refs = ', '.join(dict.fromkeys(key.key_ref for key in data.keys))
    return f'{text}, and needs one of the secrets {refs}' if refs else text


def _stale(site: Site) -> Iterator[Finding]:
    with site.database.read() as tx:
        marks = db.stale_volumes.list(tx)
    for each in marks:
        if site.has_data(each.project_id, each.volume_id):
            yield warning(
                f'volume {each.volume_id} may hold old data: {each.reason}',
                'delete it and its backups, or rename it: nothing will refuse '
                'its attach',
                each.project_id,
            )


def _keys(site: Site) -> Iterator[Finding]:
    with site.database.read() as tx:
        counts = collections.Counter(
            each.project_id for each in db.kept_keys.list(tx)
        )
    for project_id, count in sorted(counts.items()):
        yield ok(
            f'project {project_id} has {count}, which stay in Barbican',
            'have a member of it run: openstack storm key prune',
        )


def _types(site: Site) -> Iterator[Finding]:
    counts = collections.Counter(
        each['volume_type_id'] for each in site.cloud.volumes.values()
    )
    for type_id, kind in site.cloud.chainable_types.items():
        yield ok(
            f'{kind["name"]!r} has {counts[type_id]} volumes',
            'after unwrapping, retype them and delete the type',
        )


CHECKS = (
    *_NEEDS,
    Check('Default chains', _settings, needs=_NEEDS),
    Check('Bindings', _bindings, needs=_NEEDS),
    Check('Imports and exports', _conversions, needs=_NEEDS),
    Check('Copies, witnesses and members', _members, needs=_NEEDS),
    Check('Chains', _chains, needs=_NEEDS),
    orphans.CLAIMS,
    orphans.ATTACHMENTS,
    orphans.LEFTOVERS,
    Check('Kept volumes', _kept_volumes, needs=_NEEDS),
    Check('Kept parts of stores', _kept_parts, needs=_NEEDS),
    Check('Snapshots and backups', _kept_copies, needs=_NEEDS),
    Check('Stale volumes', _stale, needs=_NEEDS),
    Check('Kept keys', _keys, needs=_NEEDS),
    Check('Chainable types', _types, needs=_NEEDS),
)
