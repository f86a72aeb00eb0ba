"""Snapshots, in the volume service or in a store, and clones of them."""

from collections.abc import Iterator
import contextlib

from storm.client import base
from storm.client import errors
from storm.client import restorable
from storm.client import waiting
from storm.client.transport import Document
from storm.client.waiting import WAIT


class Snapshots(restorable.Restorable):
    def create(self, binding_id: str, name: str | None = None) -> Document:
        """Start taking a snapshot of a volume that has a store."""
        snapshot = {'binding_id': binding_id}
        if name is not None:
            snapshot['name'] = name
        return self._call('POST', body={'snapshot': snapshot}, since='1.6')

    def find(self, name_or_id: str, **filters: str | bool | None) -> Document:
        """Look one up by its id, or else by its name among those listed."""
        try:
            return self.get(name_or_id)
        except errors.NotFound:
            named = [
                each
                for each in self.list(limit=None, **filters)
                if name_or_id and each.get('name') == name_or_id
            ]
            if not named:
                raise
            return base.only(named, f'snapshots are named {name_or_id!r}')

    def wait(
        self,
        snapshot_id: str,
        timeout: float = WAIT,
        *,
        tell: waiting.Tell = waiting.silent,
    ) -> Document:
        """Give the snapshot once it is ready; raise Failed if it cannot be."""
        answers = self._watch(snapshot_id, timeout, tell)
        snapshot = next(s for s in answers if s['state'] != 'creating')
        if snapshot['state'] != 'ready':
            raise errors.Failed(
                f'snapshot {snapshot_id} is {base.state(snapshot, "state")}'
            )
        return snapshot

    def restore(
        self,
        snapshot_id: str,
        *,
        name: str | None = None,
        chain_id: str | None = None,
        volume_type: str | None = None,
        passphrase: bytes | None = None,
    ) -> Document:
        """Make a new volume, which of a store's snapshot is a clone.

        The answer has its ``binding``, and the ``snapshot``. The last two
        choices are for a clone: its handle's type, and a key that StorM lacks.
        """
        return self._restore(
            snapshot_id,
            passphrase,
            name=name,
            chain_id=chain_id,
            volume_type=volume_type,
        )

    def rollback(
        self, snapshot_id: str, binding_id: str | None = None
    ) -> Document:
        """Start giving a detached volume what a snapshot of its store holds.

        What it holds now is lost. The answer is its binding, which by default
        is the snapshot's own.
        """
        binding: Document = self._request(
            'POST',
            f'{self._item_path(snapshot_id)}/rollback',
            body={
                'rollback': {'binding_id': binding_id} if binding_id else {}
            },
            since='1.6',
        )['binding']
        return binding

    def delete(self, snapshot_id: str) -> Document:
        """Start deleting a snapshot, unless an incident needs it."""
        return self._call('DELETE', snapshot_id)

    def wait_deleted(
        self,
        snapshot_id: str,
        timeout: float = WAIT,
        *,
        tell: waiting.Tell = waiting.silent,
    ) -> None:
        """Return once the snapshot is gone. A failure is tried again."""
        with contextlib.suppress(errors.NotFound):
            for _ in self._watch(snapshot_id, timeout, tell):
                pass

    def _watch(
        self, snapshot_id: str, timeout: float, tell: waiting.Tell
    ) -> Iterator[Document]:
        return waiting.poll(
            lambda: self.get(snapshot_id),
            f'snapshot {snapshot_id}',
            lambda snapshot: base.state(snapshot, 'state'),
            timeout,
            tell=tell,
        )
