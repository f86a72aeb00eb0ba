"""Mount namespaces, so that no mount is seen by others or left behind."""

from collections.abc import Iterator
import contextlib
import ctypes
import os

from harness import process

_CLONE_FS = 0x200
_CLONE_NEWNS = 0x20000
_libc = ctypes.CDLL(None, use_errno=True)


def _check(result: int) -> None:
    if result != 0:
        error = ctypes.get_errno()
        raise OSError(error, os.strerror(error))


@contextlib.contextmanager
def private_mounts() -> Iterator[None]:
    """Give this thread, and what it starts in the block, its own mounts."""
    directory = os.getcwd()
    with open('/proc/thread-self/ns/mnt', 'rb') as origin:
        _check(_libc.unshare(_CLONE_NEWNS))
        try:
            process.run('mount', '--make-rprivate', '/')
            yield
        finally:
            # A thread cannot leave while it shares its root with another.
            _check(_libc.unshare(_CLONE_FS))
            _check(_libc.setns(origin.fileno(), _CLONE_NEWNS))
            os.chdir(directory)


def syncfs(path: os.PathLike[str]) -> None:
    """Write out one file system, where os.sync() would wait for them all."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        _check(_libc.syncfs(descriptor))
    finally:
        os.close(descriptor)
