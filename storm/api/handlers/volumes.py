"""What Cinder asks and tells about a volume."""

import dataclasses

import webob

from storm import db
from storm import model
from storm.api import currency
from storm.api import heritage
from storm.api import microversion
from storm.api import overlaps
from storm.api import pieces
from storm.api import request
from storm.api import validation
from storm.api import views
from storm.api import wanted
from storm.api.handlers import bindings
from storm.cinder.protocol import StoreRole
from storm.drivers import volume
from storm.model import errors
from storm.policies import volume as rules


def admission(req: request.Request, volume_id: str) -> webob.Response:
    """Tell how a volume may be used, whether StorM knows it or not.

    So a 404, which a proxy can send too, never passes for "not bound". The
    project chooses only the settings: a transfer hides no binding or key.
    """
    req.authorize(rules.ADMISSION)
    taken_at = validation.moment(req.query.get('taken_at'))
    with req.database.read() as tx:
        project = db.projects.get(tx, req.query['project_id'])
        binding = db.bindings.find(tx, volume_id=volume_id)
        kept = db.kept_keys.list(tx, volume_id=volume_id)
        past = heritage.of_snapshot(tx, project.id, volume_id, None, taken_at)
        as_plain = overlaps.unfinished(tx, plain_volume_id=volume_id)
        as_bound = binding and overlaps.unfinished(tx, binding_id=binding.id)
        unguarded = binding and _has_no_secret(tx, binding)
        stale = binding and currency.of_binding(tx, binding)
        stale = stale or (binding and currency.of_log(tx, binding))
        stale = stale or currency.of_released(tx, volume_id, taken_at)
        member_of = currency.owner(tx, project.id, volume_id)
        if binding:
            role = pieces.of_binding(tx, binding)
        else:
            role = pieces.of_stack(tx, project.id, past.stack)
        first_id = binding and pieces.first_volume_id(tx, binding)
    in_force = any(not key.spent for key in kept)
    answer = {
        **views.settings(project),
        'binding': binding and views.binding(req, binding),
        'initiator_name': binding and binding.initiator_name,
        'connected': bool(binding and binding.connection),
        'converting': bool(as_bound),
        'conversion_id': as_plain and as_plain.id,
        'has_keys': in_force or bool(binding and binding.key_ref),
        'has_earlier_keys': bool(past.keys),
    }
    if req.version >= microversion.V1_2:
        answer['has_kept_stack'] = past.stack not in ((), heritage.ENCRYPTED)
        answer['needs_initiator_address'] = bool(unguarded)
    if req.version >= microversion.V1_4:
        answer |= {'stale': stale, 'member_of': member_of}
    if req.version >= microversion.V1_6:
        answer |= {'store_role': role, 'store_volume_id': first_id}
    elif 'stale' in answer and role and (binding or role is StoreRole.PART):
        # It is the one word for which such a wrapper makes no copy.
        answer['stale'] = pieces.OLD_WRAPPER
    return request.ok(admission=answer)


def _has_no_secret(tx: db.Transaction, binding: model.Binding) -> bool:
    """Tell whether a host would log in with no CHAP at all."""
    mode = db.chains.get(tx, binding.chain_id).mode
    secret = (binding.connection or {}).get('secret')
    return mode is not model.Mode.ACTIVE and not secret


def export(req: request.Request, binding_id: str) -> webob.Response:
    """Record the real way to a volume, which the conductor has asked for."""
    with req.database.read() as tx:
        req.fetch(tx, db.bindings, binding_id, rules.EXPORT)
    body = req.body()
    # JSON may write a whole number as 1.0.
    body.update(port=int(body['port']), lun=int(body['lun']))
    connection = dataclasses.asdict(volume.Connection(**body))
    with req.database.write() as tx:
        binding = wanted.lock(req, tx, db.bindings, binding_id, rules.EXPORT)
        # A late call must not reconnect a volume that is being let go.
        overlaps.refuse_if_reopening(binding)
        erasing = binding.disposition is model.Disposition.DESTROY
        draining = currency.of_log(tx, binding)
        if not (draining or (erasing and binding.format_state.touched)):
            wanted.refuse_if_deleting(binding, 'binding')
        if req.version < microversion.V1_6 and binding.connection is None:
            if pieces.of_binding(tx, binding):
                raise errors.NotReady(pieces.OLD_WRAPPER)
        db.ports.allocate(tx, binding_id)
        if connection != binding.connection:
            db.bindings.update(tx, binding_id, connection=connection)
    if connection != binding.connection:
        req.backend.conductor.wake(binding.chain_id)
    return request.no_content()


def rescan(req: request.Request, binding_id: str) -> webob.Response:
    with req.database.write() as tx:
        binding = wanted.lock(req, tx, db.bindings, binding_id, rules.RESCAN)
        wanted.refuse_if_deleting(binding, 'binding')
        binding = db.bindings.bump(tx, binding_id, rescans=binding.rescans + 1)
        db.chains.bump(tx, binding.chain_id)
    return bindings.accepted(req, binding)


def read(req: request.Request, binding_id: str) -> webob.Response:
    """Stop a rotation or an erasure that was asked for but is not recorded.

    See ``overlaps.Steady``.
    """
    with req.database.write() as tx:
        wanted.lock(req, tx, db.bindings, binding_id, rules.READ)
        db.bindings.bump(tx, binding_id)
    return request.no_content()


def refusal(req: request.Request, binding_id: str) -> webob.Response:
    """Show the tenant why Cinder did not do something in the background."""
    with req.database.read() as tx:
        req.fetch(tx, db.bindings, binding_id, rules.REFUSAL)
    body = req.body()
    with req.database.write() as tx:
        binding = wanted.lock(req, tx, db.bindings, binding_id, rules.REFUSAL)
        db.events.note(tx, binding, 'cinder', 'refused', **body)
    return request.no_content()
