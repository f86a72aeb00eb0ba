"""The queries that every kind of record shares."""

from collections.abc import Sequence
import dataclasses
import datetime
from typing import Any, Generic, TypeVar

from oslo_db import exception as db_errors
import sqlalchemy as sa

from storm import model
from storm.db.engine import Transaction
from storm.model import errors

R = TypeVar('R', bound=model.Record)
S = TypeVar('S', bound=model.Resource)


class Records(Generic[R]):
    """One table, read and written as model objects."""

    def __init__(self, noun: str, table: sa.Table, kind: type[R]) -> None:
        self.noun = noun
        self._table = table
        self._kind = kind
        self._fields = [field.name for field in dataclasses.fields(kind)]
        self._select = sa.select(*(table.c[name] for name in self._fields))

    def add(self, tx: Transaction, record: R) -> R:
        try:
            tx.execute(self._table.insert(), self._row(record))
        except db_errors.DBDuplicateEntry:
            raise errors.Duplicate(f'the {self.noun} already exists') from None
        return record

    def get(self, tx: Transaction, record_id: str) -> R:
        return self._one(tx, self._select, record_id)

    def find(self, tx: Transaction, **filters: Any) -> R | None:
        """Give the oldest record whose fields equal ``filters``, if any."""
        return next(iter(self.list(tx, limit=1, **filters)), None)

    def list(
        self,
        tx: Transaction,
        *,
        limit: int | None = None,
        after: tuple[datetime.datetime, str] | None = None,
        newest_first: bool = False,
        **filters: object,
    ) -> Sequence[R]:
        """Give the records whose fields equal ``filters``, oldest first.

        ``after`` is the ``created_at`` and ``id`` of the last record seen.
        """
        created, record_id = self._table.c.created_at, self._table.c.id
        query = self._select.filter_by(**filters).limit(limit)
        if newest_first:
            query = query.order_by(created.desc(), record_id.desc())
        else:
            query = query.order_by(created, record_id)
        if after is not None:
            key = sa.tuple_(created, record_id)
            query = query.where(key < after if newest_first else key > after)
        return [self._kind(**row) for row in tx.execute(query).mappings()]

    def count(self, tx: Transaction, **filters: object) -> int:
        query = sa.select(sa.func.count()).select_from(self._table)
        return tx.execute(query.filter_by(**filters)).scalar_one()

    def delete(self, tx: Transaction, record_id: str) -> None:
        """Remove the row, if it is there. Its children must be gone."""
        tx.execute(self._table.delete().filter_by(id=record_id))

    def missing(self, record_id: str) -> errors.NotFound:
        return errors.NotFound(f'there is no {self.noun} {record_id!r}')

    def _one(self, tx: Transaction, query: Any, record_id: str) -> R:
        row = tx.execute(query.filter_by(id=record_id)).mappings().first()
        if row is None:
            raise self.missing(record_id)
        return self._kind(**row)

    def _row(self, record: R) -> dict[str, Any]:
        return {name: getattr(record, name) for name in self._fields}


class Resources(Records[S]):
    """Records that the API and the conductor both change."""

    def lock(self, tx: Transaction, record_id: str) -> S:
        """Read a record and hold off other writers until ``tx`` ends."""
        return self._one(tx, self._select.with_for_update(), record_id)

    def update(
        self,
        tx: Transaction,
        record_id: str,
        *,
        if_generation: int | None = None,
        **changes: object,
    ) -> S:
        """Set the named fields and no others.

        With ``if_generation``, raise StaleGeneration if the wanted state is
        no longer the one on which the caller decided.
        """
        query = self._table.update().filter_by(id=record_id)
        if if_generation is not None:
            query = query.filter_by(generation=if_generation)
        try:
            done = tx.execute(query.values(updated_at=model.now(), **changes))
        except db_errors.DBDuplicateEntry:
            raise errors.Duplicate(f'the {self.noun} already exists') from None
        saved = self.get(tx, record_id)
        if not done.rowcount:
            raise errors.StaleGeneration(
                f'{self.noun} {record_id} has changed: it is at generation '
                f'{saved.generation}, not {if_generation}'
            )
        return saved

    def bump(
        self,
        tx: Transaction,
        record_id: str,
        *,
        if_generation: int | None = None,
        **changes: object,
    ) -> S:
        """Change the wanted state: update, and start a new generation."""
        return self.update(
            tx,
            record_id,
            if_generation=if_generation,
            generation=self._table.c.generation + 1,
            **changes,
        )
