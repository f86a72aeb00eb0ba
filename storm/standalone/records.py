"""Small JSON files that several processes read and change."""

from collections.abc import Iterator
import contextlib
import fcntl
import json
import os
import pathlib
from typing import Any

from storm.common import files
from storm.model import errors

VERSION = 1


@contextlib.contextmanager
def locked(path: pathlib.Path) -> Iterator[None]:
    """Take turns with other threads and processes. Not re-entrant."""
    while True:
        with open(path, 'ab') as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            # The last holder may have deleted the file.
            if os.fstat(lock.fileno()).st_nlink:
                yield
                return


class Records:
    """A dictionary in a file, which a crash leaves either old or new."""

    def __init__(self, path: pathlib.Path) -> None:
        self.path = path

    def lock(self) -> contextlib.AbstractContextManager[None]:
        """Hold this from the read to the write. Readers need no lock."""
        return locked(self.path.with_suffix('.lock'))

    def read(self) -> dict[str, Any]:
        try:
            document = json.loads(self.path.read_bytes())
            version = document['version']
            if version == VERSION:
                return dict(document['records'])
        except FileNotFoundError:
            return {}
        except (KeyError, TypeError, ValueError) as error:
            raise errors.StormError(
                f'{self.path} is damaged ({error!r}); restore it from a backup'
            ) from error
        raise errors.SchemaMismatch(
            f'{self.path} has format {version!r}, and this release reads '
            f'only format {VERSION}; use the release that wrote it'
        )

    def write(self, records: dict[str, Any]) -> None:
        document = {'version': VERSION, 'records': records}
        files.replace(
            self.path, f'{json.dumps(document, indent=2)}\n'.encode()
        )
