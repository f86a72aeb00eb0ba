"""/v1/bindings"""

import dataclasses

import webob

from storm import db
from storm import model
from storm.api import currency
from storm.api import faults
from storm.api import heritage
from storm.api import membership
from storm.api import names
from storm.api import overlaps
from storm.api import paging
from storm.api import request
from storm.api import undertaking
from storm.api import views
from storm.api import wanted
from storm.drivers import errors as driver_errors
from storm.drivers.volume import Volume
from storm.model import errors
from storm.policies import binding as rules


def index(req: request.Request) -> webob.Response:
    req.authorize(rules.LIST)
    if 'volume_name' in req.query:
        names.refresh_for_list(req, req.query['volume_name'])
    return paging.page(req, 'bindings', db.bindings, views.binding)


def show(req: request.Request, binding_id: str) -> webob.Response:
    with req.database.read() as tx:
        binding = req.fetch(tx, db.bindings, binding_id, rules.SHOW)
    return request.ok(binding=views.binding(req, binding))


def create(req: request.Request) -> webob.Response:
    req.authorize(rules.CREATE)
    body = req.body()
    with req.database.read() as tx:
        with faults.about('binding', 'chain_id'):
            chain = req.fetch(tx, db.chains, body['chain_id'], rules.CREATE)
        keyed = membership.needs_new_key(req, tx, chain)
    with faults.about('binding', 'volume'):
        volume = req.backend.volumes.find(chain.project_id, body['volume'])
    adopt = body.get('adopt', False)
    with req.database.read() as tx:
        if body.get('adopt_if_kept'):
            adopt = adopt or membership.was_kept(tx, chain, volume.id)
        as_is = membership.takes_data_as_is(tx, chain, adopt)
    # Cinder adds only what nothing holds, and is waiting for the answer.
    if as_is and not req.from_service:
        membership.refuse_if_log_is_left(req, chain.project_id, volume)
    binding = model.Binding(
        project_id=chain.project_id,
        chain_id=chain.id,
        volume_id=volume.id,
        volume_name=volume.name,
        adopt=adopt,
    )
    given = None
    if 'passphrase' in body:
        with errors.within('binding', 'passphrase'):
            given = undertaking.passphrase(body['passphrase'])
        if not binding.adopt:
            raise errors.Invalid(
                'a passphrase is only for adopting a volume; StorM makes the '
                'key of a volume that it formats'
            ).at('binding', 'passphrase')
    force = body.get('force', False)
    if force and not binding.adopt:
        raise errors.Invalid('only an adoption can be forced').at(
            'binding', 'force'
        )
    with undertaking.Undertaking(req, chain.project_id) as work:
        if given or (keyed and not binding.adopt):
            trial = dataclasses.replace(
                binding, key_ref=undertaking.TO_BE_MADE
            )
            with req.database.rehearse() as tx:
                _join(req, tx, trial, volume, force)
            binding = dataclasses.replace(
                binding, key_ref=work.store_key(volume.id, given)
            )
        with work.write() as tx:
            _join(req, tx, binding, volume, force)
    return accepted(req, binding)


def delete(req: request.Request, binding_id: str) -> webob.Response:
    text = req.query.get('disposition')
    asked = model.Disposition(text) if text else None
    with req.database.read() as tx:
        binding = req.fetch(tx, db.bindings, binding_id, rules.DELETE)
    if (asked or binding.disposition) is model.Disposition.KEEP:
        _check_key_is_stored(req, binding)
    if asked is model.Disposition.ABANDON and not req.from_service:
        asked = _spare_copies(req, binding)
    destroy = model.Disposition.DESTROY
    if asked is model.Disposition.ABANDON and req.from_service:
        # Cinder abandons what it deletes, and that is a clone's data too.
        asked = destroy if binding.is_clone else asked
    erasing = asked is destroy and binding.disposition is not destroy
    steady = overlaps.Steady(req, binding) if erasing else None
    with req.database.write() as tx:
        binding = wanted.lock(req, tx, db.bindings, binding_id, rules.DELETE)
        left = membership.leave(tx, binding, asked or binding.disposition)
        if steady and left.disposition is destroy:
            steady.confirm(binding)
    return accepted(req, left)


def accepted(req: request.Request, binding: model.Binding) -> webob.Response:
    req.backend.conductor.wake(binding.chain_id)
    return request.accepted(binding=views.binding(req, binding))


def _join(
    req: request.Request,
    tx: db.Transaction,
    binding: model.Binding,
    volume: Volume,
    force: bool,
) -> None:
    membership.join(req, tx, binding)
    if force:
        currency.remember(tx, binding.project_id, volume.id, None)
    currency.refuse_if_stale(tx, volume.id, overlaps.named(binding))
    # Cinder adds a volume to the default chain in the middle of its attach.
    if volume.attached and not req.from_service:
        raise overlaps.attached(binding)
    # A chain that shapes data finds out for itself if a new volume is blank.
    shapes_data = heritage.signature(tx, db.chains.get(tx, binding.chain_id))
    if (binding.adopt or not shapes_data) and not force:
        membership.refuse_if_stored_otherwise(tx, binding)


def _check_key_is_stored(req: request.Request, binding: model.Binding) -> None:
    """A box forgets the key of a volume that leaves, last copy or not."""
    if not (binding.opened and binding.key_ref):
        return
    try:
        req.backend.keys.fetch(binding.project_id, binding.key_ref)
    except driver_errors.NotFound as error:
        raise errors.KeyMissing(
            f'cannot keep the data on {overlaps.named(binding)}: {error}. '
            'Restore the key, or attach the volume and copy the data off '
            'while its middle-box still runs, which may hold the last copy of '
            'the key. To remove the volume without a key, use --abandon-data'
        ) from None


def _spare_copies(
    req: request.Request, binding: model.Binding
) -> model.Disposition:
    """Decide what comes of a tenant's request to abandon a volume.

    Its copies would go with it, and may hold its only good data even if the
    latest report says otherwise. So it is kept, if it can still be read.
    """
    with req.database.read() as tx:
        if currency.is_dispersed(tx, binding):
            # Its members are its data, and the key may yet be found.
            importing = overlaps.unfinished(
                tx, binding_id=binding.id, direction=model.Direction.IMPORT
            )
            if not importing:
                return model.Disposition.KEEP
        if not currency.is_replicated(tx, binding):
            return model.Disposition.ABANDON
        stale = currency.of_binding(tx, binding)
    try:
        _check_key_is_stored(req, binding)
    except errors.KeyMissing:
        return model.Disposition.ABANDON
    if stale:
        raise membership.copies_matter(binding, stale)
    return model.Disposition.KEEP
