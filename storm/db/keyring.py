"""Kept keys: one record for each volume that may need a key."""

import dataclasses

from storm import model
from storm.db import repository
from storm.db import tables
from storm.db.engine import Transaction


class Keyring(repository.Records[model.KeptKey]):
    def __init__(self) -> None:
        super().__init__('key', tables.kept_keys, model.KeptKey)

    def keep(self, tx: Transaction, key: model.KeptKey) -> None:
        """Add the record, or update the one for the same volume and key.

        An update leaves ``used_from`` as the key's first use set it.
        """
        same = {
            'project_id': key.project_id,
            'volume_id': key.volume_id,
            'key_ref': key.key_ref,
        }
        old = self.find(tx, **same)
        spent_at = None
        if key.spent:
            spent_at = (old or key).spent_at or model.now()
        if old is None:
            self.add(tx, dataclasses.replace(key, spent_at=spent_at))
            return
        changes = {
            'chain_id': key.chain_id,
            'spent': key.spent,
            'spent_at': spent_at,
        }
        tx.execute(self._table.update().filter_by(**same).values(changes))
