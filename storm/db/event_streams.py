"""Each project's events form one stream, in the order of ``created_at``.

A writer locks the stream until it commits, and gives its events later times
than any before. So whoever has read up to a time will never find a new event
behind it, however many conductors write and whatever their clocks say.
"""

import dataclasses
import datetime

import sqlalchemy as sa

from storm import model
from storm.db import repository
from storm.db import tables
from storm.db.engine import Transaction

#: Before every event.
START = datetime.datetime.fromtimestamp(0, datetime.UTC)

_TABLE = tables.event_streams


@dataclasses.dataclass(frozen=True, kw_only=True)
class Stream:
    #: The project's.
    id: str
    #: The ``created_at`` of the newest event that was stored, ...
    stored_until: datetime.datetime = START
    #: ... that was dropped, ...
    dropped_until: datetime.datetime = START
    #: ... and that was considered for a notification.
    notified_until: datetime.datetime = START
    #: Until then, one conductor is sending its notifications.
    leased_until: datetime.datetime = START


def get(tx: Transaction, project_id: str) -> Stream:
    query = _TABLE.select().filter_by(id=project_id)
    row = tx.execute(query).mappings().first()
    return Stream(**row) if row else Stream(id=project_id)


def lock(tx: Transaction, project_id: str) -> Stream:
    """Lock a stream: after its project and chain, and before its webhooks."""
    row = dataclasses.asdict(Stream(id=project_id))
    repository.make_or_lock(tx, _TABLE, row)
    return get(tx, project_id)


def update(tx: Transaction, project_id: str, **changes: object) -> None:
    tx.execute(_TABLE.update().filter_by(id=project_id).values(changes))


def to_notify(tx: Transaction) -> list[str]:
    """List the projects with news that no conductor is busy with."""
    query = sa.select(_TABLE.c.id).where(
        _TABLE.c.notified_until < _TABLE.c.stored_until,
        _TABLE.c.leased_until <= model.now(),
    )
    return list(tx.scalars(query))
