"""Ends a process that takes more than its share of the box's memory.

A resource limit would also bind the cryptsetup that a relay runs, which may
need gibibytes for a moment. A process that grows faster than it is looked at
meets the kernel's killer instead, which also picks the largest.
"""

from collections.abc import Callable
import contextlib
import dataclasses
import os
import pathlib
import threading

MIB = 1 << 20
INTERVAL = 0.1

_PAGE = os.sysconf('SC_PAGE_SIZE')


def default_limit() -> int:
    """Return half of the machine's memory, but at most 2 GiB."""
    return min(os.sysconf('SC_PHYS_PAGES') * _PAGE // 2, 2048 * MIB)


@dataclasses.dataclass(frozen=True)
class Shares:
    """The bytes that each store, and the view of each insight, may take."""

    store: int
    view: int


class Watch(threading.Thread):
    def __init__(self, pid: int, limit: int, kill: Callable[[], None]) -> None:
        super().__init__(daemon=True)
        #: What the process did to be killed, if it was.
        self.offence: str | None = None
        self._usage = pathlib.Path(f'/proc/{pid}/statm')
        self._limit = limit
        self._kill = kill
        self._finished = threading.Event()

    def finish(self) -> None:
        self._finished.set()
        self.join()

    def run(self) -> None:
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            while not self._finished.wait(INTERVAL):
                resident = int(self._usage.read_bytes().split()[1]) * _PAGE
                if resident > self._limit:
                    self.offence = (
                        f'took more than {self._limit // MIB} MiB of memory'
                    )
                    self._kill()
                    return
