"""How far a long job has come, for a terminal or a log."""

from typing import TextIO

from storm import client
from storm import model

_MIB = 2**20
_CLEAR_LINE = '\r\x1b[K'


class Meter:
    """Redraws one line on a terminal; elsewhere adds one for each tenth."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._live = stream.isatty()
        self._shown: object = None

    def show(self, conversion: client.Document) -> None:
        phase, reason = conversion['phase'], conversion['status_reason']
        done, total = conversion['bytes_done'], conversion['bytes_total']
        measured = phase in ('copying', 'verifying')
        self.measure(phase, done, total if measured else 0, reason)

    def measure(
        self, phase: str, done: int, total: int, reason: str | None = None
    ) -> None:
        text, percent = phase, 0
        if total:
            percent = 100 * done // total
            text += f': {percent}% ({done // _MIB:,} of {total // _MIB:,} MiB)'
        if reason:
            text += f' ({reason})'
        step = (phase, reason, text if self._live else percent // 10)
        if step == self._shown:
            return
        self._shown = step
        text = model.printable(text)
        if self._live and not reason:
            self._stream.write(_CLEAR_LINE + text)
        else:
            # A reason may be longer than the line, which could not be redrawn.
            self._stream.write(f'{_CLEAR_LINE * self._live}{text}\n')
        self._stream.flush()

    def close(self) -> None:
        if self._live:
            self._stream.write(_CLEAR_LINE)
            self._stream.flush()
