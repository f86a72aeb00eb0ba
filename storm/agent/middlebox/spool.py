"""Events on their way from the relays to the conductor.

The spool is the files that the relays append to, so it outlives the agent.
When the conductor stays away the oldest events are dropped, and it tells so
from the gap in their sequence numbers.
"""

from collections.abc import Mapping
import os
import pathlib
import threading
from typing import BinaryIO
import uuid

from storm.rpc import box

SEGMENT_BYTES = 512 << 10
BATCH_BYTES = 256 << 10
#: A shorter line counts as this long, which bounds the lines in a batch.
MIN_EVENT_BYTES = 128

Events = tuple[tuple[str, str], ...]


class EventLog:
    """One relay's events: the file it writes, and the one before."""

    def __init__(self, directory: pathlib.Path) -> None:
        self.path = directory / 'events'
        self._old = directory / 'events.old'
        self._file: BinaryIO | None = None
        self._lock = threading.Lock()

    def rotate(self) -> bool:
        """Set a full file aside. If so, the relay must reopen ``path``."""
        with self._lock:
            live = _stat(self.path)
            if live is None or live.st_size < SEGMENT_BYTES:
                return False
            self.path.replace(self._old)
            return True

    def read(self, budget: int) -> list[str]:
        """Return the next whole lines, stopping once past ``budget`` bytes."""
        lines = []
        with self._lock:
            while budget > 0:
                # Looked for first: once the relay has made a newer file, it
                # adds nothing to this one, so its end is final.
                newer = self._newer_file()
                if line := self._read_line():
                    budget -= max(len(line), MIN_EVENT_BYTES)
                    lines.append(line.decode(errors='replace'))
                elif newer:
                    self._close()
                    self._file = newer.open('rb')
                else:
                    break
        return lines

    def close(self) -> None:
        with self._lock:
            self._close()

    def _close(self) -> None:
        if self._file:
            self._file.close()
            self._file = None

    def _read_line(self) -> bytes:
        if self._file is None:
            return b''
        line = self._file.readline(box.MAX_EVENT_BYTES)
        # An overlong line goes out in pieces, which the conductor discards.
        if line.endswith(b'\n') or len(line) == box.MAX_EVENT_BYTES:
            return line
        self._file.seek(-len(line), os.SEEK_CUR)
        return b''

    def _newer_file(self) -> pathlib.Path | None:
        current = os.fstat(self._file.fileno()) if self._file else None
        newer = None
        for path in (self.path, self._old):
            if found := _stat(path):
                if current and os.path.samestat(found, current):
                    break
                newer = path
        return newer


class Spool:
    """Hands out each batch of events until it is acknowledged."""

    def __init__(self) -> None:
        self._batch: str | None = None
        self._events: Events = ()

    def next_batch(
        self, logs: Mapping[str, EventLog], acknowledged: str | None
    ) -> tuple[str | None, Events]:
        if self._batch in (None, acknowledged):
            # Equal shares, so that a noisy volume delays only itself.
            self._events = tuple(
                (binding_id, line)
                for binding_id, log in logs.items()
                for line in log.read(BATCH_BYTES // len(logs))
            )
            self._batch = str(uuid.uuid4()) if self._events else None
        return self._batch, self._events


def _stat(path: pathlib.Path) -> os.stat_result | None:
    try:
        return path.stat()
    except FileNotFoundError:
        return None
