"""How far the daemon has got with starting, for ``up`` and ``status``."""

import enum
import os

from storm.standalone import processes
from storm.standalone import records
from storm.standalone.layout import Layout

DAEMON = 'daemon'


class Stage(enum.StrEnum):
    STARTING = 'starting'
    #: The API answers, but chains are still being rebuilt.
    LISTENING = 'listening'
    SETTLED = 'settled'


def _file(layout: Layout) -> records.Records:
    return records.Records(layout.run / 'progress.json')


def record(layout: Layout, stage: Stage) -> None:
    _file(layout).write({'pid': os.getpid(), 'stage': stage})


def read(layout: Layout) -> Stage:
    found = _file(layout).read()
    if found and found['pid'] == processes.Table(layout).pid(DAEMON):
        return Stage(found['stage'])
    return Stage.STARTING
