"""How a cloud finds out who is asking."""

from collections.abc import Iterable
from wsgiref.types import StartResponse
from wsgiref.types import WSGIApplication
from wsgiref.types import WSGIEnvironment

from keystonemiddleware import auth_token
from oslo_config import cfg
from oslo_context import context
import webob

from storm.api import auth
from storm.api import faults
from storm.api import routing
from storm.model import errors


class KeystoneAuth:
    """keystonemiddleware, with its refusals in StorM's error format."""

    def __init__(self, app: WSGIApplication, conf: cfg.ConfigOpts) -> None:
        self._app = app
        self._keystone = auth_token.AuthProtocol(
            self._admit, {'oslo_config_config': conf}
        )

    def __call__(
        self, environ: WSGIEnvironment, start_response: StartResponse
    ) -> Iterable[bytes]:
        http = webob.Request(environ)
        if routing.is_public(http):
            return self._app(environ, start_response)
        answer = http.get_response(self._keystone)
        if auth.CONTEXT not in environ:
            answer = _reformat(answer)
        body: Iterable[bytes] = answer(environ, start_response)
        return body

    def _admit(
        self, environ: WSGIEnvironment, start_response: StartResponse
    ) -> Iterable[bytes]:
        # With delay_auth_decision, a request without a token gets here too.
        if environ.get('HTTP_X_IDENTITY_STATUS') == 'Confirmed':
            environ[auth.CONTEXT] = context.RequestContext.from_environ(
                environ
            )
        return self._app(environ, start_response)


def _reformat(refusal: webob.Response) -> webob.Response:
    error: errors.StormError = faults.Unauthorized()
    if refusal.status_code >= 500:
        error = errors.Unavailable('Keystone is away; try again later')
    answer = faults.response(error, context.generate_request_id())
    if challenge := refusal.headers.get('WWW-Authenticate'):
        answer.headers['WWW-Authenticate'] = challenge
    return answer
