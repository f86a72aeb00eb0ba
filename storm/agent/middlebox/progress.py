"""How far a volume's copy has come, kept so that it can resume alone."""

import json
import pathlib
import re
import time
from typing import Any

from storm.agent.middlebox import control
from storm.common import files
from storm.rpc import box

#: Each report wakes a conductor, and has it write to the database.
REPORT_SECONDS = 2.0


class Progress:
    def __init__(self, directory: pathlib.Path, copy: box.Copy) -> None:
        self._path = _path(directory)
        self._reported = 0.0
        #: Fields of a :class:`box.VolumeStatus`.
        self.fields: dict[str, Any] = {'checkpoint': copy.checkpoint}
        if self._path.exists():
            record = json.loads(self._path.read_bytes())
            box.check_version(record, str(self._path))
            self.fields = record['fields']

    @property
    def checkpoint(self) -> int:
        return int(self.fields['checkpoint'])

    def note(self, copy: control.Reply) -> None:
        """Take in what the relay's status says of the copy, now and then."""
        now = time.monotonic()
        if (
            copy['phase'] != self.fields.get('phase')
            or now > self._reported + REPORT_SECONDS
        ):
            self._reported = now
            names = 'phase', 'bytes_done', 'bytes_total', 'checkpoint'
            self._keep({name: copy[name] for name in names})

    def complete(self, last_words: str) -> None:
        # A quick copy may have ended before its first status.
        stated = re.search(r'(\d+) bytes', last_words)
        total = int(stated[1]) if stated else self.fields.get('bytes_total', 0)
        self._keep(
            {
                'phase': box.Phase.VERIFYING,
                'bytes_done': total,
                'bytes_total': total,
                'checkpoint': total,
            }
        )

    def start_over(self) -> None:
        self._keep({'checkpoint': 0})

    def _keep(self, fields: dict[str, Any]) -> None:
        record = {'version': box.VERSION, 'fields': fields}
        files.replace(self._path, json.dumps(record).encode())
        self.fields = fields


def forget(directory: pathlib.Path) -> None:
    _path(directory).unlink(missing_ok=True)


def _path(directory: pathlib.Path) -> pathlib.Path:
    return directory / 'progress.json'
