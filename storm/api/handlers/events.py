"""/v1/events: only the conductor writes these."""

import datetime

import webob

from storm import db
from storm.api import microversion
from storm.api import paging
from storm.api import request
from storm.api import validation
from storm.api import views
from storm.policies import event as rules


def index(req: request.Request) -> webob.Response:
    req.authorize(rules.LIST)
    times = {
        name: validation.moment(req.query[name])
        for name in ('since', 'until')
        if name in req.query
    }
    of_all = req.query.get('all_projects') == 'true'
    if of_all or req.version < microversion.V1_3:
        return request.ok(**_page(req, times))
    # In this order, whatever is stored meanwhile lies after the marker, and
    # whatever is dropped meanwhile is noticed.
    end = _stream(req).stored_until
    page = _page(req, {**times, 'stored_until': end})
    start = req.query.get('marker')
    follow = {
        'marker': paging.marker_after(end),
        'overtaken': start is not None
        and paging.place(start)[0] < _stream(req).dropped_until,
    }
    return request.ok(**page, follow=follow)


def show(req: request.Request, event_id: str) -> webob.Response:
    with req.database.read() as tx:
        event = req.fetch(tx, db.events, event_id, rules.SHOW)
    return request.ok(event=views.event(req, event))


def _page(
    req: request.Request, times: dict[str, datetime.datetime | None]
) -> dict[str, object]:
    return paging.document(req, 'events', db.events, views.event, times)


def _stream(req: request.Request) -> db.event_streams.Stream:
    with req.database.read() as tx:
        return db.event_streams.get(tx, req.project_id)
