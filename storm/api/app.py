"""The WSGI application."""

from collections.abc import Iterable
import logging
from wsgiref.types import StartResponse
from wsgiref.types import WSGIApplication
from wsgiref.types import WSGIEnvironment

from oslo_config import cfg
from oslo_context import context as oslo_context
from oslo_db import api as db_api
import webob

from storm import db
from storm import policies
from storm.api import auth
from storm.api import faults
from storm.api import microversion
from storm.api import request
from storm.api import routing
from storm.api import validation
from storm.drivers.keys import KeyDriver
from storm.drivers.volume import VolumeDriver
from storm.model import errors

LOG = logging.getLogger(__name__)

_retry_deadlocks = db_api.wrap_db_retry(
    retry_on_deadlock=True, max_retries=5, retry_interval=0.05, jitter=True
)


def make_app(
    conf: cfg.ConfigOpts,
    *,
    database: db.Database,
    conductor: request.Conductor,
    compute: request.Images,
    volumes: VolumeDriver,
    keys: KeyDriver,
) -> WSGIApplication:
    """Make the API. Wrap it in ``TokenAuth`` or ``KeystoneAuth``."""
    return _Application(
        request.Backend(
            conf=conf,
            database=database,
            enforcer=policies.enforcer(conf),
            conductor=conductor,
            compute=compute,
            volumes=volumes,
            keys=keys,
        )
    )


class _Application:
    def __init__(self, backend: request.Backend) -> None:
        self._backend = backend
        self._router = routing.Router()

    def __call__(
        self, environ: WSGIEnvironment, start_response: StartResponse
    ) -> Iterable[bytes]:
        http = webob.Request(environ)
        context = environ.get(auth.CONTEXT) or oslo_context.RequestContext()
        headers = {
            faults.REQUEST_ID: context.request_id,
            'Cache-Control': 'no-store',
            'Vary': microversion.HEADER,
        }
        version = microversion.V1_0
        try:
            if auth.CONTEXT not in environ and not routing.is_public(http):
                raise faults.Unauthorized()
            version = microversion.negotiate(http.headers)
            headers[microversion.HEADER] = (
                f'{microversion.SERVICE_TYPE} {version}'
            )
            answer = self._dispatch(http, context, version)
        except Exception as failure:
            answer = faults.response(
                failure,
                context.request_id,
                pointing=version >= microversion.V1_5,
            )
        answer.headers.update(headers)
        LOG.log(
            logging.DEBUG if http.method == 'GET' else logging.INFO,
            '%s %r: %s',
            http.method,
            environ.get('PATH_INFO'),
            answer.status,
        )
        body: Iterable[bytes] = answer(environ, start_response)
        return body

    def _dispatch(
        self,
        http: webob.Request,
        context: oslo_context.RequestContext,
        version: microversion.Version,
    ) -> webob.Response:
        try:
            path, query = http.path_info, http.GET.mixed()
        except UnicodeError:
            raise errors.Invalid('the URL is not UTF-8') from None
        route, values = self._router.match(http.method, path, version)
        takes = route.operation
        validation.check(
            query, validation.as_of(takes.query, version), 'the query'
        )
        req = request.Request(
            http=http,
            backend=self._backend,
            context=context,
            version=version,
            query=query,
            body_schema=takes.body and validation.as_of(takes.body, version),
        )
        return _retry_deadlocks(route.handler)(req, **values)
