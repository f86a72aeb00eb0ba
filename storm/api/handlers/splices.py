"""/v1/splices: called by whatever attaches volumes, such as Cinder."""

import secrets
import string

import webob

from storm import db
from storm import model
from storm.api import lineage
from storm.api import overlaps
from storm.api import paging
from storm.api import request
from storm.api import views
from storm.api import wanted
from storm.model import errors
from storm.policies import base
from storm.policies import splice as rules

#: As many as a relay has CHAP accounts.
MAX_PER_BINDING = 32

# The longest that every initiator takes.
_SECRET_LENGTH = 16


def index(req: request.Request) -> webob.Response:
    req.authorize(rules.LIST)
    if 'host' in req.query:
        # A filter on a hidden field would give it away.
        req.authorize(base.INFRASTRUCTURE)
    return paging.page(req, 'splices', db.splices, views.splice)


def show(req: request.Request, splice_id: str) -> webob.Response:
    with req.database.read() as tx:
        splice = req.fetch(tx, db.splices, splice_id, rules.SHOW)
    return request.ok(splice=views.splice(req, splice))


def connection(req: request.Request, splice_id: str) -> webob.Response:
    with req.database.read() as tx:
        splice = req.fetch(tx, db.splices, splice_id, rules.CONNECTION)
    wanted.refuse_if_deleting(splice, 'splice')
    if splice.portal is None:
        raise errors.NotReady(f'splice {splice.id} has no portal yet')
    return request.ok(connection=views.connection(splice))


def create(req: request.Request) -> webob.Response:
    """Give a host its splice. A repeated request gets the same one."""
    req.authorize(rules.CREATE)
    body = req.body()
    host, address = body['host'], body.get('initiator_address')
    with req.database.write() as tx:
        binding = _lock_binding(req, tx, body['volume_id'])
        splice = db.splices.find(tx, binding_id=binding.id, host=host)
        if splice is None:
            splice = _add(tx, binding, host, address)
    wanted.refuse_if_deleting(splice, 'splice')
    if splice.initiator_address != address:
        raise errors.Duplicate(
            f'host {host!r} already has splice {splice.id} to this volume, '
            'with another initiator address'
        ).at('splice', 'initiator_address')
    return _accepted(req, splice)


def delete(req: request.Request, splice_id: str) -> webob.Response:
    with req.database.write() as tx:
        splice = wanted.lock(req, tx, db.splices, splice_id, rules.DELETE)
        splice = wanted.delete(tx, db.splices, splice)
        db.chains.bump(tx, splice.chain_id)
    return _accepted(req, splice)


def _lock_binding(
    req: request.Request, tx: db.Transaction, volume_id: str
) -> model.Binding:
    found = db.bindings.find(tx, volume_id=volume_id)
    if found is None or not req.permits(rules.CREATE, found.project_id):
        raise errors.VolumeNotBound(f'volume {volume_id!r} is in no chain').at(
            'splice', 'volume_id'
        )
    binding = wanted.lock(req, tx, db.bindings, found.id, rules.CREATE)
    wanted.refuse_if_deleting(binding, 'binding')
    return binding


def _add(
    tx: db.Transaction, binding: model.Binding, host: str, address: str | None
) -> model.Splice:
    overlaps.refuse_if_converting(tx, binding)
    overlaps.refuse_if_reopening(binding)
    overlaps.refuse_if_rolling_back(binding)
    lineage.refuse_if_store_is_busy(tx, binding)
    if binding.provisioning_status is not model.ProvisioningStatus.ACTIVE:
        reason = f': {binding.status_reason}' if binding.status_reason else ''
        raise errors.NotReady(
            f"the volume's binding is {binding.provisioning_status}, not "
            f'ACTIVE{reason}'
        )
    if db.splices.count(tx, binding_id=binding.id) >= MAX_PER_BINDING:
        raise errors.LimitReached(
            f'a volume can be attached to at most {MAX_PER_BINDING} hosts'
        )
    # Letters and digits need no quoting in an iscsi:// URL.
    alphabet = string.ascii_letters + string.digits
    splice = model.Splice(
        project_id=binding.project_id,
        chain_id=binding.chain_id,
        binding_id=binding.id,
        volume_id=binding.volume_id,
        host=host,
        initiator_address=address,
        chap_name=f'storm-{secrets.token_hex(8)}',
        chap_secret=''.join(
            secrets.choice(alphabet) for _ in range(_SECRET_LENGTH)
        ),
    )
    db.chains.bump(tx, binding.chain_id)
    return db.splices.add(tx, splice)


def _accepted(req: request.Request, splice: model.Splice) -> webob.Response:
    req.backend.conductor.wake(splice.chain_id)
    return request.accepted(splice=views.splice(req, splice))
