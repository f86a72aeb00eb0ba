"""The agent's HTTPS interface, for the conductor alone."""

from collections.abc import Callable
import dataclasses
import http
import http.server
import json
import logging
import socketserver
import ssl
import sys
import threading
from typing import Any

from storm.agent.middlebox import agent
from storm.pki import tls
from storm.rpc import box

LOG = logging.getLogger(__name__)

MAX_CONNECTIONS = 32
SOCKET_TIMEOUT = 10


class Server(socketserver.ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = MAX_CONNECTIONS

    def __init__(
        self,
        address: tuple[str, int],
        context: ssl.SSLContext,
        box_agent: agent.Agent,
    ) -> None:
        super().__init__(address, _Handler)
        self.agent = box_agent
        self._context = context
        self._slots = threading.Semaphore(MAX_CONNECTIONS)

    def verify_request(self, request: Any, client_address: Any) -> bool:
        return self._slots.acquire(blocking=False)

    def finish_request(self, request: Any, client_address: Any) -> None:
        # On the connection's own thread, a slow handshake delays no other.
        try:
            request.settimeout(SOCKET_TIMEOUT)
            with self._context.wrap_socket(request, server_side=True) as peer:
                if not tls.is_conductor(peer):
                    raise PermissionError('it is not the conductor')
                super().finish_request(peer, client_address)
        finally:
            self._slots.release()

    def handle_error(self, request: Any, client_address: Any) -> None:
        error = sys.exception()
        LOG.warning(
            'Dropped the connection from %s: %s',
            client_address[0],
            error,
            exc_info=not isinstance(error, OSError),
        )


class _Handler(http.server.BaseHTTPRequestHandler):
    server: Server
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        self._answer('/v1/status', self.server.agent.status)

    def do_PUT(self) -> None:
        self._answer(
            '/v1/wanted',
            lambda: self.server.agent.apply(
                box.Wanted.from_dict(self._body())
            ),
        )

    def do_POST(self) -> None:
        self._answer('/v1/poll', self._poll)

    def _poll(self) -> box.News:
        body = self._body()
        return self.server.agent.poll(
            body['status_tag'], body['acknowledged'], body['wait']
        )

    def _body(self) -> Any:
        length = int(self.headers.get('Content-Length', 0))
        if not 0 <= length <= box.MAX_BODY_BYTES:
            raise ValueError(
                f'a body holds at most {box.MAX_BODY_BYTES} bytes'
            )
        return json.loads(self.rfile.read(length))

    def _answer(
        self, path: str, action: Callable[[], box.Status | box.News]
    ) -> None:
        if self.path != path:
            self._send(http.HTTPStatus.NOT_FOUND, {'error': 'no such call'})
            return
        try:
            result = dataclasses.asdict(action())
        except agent.StaleGeneration as error:
            self._send(http.HTTPStatus.CONFLICT, {'error': str(error)})
        except (KeyError, TypeError, ValueError) as error:
            message = f'bad request: {type(error).__name__}: {error}'
            self._send(http.HTTPStatus.BAD_REQUEST, {'error': message})
        except OSError as error:
            status = http.HTTPStatus.INTERNAL_SERVER_ERROR
            self._send(status, {'error': str(error)})
        else:
            self._send(http.HTTPStatus.OK, result)

    def _send(self, status: http.HTTPStatus, document: object) -> None:
        body = json.dumps(document).encode()
        self.send_response(status)
        self.send_header('Content-Type', 'application/json')
        self.send_header('Content-Length', str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        LOG.debug(format, *args)
