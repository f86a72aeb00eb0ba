"""A change that needs a new key or volume before it can be recorded."""

import base64
from collections.abc import Callable, Iterator
import contextlib
import logging
import secrets
from typing import Self

from storm import db
from storm import model
from storm.api.request import Request
from storm.drivers import errors as driver_errors
from storm.drivers.volume import Volume
from storm.model import catalogue
from storm.model import errors

LOG = logging.getLogger(__name__)

#: Stands for the key or the volume in a rehearsal, before it is made.
TO_BE_MADE = 'to be made'


def passphrase(text: str) -> bytes:
    """Decode a passphrase that a request gives."""
    try:
        decoded = base64.b64decode(text, validate=True)
    except ValueError:
        raise errors.Invalid('the passphrase must be in base64') from None
    if not 0 < len(decoded) <= catalogue.MAX_PASSPHRASE_BYTES:
        raise errors.Invalid(
            f'a passphrase has 1 to {catalogue.MAX_PASSPHRASE_BYTES} bytes'
        )
    return decoded


class Undertaking:
    """Takes back what it has made, unless that may have been recorded.

    Rehearse the change first, so that most refusals make nothing at all.
    """

    def __init__(self, req: Request, project_id: str) -> None:
        self._req = req
        self._project_id = project_id
        self._undo: list[Callable[[], None]] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *failure: object) -> None:
        for undo in reversed(self._undo):
            try:
                undo()
            except driver_errors.DriverError as error:
                LOG.warning('A failed request left something: %s', error)

    def store_key(self, volume_id: str, given: bytes | None = None) -> str:
        """Store the passphrase given, or else a new one."""
        keys, caller = self._req.backend.keys, self._req.caller
        project_id = self._project_id
        secret = given or secrets.token_hex(catalogue.KEY_BYTES).encode()
        key_ref = keys.store(
            project_id, model.new_id(), secret, caller, volume_id=volume_id
        )
        self._undo.append(lambda: keys.delete(project_id, key_ref, caller))
        return key_ref

    def create_volume(
        self,
        name: str,
        size: int,
        *,
        like: str,
        chainable: bool,
        volume_type: str | None,
    ) -> Volume:
        volumes, caller = self._req.backend.volumes, self._req.caller
        project_id = self._project_id
        made = volumes.create(
            project_id,
            name,
            size,
            like=like,
            chainable=chainable,
            caller=caller,
            volume_type=volume_type,
        )
        self._undo.append(lambda: volumes.delete(project_id, made.id, caller))
        return made

    def restore_volume(self, snapshot: model.Snapshot, name: str) -> Volume:
        volumes, caller = self._req.backend.volumes, self._req.caller
        project_id = self._project_id
        made = volumes.restore_snapshot(
            project_id, snapshot.volume_id, snapshot.id, name, caller
        )
        self._undo.append(lambda: volumes.delete(project_id, made.id, caller))
        return made

    @contextlib.contextmanager
    def write(self) -> Iterator[db.Transaction]:
        with self._req.database.write() as tx:
            yield tx
            # Before the commit, since one that seems to fail may have landed.
            self._undo.clear()
