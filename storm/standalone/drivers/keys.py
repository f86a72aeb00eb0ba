"""A key is a file that only its owner can read.

The file holds the passphrase and nothing else, as ``cryptsetup --key-file``
wants it. Its name, less the suffix, is the reference.
"""

import pathlib

from oslo_utils import uuidutils

from storm.common import files
from storm.drivers import errors
from storm.drivers import keys
from storm.drivers.caller import Caller
from storm.standalone.drivers import base


class FileDriver(base.Driver, keys.KeyDriver):
    """There is one project, which owns every key."""

    @base.failures()
    def store(
        self,
        project_id: str,
        tag: str,
        passphrase: bytes,
        caller: Caller | None = None,
        *,
        volume_id: str | None = None,
    ) -> str:
        path = self._path(tag)
        self._layout.keys.mkdir(mode=0o700, exist_ok=True)
        files.sync_directory(self._layout.state)
        files.create(path, passphrase)
        return tag

    @base.failures()
    def find(self, project_id: str, tag: str) -> str | None:
        return tag if self._path(tag).exists() else None

    @base.failures()
    def fetch(self, project_id: str, key_ref: str) -> bytes:
        path = self._path(key_ref)
        try:
            return path.read_bytes()
        except FileNotFoundError:
            raise errors.NotFound(f'the key file {path} is missing') from None

    @base.failures()
    def delete(
        self, project_id: str, key_ref: str, caller: Caller | None = None
    ) -> None:
        path = self._path(key_ref)
        if path.exists():
            path.unlink()
            files.sync_directory(path.parent)

    def _path(self, key_ref: str) -> pathlib.Path:
        if not uuidutils.is_uuid_like(key_ref):
            raise errors.NotFound(f'{key_ref!r} is not the name of a key')
        return self._layout.key(key_ref)
