"""HTTPS to box agents, over connections that are kept for the next call.

A TLS handshake costs a box more than any call does, and a box's processor is
better spent on I/O.
"""

import contextlib
import dataclasses
import datetime
import http.client
import socket
import ssl
import threading
import time
from typing import NamedTuple

from storm.pki import tls
from storm.rpc import box

CONNECT_TIMEOUT = 2.0
#: An agent waits longer than this for a connection's next request.
IDLE_SECONDS = 20.0


@dataclasses.dataclass(frozen=True)
class Endpoint:
    """Where a gateway forwards to a box agent, and who must answer there."""

    box_id: str
    host: str
    port: int


class Request(NamedTuple):
    method: str
    path: str
    body: bytes | None
    #: For the whole call, however slowly the box doles out its reply.
    seconds: float


class Reply(NamedTuple):
    code: int
    data: bytes
    certificate_expiry: datetime.datetime


class _Connection:
    def __init__(self, endpoint: Endpoint, context: ssl.SSLContext) -> None:
        self.endpoint, self.context = endpoint, context
        self.expiry = datetime.datetime.min.replace(tzinfo=datetime.UTC)
        self._timed_out = False
        self._used_at = time.monotonic()
        address = endpoint.host, endpoint.port
        # TLS takes a duplicate, so that this can interrupt it at any stage.
        self._plain = socket.create_connection(address, CONNECT_TIMEOUT)
        self._plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._http = http.client.HTTPConnection(*address)

    @property
    def reusable(self) -> bool:
        return (
            self._http.sock is not None
            and time.monotonic() - self._used_at < IDLE_SECONDS
            and datetime.datetime.now(datetime.UTC) < self.expiry
        )

    def exchange(self, request: Request) -> Reply:
        # A socket's own timeout would start again with each byte.
        alarm = threading.Timer(request.seconds, self._hang_up)
        alarm.daemon = True
        alarm.start()
        try:
            try:
                reply = self._exchange(request)
            finally:
                alarm.cancel()
                alarm.join()
        except (OSError, http.client.HTTPException):
            if not self._timed_out:
                raise
        # Hanging up may also look like the end of a reply.
        if self._timed_out:
            raise TimeoutError(f'no reply in {request.seconds:g} s')
        self._used_at = time.monotonic()
        return reply

    def close(self) -> None:
        self._http.close()
        self._plain.close()

    def _exchange(self, request: Request) -> Reply:
        if self._http.sock is None:
            self._plain.settimeout(None)
            self._http.sock = self.context.wrap_socket(
                self._plain.dup(),
                server_hostname=tls.box_name(self.endpoint.box_id),
            )
            self.expiry = tls.expiry(self._http.sock)
        self._http.request(request.method, request.path, request.body)
        with self._http.getresponse() as response:
            # Its reader does not keep to a limit on every chunked body.
            if response.chunked:
                raise http.client.UnknownTransferEncoding
            data = response.read(box.MAX_BODY_BYTES + 1)
            if response.length:
                self._http.close()
            return Reply(response.status, data, self.expiry)

    def _hang_up(self) -> None:
        self._timed_out = True
        with contextlib.suppress(OSError):
            self._plain.shutdown(socket.SHUT_RDWR)


class Transport:
    """Threads may share one. Every request must be safe to repeat."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._idle: list[_Connection] = []

    def send(
        self, endpoint: Endpoint, context: ssl.SSLContext, request: Request
    ) -> Reply:
        if kept := self._take(endpoint, context):
            # The agent may have restarted since. A new connection tells.
            with contextlib.suppress(
                ConnectionError, ssl.SSLError, http.client.HTTPException
            ):
                return self._use(kept, request)
        return self._use(_Connection(endpoint, context), request)

    def forget(self, endpoint: Endpoint) -> None:
        """Close the idle connections to a box."""
        with self._lock:
            self._keep_only([c for c in self._idle if c.endpoint != endpoint])

    def _use(self, connection: _Connection, request: Request) -> Reply:
        try:
            reply = connection.exchange(request)
        except BaseException:
            connection.close()
            raise
        if connection.reusable:
            with self._lock:
                self._idle.append(connection)
        else:
            connection.close()
        return reply

    def _take(
        self, endpoint: Endpoint, context: ssl.SSLContext
    ) -> _Connection | None:
        with self._lock:
            self._keep_only([each for each in self._idle if each.reusable])
            for each in reversed(self._idle):
                if each.endpoint == endpoint and each.context is context:
                    self._idle.remove(each)
                    return each
        return None

    def _keep_only(self, connections: list[_Connection]) -> None:
        for each in set(self._idle).difference(connections):
            each.close()
        self._idle = connections
