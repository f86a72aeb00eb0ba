"""Who is asking, and how standalone mode finds out.

Middleware leaves a request context in the WSGI environment. The application
trusts nothing else, so on its own it refuses every request.
"""

from collections.abc import Iterable
import hmac
from wsgiref.types import StartResponse
from wsgiref.types import WSGIApplication
from wsgiref.types import WSGIEnvironment

from oslo_context import context

CONTEXT = 'storm.context'
STANDALONE_PROJECT = 'standalone'


class TokenAuth:
    """Admits the bearer of one token, as the admin of one project."""

    def __init__(self, app: WSGIApplication, token: str) -> None:
        if not token:
            raise ValueError('the API token is empty')
        self._app = app
        self._token = token.encode()

    def __call__(
        self, environ: WSGIEnvironment, start_response: StartResponse
    ) -> Iterable[bytes]:
        offered = environ.get('HTTP_X_AUTH_TOKEN', '').encode('latin-1')
        if hmac.compare_digest(offered, self._token):
            environ[CONTEXT] = context.RequestContext(
                user_id='admin',
                project_id=STANDALONE_PROJECT,
                roles=['admin', 'member', 'reader'],
            )
        return self._app(environ, start_response)
