"""/v1/events: only the conductor writes these."""

import webob

from storm import db
from storm.api import paging
from storm.api import request
from storm.api import views
from storm.policies import event as rules


def index(req: request.Request) -> webob.Response:
    req.authorize(rules.LIST)
    return paging.page(req, 'events', db.events, views.event)


def show(req: request.Request, event_id: str) -> webob.Response:
    with req.database.read() as tx:
        event = req.fetch(tx, db.events, event_id, rules.SHOW)
    return request.ok(event=views.event(req, event))
