"""An encrypted volume's passphrase."""

import hmac

import webob

from storm import db
from storm import model
from storm.api import membership
from storm.api import overlaps
from storm.api import request
from storm.api import undertaking
from storm.api import wanted
from storm.api.handlers import bindings
from storm.drivers import errors as driver_errors
from storm.model import errors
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
    if binding.is_clone and not binding.key_ref:
        first = db.bindings.get(tx, binding.first_id)
        raise errors.Invalid(
            f'{overlaps.named(binding)} is a clone in a store that is '
            f'encrypted as a whole; rotate the key of {overlaps.named(first)}'
        )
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
