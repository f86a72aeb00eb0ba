"""One storm-relay process, whoever started it."""

from collections.abc import Callable, Iterable, Sequence
import contextlib
import dataclasses
import os
import pathlib
import re
import select
import signal
import subprocess
from typing import Any, Self

from storm.agent.middlebox import control
from storm.agent.middlebox import memory
from storm.agent.middlebox import output

#: A relay that is still draining after this long is killed. That is safe,
#: because it has not acknowledged the writes it holds.
DRAIN_TIMEOUT = 15.0

_PREFIX = 'storm-relay: '
_CRASH = re.compile(r'(.* )?crashed: ')


@dataclasses.dataclass(frozen=True)
class Program:
    path: str
    #: In bytes, for a process that has loaded a plugin.
    memory_limit: int


@dataclasses.dataclass(frozen=True)
class Ending:
    """How a relay ended."""

    #: Negative for a signal. That of an adopted relay cannot be known.
    status: int | None
    reason: str
    #: It was its own fault, or a plugin's.
    crashed: bool = False

    @classmethod
    def of(cls, status: int | None, lines: Iterable[bytes]) -> Self:
        """Work the reason out from a status and the last of the output."""
        texts = [line.decode(errors='replace') for line in lines]
        own = [t.partition(_PREFIX)[2] for t in texts if _PREFIX in t]
        # Such as the dynamic linker's words, when the relay had none.
        last = (own or texts or [''])[-1]
        if _CRASH.match(last):
            return cls(status, last, crashed=True)
        if status is None:
            return cls(status, 'the relay ended')
        if status < 0:
            reason = f'the relay was killed by signal {-status}'
            return cls(status, reason, crashed=status != -signal.SIGKILL)
        # After a semicolon comes advice for those who run the relay by hand.
        cause = last.partition(';')[0]
        return cls(status, cause or f'the relay exited with {status}')


class Relay:
    """A relay and the directory of its socket, log and events."""

    def __init__(
        self,
        directory: pathlib.Path,
        pid: int,
        deliver: Callable[[list[bytes]], None],
        child: subprocess.Popen[bytes] | None = None,
    ) -> None:
        self._directory = directory
        self._child = child
        # Unlike a pid, this cannot come to mean another process.
        self._pidfd = os.pidfd_open(pid)
        self.pid = pid
        self.adopted = child is None
        self._memory: memory.Watch | None = None
        self._output = output.Collector(directory / 'log', deliver)
        self._output.start()

    @classmethod
    def spawn(
        cls,
        directory: pathlib.Path,
        command: Sequence[str],
        deliver: Callable[[list[bytes]], None],
    ) -> Self:
        """Start a relay that waits for ``start`` and outlives the agent.

        ``deliver`` is given the lines that it prints.
        """
        socket = directory / 'control'
        socket.unlink(missing_ok=True)
        with open(output.create(directory / 'log'), 'wb') as log:
            child = subprocess.Popen(
                [*command, '--await-start', '--control', str(socket)],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
            # While the pipe is open here: it forgets all once it is closed.
            return cls(directory, child.pid, deliver, child)

    @classmethod
    def adopt(
        cls, directory: pathlib.Path, deliver: Callable[[list[bytes]], None]
    ) -> Self | None:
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
                    return cls(directory, pid, deliver)
        return None

    def ended(self, timeout: float | None = 0, *or_ready: int) -> bool:
        """Wait until the process ends, or another descriptor is readable."""
        poller = select.poll()
        for descriptor in self._pidfd, *or_ready:
            poller.register(descriptor, select.POLLIN)
        ready = poller.poll(None if timeout is None else timeout * 1000)
        return self._pidfd in dict(ready)

    def send_signal(self, number: signal.Signals) -> None:
        with contextlib.suppress(ProcessLookupError):
            signal.pidfd_send_signal(self._pidfd, number)

    def limit_memory(self, limit: int) -> None:
        if self._memory is None:
            self._memory = memory.Watch(
                self.pid, limit, lambda: self.send_signal(signal.SIGKILL)
            )
            self._memory.start()

    def finish(self) -> Ending:
        """End the process if need be."""
        self.send_signal(signal.SIGTERM)
        if not self.ended(DRAIN_TIMEOUT):
            self.send_signal(signal.SIGKILL)
            self.ended(None)
        # A cryptsetup that it left must not write behind its successor.
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)
        if self._memory:
            self._memory.finish()
        os.close(self._pidfd)
        self._output.finish()
        status = self._child.wait() if self._child else None
        if self._memory and self._memory.offence:
            reason = f'the relay {self._memory.offence}'
            return Ending(status, reason, crashed=True)
        return Ending.of(status, self._output.recent)

    def call(self, command: str, **arguments: Any) -> control.Reply:
        return control.Call(self._directory, command, **arguments).reply()
