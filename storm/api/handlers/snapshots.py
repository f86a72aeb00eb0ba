"""/v1/snapshots: only the conductor takes these."""

import webob

from storm import db
from storm import model
from storm.api import paging
from storm.api import request
from storm.api import restoring
from storm.api import views
from storm.model import errors
from storm.policies import snapshot as rules


def index(req: request.Request) -> webob.Response:
    req.authorize(rules.LIST)
    return paging.page(req, 'snapshots', db.snapshots, views.snapshot)


def show(req: request.Request, snapshot_id: str) -> webob.Response:
    with req.database.read() as tx:
        snapshot = req.fetch(tx, db.snapshots, snapshot_id, rules.SHOW)
    return request.ok(snapshot=views.snapshot(req, snapshot))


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
    return request.accepted(snapshot=views.snapshot(req, snapshot))


def _refuse_if_needed(tx: db.Transaction, snapshot: model.Snapshot) -> None:
    for incident in db.incidents.list(tx, binding_id=snapshot.binding_id):
        last_clean = [each.id for each in restoring.clean(tx, incident)[:1]]
        if incident.standing and snapshot.id in last_clean:
            raise errors.SnapshotNeeded(
                f'snapshot {snapshot.id} is the last clean one before '
                f'incident {incident.id}; dismiss that first'
            )
