"""Every URL of the API."""

from collections.abc import Callable
import dataclasses

import routes
import webob

from storm.api import faults
from storm.api import schemas
from storm.api import validation
from storm.api.handlers import bindings
from storm.api.handlers import chains
from storm.api.handlers import events
from storm.api.handlers import middleboxes
from storm.api.handlers import root
from storm.api.handlers import service_types
from storm.api.handlers import splices
from storm.model import errors


@dataclasses.dataclass(frozen=True)
class Route:
    handler: Callable[..., webob.Response]
    query: validation.Schema = dataclasses.field(
        default_factory=lambda: schemas.NO_QUERY
    )


ROUTES = {
    '/': {'GET': Route(root.index)},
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
    '/v1/events': {'GET': Route(events.index, schemas.EVENT_LIST)},
    '/v1/events/{event_id}': {'GET': Route(events.show)},
    '/v1/service-types': {'GET': Route(service_types.index)},
    '/v1/service-types/{name}': {'GET': Route(service_types.show)},
}


def is_public(http: webob.Request) -> bool:
    """Tell whether a request is for a version document."""
    return http.environ.get('PATH_INFO', '').rstrip('/') in ('', '/v1')


class Router:
    def __init__(self) -> None:
        self._mapper = routes.Mapper()
        # The path comes decoded already.
        self._mapper.encoding = None
        for template in ROUTES:
            self._mapper.connect(template, template=template)
        self._mapper.create_regs()

    def match(self, method: str, path: str) -> tuple[Route, dict[str, str]]:
        """Find a request's route, and the values in its path."""
        values = self._mapper.match(path.rstrip('/') or '/')
        if values is None:
            raise errors.NotFound('the API has no such URL')
        methods = ROUTES[values.pop('template')]
        if method not in methods:
            raise faults.MethodNotAllowed(list(methods))
        return methods[method], values
