"""Every URL of the API."""

from collections.abc import Callable
import dataclasses
import functools

import routes
import webob

from storm.api import faults
from storm.api import microversion
from storm.api import openapi
from storm.api import request
from storm.api import schemas
from storm.api.handlers import bindings
from storm.api.handlers import chains
from storm.api.handlers import conversions
from storm.api.handlers import copies
from storm.api.handlers import dispersal
from storm.api.handlers import encryption
from storm.api.handlers import events
from storm.api.handlers import gateways
from storm.api.handlers import incidents
from storm.api.handlers import insight
from storm.api.handlers import keys
from storm.api.handlers import leakage
from storm.api.handlers import middleboxes
from storm.api.handlers import projects
from storm.api.handlers import recovery
from storm.api.handlers import replication
from storm.api.handlers import root
from storm.api.handlers import service_types
from storm.api.handlers import snapshots
from storm.api.handlers import splices
from storm.api.handlers import statistics
from storm.api.handlers import volumes
from storm.api.handlers import webhooks
from storm.api.schemas.operation import Operation
from storm.api.schemas.operation import Refusals
from storm.model import errors


@dataclasses.dataclass(frozen=True)
class Route:
    handler: Callable[..., webob.Response]
    operation: Operation


def _document(req: request.Request) -> webob.Response:
    return request.ok(**describe(), servers=[{'url': req.root_url}])


_SINCE_1_0 = {
    '/': {'GET': Route(root.index, schemas.root.LIST)},
    '/healthcheck': {
        'GET': Route(root.health, schemas.root.HEALTH),
        'HEAD': Route(root.health, schemas.root.PROBE),
    },
    '/openapi.json': {'GET': Route(_document, schemas.root.OPENAPI)},
    '/v1': {'GET': Route(root.show, schemas.root.SHOW)},
    '/v1/chains': {
        'GET': Route(chains.index, schemas.chains.LIST),
        'POST': Route(chains.create, schemas.chains.CREATE),
    },
    '/v1/chains/{chain_id}': {
        'GET': Route(chains.show, schemas.chains.SHOW),
        'PATCH': Route(chains.update, schemas.chains.UPDATE),
        'DELETE': Route(chains.delete, schemas.chains.DELETE),
    },
    '/v1/bindings': {
        'GET': Route(bindings.index, schemas.bindings.LIST),
        'POST': Route(bindings.create, schemas.bindings.CREATE),
    },
    '/v1/bindings/{binding_id}': {
        'GET': Route(bindings.show, schemas.bindings.SHOW),
        'DELETE': Route(bindings.delete, schemas.bindings.DELETE),
    },
    '/v1/middleboxes': {
        'GET': Route(middleboxes.index, schemas.middleboxes.LIST),
    },
    '/v1/middleboxes/{middlebox_id}': {
        'GET': Route(middleboxes.show, schemas.middleboxes.SHOW)
    },
    '/v1/splices': {
        'GET': Route(splices.index, schemas.splices.LIST),
        'POST': Route(splices.create, schemas.splices.CREATE),
    },
    '/v1/splices/{splice_id}': {
        'GET': Route(splices.show, schemas.splices.SHOW),
        'DELETE': Route(splices.delete, schemas.splices.DELETE),
    },
    '/v1/splices/{splice_id}/connection': {
        'GET': Route(splices.connection, schemas.splices.CONNECTION)
    },
    '/v1/events': {
        'GET': Route(events.index, schemas.events.LIST),
    },
    '/v1/events/{event_id}': {'GET': Route(events.show, schemas.events.SHOW)},
    '/v1/service-types': {
        'GET': Route(service_types.index, schemas.service_types.LIST),
    },
    '/v1/service-types/{name}': {
        'GET': Route(service_types.show, schemas.service_types.SHOW)
    },
}
_SINCE_1_1 = {
    '/v1/bindings/{binding_id}/rotate': {
        'POST': Route(encryption.rotate, schemas.bindings.ROTATE)
    },
    '/v1/bindings/{binding_id}/recovery-kit': {
        'GET': Route(recovery.show, schemas.bindings.RECOVERY_KIT),
    },
    '/v1/bindings/{binding_id}/export': {
        'PUT': Route(volumes.export, schemas.volumes.EXPORT)
    },
    '/v1/bindings/{binding_id}/rescan': {
        'POST': Route(volumes.rescan, schemas.volumes.RESCAN)
    },
    '/v1/bindings/{binding_id}/refusals': {
        'POST': Route(volumes.refusal, schemas.volumes.REFUSAL)
    },
    '/v1/volumes/{volume_id}/admission': {
        'GET': Route(volumes.admission, schemas.volumes.ADMISSION),
    },
    '/v1/copies': {'POST': Route(copies.create, schemas.volumes.COPY)},
    '/v1/conversions': {
        'GET': Route(conversions.index, schemas.conversions.LIST),
        'POST': Route(conversions.create, schemas.conversions.CREATE),
    },
    '/v1/conversions/{conversion_id}': {
        'GET': Route(conversions.show, schemas.conversions.SHOW),
        'DELETE': Route(conversions.delete, schemas.conversions.DELETE),
    },
    '/v1/keys': {'GET': Route(keys.index, schemas.keys.LIST)},
    '/v1/keys/{key_id}': {
        'GET': Route(keys.show, schemas.keys.SHOW),
        'DELETE': Route(keys.delete, schemas.keys.DELETE),
    },
    '/v1/projects/{project_id}/settings': {
        'GET': Route(projects.show_settings, schemas.projects.SHOW_SETTINGS),
        'PATCH': Route(
            projects.update_settings, schemas.projects.UPDATE_SETTINGS
        ),
    },
    '/v1/projects/{project_id}/quotas': {
        'GET': Route(projects.show_quotas, schemas.projects.SHOW_QUOTAS),
        'PUT': Route(projects.update_quotas, schemas.projects.UPDATE_QUOTAS),
        'DELETE': Route(
            projects.delete_quotas, schemas.projects.DELETE_QUOTAS
        ),
    },
}
_SINCE_1_2 = {
    '/v1/service-types': {
        'POST': Route(service_types.create, schemas.service_types.CREATE)
    },
    '/v1/service-types/{name}': {
        'DELETE': Route(service_types.delete, schemas.service_types.DELETE)
    },
    '/v1/middleboxes/{middlebox_id}/log': {
        'GET': Route(middleboxes.log, schemas.middleboxes.LOG),
    },
    '/v1/bindings/{binding_id}/reads': {
        'POST': Route(volumes.read, schemas.volumes.READ)
    },
}
_SINCE_1_3 = {
    '/v1/incidents': {'GET': Route(incidents.index, schemas.incidents.LIST)},
    '/v1/incidents/{incident_id}': {
        'GET': Route(incidents.show, schemas.incidents.SHOW)
    },
    '/v1/incidents/{incident_id}/files': {
        'GET': Route(incidents.files, schemas.incidents.FILES),
    },
    '/v1/incidents/{incident_id}/release': {
        'POST': Route(incidents.release, schemas.incidents.RELEASE)
    },
    '/v1/incidents/{incident_id}/dismiss': {
        'POST': Route(incidents.dismiss, schemas.incidents.DISMISS)
    },
    '/v1/incidents/{incident_id}/restore': {
        'POST': Route(incidents.restore, schemas.incidents.RESTORE)
    },
    '/v1/snapshots': {'GET': Route(snapshots.index, schemas.snapshots.LIST)},
    '/v1/snapshots/{snapshot_id}': {
        'GET': Route(snapshots.show, schemas.snapshots.SHOW),
        'DELETE': Route(snapshots.delete, schemas.snapshots.DELETE),
    },
    '/v1/snapshots/{snapshot_id}/restore': {
        'POST': Route(snapshots.restore, schemas.snapshots.RESTORE)
    },
    '/v1/webhooks': {
        'GET': Route(webhooks.index, schemas.webhooks.LIST),
        'POST': Route(webhooks.create, schemas.webhooks.CREATE),
    },
    '/v1/webhooks/{webhook_id}': {
        'GET': Route(webhooks.show, schemas.webhooks.SHOW),
        'PATCH': Route(webhooks.update, schemas.webhooks.UPDATE),
        'DELETE': Route(webhooks.delete, schemas.webhooks.DELETE),
    },
}
_MEMBER = '/v1/bindings/{binding_id}/members/{member_id}'
_SINCE_1_4 = {
    '/v1/bindings/{binding_id}/replication': {
        'GET': Route(replication.show, schemas.replication.SHOW)
    },
    '/v1/bindings/{binding_id}/verification': {
        'GET': Route(
            replication.verification, schemas.replication.VERIFICATION
        ),
        'POST': Route(replication.verify, schemas.replication.VERIFY),
    },
    f'{_MEMBER}/rebuild': {
        'POST': Route(replication.rebuild, schemas.replication.REBUILD)
    },
    f'{_MEMBER}/replace': {
        'POST': Route(replication.replace, schemas.replication.REPLACE)
    },
    f'{_MEMBER}/choose': {
        'POST': Route(replication.choose, schemas.replication.CHOOSE)
    },
}
_SINCE_1_5 = {
    '/v1/bindings/{binding_id}/statistics': {
        'GET': Route(statistics.show, schemas.statistics.SHOW)
    },
    '/v1/gateways': {'GET': Route(gateways.index, schemas.gateways.LIST)},
}
_SINCE_1_6 = {
    '/v1/snapshots': {
        'POST': Route(snapshots.create, schemas.snapshots.CREATE)
    },
    '/v1/snapshots/{snapshot_id}/rollback': {
        'POST': Route(snapshots.rollback, schemas.snapshots.ROLLBACK)
    },
    '/v1/bindings/{binding_id}/dispersal': {
        'GET': Route(dispersal.show, schemas.dispersal.SHOW)
    },
    '/v1/bindings/{binding_id}/leakage': {
        'POST': Route(leakage.measure, schemas.leakage.MEASURE)
    },
}
_SINCE_1_7 = {
    '/v1/bindings/{binding_id}/insight': {
        'GET': Route(insight.show, schemas.insight.SHOW)
    },
}
_ADDED = {
    microversion.V1_0: _SINCE_1_0,
    microversion.V1_1: _SINCE_1_1,
    microversion.V1_2: _SINCE_1_2,
    microversion.V1_3: _SINCE_1_3,
    microversion.V1_4: _SINCE_1_4,
    microversion.V1_5: _SINCE_1_5,
    microversion.V1_6: _SINCE_1_6,
    microversion.V1_7: _SINCE_1_7,
}


def _methods(template: str, version: microversion.Version) -> dict[str, Route]:
    return {
        method: route
        for since, added in _ADDED.items()
        if since <= version
        for method, route in added.get(template, {}).items()
    }


ROUTES = {
    template: _methods(template, max(_ADDED))
    for added in _ADDED.values()
    for template in added
}

#: These need no token.
PUBLIC = ('/', '/healthcheck', '/openapi.json', '/v1')


@functools.cache
def describe(only: microversion.Version | None = None) -> openapi.Document:
    """Give the OpenAPI document of one version, or of all.

    Callers must not change it.
    """
    endpoints = [
        openapi.Endpoint(
            method,
            template,
            route.operation,
            since,
            public=template in PUBLIC,
            too_new=_too_new(template, since),
        )
        for since, added in _ADDED.items()
        if since <= (only or microversion.NEWEST)
        for template, methods in added.items()
        for method, route in methods.items()
    ]
    return openapi.document(endpoints, only)


def _too_new(template: str, since: microversion.Version) -> Refusals:
    return tuple(
        faults.MethodNotAllowed
        if _methods(template, earlier)
        else errors.NotFound
        for earlier in _ADDED
        if earlier < since
    )


def is_public(http: webob.Request) -> bool:
    return (http.environ.get('PATH_INFO', '').rstrip('/') or '/') in PUBLIC


class Router:
    def __init__(self) -> None:
        self._mapper = routes.Mapper()
        # The path comes decoded already.
        self._mapper.encoding = None
        for template in ROUTES:
            self._mapper.connect(template, template=template)
        self._mapper.create_regs()

    def template(self, path: str) -> str | None:
        """Find the key of ``ROUTES`` that a path fits, if any."""
        values = self._mapper.match(path.rstrip('/') or '/')
        return values['template'] if values else None

    def match(
        self, method: str, path: str, version: microversion.Version
    ) -> tuple[Route, dict[str, str]]:
        """Find a request's route, and the values in its path."""
        values = self._mapper.match(path.rstrip('/') or '/')
        if values is None:
            raise errors.NotFound('the API has no such URL')
        template = values.pop('template')
        methods = _methods(template, version)
        if not methods:
            since = min(v for v, added in _ADDED.items() if template in added)
            raise errors.NotFound(f'this URL {microversion.needs(since)}')
        if method not in methods:
            raise faults.MethodNotAllowed(list(methods))
        return methods[method], values
