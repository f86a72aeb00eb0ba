"""The record of snapshots: the volume driver's, and those in stores."""

from collections.abc import Collection, Mapping, Sequence
import datetime

import sqlalchemy as sa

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
            .filter_by(store_binding_id=None)
            .order_by(pressing.desc(), _SNAPSHOT.due_at)
            .limit(limit)
        )
        return [self._record(row) for row in tx.execute(query)]

    def held_by(self, tx: Transaction, project_id: str) -> int:
        """Count those of a project's snapshots that are meant to stay."""
        staying = SnapshotState.CREATING, SnapshotState.READY
        query = sa.select(sa.func.count()).where(
            _SNAPSHOT.project_id == project_id, _SNAPSHOT.state.in_(staying)
        )
        return tx.execute(query).scalar_one()

    def needing(
        self, tx: Transaction, key: model.KeptKey, volumes: Collection[str]
    ) -> frozenset[str]:
        """Give the ids of those that a key, which these volumes keep, opens.

        One whose key is a guess may need any key of its volume.
        """
        guessed = _SNAPSHOT.key_ref.is_not(None) & _SNAPSHOT.found
        query = sa.select(_SNAPSHOT.id).where(
            _SNAPSHOT.project_id == key.project_id,
            _SNAPSHOT.state != SnapshotState.FAILED,
            (_SNAPSHOT.key_ref == key.key_ref)
            | (guessed & _SNAPSHOT.volume_id.in_(volumes)),
        )
        return frozenset(tx.scalars(query))

    def discard_unneeded(self, tx: Transaction, binding_id: str) -> None:
        """Discard those of a binding that goes, unless an incident stands.

        A store's are part of its volume, and share its fate.
        """
        standing = sa.select(tables.incidents.c.id).where(
            tables.incidents.c.binding_id == binding_id,
            tables.incidents.c.state != model.IncidentState.DISMISSED,
        )
        if tx.execute(standing).first() is None:
            for each in self.list(tx, binding_id=binding_id):
                if not each.in_store:
                    self.discard(tx, each.id)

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
