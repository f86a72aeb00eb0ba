"""Make one sparse file equal to another."""

from collections.abc import Iterator
import errno
import fcntl
import math
import os
import time

_CHUNK = 1 << 18
_FICLONE = 0x40049409
_CANNOT_SHARE = (errno.EOPNOTSUPP, errno.ENOTTY, errno.EXDEV, errno.EINVAL)


def share(source: int, target: int) -> bool:
    """Let the target share the source's blocks, if the file system can."""
    try:
        fcntl.ioctl(target, _FICLONE, source)
    except OSError as error:
        if error.errno not in _CANNOT_SHARE:
            raise
        return False
    return True


def mirror(source: int, target: int, seconds: float = math.inf) -> bool:
    """Write what differs, and tell whether that was done in time."""
    deadline = time.monotonic() + seconds
    os.ftruncate(target, os.fstat(source).st_size)
    for offset in _chunks_with_data(source, target):
        if time.monotonic() > deadline:
            return False
        chunk = os.pread(source, _CHUNK, offset)
        if chunk != os.pread(target, _CHUNK, offset):
            while chunk:
                written = os.pwrite(target, chunk, offset)
                chunk, offset = chunk[written:], offset + written
    return True


def _chunks_with_data(*files: int) -> Iterator[int]:
    offset = 0
    while (data := min(_next_data(each, offset) for each in files)) < math.inf:
        offset = int(data) // _CHUNK * _CHUNK
        yield offset
        offset += _CHUNK


def _next_data(file: int, offset: int) -> float:
    try:
        return os.lseek(file, offset, os.SEEK_DATA)
    except OSError as error:
        if error.errno != errno.ENXIO:
            raise
        return math.inf
