"""Counts requests, for Prometheus."""

from collections.abc import Iterable
import time
from typing import Any
from wsgiref.types import StartResponse
from wsgiref.types import WSGIApplication
from wsgiref.types import WSGIEnvironment

import prometheus_client

from storm.api import routing

REGISTRY = prometheus_client.CollectorRegistry()

_REQUESTS = prometheus_client.Counter(
    'storm_api_requests',
    'Requests that have been answered.',
    ['method', 'route', 'status'],
    registry=REGISTRY,
)
_SECONDS = prometheus_client.Histogram(
    'storm_api_request_seconds',
    'The time that answers took.',
    ['method'],
    buckets=(0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30),
    registry=REGISTRY,
)
_METHODS = ('GET', 'HEAD', 'POST', 'PUT', 'PATCH', 'DELETE')
#: Stands for whatever a caller has made up, which would make labels endless.
_OTHER = 'other'


class Counted:
    """Goes outside of Keystone's middleware, to count its answers too."""

    def __init__(self, app: WSGIApplication) -> None:
        self._app = app
        self._router = routing.Router()

    def __call__(
        self, environ: WSGIEnvironment, start_response: StartResponse
    ) -> Iterable[bytes]:
        began, code = time.monotonic(), '500'
        method = environ['REQUEST_METHOD']
        method = method if method in _METHODS else _OTHER
        route = self._router.template(environ.get('PATH_INFO', '')) or _OTHER

        def note(status: str, *others: Any) -> Any:
            nonlocal code
            code = status[:3]
            return start_response(status, *others)

        try:
            return self._app(environ, note)
        finally:
            _REQUESTS.labels(method, route, code).inc()
            _SECONDS.labels(method).observe(time.monotonic() - began)
