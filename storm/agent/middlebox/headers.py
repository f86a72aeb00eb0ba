"""Header backups, which a serving relay reads from its volume."""

import hashlib
import os
import pathlib
import threading

from storm.agent.middlebox import control
from storm.rpc import box

# The file's name is fixed, so that backups which come too late to be
# collected replace each other and do not fill the box's memory.
_one_at_a_time = threading.Lock()


def back_up(directory: pathlib.Path) -> box.Header:
    path = directory / 'header'
    with _one_at_a_time:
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
