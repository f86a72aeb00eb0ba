"""/v1/incidents: the conductor opens them, and the tenant decides."""

import webob

from storm import db
from storm import model
from storm.api import faults
from storm.api import lineage
from storm.api import paging
from storm.api import request
from storm.api import restoring
from storm.api import views
from storm.model import IncidentState
from storm.policies import incident as rules

#: Each incident on a page costs a query for its snapshots.
MOST_PER_PAGE = 100


def index(req: request.Request) -> webob.Response:
    req.authorize(rules.LIST)
    return paging.page(req, 'incidents', db.incidents, _view, MOST_PER_PAGE)


def show(req: request.Request, incident_id: str) -> webob.Response:
    with req.database.read() as tx:
        incident = req.fetch(tx, db.incidents, incident_id, rules.SHOW)
    return request.ok(incident=_view(req, incident))


def files(req: request.Request, incident_id: str) -> webob.Response:
    start, limit = int(req.query.get('marker', 0)), paging.size(req)
    with req.database.read() as tx:
        incident = req.fetch(tx, db.incidents, incident_id, rules.SHOW)
        found = db.incidents.files(tx, incident.id, start, limit + 1)
    more = len(found) > limit
    return request.ok(
        files=[views.damaged_file(each) for each in found[:limit]],
        links=[paging.link(req, str(start + limit))] if more else [],
    )


def release(req: request.Request, incident_id: str) -> webob.Response:
    return _decide(req, incident_id, rules.RELEASE, IncidentState.RELEASED)


def dismiss(req: request.Request, incident_id: str) -> webob.Response:
    return _decide(req, incident_id, rules.DISMISS, IncidentState.DISMISSED)


def restore(req: request.Request, incident_id: str) -> webob.Response:
    with req.database.read() as tx:
        incident = req.fetch(tx, db.incidents, incident_id, rules.RESTORE)
    body = req.body()
    if 'snapshot_id' in body:
        with faults.about('restore', 'snapshot_id'):
            snapshot = restoring.chosen(req, incident, body['snapshot_id'])
    else:
        snapshot = restoring.last_clean(req, incident)
    return restoring.restore(req, snapshot, body, incident)


def _decide(
    req: request.Request, incident_id: str, rule: str, state: IncidentState
) -> webob.Response:
    with req.database.write() as tx:
        incident = req.fetch(tx, db.incidents, incident_id, rule)
        if db.bindings.count(tx, id=incident.binding_id):
            db.chains.lock(tx, incident.chain_id)
        binding = db.bindings.find(tx, id=incident.binding_id)
        incident = db.incidents.lock(tx, incident_id)
        if incident.standing and incident.state is not state:
            _record(req, tx, incident, binding, state)
        incident = db.incidents.get(tx, incident_id)
    if binding:
        req.backend.conductor.wake(binding.chain_id)
    return request.accepted(incident=_view(req, incident))


def _record(
    req: request.Request,
    tx: db.Transaction,
    incident: model.Incident,
    binding: model.Binding | None,
    state: IncidentState,
) -> None:
    user = req.context.user_id
    db.incidents.update(
        tx, incident.id, state=state, decided_by=user, decided_at=model.now()
    )
    if binding is None:
        db.snapshots.discard_unneeded(tx, incident.binding_id)
        return
    db.chains.bump(tx, binding.chain_id)
    kind = f'incident-{state}'
    db.events.note(tx, binding, 'storm', kind, incident=incident.id, user=user)


def _view(req: request.Request, incident: model.Incident) -> views.View:
    with req.database.read() as tx:
        clean = lineage.clean(tx, incident)
    return views.incident(incident, clean[0] if clean else None)
