"""/v1/webhooks: the conductors deliver what these ask for."""

from collections.abc import Iterator
import contextlib

import webob

from storm import db
from storm import model
from storm.api import paging
from storm.api import quotas
from storm.api import request
from storm.api import views
from storm.common import resolving
from storm.model import destinations
from storm.model import errors
from storm.model.webhook import new_secret
from storm.policies import webhook as rules


def index(req: request.Request) -> webob.Response:
    req.authorize(rules.LIST)
    return paging.page(req, 'webhooks', db.webhooks, views.webhook)


def show(req: request.Request, webhook_id: str) -> webob.Response:
    with req.database.read() as tx:
        webhook = req.fetch(tx, db.webhooks, webhook_id, rules.SHOW)
    return request.ok(webhook=views.webhook(req, webhook))


def create(req: request.Request) -> webob.Response:
    req.authorize(rules.CREATE)
    body = req.body()
    _vet(req, body['url'])
    with req.database.write() as tx:
        project = db.projects.lock(tx, req.project_id)
        stream = db.event_streams.lock(tx, project.id)
        webhook = model.Webhook(
            project_id=project.id, taken_until=stream.stored_until, **body
        )
        with _naming():
            db.webhooks.add(tx, webhook)
        quotas.check(req.backend.conf, tx, project, 'webhooks')
    view = views.webhook(req, webhook) | {'secret': webhook.secret}
    return webob.Response(status=201, json_body={'webhook': view})


def update(req: request.Request, webhook_id: str) -> webob.Response:
    """Any change, even none, has a failed delivery tried again at once."""
    with req.database.read() as tx:
        req.fetch(tx, db.webhooks, webhook_id, rules.UPDATE)
    changes = req.body()
    if 'url' in changes:
        _vet(req, changes['url'])
    secret = {'secret': new_secret()} if changes.pop('new_secret', 0) else {}
    with _naming(), req.database.write() as tx:
        webhook = db.webhooks.update(
            tx, webhook_id, next_attempt_at=None, **changes, **secret
        )
    return request.ok(webhook=views.webhook(req, webhook) | secret)


def delete(req: request.Request, webhook_id: str) -> webob.Response:
    with req.database.write() as tx:
        req.fetch(tx, db.webhooks, webhook_id, rules.DELETE)
        db.webhooks.delete(tx, webhook_id)
    return request.no_content()


@contextlib.contextmanager
def _naming() -> Iterator[None]:
    try:
        yield
    except errors.Duplicate as error:
        raise error.at('webhook', 'name') from None


def _vet(req: request.Request, url: str) -> None:
    with errors.within('webhook', 'url'):
        resolving.allowed_addresses(
            destinations.Destination.parse(url),
            req.backend.conf.webhooks.allowed_destinations,
        )
