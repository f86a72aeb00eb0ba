"""One storm-relay process, whoever started it."""

from collections.abc import Sequence
import contextlib
import os
import pathlib
import select
import signal
import subprocess
from typing import Any, Self

from storm.agent.middlebox import control

#: A relay that is still draining after this long is killed. That is safe,
#: because it has not acknowledged the writes it holds.
DRAIN_TIMEOUT = 15.0


class Relay:
    """A relay and the directory of its socket, log and events."""

    def __init__(
        self,
        directory: pathlib.Path,
        pid: int,
        child: subprocess.Popen[bytes] | None = None,
    ) -> None:
        self._directory = directory
        self._child = child
        # Unlike a pid, this cannot come to mean another process.
        self._pidfd = os.pidfd_open(pid)
        self.pid = pid
        self.adopted = child is None

    @classmethod
    def spawn(cls, directory: pathlib.Path, command: Sequence[str]) -> Self:
        """Start a relay that waits for ``start`` and outlives the agent."""
        socket = directory / 'control'
        socket.unlink(missing_ok=True)
        (directory / 'log').unlink(missing_ok=True)
        with open(directory / 'log', 'ab') as log:
            child = subprocess.Popen(
                [*command, '--await-start', '--control', str(socket)],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        return cls(directory, child.pid, child)

    @classmethod
    def adopt(cls, directory: pathlib.Path) -> Self | None:
        """Find the relay that an earlier agent started for a directory.

        The process table is asked instead of a pid file, which that agent
        may not have lived to write.
        """
        mark = b'\0--control\0%s\0' % bytes(directory / 'control')
        for entry in pathlib.Path('/proc').glob('[0-9]*'):
            pid = int(entry.name)
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                if (
                    os.getsid(pid) == pid
                    and mark in (entry / 'cmdline').read_bytes()
                ):
                    return cls(directory, pid)
        return None

    def ended(self, timeout: float | None = 0, or_ready: int = -1) -> bool:
        """Wait until the process ends, or another descriptor is readable."""
        poller = select.poll()
        poller.register(self._pidfd, select.POLLIN)
        if or_ready >= 0:
            poller.register(or_ready, select.POLLIN)
        ready = poller.poll(None if timeout is None else timeout * 1000)
        return self._pidfd in dict(ready)

    def send_signal(self, number: signal.Signals) -> None:
        with contextlib.suppress(ProcessLookupError):
            signal.pidfd_send_signal(self._pidfd, number)

    def finish(self) -> int | None:
        """End the process if need be, and return its exit status.

        The status of an adopted relay cannot be known.
        """
        self.send_signal(signal.SIGTERM)
        if not self.ended(DRAIN_TIMEOUT):
            self.send_signal(signal.SIGKILL)
            self.ended(None)
        # A cryptsetup that it left must not write behind its successor.
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)
        os.close(self._pidfd)
        return self._child.wait() if self._child else None

    def last_words(self) -> str:
        """Return the cause of a failure, from the last line of its log."""
        with open(self._directory / 'log', 'rb') as log:
            log.seek(max(0, log.seek(0, os.SEEK_END) - 4096))
            lines = log.read().decode(errors='replace').splitlines()
        line = lines[-1].removeprefix('storm-relay: ') if lines else ''
        # After a semicolon comes advice for those who run the relay by hand.
        return line.partition(';')[0]

    def call(self, command: str, **arguments: Any) -> control.Reply:
        return control.Call(self._directory, command, **arguments).reply()
