"""Running storm-relay: the one in $STORM_RELAY, or else on the PATH."""

import json
import os
import pathlib
import socket
import subprocess
import tempfile
from typing import Any, Self
import urllib.parse

from harness import network
from harness import process
from harness import wait


def program() -> str:
    return os.environ.get('STORM_RELAY', 'storm-relay')


def run_relay(
    *arguments: process.Argument, **options: Any
) -> subprocess.CompletedProcess[str]:
    """Run the relay to its end, as for ``--format``."""
    return process.run(program(), *arguments, **options)


class Relay:
    """A relay in the caller's namespace, in front of the URL *backend*.

    It has a control socket, and keeps its log and events in *directory*.
    A relay that ends with a failure makes the ``with`` block fail, which is
    how a sanitizer's findings surface.

    :param arguments: further options, such as ``'--service', 'encrypt'``.
    :param ready: wait for the port to open. If false, as ``--await-start``
        needs, wait only for the control socket.
    """

    def __init__(
        self,
        backend: str,
        directory: pathlib.Path,
        *arguments: process.Argument,
        listen: str = '127.0.0.1:3260',
        ready: bool = True,
    ) -> None:
        self.host, _, port = listen.rpartition(':')
        self.port = int(port)
        self.url = f'iscsi://{listen}{urllib.parse.urlsplit(backend).path}'
        self.events_path = directory / f'relay-{port}.events'
        self._log = directory / f'relay-{port}.log'
        self._namespace = network.Namespace()
        # A socket's path must be short, which *directory* need not be.
        self._sockets = tempfile.TemporaryDirectory(prefix='relay-')
        self.control_path = pathlib.Path(self._sockets.name, 'control')
        self._command: list[process.Argument] = [
            program(),
            *('--listen', listen),
            *('--control', self.control_path),
            *('--events', self.events_path),
            *arguments,
            backend,
        ]
        self.start(ready)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: object, *details: object) -> None:
        with self.process, self._sockets, self._namespace:
            if failure is None and not self._end_expected:
                if (status := self.process.stop()) != 0:
                    raise process.CommandFailed(
                        f'storm-relay ended with status {status}:\n'
                        f'{self.process.output}'
                    )

    def start(self, ready: bool = True) -> None:
        """Start, or start again after kill() or stop()."""
        self._end_expected = False
        with self._namespace.entered():
            self.process = process.Process(self._command, self._log)
        if ready:
            self.wait_ready()
        else:
            self.process.wait_until(self._answers, 'the relay answers')

    def wait_ready(self) -> None:
        self.process.wait_listening(self.port)

    def kill(self) -> None:
        self._end_expected = True
        self.process.kill()

    def stop(self) -> int:
        """Send SIGTERM and return the exit status."""
        self._end_expected = True
        return self.process.stop()

    def wait(self) -> int:
        """Return the exit status of a relay that should end by itself."""
        self._end_expected = True
        return self.process.wait()

    def control(self, command: str, **fields: object) -> dict[str, Any]:
        """Send one request to the control socket and return the reply."""
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(wait.PATIENCE)
            connection.connect(str(self.control_path))
            request = json.dumps({'command': command, **fields})
            connection.sendall(request.encode() + b'\n')
            with connection.makefile('rb') as replies:
                return dict(json.loads(replies.readline()))

    def events(self, kind: str | None = None) -> list[dict[str, Any]]:
        """The events so far: all of them, or those of one type."""
        whole_lines = self.events_path.read_text().split('\n')[:-1]
        events = map(json.loads, whole_lines)
        return [event for event in events if kind in (None, event['type'])]

    def _answers(self) -> bool:
        try:
            return bool(self.control('status')['ok'])
        except (FileNotFoundError, ConnectionRefusedError):
            return False
