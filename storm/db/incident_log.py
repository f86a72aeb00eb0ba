"""Incidents, with the names of their damaged files: only so many of each."""

from collections.abc import Sequence
import datetime
import hashlib
import json

import sqlalchemy as sa

from storm import model
from storm.db import repository
from storm.db import tables
from storm.db.engine import Transaction
from storm.model.incident import MOST_FILES

KEPT_PER_BINDING = 20
#: No more of an incident's files are stored once they take so much room.
BYTES_PER_INCIDENT = 32 << 20

#: All that MariaDB's column takes, and more than a monitor gives of a name.
_BLOB_BYTES = 65_535
_INCIDENT = tables.incidents.c
_FILE = tables.damaged_files.c


class IncidentLog(repository.Records[model.Incident]):
    def __init__(self) -> None:
        super().__init__('incident', tables.incidents, model.Incident)

    def lock(self, tx: Transaction, incident_id: str) -> model.Incident:
        """Read an incident and hold off other writers until ``tx`` ends."""
        return self._one(tx, self._get.with_for_update(), incident_id)

    def update(
        self, tx: Transaction, incident_id: str, **changes: object
    ) -> None:
        query = tables.incidents.update().filter_by(id=incident_id)
        tx.execute(query.values(changes))

    def of_chain(
        self, tx: Transaction, chain_id: str
    ) -> Sequence[model.Incident]:
        """Give those of the volumes that are in a chain now, oldest first."""
        query = (
            self._select.join(
                tables.bindings, tables.bindings.c.id == _INCIDENT.binding_id
            )
            .where(tables.bindings.c.chain_id == chain_id)
            .order_by(_INCIDENT.created_at, _INCIDENT.id)
        )
        return [self._record(row) for row in tx.execute(query)]

    def open(self, tx: Transaction, incident: model.Incident) -> None:
        """Add an incident, and make room for it among its binding's.

        The earliest that stands never goes: the damage began with it.
        """
        others = self.list(tx, binding_id=incident.binding_id)
        dismissed = [each for each in others if not each.standing]
        standing = [each for each in others if each.standing]
        excess = max(len(others) + 1 - KEPT_PER_BINDING, 0)
        for each in [*dismissed, *standing[1:]][:excess]:
            self.delete(tx, each.id)
        self.add(tx, incident)

    def add_files(
        self,
        tx: Transaction,
        incident_id: str,
        files: Sequence[model.DamagedFile],
    ) -> int:
        """Store the files not seen before, and tell how many there now are."""
        listed = self.lock(tx, incident_id).listed
        size = sa.func.length(_FILE.path) + sa.func.length(_FILE.details)
        used = sa.select(sa.func.sum(size)).filter_by(incident_id=incident_id)
        if (tx.scalar(used) or 0) >= BYTES_PER_INCIDENT:
            return listed
        fresh = {_digest(each): each for each in files}
        known = sa.select(_FILE.digest).filter_by(incident_id=incident_id)
        for digest in tx.scalars(known.where(_FILE.digest.in_(fresh))):
            del fresh[digest]
        rows = [
            {
                'incident_id': incident_id,
                'position': position,
                'digest': digest,
                'path': each.path[:_BLOB_BYTES],
                'details': each.details,
            }
            for position, (digest, each) in zip(
                range(listed, MOST_FILES), fresh.items(), strict=False
            )
        ]
        if rows:
            tx.execute(tables.damaged_files.insert(), rows)
            self.update(tx, incident_id, listed=listed + len(rows))
        return listed + len(rows)

    def files(
        self, tx: Transaction, incident_id: str, start: int, limit: int
    ) -> Sequence[model.DamagedFile]:
        """Give some of the damaged files, in the order of their report."""
        rows = tx.execute(
            sa.select(_FILE.path, _FILE.details)
            .filter_by(incident_id=incident_id)
            .where(_FILE.position >= start)
            .order_by(_FILE.position)
            .limit(limit)
        )
        return [model.DamagedFile(**row) for row in rows.mappings()]

    def expire(self, tx: Transaction, before: datetime.datetime) -> int:
        """Drop those that were over by a time, and tell how many went."""
        old = tables.incidents.delete().where(over_by(before))
        return tx.execute(old).rowcount


def over_by(time: datetime.datetime) -> sa.ColumnElement[bool]:
    """One that stands is over when its binding and its snapshots are gone."""
    bound = sa.select(tables.bindings.c.id)
    restorable = sa.select(tables.snapshots.c.binding_id)
    over = (_INCIDENT.state == model.IncidentState.DISMISSED) | (
        _INCIDENT.binding_id.not_in(bound)
        & _INCIDENT.binding_id.not_in(restorable)
    )
    changed = sa.func.coalesce(_INCIDENT.decided_at, _INCIDENT.created_at)
    return over & (changed < time)


def _digest(file: model.DamagedFile) -> str:
    filesystem = json.dumps(file.details.get('filesystem')).encode()
    return hashlib.sha256(filesystem + b'\0' + file.path).hexdigest()
