"""One signed POST to a tenant's receiver, which is trusted in nothing.

The headers and the signature are those of the Standard Webhooks specification.
http.client follows no redirect, and knows no proxy of the environment.
"""

import base64
from collections.abc import Iterator, Mapping, Sequence
import contextlib
import functools
import hmac
import http.client
import json
import socket
import ssl
import threading
import time
from typing import Any

from oslo_config import cfg

from storm import model
from storm.common import resolving
from storm.model import errors
from storm.model.destinations import Destination
from storm.model.webhook import SECRET_PREFIX


class Undelivered(Exception):
    """Says why, in words that hold nothing of the receiver's answer."""


def longest(conf: cfg.ConfigOpts) -> float:
    """Tell how many seconds a post can take."""
    return resolving.LOOKUP_SECONDS + float(conf.webhooks.timeout)


def post(
    conf: cfg.ConfigOpts, webhook: model.Webhook, delivery: Mapping[str, Any]
) -> None:
    options = conf.webhooks
    body = json.dumps(delivery).encode()
    try:
        destination = Destination.parse(webhook.url)
        addresses = resolving.allowed_addresses(
            destination, options.allowed_destinations
        )
        tls = _trust(options.ca_file) if destination.tls else None
        headers = _headers(webhook.secret, delivery['id'], body)
        with _connected(addresses, destination.port, options.timeout) as plain:
            status = _exchange(plain, tls, destination, headers, body)
    except errors.StormError as error:
        raise Undelivered(str(error)) from None
    except TimeoutError:
        raise Undelivered(f'no answer in {options.timeout:g} s') from None
    except ssl.SSLCertVerificationError as error:
        raise Undelivered(f'bad certificate: {error.verify_message}') from None
    except ssl.SSLError as error:
        raise Undelivered(f'TLS failed: {error.reason}') from None
    except OSError as error:
        cause = error.strerror or 'it was closed'
        raise Undelivered(f'the connection failed: {cause}') from None
    except http.client.HTTPException:
        raise Undelivered('the answer is not HTTP, or is too long') from None
    if not 200 <= status < 300:
        raise Undelivered(f'the receiver answered with status {status}')


def signature(secret: str, delivery_id: str, stamp: str, body: bytes) -> str:
    key = base64.b64decode(secret.removeprefix(SECRET_PREFIX))
    signed = f'{delivery_id}.{stamp}.'.encode() + body
    return (
        'v1,' + base64.b64encode(hmac.digest(key, signed, 'sha256')).decode()
    )


def _headers(secret: str, delivery_id: str, body: bytes) -> dict[str, str]:
    stamp = str(int(time.time()))
    return {
        'Content-Type': 'application/json',
        'User-Agent': 'StorM',
        'Connection': 'close',
        'Webhook-Id': delivery_id,
        'Webhook-Timestamp': stamp,
        'Webhook-Signature': signature(secret, delivery_id, stamp, body),
    }


@functools.cache
def _trust(ca_file: str | None) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cafile=ca_file)
    except OSError:
        raise Undelivered(
            "the operator's [webhooks] ca_file cannot be used"
        ) from None


@contextlib.contextmanager
def _connected(
    addresses: Sequence[str], port: int, seconds: float
) -> Iterator[socket.socket]:
    """Give a connection that is cut, with TimeoutError, when time is up."""
    deadline = time.monotonic() + seconds
    with _connect(addresses, port, seconds) as plain:
        plain.settimeout(None)
        # A socket's own timeout would start again with each byte.
        alarm = threading.Timer(deadline - time.monotonic(), _cut, [plain])
        alarm.daemon = True
        alarm.start()
        try:
            # TLS takes the duplicate over, and the alarm still reaches it.
            with plain.dup() as duplicate:
                yield duplicate
        except (OSError, http.client.HTTPException):
            if time.monotonic() < deadline:
                raise
        finally:
            alarm.cancel()
            alarm.join()
    # The cut may also look like the end of an answer.
    if time.monotonic() >= deadline:
        raise TimeoutError


def _connect(
    addresses: Sequence[str], port: int, seconds: float
) -> socket.socket:
    share = seconds / len(addresses)
    for address in addresses[:-1]:
        with contextlib.suppress(OSError):
            return socket.create_connection((address, port), share)
    return socket.create_connection((addresses[-1], port), share)


def _cut(connection: socket.socket) -> None:
    with contextlib.suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)


def _exchange(
    plain: socket.socket,
    tls: ssl.SSLContext | None,
    destination: Destination,
    headers: dict[str, str],
    body: bytes,
) -> int:
    """Give the answer's status. Its body is never read."""
    client = http.client.HTTPConnection(destination.host, destination.port)
    client.auto_open = False
    client.sock = plain
    with contextlib.closing(client):
        if tls:
            client.default_port = http.client.HTTPS_PORT
            client.sock = tls.wrap_socket(
                plain, server_hostname=destination.host.rstrip('.')
            )
        client.request('POST', destination.target, body, headers)
        with client.getresponse() as answer:
            return answer.status
