"""A threaded HTTP server for the API."""

import threading
from wsgiref.types import WSGIApplication

from cheroot import wsgi
from oslo_utils import netutils

from storm.conf import api as options

_THREADS = 10
_BACKLOG = 128
_MAX_HEADER_BYTES = 64 * 1024


class Server:
    """Port 0 asks for any free port; ``url`` then tells which."""

    def __init__(self, app: WSGIApplication, host: str, port: int) -> None:
        self._server = wsgi.Server(
            (host, port),
            app,
            numthreads=_THREADS,
            request_queue_size=_BACKLOG,
            server_name='storm-api',
        )
        self._server.max_request_header_size = _MAX_HEADER_BYTES
        # cheroot reads into memory whatever body the application leaves.
        self._server.max_request_body_size = options.BODY_CEILING
        self._thread = threading.Thread(target=self._server.serve, name='api')

    @property
    def url(self) -> str:
        host, port = self._server.bind_addr
        return f'http://{netutils.escape_ipv6(host)}:{port}'

    def start(self) -> None:
        """Listen, or raise OSError; then serve in the background."""
        self._server.prepare()
        self._thread.start()

    def stop(self) -> None:
        self._server.stop()
        self._thread.join()
