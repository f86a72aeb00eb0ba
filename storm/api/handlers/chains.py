"""/v1/chains"""

from collections.abc import Iterator
import contextlib
import dataclasses
from typing import Any

import webob

from storm import db
from storm import model
from storm.api import paging
from storm.api import quotas
from storm.api import request
from storm.api import stacks
from storm.api import views
from storm.api import wanted
from storm.model import errors
from storm.model import pipeline
from storm.policies import chain as rules


def index(req: request.Request) -> webob.Response:
    req.authorize(rules.LIST)
    return paging.page(req, 'chains', db.chains, views.chain, plugin_id=None)


def show(req: request.Request, chain_id: str) -> webob.Response:
    with req.database.read() as tx:
        chain = req.fetch(tx, db.chains, chain_id, rules.SHOW)
    return request.ok(chain=views.chain(req, chain))


def create(req: request.Request) -> webob.Response:
    req.authorize(rules.CREATE)
    fields = _fields(req.body())
    chain = model.Chain(project_id=req.project_id, **fields)
    with _naming(chain.name), _writing(req) as tx:
        project = db.projects.lock(tx, chain.project_id)
        types = db.plugins.catalogue(tx, project.id)
        stacks.check(req, chain, model.Mode.ACTIVE, types)
        db.chains.add(tx, chain)
        quotas.check(req.backend.conf, tx, project, 'chains')
        if len(pipeline.layout(chain.services, types)) > 1:
            quotas.check(req.backend.conf, tx, project, 'extra_boxes')
    return _accepted(req, chain)


def update(req: request.Request, chain_id: str) -> webob.Response:
    # The body is read first, so that a slow client holds no lock.
    with req.database.read() as tx:
        seen = req.fetch(tx, db.chains, chain_id, rules.UPDATE)
    changes = _fields(req.body())
    generation = changes.pop('generation', None)
    with _writing(req) as tx:
        project = db.projects.lock(tx, seen.project_id)
        old = db.chains.lock(tx, chain_id)
        wanted.refuse_if_deleting(old, 'chain')
        new = dataclasses.replace(old, **changes)
        boxes = quotas.extra_boxes(tx, project.id)
        differs = (new.services, new.mode) != (old.services, old.mode)
        again = 'services' in changes and old.outgoing_services is not None
        if differs or again:
            types = db.plugins.catalogue(tx, project.id)
            changes |= stacks.change(req, tx, old, new, types)
        with _naming(new.name):
            chain = db.chains.bump(
                tx, chain_id, if_generation=generation, **changes
            )
        # A project that is over a lowered quota can still shrink.
        if quotas.extra_boxes(tx, project.id) > boxes:
            quotas.check(req.backend.conf, tx, project, 'extra_boxes')
    return _accepted(req, chain)


def delete(req: request.Request, chain_id: str) -> webob.Response:
    with req.database.write() as tx:
        chain = wanted.lock(req, tx, db.chains, chain_id, rules.DELETE)
        stacks.refuse_if_in_use(tx, chain, 'delete it')
        # Without it the project's new volumes would be attached directly.
        if db.projects.get(tx, chain.project_id).default_chain_id == chain.id:
            raise errors.ChainInUse(
                f"chain {chain.name!r} is the project's default; choose "
                'another default, or none, before you delete it'
            )
        chain = wanted.delete(tx, db.chains, chain)
    return _accepted(req, chain)


def _fields(body: dict[str, Any]) -> dict[str, Any]:
    fields = dict(body)
    if 'mode' in body:
        fields['mode'] = model.Mode(body['mode'])
    if 'services' in body:
        services = map(model.Service.from_dict, body['services'])
        fields['services'] = tuple(services)
    return fields


@contextlib.contextmanager
def _naming(name: str) -> Iterator[None]:
    try:
        yield
    except errors.Duplicate:
        raise errors.Duplicate(
            f'the project already has a chain named {name!r}'
        ).at('chain', 'name') from None


def _is_dry_run(req: request.Request) -> bool:
    return req.query.get('dry_run') == 'true'


def _writing(
    req: request.Request,
) -> contextlib.AbstractContextManager[db.Transaction]:
    """A dry run does all that the request would, and then rolls back."""
    database = req.database
    return database.rehearse() if _is_dry_run(req) else database.write()


def _accepted(req: request.Request, chain: model.Chain) -> webob.Response:
    if _is_dry_run(req):
        return request.no_content()
    req.backend.conductor.wake(chain.id)
    return request.accepted(chain=views.chain(req, chain))
