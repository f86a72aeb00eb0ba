"""The agent's HTTPS interface, for the conductor alone."""

import dataclasses
import http
import http.server
import json
import logging
import socketserver
import sys
import threading
import time
from typing import Any
from urllib import parse

from storm.agent.middlebox import agent
from storm.agent.middlebox import control
from storm.agent.middlebox import identity
from storm.pki import tls
from storm.rpc import box

LOG = logging.getLogger(__name__)

MAX_CONNECTIONS = 32
#: A box that is short of CPU must not give up before its caller does.
SOCKET_TIMEOUT = 30
#: After this many seconds, a caller must show its certificate again.
CONNECTION_LIFETIME = 120


class Server(socketserver.ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = MAX_CONNECTIONS

    def __init__(
        self,
        address: tuple[str, int],
        box_identity: identity.Identity,
        box_agent: agent.Agent,
    ) -> None:
        super().__init__(address, _Handler)
        self.agent = box_agent
        self.identity = box_identity
        self._slots = threading.Semaphore(MAX_CONNECTIONS)

    def verify_request(self, request: Any, client_address: Any) -> bool:
        return self._slots.acquire(blocking=False)

    def finish_request(self, request: Any, client_address: Any) -> None:
        # On the connection's own thread, a slow handshake delays no other.
        try:
            request.settimeout(SOCKET_TIMEOUT)
            context = self.identity.context
            with context.wrap_socket(request, server_side=True) as peer:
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
    protocol_version = 'HTTP/1.1'
    # Buffered, so that a reply's head and body leave together.
    wbufsize = -1

    def setup(self) -> None:
        super().setup()
        self._ends_at = time.monotonic() + CONNECTION_LIFETIME

    def _answer(self) -> None:
        try:
            status, result = self._dispatch()
        except agent.StaleGeneration as error:
            self._send(http.HTTPStatus.CONFLICT, {'error': str(error)})
        except control.Declined as error:
            document = {'error': error.cause, 'final': True}
            self._send(http.HTTPStatus.CONFLICT, document)
        except (KeyError, TypeError, ValueError) as error:
            message = f'bad request: {type(error).__name__}: {error}'
            self._send(http.HTTPStatus.BAD_REQUEST, {'error': message})
        except (OSError, control.ControlError) as error:
            status = http.HTTPStatus.INTERNAL_SERVER_ERROR
            self._send(status, {'error': str(error)})
        else:
            self._send(status, result)

    do_GET = do_POST = do_PUT = _answer

    def _dispatch(self) -> tuple[http.HTTPStatus, object]:
        box_agent = self.server.agent
        path, _, query = self.path.partition('?')
        match self.command, path:
            case 'GET', '/v1/status':
                result = dataclasses.asdict(box_agent.status())
            case 'PUT', '/v1/wanted':
                wanted = box.Wanted.from_dict(self._body())
                result = dataclasses.asdict(box_agent.apply(wanted))
            case 'POST', '/v1/poll':
                body = self._body()
                news = box_agent.poll(
                    body['status_tag'], body['acknowledged'], body['wait']
                )
                # Not asdict, which would copy each of many events.
                result = vars(news)
            case 'POST', '/v1/header':
                result = box_agent.header(self._body()['binding_id']).to_dict()
            case 'POST', '/v1/incident':
                body = self._body()
                monitor = box_agent.monitor(body['binding_id'])
                result = monitor.incident(int(body['offset']))
            case 'POST', '/v1/differences':
                body = self._body()
                offset = int(body['offset'])
                result = box_agent.differences(body['binding_id'], offset)
            case 'POST', '/v1/freeze':
                body = self._body()
                monitor = box_agent.monitor(body['binding_id'])
                monitor.freeze(int(body['seconds']))
                result = {}
            case 'POST', '/v1/thaw':
                box_agent.monitor(self._body()['binding_id']).thaw()
                result = {}
            case 'POST', '/v1/versions':
                tree = box_agent.stores.versions(self._body()['binding_id'])
                result = dataclasses.asdict(tree)
            case 'POST', '/v1/snapshot':
                body = self._body()
                made = box_agent.stores.take_snapshot(
                    body['binding_id'], body['name'], body['of']
                )
                result = {'version': vars(made)}
            case 'POST', '/v1/delete-version':
                body = self._body()
                box_agent.stores.delete_version(
                    body['binding_id'], body['name']
                )
                result = {}
            case 'POST', '/v1/leakage':
                body = self._body()
                found = box_agent.stores.leakage(
                    body['binding_id'], body['id']
                )
                result = {'leakage': found and dataclasses.asdict(found)}
            case 'POST', '/v1/log':
                body = self._body()
                lines = box_agent.log(body['binding_id'], body['lines'])
                result = {'lines': list(map(dataclasses.asdict, lines))}
            case 'GET', '/v1/statistics':
                asked = dict(parse.parse_qsl(query))
                seconds = int(asked['seconds'])
                samples = box_agent.samples(asked['binding_id'], seconds)
                result = {'samples': list(map(vars, samples))}
            case 'GET', '/v1/insight':
                binding_id = dict(parse.parse_qsl(query))['binding_id']
                result = dataclasses.asdict(box_agent.insight(binding_id))
            case 'PUT', '/v1/identity':
                self.server.identity.renew(self._body()['identity'])
                result = {}
            case _:
                return http.HTTPStatus.NOT_FOUND, {'error': 'no such call'}
        # A box has no time server, so its caller must allow for its clock.
        return http.HTTPStatus.OK, result | {'now_ms': time.time_ns() // 10**6}

    def _body(self) -> Any:
        length = int(self.headers.get('Content-Length', 0))
        if not 0 <= length <= box.MAX_BODY_BYTES:
            raise ValueError(
                f'a body holds at most {box.MAX_BODY_BYTES} bytes'
            )
        return json.loads(self.rfile.read(length))

    def _send(self, status: http.HTTPStatus, document: object) -> None:
        body = json.dumps(document).encode()
        self.send_response(status)
        self.send_header('Content-Type', 'application/json')
        self.send_header('Content-Length', str(len(body)))
        # After a refusal, the request's body may lie unread.
        if status != http.HTTPStatus.OK or time.monotonic() > self._ends_at:
            self.send_header('Connection', 'close')
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        LOG.debug(format, *args)
