"""/v1/middleboxes: only the conductor writes these."""

import webob

from storm import db
from storm.api import paging
from storm.api import request
from storm.api import views
from storm.policies import middlebox as rules


def index(req: request.Request) -> webob.Response:
    req.authorize(rules.LIST)
    return paging.page(req, 'middleboxes', db.middleboxes, views.middlebox)


def show(req: request.Request, middlebox_id: str) -> webob.Response:
    with req.database.read() as tx:
        middlebox = req.fetch(tx, db.middleboxes, middlebox_id, rules.SHOW)
    return request.ok(middlebox=views.middlebox(req, middlebox))
