"""An encrypted volume's passphrase, and the way to read it without StorM."""

import hmac

import webob

from storm import db
from storm import model
from storm.api import membership
from storm.api import microversion
from storm.api import overlaps
from storm.api import request
from storm.api import undertaking
from storm.api import views
from storm.api import wanted
from storm.api.handlers import bindings
from storm.api.handlers import dispersal
from storm.api.handlers import replication
from storm.drivers import errors as driver_errors
from storm.model import errors
from storm.model import pipeline
from storm.policies import binding as rules


def rotate(req: request.Request, binding_id: str) -> webob.Response:
    """Store a new key, and only then ask for it to be put on the volume."""
    with req.database.read() as tx:
        seen = req.fetch(tx, db.bindings, binding_id, rules.ROTATE)
    body = req.body()
    given = None
    if 'passphrase' in body:
        with errors.within('rotate', 'passphrase'):
            given = undertaking.passphrase(body['passphrase'])
        _refuse_if_same(req, seen, given)
    lost = _lost_new_key(req, seen)
    steady = overlaps.Steady(req, seen)
    with req.database.rehearse() as tx:
        _begin_rotation(tx, seen, undertaking.TO_BE_MADE, lost, steady)
    with undertaking.Undertaking(req, seen.project_id) as work:
        key_ref = work.store_key(seen.volume_id, given)
        with work.write() as tx:
            binding = _begin_rotation(tx, seen, key_ref, lost, steady)
    return bindings.accepted(req, binding)


def recovery_kit(req: request.Request, binding_id: str) -> webob.Response:
    """Give all that there is, in any state. No other service is asked."""
    with req.database.read() as tx:
        binding = req.fetch(tx, db.bindings, binding_id, rules.RECOVERY_KIT)
        chain = db.chains.get(tx, binding.chain_id)
        types = db.plugins.catalogue(tx, chain.project_id)
        kept = db.kept_keys.list(
            tx,
            project_id=binding.project_id,
            volume_id=binding.volume_id,
            newest_first=True,
        )
        # The header of the data before a restore would ruin the data after.
        header = db.headers.get(tx, binding.id) if binding.opened else None
        copies = replication.describe(tx, binding.id)
        members = dispersal.describe(tx, binding)
    tenant_owned = req.backend.keys.tenant_owned
    kit: views.View = {
        'volume': {
            'id': binding.volume_id,
            'name': binding.volume_name,
            'size': binding.size,
        },
        'services': views.services(chain.services),
        'key_store': 'barbican' if tenant_owned else 'standalone',
        'key_ref': binding.key_ref,
        'other_key_ref': binding.other_key_ref,
        'earlier_key_refs': [
            key.key_ref
            for key in kept
            if key.used and key.key_ref not in binding.key_refs
        ],
        'header': header and header.to_dict(),
    }
    if req.version >= microversion.V1_2:
        kit['stored_through'] = [
            {
                **pipeline.for_relay(service, types).to_dict(),
                'image': types[service.name].image,
            }
            for service in chain.services
            if types[service.name].shapes_data
        ]
    if req.version >= microversion.V1_4:
        kit['replication'] = copies
    if req.version >= microversion.V1_6:
        kit['dispersal'] = members
    return request.ok(recovery_kit=kit)


def _begin_rotation(
    tx: db.Transaction,
    seen: model.Binding,
    key_ref: str,
    lost: str | None,
    steady: overlaps.Steady,
) -> model.Binding:
    db.projects.lock(tx, seen.project_id)
    chain = db.chains.lock(tx, seen.chain_id)
    binding = db.bindings.get(tx, seen.id)
    if not membership.encrypts(tx, chain):
        raise errors.Invalid(
            f'chain {chain.name!r} does not encrypt, so there is no key to '
            'change'
        )
    wanted.refuse_if_deleting(binding, 'binding')
    overlaps.refuse_unless_opened(binding)
    if binding.other_key_ref != lost:
        overlaps.refuse_if_rotating(binding)
    overlaps.refuse_if_converting(tx, binding)
    overlaps.refuse_if_being_copied(tx, binding)
    if binding.key_ref != seen.key_ref:
        raise errors.StaleGeneration(
            f'the key of {overlaps.named(binding)} has just changed'
        )
    steady.confirm(binding)
    db.chains.bump(tx, chain.id)
    return db.bindings.bump(
        tx, binding.id, rotation=model.Rotation.ADDING, other_key_ref=key_ref
    )


def _refuse_if_same(
    req: request.Request, binding: model.Binding, given: bytes
) -> None:
    """Removing the old passphrase would then remove the new one."""
    present = binding.key_ref and _stored(req, binding, binding.key_ref)
    if present and hmac.compare_digest(present, given):
        raise errors.Invalid(
            f'{overlaps.named(binding)} has that passphrase already'
        ).at('rotate', 'passphrase')


def _lost_new_key(req: request.Request, binding: model.Binding) -> str | None:
    """Name the key for want of which a rotation can never finish."""
    new = binding.other_key_ref
    if new and binding.rotation is model.Rotation.ADDING:
        return None if _stored(req, binding, new) else new
    return None


def _stored(
    req: request.Request, binding: model.Binding, key_ref: str
) -> bytes | None:
    try:
        return req.backend.keys.fetch(binding.project_id, key_ref)
    except driver_errors.NotFound:
        return None
