"""Write private files so that a crash leaves all of one or none of it."""

from collections.abc import Iterator
import contextlib
import os
import pathlib
import tempfile


def replace(path: pathlib.Path, data: bytes) -> None:
    """Write a file durably, in place of any that is there."""
    with _staged(path, data) as staged:
        os.replace(staged, path)


def create(path: pathlib.Path, data: bytes) -> None:
    """Write a file durably, unless it exists. The first writer wins."""
    with _staged(path, data) as staged, contextlib.suppress(FileExistsError):
        os.link(staged, path)


@contextlib.contextmanager
def _staged(path: pathlib.Path, data: bytes) -> Iterator[str]:
    descriptor, staged = tempfile.mkstemp(dir=path.parent, prefix='.staged-')
    try:
        with open(descriptor, 'wb') as file:
            file.write(data)
            file.flush()
            os.fsync(descriptor)
        yield staged
    finally:
        pathlib.Path(staged).unlink(missing_ok=True)
    sync_directory(path.parent)


def sync_directory(path: pathlib.Path) -> None:
    """Make the creation or removal of a directory's entries durable."""
    directory = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
    try:
        os.fsync(directory)
    finally:
        os.close(directory)
