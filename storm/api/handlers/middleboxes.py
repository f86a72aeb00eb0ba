"""/v1/middleboxes: only the conductor writes these."""

from collections.abc import Sequence

import webob

from storm import db
from storm import model
from storm.api import paging
from storm.api import request
from storm.api import views
from storm.model import errors
from storm.policies import middlebox as rules
from storm.rpc import box

DEFAULT_LOG_LINES = 100


def index(req: request.Request) -> webob.Response:
    req.authorize(rules.LIST)
    return paging.page(req, 'middleboxes', db.middleboxes, views.middlebox)


def show(req: request.Request, middlebox_id: str) -> webob.Response:
    with req.database.read() as tx:
        middlebox = req.fetch(tx, db.middleboxes, middlebox_id, rules.SHOW)
    return request.ok(middlebox=views.middlebox(req, middlebox))


def log(req: request.Request, middlebox_id: str) -> webob.Response:
    with req.database.read() as tx:
        middlebox = req.fetch(tx, db.middleboxes, middlebox_id, rules.LOG)
        bindings = db.bindings.list(tx, chain_id=middlebox.chain_id)
    most = int(req.query.get('lines', DEFAULT_LOG_LINES))
    most = min(most, box.MAX_LOG_LINES)
    volume = req.query.get('volume')
    binding_id = _choose(bindings, volume).id if volume else None
    lines = req.backend.conductor.get_log(middlebox.id, binding_id, most)
    by_id = {binding.id: binding for binding in bindings}
    return request.ok(
        log=[
            views.log_line(line, by_id.get(line.binding_id or ''))
            for line in lines[-most:]
        ]
    )


def _choose(bindings: Sequence[model.Binding], volume: str) -> model.Binding:
    found = [each for each in bindings if each.volume_id == volume] or [
        each for each in bindings if each.volume_name == volume
    ]
    if len(found) > 1:
        raise errors.Conflict(
            f'several volumes are named {volume!r}; give an id'
        )
    if not found:
        raise errors.VolumeNotBound(
            f"volume {volume!r} is not in the middle-box's chain"
        )
    return found[0]
