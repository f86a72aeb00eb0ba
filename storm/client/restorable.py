"""What incidents and snapshots share: a new volume can be made from one."""

from storm.client import base
from storm.client.transport import Document

#: Seconds. A standalone StorM copies the snapshot before it answers.
TIMEOUT = 3600


class Restorable(base.Collection):
    def _restore(self, item_id: str, **choices: str | None) -> Document:
        given = {k: value for k, value in choices.items() if value is not None}
        restore: Document = self._request(
            'POST',
            f'{self._item_path(item_id)}/restore',
            body={'restore': given},
            timeout=TIMEOUT,
        )['restore']
        return restore
