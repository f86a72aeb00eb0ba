"""The process that restarts all the others. The daemon restarts this one."""

import dataclasses
import logging
import os
import pathlib
import shutil
import subprocess
import sys
import time

from storm.standalone import processes
from storm.standalone.layout import Layout

LOG = logging.getLogger('storm.standalone.supervisor')

NAME = 'supervisor'
MAX_LOG_BYTES = 8 << 20

_POLL = 0.1
#: A program that keeps dying is started at most this many seconds apart.
_LONGEST_PAUSE = 4.0


def program(layout: Layout) -> processes.Program:
    return processes.Program(
        name=NAME,
        argv=processes.python('storm.standalone.supervisor', layout.state),
        labels={'role': NAME},
    )


@dataclasses.dataclass
class _History:
    started: float = float('-inf')
    pause: float = _POLL


class Supervisor:
    def __init__(self, table: processes.Table) -> None:
        self._table = table
        self._children: list[subprocess.Popen[bytes]] = []
        self._history: dict[str, _History] = {}

    def check(self) -> None:
        self._children = [c for c in self._children if c.poll() is None]
        self._history = {
            name: self._history.get(name) or _History()
            for name in self._table.names()
        }
        for name, history in self._history.items():
            try:
                _rotate(self._table.log(name))
                if name != NAME:
                    self._revive(name, history)
            except OSError as error:
                LOG.warning('Cannot look after %s: %s', name, error)

    def _revive(self, name: str, history: _History) -> None:
        lifetime = time.monotonic() - history.started
        if lifetime < history.pause or self._table.pid(name):
            return
        history.started = time.monotonic()
        if lifetime > 2 * _LONGEST_PAUSE:
            history.pause = _POLL
        else:
            history.pause = min(2 * history.pause, _LONGEST_PAUSE)
        if child := self._table.revive(name):
            self._children.append(child)
            LOG.info('Started %s as process %d.', name, child.pid)


def _rotate(log: pathlib.Path) -> None:
    if log.exists() and log.stat().st_size > MAX_LOG_BYTES:
        # Copied, not renamed, because its writer keeps it open. On a full
        # disk the copy fails, and then it matters most that the log goes.
        try:
            shutil.copyfile(log, f'{log}.1')
        finally:
            os.truncate(log, 0)


def main() -> None:
    logging.basicConfig(
        level=logging.INFO, format='%(asctime)s %(levelname)s %(message)s'
    )
    supervisor = Supervisor(processes.Table(Layout(sys.argv[1])))
    while True:
        supervisor.check()
        time.sleep(_POLL)


if __name__ == '__main__':
    main()
