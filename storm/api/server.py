"""A threaded HTTP server for the API."""

import socket
import ssl
import threading
from typing import Any
from wsgiref.types import WSGIApplication

from cheroot import wsgi
from cheroot.ssl import builtin
from oslo_utils import netutils

from storm.conf import api as options
from storm.model import errors

_BACKLOG = 128
_MAX_HEADER_BYTES = 64 * 1024


class TLS(builtin.BuiltinSSLAdapter):
    def __init__(self, certificate: str, private_key: str | None) -> None:
        try:
            super().__init__(certificate, private_key or certificate)
        except OSError as error:
            raise errors.Invalid(
                f'cannot use [api] tls_cert_file and tls_key_file: {error}'
            ) from None

    def wrap(
        self, sock: socket.socket
    ) -> tuple[ssl.SSLSocket, dict[str, Any]]:
        # The handshake is left to a worker's first read. In the one thread
        # that accepts, a silent client would hold up all the others.
        wrapped = self.context.wrap_socket(
            sock, server_side=True, do_handshake_on_connect=False
        )
        return wrapped, {'wsgi.url_scheme': 'https', 'HTTPS': 'on'}


class Server:
    """Port 0 asks for any free port; ``url`` then tells which."""

    def __init__(
        self,
        app: WSGIApplication,
        host: str,
        port: int,
        *,
        threads: int = 10,
        tls: TLS | None = None,
    ) -> None:
        self._server = wsgi.Server(
            (host, port),
            app,
            numthreads=threads,
            request_queue_size=_BACKLOG,
            server_name='storm-api',
        )
        self._server.ssl_adapter = tls
        self._server.max_request_header_size = _MAX_HEADER_BYTES
        # cheroot reads into memory whatever body the application leaves.
        self._server.max_request_body_size = options.BODY_CEILING
        self._thread = threading.Thread(target=self._server.serve, name='api')

    @property
    def url(self) -> str:
        host, port = self._server.bind_addr
        scheme = 'https' if self._server.ssl_adapter else 'http'
        return f'{scheme}://{netutils.escape_ipv6(host)}:{port}'

    def start(self) -> None:
        """Listen, or raise OSError; then serve in the background."""
        self._server.prepare()
        # cheroot leaves this out for port 0. A follower's connection would
        # then keep a restarted server off the port that it had.
        self._server.socket.setsockopt(
            socket.SOL_SOCKET, socket.SO_REUSEADDR, 1
        )
        self._thread.start()

    def stop(self) -> None:
        self._server.stop()
        self._thread.join()
