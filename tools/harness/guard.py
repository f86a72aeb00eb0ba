"""Running storm-guard: the one in $STORM_RELAY_BUILD, or else on the PATH."""

from collections.abc import Mapping, Sequence
import json
import os
import pathlib
import socket
from typing import Any, Self

from harness import process
from harness import wait

Leg = Mapping[str, object]


def program() -> str:
    build = os.environ.get('STORM_RELAY_BUILD')
    return f'{build}/guard/storm-guard' if build else 'storm-guard'


def call(request: bytes) -> dict[str, Any]:
    with socket.socket(socket.AF_UNIX) as channel:
        channel.settimeout(wait.PATIENCE)
        channel.connect('\0storm-guard')
        channel.sendall(request)
        channel.shutdown(socket.SHUT_WR)
        with channel.makefile('rb') as reply:
            return dict(json.load(reply))


class Guard:
    """The guard of the caller's namespace, with its log in *directory*.

    One that ends with a failure makes the ``with`` block fail.
    """

    def __init__(self, directory: pathlib.Path) -> None:
        self._log = directory / 'guard.log'
        self._legs: Sequence[Leg] = ()
        self._notes: list[str] = []
        self.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        with self.process:
            if (status := self.process.stop()) != 0:
                raise process.CommandFailed(
                    f'storm-guard ended with status {status}:\n'
                    f'{self.process.output}'
                )

    def start(self) -> None:
        """Start, or start again with the same legs."""
        self.process = process.Process([program()], self._log)
        self.process.wait_until(self._answers, 'the guard answers')

    def open(self, *legs: Leg) -> None:
        """Make these the only legs. A complaint raises CommandFailed."""
        self._legs = legs
        reply = call(json.dumps({'version': 2, 'legs': legs}).encode())
        self._notes += reply['notes']
        if reply['error']:
            raise process.CommandFailed(reply['error'])

    def notes(self) -> list[str]:
        """Return what it has logged since the last call."""
        self.open(*self._legs)
        notes, self._notes = self._notes, []
        return notes

    def _answers(self) -> bool:
        try:
            self.open(*self._legs)
        except ConnectionRefusedError:
            return False
        return True
