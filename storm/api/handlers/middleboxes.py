"""/v1/middleboxes: only the conductor writes these."""

from collections.abc import Sequence
import functools

from oslo_utils import uuidutils
import webob

from storm import db
from storm import model
from storm.api import microversion
from storm.api import names
from storm.api import paging
from storm.api import request
from storm.api import turnstile
from storm.api import views
from storm.api.schemas.middleboxes import DEFAULT_LOG_LINES
from storm.model import errors
from storm.policies import middlebox as rules
from storm.rpc import box

_log_readers = turnstile.Turnstile('logs', per_project=4, in_all=8)


def index(req: request.Request) -> webob.Response:
    req.authorize(rules.LIST)
    hidden = functools.partial(_is_hidden, req)
    return paging.page(
        req, 'middleboxes', db.middleboxes, views.middlebox, hidden=hidden
    )


def show(req: request.Request, middlebox_id: str) -> webob.Response:
    with req.database.read() as tx:
        middlebox = req.fetch(tx, db.middleboxes, middlebox_id, rules.SHOW)
        if _is_hidden(req, tx, middlebox):
            raise db.middleboxes.missing(middlebox_id)
    return request.ok(middlebox=views.middlebox(req, middlebox))


def log(req: request.Request, middlebox_id: str) -> webob.Response:
    with req.database.read() as tx:
        middlebox = req.fetch(tx, db.middleboxes, middlebox_id, rules.LOG)
    volume = req.query.get('volume')
    if volume and not uuidutils.is_uuid_like(volume):
        names.refresh(req, middlebox.project_id)
    with req.database.read() as tx:
        bindings = db.bindings.list(tx, chain_id=middlebox.chain_id)
    most = int(req.query.get('lines', DEFAULT_LOG_LINES))
    most = min(most, box.MAX_LOG_LINES)
    binding_id = _choose(bindings, volume).id if volume else None
    with _log_readers.admit(middlebox.project_id):
        lines = req.backend.conductor.get_log(middlebox.id, binding_id, most)
    by_id = {binding.id: binding for binding in bindings}
    return request.ok(
        log=[
            views.log_line(line, by_id.get(line.binding_id or ''))
            for line in lines[-most:]
        ]
    )


def _is_hidden(
    req: request.Request, tx: db.Transaction, middlebox: model.Middlebox
) -> bool:
    """Before 1.2, every box that is shown has a chain that can be shown."""
    return req.version < microversion.V1_2 and not db.chains.count(
        tx, id=middlebox.chain_id, plugin_id=None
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
