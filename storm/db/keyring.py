"""Kept keys: one record for each volume that may need a key."""

from storm import model
from storm.db import repository
from storm.db import tables
from storm.db.engine import Transaction


class Keyring(repository.Records[model.KeptKey]):
    def __init__(self) -> None:
        super().__init__('key', tables.kept_keys, model.KeptKey)

    def keep(self, tx: Transaction, key: model.KeptKey) -> None:
        """Add the record, or update the one for the same volume and key."""
        same = self._table.update().filter_by(
            project_id=key.project_id,
            volume_id=key.volume_id,
            key_ref=key.key_ref,
        )
        changed = same.values(chain_id=key.chain_id, spent=key.spent)
        if not tx.execute(changed).rowcount:
            self.add(tx, key)
