"""/v1/conversions: data goes into or out of a chain by way of a new volume."""

from typing import Any

import webob

from storm import db
from storm import model
from storm.api import currency
from storm.api import faults
from storm.api import heritage
from storm.api import lineage
from storm.api import membership
from storm.api import names
from storm.api import overlaps
from storm.api import paging
from storm.api import request
from storm.api import undertaking
from storm.api import views
from storm.api import wanted
from storm.drivers.volume import Volume
from storm.model import errors
from storm.model import pipeline
from storm.policies import conversion as rules


def index(req: request.Request) -> webob.Response:
    req.authorize(rules.LIST)
    return paging.page(req, 'conversions', db.conversions, views.conversion)


def show(req: request.Request, conversion_id: str) -> webob.Response:
    with req.database.read() as tx:
        conversion = req.fetch(tx, db.conversions, conversion_id, rules.SHOW)
    return request.ok(conversion=views.conversion(req, conversion))


def create(req: request.Request) -> webob.Response:
    req.authorize(rules.CREATE)
    body = req.body()
    importing = body['direction'] == model.Direction.IMPORT
    if importing != ('chain_id' in body):
        raise errors.Invalid(
            'an import needs a chain_id, and an export takes none'
        ).at('conversion', 'chain_id')
    return _accepted(req, (_import if importing else _export)(req, body))


def delete(req: request.Request, conversion_id: str) -> webob.Response:
    with req.database.write() as tx:
        conversion = wanted.lock(
            req, tx, db.conversions, conversion_id, rules.DELETE
        )
        importing = conversion.direction is model.Direction.IMPORT
        if importing and not conversion.finished:
            _discard(tx, db.bindings.get(tx, conversion.binding_id))
        conversion = wanted.delete(tx, db.conversions, conversion)
        db.chains.bump(tx, conversion.chain_id)
    return _accepted(req, conversion)


def _discard(tx: db.Transaction, half_filled: model.Binding) -> None:
    chain = db.chains.get(tx, half_filled.chain_id)
    if not half_filled.deleting:
        asked = None
        if heritage.signature(tx, chain):
            asked = model.Disposition.DESTROY
        elif db.replica_sets.count(tx, id=half_filled.id):
            asked = model.Disposition.ABANDON
        membership.leave(tx, half_filled, asked)


def _source(req: request.Request, project_id: str, name_or_id: str) -> Volume:
    with faults.about('conversion', 'volume'):
        return req.backend.volumes.find(project_id, name_or_id, plain=True)


def _import(req: request.Request, body: dict[str, Any]) -> model.Conversion:
    with req.database.read() as tx:
        with faults.about('conversion', 'chain_id'):
            chain = req.fetch(tx, db.chains, body['chain_id'], rules.CREATE)
        keyed = membership.needs_new_key(req, tx, chain)
        types = db.plugins.catalogue(tx, chain.project_id)
    project_id = chain.project_id
    source = _source(req, project_id, body['volume'])
    if not source.size:
        raise errors.Conflict(
            f'the size of volume {body["volume"]!r} is not known, so StorM '
            'cannot make room for its data'
        )
    membership.refuse_if_log_is_left(req, project_id, source)
    fixed = pipeline.guest_size(chain.services, types)
    if fixed and fixed < source.size:
        raise errors.Conflict(
            f'volume {body["volume"]!r} has {source.size} bytes, and those of '
            f'chain {chain.name!r} only {fixed}; raise its size='
        )
    with req.database.rehearse() as tx:
        made = undertaking.TO_BE_MADE
        trial = Volume(id=model.new_id(), name=made)
        _record_import(req, tx, chain, source, trial, made if keyed else None)
    with undertaking.Undertaking(req, project_id) as work:
        volume = work.create_volume(
            body.get('name') or names.derive(source, 'imported'),
            pipeline.volume_size(chain.services, types, source.size),
            like=source.id,
            chainable=True,
            volume_type=body.get('volume_type'),
        )
        key_ref = work.store_key(volume.id) if keyed else None
        with work.write() as tx:
            return _record_import(req, tx, chain, source, volume, key_ref)


def _record_import(
    req: request.Request,
    tx: db.Transaction,
    chain: model.Chain,
    source: Volume,
    volume: Volume,
    key_ref: str | None,
) -> model.Conversion:
    binding = model.Binding(
        project_id=chain.project_id,
        chain_id=chain.id,
        volume_id=volume.id,
        volume_name=volume.name,
        key_ref=key_ref,
    )
    membership.join(req, tx, binding)
    if db.chains.get(tx, chain.id).services != chain.services:
        raise errors.StaleGeneration(
            f'the services of chain {chain.name!r} have just changed; try '
            'again'
        )
    _check_plain(tx, chain.project_id, source)
    return _add(tx, model.Direction.IMPORT, binding, source)


def _check_plain(tx: db.Transaction, project_id: str, source: Volume) -> None:
    named = f'volume {source.name or source.id!r}'
    if db.bindings.count(tx, volume_id=source.id):
        raise errors.VolumeBound(
            f'{named} is already in a chain. If adding it failed, remove it '
            'from that chain, then import it'
        )
    currency.refuse_if_member(tx, project_id, source.id, named)
    currency.refuse_if_stale(tx, source.id, named)
    if db.kept_keys.count(tx, volume_id=source.id, spent=False):
        raise errors.Conflict(
            f'{named} is encrypted already; add it to a chain with --adopt'
        )
    if stored := heritage.of_volume(tx, project_id, source.id, None).stack:
        raise errors.DataUnreadable(
            f'{named} is not plain: its data was written through '
            f'{heritage.spell(stored)}. Add it to a chain with those '
            'services, with --adopt'
        )
    overlaps.refuse_if_plain_end(tx, source.id)
    if source.attached:
        raise errors.VolumeAttached(f'{named} is attached; detach it first')


def _export(req: request.Request, body: dict[str, Any]) -> model.Conversion:
    project_id = req.project_id
    source = _source(req, project_id, body['volume'])
    with req.database.rehearse() as tx:
        trial = Volume(id=model.new_id(), name=undertaking.TO_BE_MADE)
        planned = _record_export(tx, project_id, source, trial)
        overhead = _overhead(tx, db.chains.get(tx, planned.chain_id))
        usable = db.bindings.get(tx, planned.binding_id).size or 0
    with undertaking.Undertaking(req, project_id) as work:
        volume = work.create_volume(
            body.get('name') or names.derive(source, 'exported'),
            # Either may be unknown, or out of date.
            max(usable, source.size - overhead),
            like=source.id,
            chainable=False,
            volume_type=body.get('volume_type'),
        )
        with work.write() as tx:
            return _record_export(tx, project_id, source, volume)


def _record_export(
    tx: db.Transaction, project_id: str, source: Volume, volume: Volume
) -> model.Conversion:
    db.projects.lock(tx, project_id)
    found = db.bindings.find(tx, project_id=project_id, volume_id=source.id)
    if found is None:
        raise errors.VolumeNotBound(
            f'volume {source.name or source.id!r} is in no chain'
        )
    db.chains.bump(tx, found.chain_id)
    binding = db.bindings.get(tx, found.id)
    wanted.refuse_if_deleting(binding, 'binding')
    overlaps.refuse_if_attached(tx, binding)
    overlaps.refuse_if_converting(tx, binding)
    overlaps.refuse_unless_opened(binding)
    overlaps.refuse_if_rotating(binding)
    lineage.refuse_if_store_is_busy(tx, binding)
    lineage.refuse_if_clones_in_use(tx, binding)
    return _add(tx, model.Direction.EXPORT, binding, volume)


def _add(
    tx: db.Transaction,
    direction: model.Direction,
    binding: model.Binding,
    plain: Volume,
) -> model.Conversion:
    chain = db.chains.get(tx, binding.chain_id)
    if chain.mode is not model.Mode.ACTIVE:
        raise errors.Invalid(
            f'an {direction} needs an active chain, and {chain.name!r} is '
            f'{chain.mode}. Remove or add the volume as it is, or adopt it '
            'into an active chain that has the same services'
        )
    if chain.outgoing_services is not None:
        raise errors.NotReady(
            f'chain {chain.name!r} is changing its services; wait until it '
            'has, or set them back'
        )
    conversion = model.Conversion(
        project_id=binding.project_id,
        chain_id=binding.chain_id,
        binding_id=binding.id,
        direction=direction,
        volume_id=binding.volume_id,
        volume_name=binding.volume_name,
        plain_volume_id=plain.id,
        plain_volume_name=plain.name,
    )
    return db.conversions.add(tx, conversion)


def _overhead(tx: db.Transaction, chain: model.Chain) -> int:
    types = db.plugins.catalogue(tx, chain.project_id)
    return pipeline.overhead(chain.services, types)


def _accepted(
    req: request.Request, conversion: model.Conversion
) -> webob.Response:
    req.backend.conductor.wake(conversion.chain_id)
    return request.accepted(conversion=views.conversion(req, conversion))
