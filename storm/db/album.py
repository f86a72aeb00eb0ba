"""The record of the snapshots that StorM has had the volume driver take."""

from collections.abc import Mapping, Sequence
import datetime

from storm import model
from storm.db import repository
from storm.db import tables
from storm.db.engine import Transaction
from storm.model import SnapshotState

_SNAPSHOT = tables.snapshots.c


class Album(repository.Records[model.Snapshot]):
    def __init__(self) -> None:
        super().__init__('snapshot', tables.snapshots, model.Snapshot)

    def update(
        self,
        tx: Transaction,
        snapshot_id: str,
        only_if: Mapping[str, object] | None = None,
        **changes: object,
    ) -> bool:
        """Set fields, if others are as expected. Tell whether they were."""
        query = tables.snapshots.update().filter_by(
            id=snapshot_id, **(only_if or {})
        )
        return bool(tx.execute(query.values(changes)).rowcount)

    def due(
        self, tx: Transaction, now: datetime.datetime, limit: int
    ) -> Sequence[model.Snapshot]:
        """Give those that wait for the driver, any for an incident first."""
        pressing = _SNAPSHOT.incident_id.is_not(None) & (
            _SNAPSHOT.state == SnapshotState.CREATING
        )
        query = (
            self._select.where(_SNAPSHOT.due_at <= now)
            .order_by(pressing.desc(), _SNAPSHOT.due_at)
            .limit(limit)
        )
        return [self._record(row) for row in tx.execute(query)]

    def discard(self, tx: Transaction, snapshot_id: str) -> None:
        """Have a snapshot deleted, once whoever is taking it has done."""
        deleting = SnapshotState.DELETING
        taking = {'state': SnapshotState.CREATING}
        if self.update(tx, snapshot_id, taking, state=deleting):
            return
        tx.execute(
            tables.snapshots.update()
            .where(_SNAPSHOT.id == snapshot_id, _SNAPSHOT.state != deleting)
            .values(state=deleting, status_reason=None, due_at=model.now())
        )
