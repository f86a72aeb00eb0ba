"""What incidents and snapshots share: a new volume can be made from one."""

import base64

from storm.client import base
from storm.client.transport import Document

#: Seconds. A standalone StorM copies the snapshot before it answers.
TIMEOUT = 3600


class Restorable(base.Collection):
    def _restore(
        self,
        item_id: str,
        passphrase: bytes | None = None,
        **choices: str | None,
    ) -> Document:
        given = {k: value for k, value in choices.items() if value is not None}
        if passphrase is not None:
            given['passphrase'] = base64.b64encode(passphrase).decode()
        of_clone = given.keys() & {'passphrase', 'volume_type'}
        restore: Document = self._request(
            'POST',
            f'{self._item_path(item_id)}/restore',
            body={'restore': given},
            secret=passphrase is not None,
            since='1.6' if of_clone else self._since,
            timeout=TIMEOUT,
        )['restore']
        return restore
