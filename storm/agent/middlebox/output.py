"""Carries what a relay and its plugins print into a journal.

They print into a named pipe that never blocks. However much a plugin prints,
and whether or not an agent is reading, it can neither stall its volume nor
fill the box's memory: what does not fit is lost.
"""

import collections
from collections.abc import Callable
import contextlib
import os
import pathlib
import select
import threading
import time

from storm.rpc import box

#: At most this much is taken every ``FLUSH_SECONDS``; the newest is kept.
CHUNK_BYTES = 64 << 10
FLUSH_SECONDS = 0.1
#: Between two reads, so that a flood is read in large pieces.
READ_PAUSE = 0.002

_FLAGS = os.O_RDWR | os.O_NONBLOCK


def create(path: pathlib.Path) -> int:
    """Make the pipe, and return the end for the process to write to."""
    path.unlink(missing_ok=True)
    os.mkfifo(path)
    # Being a reader too, the writer never sees a broken pipe.
    return os.open(path, _FLAGS)


class Collector(threading.Thread):
    def __init__(
        self, path: pathlib.Path, deliver: Callable[[list[bytes]], None]
    ) -> None:
        super().__init__(daemon=True)
        #: The newest lines that were delivered.
        self.recent: collections.deque[bytes] = collections.deque(maxlen=200)
        self._deliver = deliver
        self._source = os.open(path, _FLAGS | os.O_CREAT)
        # The relay of an agent before revision 3 appends to a plain file.
        self._is_pipe = path.is_fifo()
        self._bell = os.eventfd(0)
        self._pending = b''
        self._overflowed = False

    def finish(self) -> None:
        """Deliver the rest, now that the writer has ended."""
        os.eventfd_write(self._bell, 1)
        self.join()
        os.close(self._bell)
        os.close(self._source)

    def run(self) -> None:
        poller = select.poll()
        poller.register(self._bell, select.POLLIN)
        if self._is_pipe:
            poller.register(self._source, select.POLLIN)
        flush_at = 0.0
        while True:
            idle = self._is_pipe and b'\n' not in self._pending
            ready = poller.poll(None if idle else FLUSH_SECONDS * 1000)
            self._read()
            if self._bell in dict(ready):
                break
            if time.monotonic() >= flush_at:
                self._flush()
                flush_at = time.monotonic() + FLUSH_SECONDS
            time.sleep(READ_PAUSE)
        if self._pending[-1:] not in b'\n':
            self._pending += b'\n'
        self._flush()

    def _read(self) -> None:
        if self._is_pipe:
            with contextlib.suppress(BlockingIOError):
                self._pending += os.read(self._source, CHUNK_BYTES)
        elif size := os.fstat(self._source).st_size:
            start = max(0, size - CHUNK_BYTES)
            self._pending += os.pread(self._source, CHUNK_BYTES, start)
            os.ftruncate(self._source, 0)
        if len(self._pending) > CHUNK_BYTES:
            self._pending = self._pending[-CHUNK_BYTES:]
            self._overflowed = True

    def _flush(self) -> None:
        *lines, self._pending = self._pending.split(b'\n')
        if not lines:
            return
        if self._overflowed or len(lines) >= box.MAX_LOG_LINES:
            gap = b'storm-box-agent: some output came too fast, and was lost'
            lines = [gap, *lines[1 - box.MAX_LOG_LINES :]]
        self._overflowed = False
        self.recent.extend(lines)
        self._deliver(lines)
