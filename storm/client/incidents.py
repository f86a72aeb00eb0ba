"""Ransomware incidents."""

import itertools

from storm.client import base
from storm.client import restorable
from storm.client import waiting
from storm.client.transport import Document
from storm.client.waiting import WAIT


class Incidents(restorable.Restorable):
    def files(
        self, incident_id: str, *, limit: int | None = None
    ) -> list[Document]:
        """Give the damaged files, over any number of pages.

        A ``path`` that is not UTF-8 has its exact bytes in ``path_hex``.
        """
        path = f'{self._item_path(incident_id)}/files'
        pages = self._pages({'limit': limit}, path, 'files')
        return list(itertools.islice(pages, limit))

    def files_page(
        self, incident_id: str, **query: str | int | None
    ) -> base.Page:
        """Give at most ``limit`` damaged files, from any ``marker`` on."""
        path = f'{self._item_path(incident_id)}/files'
        return self._page(query, path, 'files')

    def release(self, incident_id: str) -> Document:
        """Let the held writes through. The incident stays."""
        return self._act(incident_id, 'release')

    def dismiss(self, incident_id: str) -> Document:
        """Close an incident, as a false alarm or as dealt with."""
        return self._act(incident_id, 'dismiss')

    def wait_released(
        self,
        incident_id: str,
        timeout: float = WAIT,
        *,
        tell: waiting.Tell = waiting.silent,
    ) -> Document:
        """Give the incident once no writes are held for it."""
        answers = waiting.poll(
            lambda: self.get(incident_id),
            f'incident {incident_id}',
            lambda incident: 'holding writes',
            timeout,
            tell=tell,
        )
        return next(each for each in answers if not each['held'])

    def restore(
        self,
        incident_id: str,
        *,
        name: str | None = None,
        snapshot_id: str | None = None,
        chain_id: str | None = None,
        volume_type: str | None = None,
        passphrase: bytes | None = None,
    ) -> Document:
        """Make a new volume, by default from the last clean snapshot.

        The answer has its ``binding``, and the ``snapshot`` that was used.
        The last two choices are as for a snapshot's clone.
        """
        return self._restore(
            incident_id,
            passphrase,
            name=name,
            snapshot_id=snapshot_id,
            chain_id=chain_id,
            volume_type=volume_type,
        )

    def _act(self, incident_id: str, action: str) -> Document:
        path = f'{self._item_path(incident_id)}/{action}'
        incident: Document = self._request('POST', path)['incident']
        return incident
