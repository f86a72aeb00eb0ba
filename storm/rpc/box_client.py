"""Calls to a box agent. A box runs tenant code, so no reply is trusted."""

import contextlib
import dataclasses
import http.client
import json
import socket
import ssl
import threading
from typing import Any

import jsonschema

from storm.pki import tls
from storm.rpc import box

CONNECT_TIMEOUT = 2.0
#: For a whole call, however slowly the box doles out its reply.
CALL_TIMEOUT = 10.0
MAX_EVENTS = 8192


def _object(**properties: Any) -> dict[str, Any]:
    return {
        'type': 'object',
        'properties': properties,
        'required': list(properties),
    }


def _text(length: int, *other_types: str) -> dict[str, Any]:
    return {'type': ['string', *other_types], 'maxLength': length}


def _array(items: dict[str, Any], length: int) -> dict[str, Any]:
    return {'type': 'array', 'maxItems': length, 'items': items}


_NUMBER = {'type': 'integer', 'minimum': 0, 'maximum': 1 << 62}
_STATUS = _object(
    generation=_NUMBER,
    volumes=_array(
        _object(
            binding_id=_text(36),
            digest=_text(64, 'null'),
            state={'enum': list(box.State)},
            reason=_text(box.MAX_REASON_LENGTH, 'null'),
            lacks_key={'type': 'boolean'},
            size={**_NUMBER, 'type': ['integer', 'null']},
        ),
        # Those that are stopping come on top of those that are wanted.
        2 * box.MAX_VOLUMES,
    ),
)
_NEWS = _object(
    status_tag=_text(64),
    batch=_text(64, 'null'),
    events=_array(
        {**_array(_text(box.MAX_EVENT_BYTES), 2), 'minItems': 2}, MAX_EVENTS
    ),
)
_ERROR = _object(error={'type': 'string'})


class BoxError(Exception):
    """The box did not answer, refused, or answered nonsense."""


@dataclasses.dataclass(frozen=True)
class Endpoint:
    """Where a gateway forwards to a box agent, and who must answer there."""

    box_id: str
    host: str
    port: int


class BoxClient:
    def __init__(self, context: ssl.SSLContext) -> None:
        self._context = context

    def status(self, endpoint: Endpoint) -> box.Status:
        return _status(self._call(endpoint, 'GET', '/v1/status', _STATUS))

    def load(self, endpoint: Endpoint, wanted: box.Wanted) -> box.Status:
        body = wanted.to_dict()
        return _status(
            self._call(endpoint, 'PUT', '/v1/wanted', _STATUS, body)
        )

    def poll(
        self,
        endpoint: Endpoint,
        status_tag: str | None,
        acknowledged: str | None,
        wait: float,
    ) -> box.News:
        body = {
            'status_tag': status_tag,
            'acknowledged': acknowledged,
            'wait': wait,
        }
        news = self._call(endpoint, 'POST', '/v1/poll', _NEWS, body, wait)
        return box.News(
            status_tag=news['status_tag'],
            batch=news['batch'],
            events=tuple(map(tuple, news['events'])),
        )

    def _call(
        self,
        endpoint: Endpoint,
        method: str,
        path: str,
        schema: dict[str, Any],
        body: object = None,
        wait: float = 0,
    ) -> Any:
        try:
            code, data = self._exchange(endpoint, method, path, body, wait)
        except (OSError, ValueError, http.client.HTTPException) as error:
            cause = _printable(str(error) or type(error).__name__)
            raise BoxError(
                f'the middle-box does not answer: {cause}'
            ) from None
        if len(data) > box.MAX_BODY_BYTES:
            raise BoxError('the reply of the middle-box is too long')
        succeeded = code == http.HTTPStatus.OK
        validator = jsonschema.Draft7Validator(schema if succeeded else _ERROR)
        try:
            reply = json.loads(data)
            validator.validate(reply)
        except (ValueError, RecursionError, jsonschema.ValidationError):
            raise BoxError(
                'the reply of the middle-box is malformed'
            ) from None
        if not succeeded:
            cause = _printable(reply['error'])
            raise BoxError(f'the middle-box refused: {cause}')
        return reply

    def _exchange(
        self,
        endpoint: Endpoint,
        method: str,
        path: str,
        body: object,
        wait: float,
    ) -> tuple[int, bytes]:
        address = endpoint.host, endpoint.port
        with contextlib.ExitStack() as cleanup:
            plain = socket.create_connection(address, CONNECT_TIMEOUT)
            cleanup.enter_context(plain)
            plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            plain.settimeout(CALL_TIMEOUT + wait)
            # A socket's timeout starts again with each byte that arrives.
            handle = cleanup.enter_context(plain.dup())
            alarm = threading.Timer(CALL_TIMEOUT + wait, _hang_up, [handle])
            alarm.daemon = True
            alarm.start()
            cleanup.callback(alarm.join)
            cleanup.callback(alarm.cancel)

            connection = http.client.HTTPConnection(*address)
            cleanup.callback(connection.close)
            connection.sock = self._context.wrap_socket(
                plain, server_hostname=tls.box_name(endpoint.box_id)
            )
            data = None if body is None else json.dumps(body).encode()
            connection.request(method, path, data)
            with connection.getresponse() as response:
                # Its reader does not keep to a limit on every chunked body.
                if response.chunked:
                    raise http.client.UnknownTransferEncoding
                return response.status, response.read(box.MAX_BODY_BYTES + 1)


def _hang_up(connection: socket.socket) -> None:
    with contextlib.suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)


def _printable(text: str) -> str:
    """Make a box's words fit for a status, a terminal and a log."""
    clipped = text[: box.MAX_REASON_LENGTH]
    return ''.join(c if c.isprintable() else '?' for c in clipped)


def _status(reply: Any) -> box.Status:
    return box.Status(
        generation=int(reply['generation']),
        volumes=tuple(
            box.VolumeStatus(
                binding_id=each['binding_id'],
                digest=each['digest'],
                state=box.State(each['state']),
                reason=each['reason'] and _printable(each['reason']),
                lacks_key=each['lacks_key'],
                size=each['size'] and int(each['size']),
            )
            for each in reply['volumes']
        ),
    )
