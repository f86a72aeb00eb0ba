"""Events on their way from the relays to the conductor.

The spool is the files that the relays append to, so it outlives the agent.
When the conductor stays away or falls behind, the oldest events are dropped,
and it tells so from the gap in their sequence numbers. Alerts are copied to
files of their own, where no other event can hold them up or push them out.
"""

from collections.abc import Callable, Mapping
import dataclasses
import os
import pathlib
import random
import threading
from typing import BinaryIO
import uuid

from storm.rpc import box

SEGMENT_BYTES = 512 << 10
#: The volumes that have a monitor share this much for a segment each.
MONITORS_BYTES = 16 << 20
BATCH_BYTES = 256 << 10
AHEAD_BYTES = 64 << 10
#: A shorter line counts as this long, which bounds the lines in a batch.
MIN_EVENT_BYTES = 128
#: Alerts are looked for in pieces of this size, so many at a time.
SCAN_BYTES = 256 << 10
SCAN_PIECES = 256

# No text can hold these, because the quotes in a text are escaped.
_URGENT = b'"type":"alert"', b'"severity":"critical"'

Events = tuple[tuple[str, str], ...]


class _Segments:
    """A file that is appended to, and the one before it."""

    def __init__(self, path: pathlib.Path) -> None:
        self.live = path
        self.old = path.with_suffix('.old')

    def rotate(self, full: int) -> bool:
        found = _stat(self.live)
        if found is None or found.st_size < full:
            return False
        self.live.replace(self.old)
        return True

    def after(self, file: BinaryIO | None) -> pathlib.Path | None:
        """Return the oldest segment that is newer than an open one."""
        current = os.fstat(file.fileno()) if file else None
        newer = None
        for path in (self.live, self.old):
            if found := _stat(path):
                if current and os.path.samestat(found, current):
                    break
                newer = path
        return newer


class _Reader:
    """One place in some segments."""

    def __init__(self, segments: _Segments) -> None:
        self._segments = segments
        self._file: BinaryIO | None = None

    def lines(self, budget: int) -> list[str]:
        """Return the next whole lines, stopping once past ``budget`` bytes."""
        lines = []
        while budget > 0 and (line := self._next(_line)):
            budget -= max(len(line), MIN_EVENT_BYTES)
            lines.append(line.decode(errors='replace'))
        return lines

    def piece(self) -> bytes:
        """Return many whole lines at once."""
        return self._next(_piece)

    def close(self) -> None:
        if self._file:
            self._file.close()
            self._file = None

    def _next(self, read: Callable[[BinaryIO], bytes]) -> bytes:
        if self._file and (data := read(self._file)):
            return data
        while newer := self._segments.after(self._file):
            # Once there is a newer file, nothing more is added to this one.
            if self._file and (data := read(self._file)):
                return data
            self.close()
            self._file = newer.open('rb')
        return read(self._file) if self._file else b''


class EventLog:
    """One relay's events."""

    def __init__(self, directory: pathlib.Path) -> None:
        self.path = directory / 'events'
        self.segment_bytes = SEGMENT_BYTES
        self._events = _Segments(self.path)
        self._alerts = _Segments(directory / 'alerts')
        self._in_turn = _Reader(self._events)
        self._scout = _Reader(self._events)
        self._ahead = _Reader(self._alerts)
        self._lock = threading.Lock()

    def rotate(self) -> bool:
        """Set a full file aside. If so, the relay must reopen ``path``."""
        with self._lock:
            self._save_alerts()
            return self._events.rotate(self.segment_bytes)

    def read(self, budget: int) -> list[str]:
        """Return the next whole lines, stopping once past ``budget`` bytes."""
        with self._lock:
            return self._in_turn.lines(budget)

    def read_ahead(self, budget: int) -> list[str]:
        """Do the same for the alerts alone."""
        with self._lock:
            self._save_alerts()
            return self._ahead.lines(budget)

    def close(self) -> None:
        with self._lock:
            for reader in self._in_turn, self._scout, self._ahead:
                reader.close()

    def _save_alerts(self) -> None:
        for _ in range(SCAN_PIECES):
            piece = self._scout.piece()
            if not piece:
                break
            if _is_urgent(piece):
                self._alerts.rotate(SEGMENT_BYTES)
                lines = filter(_is_urgent, piece.split(b'\n'))
                with self._alerts.live.open('ab') as file:
                    file.writelines(line + b'\n' for line in lines)


@dataclasses.dataclass(frozen=True)
class Batch:
    """As in :class:`box.News`."""

    name: str | None = None
    events: Events = ()
    ahead: Events = ()


class Spool:
    """Hands out each batch of events until it is acknowledged."""

    def __init__(self) -> None:
        self._batch = Batch()

    def next_batch(
        self, logs: Mapping[str, EventLog], acknowledged: str | None
    ) -> Batch:
        if self._batch.name in (None, acknowledged):
            events = _gather(logs, EventLog.read, BATCH_BYTES)
            alerts = _gather(logs, EventLog.read_ahead, AHEAD_BYTES)
            in_turn = set(events)
            ahead = tuple(each for each in alerts if each not in in_turn)
            name = str(uuid.uuid4()) if events or ahead else None
            self._batch = Batch(name, events, ahead)
        return self._batch


def monitored_segment_bytes(monitors: int) -> int:
    """Size the segments of each of so many monitored volumes in one box."""
    return max(SEGMENT_BYTES, MONITORS_BYTES // monitors)


def _gather(
    logs: Mapping[str, EventLog],
    read: Callable[[EventLog, int], list[str]],
    budget: int,
) -> Events:
    """Take equal shares, so that a noisy volume delays only itself."""
    events: list[tuple[str, str]] = []
    size = 0
    # Long lines overrun their shares, so any volume may have to wait a turn.
    for name in random.sample(list(logs), len(logs)):
        if size < 2 * budget:
            lines = read(logs[name], budget // len(logs))
            events += [(name, line) for line in lines]
            size += sum(map(len, lines))
    return tuple(events)


def _line(file: BinaryIO) -> bytes:
    line = file.readline(box.MAX_EVENT_BYTES)
    # An overlong line goes out in pieces, which the conductor discards.
    if line.endswith(b'\n') or len(line) == box.MAX_EVENT_BYTES:
        return line
    file.seek(-len(line), os.SEEK_CUR)
    return b''


def _piece(file: BinaryIO) -> bytes:
    data = file.read(SCAN_BYTES)
    end = data.rfind(b'\n') + 1
    if not end and len(data) == SCAN_BYTES:
        return data
    file.seek(end - len(data), os.SEEK_CUR)
    return data[:end]


def _is_urgent(text: bytes) -> bool:
    return any(mark in text for mark in _URGENT)


def _stat(path: pathlib.Path) -> os.stat_result | None:
    try:
        return path.stat()
    except FileNotFoundError:
        return None
