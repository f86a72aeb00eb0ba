"""/v1/service-types: StorM's own, and the plugins that a project registers."""

from collections.abc import Sequence
import contextlib
from typing import Any

import webob

from storm import db
from storm import model
from storm.api import faults
from storm.api import microversion
from storm.api import quotas
from storm.api import request
from storm.api import views
from storm.api import wanted
from storm.model import catalogue
from storm.model import errors
from storm.model.project import UNLIMITED
from storm.policies import base
from storm.policies import service_type as rules


def index(req: request.Request) -> webob.Response:
    req.authorize(rules.LIST)
    filters = {'project_id': req.project_id}
    if req.query.get('all_projects') == 'true':
        req.authorize(base.ALL_PROJECTS)
        filters = {}
    plugins = _plugins(req, **filters)
    # A project's type keeps its name if a later release builds one in.
    taken = {each.name for each in plugins if filters}
    kinds = [
        views.service_type(req, kind)
        for kind in catalogue.BUILT_IN
        if kind.name not in taken
    ]
    kinds += [views.plugin(req, each) for each in plugins]
    return request.ok(service_types=kinds, links=[])


def show(req: request.Request, name: str) -> webob.Response:
    req.authorize(rules.SHOW)
    own = _plugins(req, project_id=req.project_id)
    for plugin in own:
        if plugin.name == name:
            return request.ok(service_type=views.plugin(req, plugin))
    kind = catalogue.Catalogue(each.service_type for each in own)[name]
    return request.ok(service_type=views.service_type(req, kind))


def create(req: request.Request) -> webob.Response:
    """Record a plugin, and a chain whose box will ask it what it is."""
    req.authorize(rules.CREATE)
    body = req.body()
    if body['name'] in catalogue.BUILT_IN:
        raise errors.Duplicate(
            f'{body["name"]} is a built-in service type; choose another name'
        ).at('service_type', 'name')
    if image := body.get('image'):
        with faults.about('service_type', 'image'):
            image = req.backend.compute.find_image(
                req.project_id, image, req.caller
            )
    plugin = model.Plugin(
        project_id=req.project_id,
        name=body['name'],
        description=body.get('description', ''),
        path=body['plugin'],
        image=image,
    )
    inspection = model.Chain(
        project_id=plugin.project_id,
        name=f'service type {plugin.id}',
        plugin_id=plugin.id,
    )
    with req.database.write() as tx:
        project = db.projects.lock(tx, plugin.project_id)
        try:
            db.plugins.add(tx, plugin)
        except errors.Duplicate:
            raise errors.Duplicate(
                f'the project already has a service type named {plugin.name!r}'
            ).at('service_type', 'name') from None
        quotas.check(req.backend.conf, tx, project, 'service_types')
        _refuse_if_inspections_pile_up(req, tx, project)
        db.chains.add(tx, inspection)
    req.backend.conductor.wake(inspection.id)
    return request.accepted(service_type=views.plugin(req, plugin))


def delete(req: request.Request, name: str) -> webob.Response:
    req.authorize(rules.DELETE)
    with req.database.write() as tx:
        db.projects.lock(tx, req.project_id)
        plugin = db.plugins.find(tx, project_id=req.project_id, name=name)
        if plugin is None:
            if name in catalogue.BUILT_IN:
                raise errors.Invalid(f'{name} is built in, so it stays')
            raise db.plugins.missing(name)
        _refuse_if_in_use(tx, plugin)
        if inspection := db.chains.find(tx, plugin_id=plugin.id):
            # The conductor may have just finished with it.
            with contextlib.suppress(errors.NotFound):
                wanted.delete(tx, db.chains, inspection)
        db.plugins.delete(tx, plugin.id)
    if inspection:
        req.backend.conductor.wake(inspection.id)
    return request.no_content()


def _plugins(req: request.Request, **filters: Any) -> Sequence[model.Plugin]:
    if req.version < microversion.V1_2:
        return []
    with req.database.read() as tx:
        return db.plugins.list(tx, **filters)


def _refuse_if_inspections_pile_up(
    req: request.Request, tx: db.Transaction, project: model.Project
) -> None:
    """A deleted type frees its quota at once, but its box takes a while."""
    chains = db.chains.list(tx, project_id=project.id)
    boxes = sum(chain.plugin_id is not None for chain in chains)
    most = quotas.limit(req.backend.conf, project, 'service_types')
    if UNLIMITED < most <= boxes:
        raise errors.NotReady(
            'the middle-boxes that inspected earlier plugins are still being '
            'deleted; try again shortly'
        )


def _refuse_if_in_use(tx: db.Transaction, plugin: model.Plugin) -> None:
    chains = db.chains.list(tx, project_id=plugin.project_id)
    boxes = db.middleboxes.list(tx, project_id=plugin.project_id)
    for chain in chains:
        running = list(chain.running_services)
        for box in boxes:
            if box.chain_id == chain.id:
                running += box.services
        for services, state in (
            (chain.services, 'has it'),
            (running, 'still runs it, until its change is done'),
        ):
            if any(service.name == plugin.name for service in services):
                raise errors.TypeInUse(
                    f'cannot delete service type {plugin.name}: chain '
                    f'{chain.name!r} {state}'
                )
