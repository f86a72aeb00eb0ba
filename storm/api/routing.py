"""Every URL of the API."""

from collections.abc import Callable
import dataclasses

import routes
import webob

from storm.api import faults
from storm.api import microversion
from storm.api import schemas
from storm.api import validation
from storm.api.handlers import bindings
from storm.api.handlers import chains
from storm.api.handlers import conversions
from storm.api.handlers import copies
from storm.api.handlers import encryption
from storm.api.handlers import events
from storm.api.handlers import incidents
from storm.api.handlers import keys
from storm.api.handlers import middleboxes
from storm.api.handlers import projects
from storm.api.handlers import replication
from storm.api.handlers import root
from storm.api.handlers import service_types
from storm.api.handlers import snapshots
from storm.api.handlers import splices
from storm.api.handlers import volumes
from storm.api.handlers import webhooks
from storm.model import errors


@dataclasses.dataclass(frozen=True)
class Route:
    handler: Callable[..., webob.Response]
    query: validation.Schema = dataclasses.field(
        default_factory=lambda: schemas.NO_QUERY
    )
    #: What takes the place of ``query`` from version 1.2.
    query_1_2: validation.Schema | None = None
    #: What takes the place of either from version 1.3.
    query_1_3: validation.Schema | None = None

    def query_at(self, version: microversion.Version) -> validation.Schema:
        if self.query_1_3 and version >= microversion.V1_3:
            return self.query_1_3
        newer = self.query_1_2 if version >= microversion.V1_2 else None
        return newer or self.query


_SINCE_1_0 = {
    '/': {'GET': Route(root.index)},
    '/healthcheck': {'GET': Route(root.health), 'HEAD': Route(root.health)},
    '/v1': {'GET': Route(root.show)},
    '/v1/chains': {
        'GET': Route(chains.index, schemas.CHAIN_LIST),
        'POST': Route(chains.create),
    },
    '/v1/chains/{chain_id}': {
        'GET': Route(chains.show),
        'PATCH': Route(chains.update),
        'DELETE': Route(chains.delete),
    },
    '/v1/bindings': {
        'GET': Route(bindings.index, schemas.BINDING_LIST),
        'POST': Route(bindings.create),
    },
    '/v1/bindings/{binding_id}': {
        'GET': Route(bindings.show),
        'DELETE': Route(bindings.delete, schemas.BINDING_DELETE),
    },
    '/v1/middleboxes': {
        'GET': Route(middleboxes.index, schemas.MIDDLEBOX_LIST),
    },
    '/v1/middleboxes/{middlebox_id}': {'GET': Route(middleboxes.show)},
    '/v1/splices': {
        'GET': Route(splices.index, schemas.SPLICE_LIST),
        'POST': Route(splices.create),
    },
    '/v1/splices/{splice_id}': {
        'GET': Route(splices.show),
        'DELETE': Route(splices.delete),
    },
    '/v1/splices/{splice_id}/connection': {'GET': Route(splices.connection)},
    '/v1/events': {
        'GET': Route(
            events.index, schemas.EVENT_LIST, query_1_3=schemas.EVENT_LIST_1_3
        ),
    },
    '/v1/events/{event_id}': {'GET': Route(events.show)},
    '/v1/service-types': {
        'GET': Route(service_types.index, query_1_2=schemas.SERVICE_TYPE_LIST),
    },
    '/v1/service-types/{name}': {'GET': Route(service_types.show)},
}
_SINCE_1_1 = {
    '/v1/bindings/{binding_id}/rotate': {'POST': Route(encryption.rotate)},
    '/v1/bindings/{binding_id}/recovery-kit': {
        'GET': Route(encryption.recovery_kit),
    },
    '/v1/bindings/{binding_id}/export': {'PUT': Route(volumes.export)},
    '/v1/bindings/{binding_id}/rescan': {'POST': Route(volumes.rescan)},
    '/v1/bindings/{binding_id}/refusals': {'POST': Route(volumes.refusal)},
    '/v1/volumes/{volume_id}/admission': {
        'GET': Route(
            volumes.admission, schemas.ADMISSION, schemas.ADMISSION_1_2
        ),
    },
    '/v1/copies': {'POST': Route(copies.create)},
    '/v1/conversions': {
        'GET': Route(conversions.index, schemas.CONVERSION_LIST),
        'POST': Route(conversions.create),
    },
    '/v1/conversions/{conversion_id}': {
        'GET': Route(conversions.show),
        'DELETE': Route(conversions.delete),
    },
    '/v1/keys': {'GET': Route(keys.index, schemas.KEY_LIST)},
    '/v1/keys/{key_id}': {
        'GET': Route(keys.show),
        'DELETE': Route(keys.delete),
    },
    '/v1/projects/{project_id}/settings': {
        'GET': Route(projects.show_settings),
        'PATCH': Route(projects.update_settings),
    },
    '/v1/projects/{project_id}/quotas': {
        'GET': Route(projects.show_quotas),
        'PUT': Route(projects.update_quotas),
        'DELETE': Route(projects.delete_quotas),
    },
}
_SINCE_1_2 = {
    '/v1/service-types': {'POST': Route(service_types.create)},
    '/v1/service-types/{name}': {'DELETE': Route(service_types.delete)},
    '/v1/middleboxes/{middlebox_id}/log': {
        'GET': Route(middleboxes.log, schemas.MIDDLEBOX_LOG),
    },
    '/v1/bindings/{binding_id}/reads': {'POST': Route(volumes.read)},
}
_SINCE_1_3 = {
    '/v1/incidents': {'GET': Route(incidents.index, schemas.INCIDENT_LIST)},
    '/v1/incidents/{incident_id}': {'GET': Route(incidents.show)},
    '/v1/incidents/{incident_id}/files': {
        'GET': Route(incidents.files, schemas.DAMAGED_FILE_LIST),
    },
    '/v1/incidents/{incident_id}/release': {'POST': Route(incidents.release)},
    '/v1/incidents/{incident_id}/dismiss': {'POST': Route(incidents.dismiss)},
    '/v1/incidents/{incident_id}/restore': {'POST': Route(incidents.restore)},
    '/v1/snapshots': {'GET': Route(snapshots.index, schemas.SNAPSHOT_LIST)},
    '/v1/snapshots/{snapshot_id}': {
        'GET': Route(snapshots.show),
        'DELETE': Route(snapshots.delete),
    },
    '/v1/snapshots/{snapshot_id}/restore': {'POST': Route(snapshots.restore)},
    '/v1/webhooks': {
        'GET': Route(webhooks.index, schemas.WEBHOOK_LIST),
        'POST': Route(webhooks.create),
    },
    '/v1/webhooks/{webhook_id}': {
        'GET': Route(webhooks.show),
        'PATCH': Route(webhooks.update),
        'DELETE': Route(webhooks.delete),
    },
}
_MEMBER = '/v1/bindings/{binding_id}/members/{member_id}'
_SINCE_1_4 = {
    '/v1/bindings/{binding_id}/replication': {'GET': Route(replication.show)},
    '/v1/bindings/{binding_id}/verification': {
        'GET': Route(replication.verification),
        'POST': Route(replication.verify),
    },
    f'{_MEMBER}/rebuild': {'POST': Route(replication.rebuild)},
    f'{_MEMBER}/replace': {'POST': Route(replication.replace)},
    f'{_MEMBER}/choose': {
        'POST': Route(replication.choose, schemas.MEMBER_CHOOSE)
    },
}
_ADDED = {
    microversion.V1_0: _SINCE_1_0,
    microversion.V1_1: _SINCE_1_1,
    microversion.V1_2: _SINCE_1_2,
    microversion.V1_3: _SINCE_1_3,
    microversion.V1_4: _SINCE_1_4,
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
PUBLIC = ('/', '/healthcheck', '/v1')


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
