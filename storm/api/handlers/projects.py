"""/v1/projects: settings and quotas."""

import webob

from storm import db
from storm import model
from storm.api import quotas
from storm.api import request
from storm.api import validation
from storm.api import views
from storm.api import wanted
from storm.api.schemas import parts
from storm.model import errors
from storm.policies import project as rules

#: In a URL, the project to which the token is scoped.
CURRENT = 'current'


def show_settings(req: request.Request, project_id: str) -> webob.Response:
    project_id = _admit(req, project_id, rules.SHOW_SETTINGS)
    with req.database.read() as tx:
        project = db.projects.get(tx, project_id)
    return request.ok(settings=views.settings(project))


def update_settings(req: request.Request, project_id: str) -> webob.Response:
    project_id = _admit(req, project_id, rules.UPDATE_SETTINGS)
    changes = req.body()
    with req.database.write() as tx:
        db.projects.lock(tx, project_id)
        if chain_id := changes.get('default_chain_id'):
            if not db.chains.count(
                tx, id=chain_id, project_id=project_id, plugin_id=None
            ):
                raise db.chains.missing(chain_id).at(
                    'settings', 'default_chain_id'
                )
            wanted.refuse_if_deleting(db.chains.lock(tx, chain_id), 'chain')
        project = db.projects.update(tx, project_id, **changes)
    return request.ok(settings=views.settings(project))


def show_quotas(req: request.Request, project_id: str) -> webob.Response:
    project_id = _admit(req, project_id, rules.SHOW_QUOTAS)
    with req.database.read() as tx:
        project = db.projects.get(tx, project_id)
        return _report(req, tx, project)


def update_quotas(req: request.Request, project_id: str) -> webob.Response:
    project_id = _admit(req, project_id, rules.UPDATE_QUOTAS)
    limits = req.body()
    changes = {f'max_{kind}': int(limit) for kind, limit in limits.items()}
    with req.database.write() as tx:
        project = db.projects.update(tx, project_id, **changes)
        return _report(req, tx, project)


def delete_quotas(req: request.Request, project_id: str) -> webob.Response:
    project_id = _admit(req, project_id, rules.DELETE_QUOTAS)
    changes = {f'max_{kind}': None for kind in quotas.kinds(req.version)}
    with req.database.write() as tx:
        db.projects.update(tx, project_id, **changes)
    return request.no_content()


def _report(
    req: request.Request, tx: db.Transaction, project: model.Project
) -> webob.Response:
    return request.ok(
        quotas={
            kind: quotas.usage(req.backend.conf, tx, project, kind)
            for kind in quotas.kinds(req.version)
        }
    )


def _admit(req: request.Request, project_id: str, rule: str) -> str:
    validation.check(project_id, parts.NAME, 'the project')
    if project_id == CURRENT:
        project_id = req.project_id
    if not req.permits(rule, project_id):
        raise errors.NotFound(f'there is no project {project_id!r}')
    return project_id
