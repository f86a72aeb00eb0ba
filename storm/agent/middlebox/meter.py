"""The last hour of a volume's I/O, from statuses that are fetched anyway."""

from collections.abc import Callable
import dataclasses
import struct
import threading
import time

from storm.agent.middlebox import control
from storm.rpc import box

_COUNTERS = (
    'reads',
    'writes',
    'read_bytes',
    'written_bytes',
    'errors',
    'read_us',
    'write_us',
)
#: A sample's end, its length and its counts. Packed, an hour is 26 KiB.
_ROW = struct.Struct(f'dd{len(_COUNTERS)}Q')


@dataclasses.dataclass(frozen=True)
class _Reading:
    time: float
    pid: int
    counts: tuple[int, ...]


class Meter:
    """A sample lies between two readings of one and the same relay."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._start: _Reading | None = None
        self._lock = threading.Lock()
        self._rows = bytearray()

    def note(self, status: control.Reply) -> None:
        """Take the status of a serving relay."""
        start, now, pid = self._start, self._clock(), status['pid']
        if start and start.pid != pid:
            start = None
        if start and now - start.time < box.SAMPLE_SECONDS:
            return
        counts = tuple(status['counters'].get(name, 0) for name in _COUNTERS)
        self._start = _Reading(now, pid, counts)
        if start is None:
            return
        growth = [n - b for n, b in zip(counts, start.counts, strict=True)]
        # Otherwise it is a new relay that has the pid of the old one.
        if min(growth) >= 0:
            with self._lock:
                self._rows += _ROW.pack(now, now - start.time, *growth)
                del self._rows[: -box.MAX_SAMPLES * _ROW.size]

    def samples(self, seconds: float) -> list[box.Sample]:
        """Return those that ended in the last so many seconds."""
        with self._lock:
            rows = bytes(self._rows)
        now = self._clock()
        earliest = now - min(seconds, box.HISTORY_SECONDS)
        return [
            box.Sample(
                age_ms=round((now - end) * 1000),
                length_ms=round(length * 1000),
                **dict(zip(_COUNTERS, counts, strict=True)),
            )
            for end, length, *counts in _ROW.iter_unpack(rows)
            if end > earliest
        ]
