"""Start, call and end the storm-guard of a network namespace."""

import contextlib
import os
import select
import signal
import socket
import struct
import sysconfig

from storm import privileged
from storm.common import programs
from storm.model import errors
from storm.privileged import namespaces

#: Seconds after which a guard counts as stuck.
TIMEOUT = 10

#: An abstract name, so each network namespace has its own.
ADDRESS = '\0storm-guard'

_CREDENTIALS = struct.Struct('iII')


def program() -> str:
    return os.path.join(sysconfig.get_path('scripts'), 'storm-guard')


def _connect(namespace: str) -> socket.socket:
    with namespaces.inside(namespace):
        channel = socket.socket(socket.AF_UNIX)
    try:
        channel.settimeout(TIMEOUT)
        channel.connect(ADDRESS)
    except OSError:
        channel.close()
        raise
    return channel


def _pid(channel: socket.socket) -> int:
    peer = channel.getsockopt(
        socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size
    )
    return int(_CREDENTIALS.unpack(peer)[0])


def pid(namespace: str) -> int | None:
    """Find the guard, if there is one. The caller must be root."""
    if not namespaces.exists(namespace):
        return None
    try:
        with _connect(namespace) as channel:
            return _pid(channel)
    except (ConnectionRefusedError, FileNotFoundError):
        return None


@privileged.context.entrypoint
def start(namespace: str, user: str) -> None:
    """Start a guard that will outlive its caller, but not the namespace."""
    path = str(namespaces.DIRECTORY / namespace)
    with namespaces.inside(namespace):
        programs.run(program(), '--detach', '--user', user, '--while', path)


@privileged.context.entrypoint
def call(namespace: str, request: bytes) -> bytes:
    """Return the guard's reply, which is empty if no guard answers."""
    try:
        with _connect(namespace) as channel, channel.makefile('rb') as reply:
            channel.sendall(request)
            channel.shutdown(socket.SHUT_WR)
            return reply.read()
    except (ConnectionError, TimeoutError):
        return b''


@privileged.context.entrypoint
def stop(namespace: str) -> None:
    """End the guard, if there is one. That resets its connections."""
    with contextlib.suppress(ProcessLookupError):
        if not (number := pid(namespace)):
            return
        with open(os.pidfd_open(number), 'rb', buffering=0) as process:
            signal.pidfd_send_signal(process.fileno(), signal.SIGKILL)
            ended = select.poll()
            ended.register(process, select.POLLIN)
            if not ended.poll(TIMEOUT * 1000):
                raise errors.Unavailable(
                    f'The guard of {namespace}, process {number}, will not '
                    'end.'
                )
