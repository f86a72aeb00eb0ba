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
    FAILED = 'failed'


def _file(layout: Layout) -> records.Records:
    return records.Records(layout.run / 'progress.json')


def record(layout: Layout, stage: Stage, cause: str = '') -> None:
    _file(layout).write({'pid': os.getpid(), 'stage': stage, 'cause': cause})


def forget_failure(layout: Layout) -> None:
    if read(layout)[0] is Stage.FAILED:
        _file(layout).write({})


def read(layout: Layout) -> tuple[Stage, str]:
    """Return the stage, and the cause of a failure.

    A failure stands until a later daemon gets further.
    """
    found = _file(layout).read()
    if found and (
        found['stage'] == Stage.FAILED
        or found['pid'] == processes.Table(layout).pid(DAEMON)
    ):
        return Stage(found['stage']), found['cause']
    return Stage.STARTING, ''
