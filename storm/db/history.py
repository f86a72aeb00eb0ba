"""Records of the past, on which nothing depends once they are old."""

from collections.abc import Sequence
import dataclasses
import datetime

import sqlalchemy as sa

from storm import model
from storm.db import incident_log
from storm.db import tables
from storm.db.engine import Transaction

Time = datetime.datetime


@dataclasses.dataclass(frozen=True)
class Old:
    """The rows of a table that may go."""

    table: sa.Table
    which: sa.ColumnElement[bool]

    def count(self, tx: Transaction) -> int:
        query = sa.select(sa.func.count()).select_from(self.table)
        return tx.execute(query.where(self.which)).scalar_one()

    def oldest(self, tx: Transaction, limit: int) -> Sequence[str]:
        row = self.table.c
        query = sa.select(row.id).where(self.which).order_by(row.created_at)
        return tx.scalars(query.limit(limit)).all()


def events(before: Time) -> Old:
    """Spare the last of a run that may go on, or the next would show a gap."""
    event, later = tables.events.c, tables.events.alias().c
    followed = sa.exists().where(
        later.binding_id == event.binding_id,
        later.middlebox_id == event.middlebox_id,
        later.epoch == event.epoch,
        later.sequence > event.sequence,
        ~later.ahead,
    )
    over = event.binding_id.not_in(sa.select(tables.bindings.c.id))
    return Old(tables.events, (event.created_at < before) & (over | followed))


def incidents(before: Time) -> Old:
    """Spare those that a box has yet to hear of, or a snapshot is for."""
    incident = tables.incidents.c
    named = sa.exists().where(tables.snapshots.c.incident_id == incident.id)
    over = incident_log.over_by(before)
    return Old(tables.incidents, over & ~incident.held & ~named)


def conversions(before: Time) -> Old:
    conversion = tables.conversions.c
    done = conversion.phase == model.Phase.DONE
    return Old(tables.conversions, done & (conversion.updated_at < before))


def idle_formats(tx: Transaction, before: Time) -> list[tuple[str, str]]:
    """List, with their projects, volumes that have only old kept stacks."""
    stack = tables.kept_stacks.c
    others = (
        tables.bindings,
        tables.kept_keys,
        tables.snapshots,
        tables.stale_volumes,
    )
    query = (
        sa.select(stack.project_id, stack.volume_id)
        .where(
            *(stack.volume_id.not_in(sa.select(t.c.volume_id)) for t in others)
        )
        .group_by(stack.project_id, stack.volume_id)
        .having(sa.func.max(stack.created_at) < before)
    )
    return [(row.project_id, row.volume_id) for row in tx.execute(query)]
