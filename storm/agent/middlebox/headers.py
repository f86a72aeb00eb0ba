"""Header backups, which a serving relay reads from its volume."""

import hashlib
import os
import pathlib
import threading

from storm.agent.middlebox import control
from storm.rpc import box


class Backups:
    """Those of one volume, taken one at a time.

    The file's name is fixed, so that backups which come too late to be
    collected replace each other and do not fill the box's memory.
    """

    def __init__(self, directory: pathlib.Path) -> None:
        self._directory = directory
        self._lock = threading.Lock()

    def take(self) -> box.Header:
        # Callers must not pile up behind a volume that is stalled.
        if not self._lock.acquire(timeout=box.HEADER_SECONDS):
            raise control.ControlError('an earlier backup is still being read')
        try:
            return _back_up(self._directory)
        finally:
            self._lock.release()


def _back_up(directory: pathlib.Path) -> box.Header:
    path = directory / 'header'
    reply = control.Call(
        directory,
        'service',
        service='encrypt',
        action='header-backup',
        argument=str(path),
    ).reply(box.HEADER_SECONDS)
    spans = [map(int, s.split(':')) for s in reply['extents'].split()]
    with path.open('rb') as file:
        path.unlink()
        extents = tuple(
            (offset, os.pread(file.fileno(), length, offset))
            for offset, length in spans
        )
    digest = hashlib.sha256(b''.join(data for _, data in extents)).hexdigest()
    if digest != reply['header_digest']:
        raise control.ControlError('the header changed while it was read')
    return box.Header(digest=digest, size=reply['size'], extents=extents)
