"""A log that tenants can read: the newest lines, each with its time."""

import contextlib
import datetime
import pathlib
import re
import threading

from storm.rpc import box

SEGMENT_BYTES = 128 << 10

_LINE = re.compile(rb'^([0-9-]{10}T[0-9:]{8}\.[0-9]{3}Z) (.*)\n', re.MULTILINE)


class Journal:
    """Two files of text: the one that grows, and the one before."""

    def __init__(
        self, directory: pathlib.Path, binding_id: str | None = None
    ) -> None:
        self._path = directory / 'journal'
        self._old = directory / 'journal.old'
        self._binding_id = binding_id
        self._lock = threading.Lock()

    def add(self, lines: list[bytes]) -> None:
        now = datetime.datetime.now(datetime.UTC)
        stamp = f'{now:%Y-%m-%dT%H:%M:%S}.{now.microsecond // 1000:03}Z '
        text = b''.join(
            b'%s%s\n' % (stamp.encode(), line[: box.MAX_LOG_LINE_BYTES])
            for line in lines[-box.MAX_LOG_LINES :]
        )
        # A log that has no room must not stop what it tells of.
        with self._lock, contextlib.suppress(OSError):
            if self._path.exists():
                if self._path.stat().st_size > SEGMENT_BYTES:
                    self._path.replace(self._old)
            with self._path.open('ab') as file:
                file.write(text)

    def note(self, text: str) -> None:
        """Add a line of the agent's own."""
        line = 'storm-box-agent: ' + text.replace('\n', ' ')
        self.add([line.encode(errors='replace')])

    def tail(self, count: int) -> list[box.LogLine]:
        text = b''
        with self._lock:
            for path in self._old, self._path:
                with contextlib.suppress(FileNotFoundError):
                    text += path.read_bytes()
        return [
            box.LogLine(
                time=time.decode(),
                binding_id=self._binding_id,
                text=line[: box.MAX_LOG_LINE_BYTES].decode(errors='replace'),
            )
            for time, line in _LINE.findall(text)[-count:]
        ]
