"""Running commands and servers."""

from collections.abc import Callable, Sequence
import os
import pathlib
import subprocess
import time
from typing import Any, Self

import psutil

from harness.wait import PATIENCE
from harness.wait import wait_for

Argument = str | int | float | os.PathLike[str]


class CommandFailed(Exception):
    """A command or server failed. The message holds what it printed."""


def run(
    *command: Argument,
    check: bool = True,
    timeout: float = 2 * PATIENCE,
    **options: Any,
) -> subprocess.CompletedProcess[str]:
    """Run a command to its end; *options* are those of subprocess.run."""
    if 'input' not in options:
        options['stdin'] = subprocess.DEVNULL
    words = [str(word) for word in command]
    result = subprocess.run(
        words,
        capture_output=True,
        text=True,
        errors='backslashreplace',
        timeout=timeout,
        **options,
    )
    if check and result.returncode != 0:
        raise CommandFailed(
            f'{" ".join(words)} ended with status {result.returncode}:\n'
            f'{result.stdout}{result.stderr}'
        )
    return result


def cpu_seconds(pid: int) -> float:
    """The CPU time of all a process's threads, also in the kernel."""
    # This is clock_getcpuclockid(3). /proc counts only whole ticks.
    return time.clock_gettime(~pid << 3 | 2)


def pss(pid: int) -> int:
    """A process's proportional set size, in bytes."""
    return int(psutil.Process(pid).memory_full_info().pss)


class Process:
    """A background command, whose output is appended to the file *log*."""

    def __init__(
        self, command: Sequence[Argument], log: pathlib.Path, **options: Any
    ) -> None:
        self._log = log
        self.name = pathlib.Path(str(command[0])).name
        with log.open('ab') as output:
            self._child = subprocess.Popen(
                [str(word) for word in command],
                stdin=subprocess.DEVNULL,
                stderr=output,
                **{'stdout': output, **options},
            )
        self.pid = self._child.pid

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.kill()

    @property
    def output(self) -> str:
        return self._log.read_text(errors='backslashreplace')

    @property
    def running(self) -> bool:
        return self._child.poll() is None

    def signal(self, number: int) -> None:
        self._child.send_signal(number)

    def wait(self, timeout: float = PATIENCE) -> int:
        """Return the exit status, once there is one."""
        return self._child.wait(timeout)

    def stop(self, timeout: float = PATIENCE) -> int:
        """Send SIGTERM and return the exit status."""
        self._child.terminate()
        return self.wait(timeout)

    def kill(self) -> None:
        self._child.kill()
        self._child.wait()

    def wait_until(self, condition: Callable[[], object], what: str) -> None:
        """Wait for *condition*. If it never holds, the process is ended."""

        def holds() -> bool:
            was_running = self.running
            if condition():
                return True
            if not was_running:
                raise CommandFailed(
                    f'{self.name} ended with status {self.wait()} '
                    f'before {what}:\n{self.output}'
                )
            return False

        try:
            wait_for(holds, what)
        except BaseException:
            self.kill()
            raise

    def wait_listening(self, port: int) -> None:
        """Wait for a TCP port to open, without connecting to it."""
        self.wait_until(
            lambda: self._listens(port), f'{self.name} listens on {port}'
        )

    def _listens(self, port: int) -> bool:
        # The tables under the process's own directory are its namespace's.
        wanted = (f'{port:04X}', '0A')
        for name in 'tcp', 'tcp6':
            table = pathlib.Path(f'/proc/{self.pid}/net/{name}')
            try:
                rows = [row.split() for row in table.read_text().splitlines()]
            except OSError:  # The process has ended, or there is no IPv6.
                continue
            if any((row[1][-4:], row[3]) == wanted for row in rows):
                return True
        return False

    def cpu_seconds(self) -> float:
        return cpu_seconds(self.pid)

    def pss(self) -> int:
        return pss(self.pid)
