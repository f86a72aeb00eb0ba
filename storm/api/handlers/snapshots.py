"""/v1/snapshots: a monitor's, and those that tenants take of a store."""

import webob

from storm import db
from storm import model
from storm.api import faults
from storm.api import lineage
from storm.api import paging
from storm.api import request
from storm.api import restoring
from storm.api import versions
from storm.api import views
from storm.api.handlers import bindings
from storm.model import errors
from storm.policies import snapshot as rules


def index(req: request.Request) -> webob.Response:
    req.authorize(rules.LIST)
    return paging.page(req, 'snapshots', db.snapshots, views.snapshot)


def show(req: request.Request, snapshot_id: str) -> webob.Response:
    with req.database.read() as tx:
        snapshot = req.fetch(tx, db.snapshots, snapshot_id, rules.SHOW)
    return request.ok(snapshot=views.snapshot(req, snapshot))


def create(req: request.Request) -> webob.Response:
    req.authorize(rules.CREATE)
    body = req.body()
    with req.database.write() as tx:
        with faults.about('snapshot', 'binding_id'):
            seen = req.fetch(tx, db.bindings, body['binding_id'], rules.CREATE)
        snapshot = versions.snapshot(req, tx, seen, body.get('name', ''))
    return _accepted(req, snapshot)


def rollback(req: request.Request, snapshot_id: str) -> webob.Response:
    with req.database.read() as tx:
        snapshot = req.fetch(tx, db.snapshots, snapshot_id, rules.ROLLBACK)
    binding_id = req.body().get('binding_id', snapshot.binding_id)
    if not snapshot.in_store:
        raise errors.Invalid(
            f'snapshot {snapshot.id} is in no store, so only the volume '
            'service can revert to it; or restore it as a new volume'
        )
    with req.database.read() as tx:
        lineage.first_volume(tx, snapshot)
        with faults.about('rollback', 'binding_id'):
            seen = req.fetch(tx, db.bindings, binding_id, rules.ROLLBACK)
    return bindings.accepted(req, versions.roll_back(req, seen, snapshot))


def restore(req: request.Request, snapshot_id: str) -> webob.Response:
    with req.database.read() as tx:
        snapshot = req.fetch(tx, db.snapshots, snapshot_id, rules.RESTORE)
    return restoring.restore(req, snapshot, req.body())


def delete(req: request.Request, snapshot_id: str) -> webob.Response:
    with req.database.write() as tx:
        snapshot = req.fetch(tx, db.snapshots, snapshot_id, rules.DELETE)
        if db.bindings.count(tx, id=snapshot.binding_id):
            db.chains.lock(tx, snapshot.chain_id)
        _refuse_if_needed(tx, snapshot)
        db.snapshots.discard(tx, snapshot_id)
        snapshot = db.snapshots.get(tx, snapshot_id)
    return _accepted(req, snapshot)


def _accepted(
    req: request.Request, snapshot: model.Snapshot
) -> webob.Response:
    if snapshot.store_binding_id:
        req.backend.conductor.wake(snapshot.chain_id)
    return request.accepted(snapshot=views.snapshot(req, snapshot))


def _refuse_if_needed(tx: db.Transaction, snapshot: model.Snapshot) -> None:
    for incident, last_clean in lineage.last_resorts(tx, snapshot):
        if snapshot.id == last_clean.id:
            raise errors.SnapshotNeeded(
                f'snapshot {snapshot.id} is the last clean one before '
                f'incident {incident.id}; dismiss that first'
            )
