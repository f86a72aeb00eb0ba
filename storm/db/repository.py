"""The queries that every kind of record shares.

Building a statement takes longer than running it, so the frequent ones are
built once, and take their values as parameters.
"""

from collections.abc import Sequence
import dataclasses
import datetime
import functools
from typing import Any, Generic, TypeVar

from oslo_db import exception as db_errors
import sqlalchemy as sa
from sqlalchemy.dialects import mysql
from sqlalchemy.dialects import sqlite

from storm import model
from storm.db.engine import Transaction
from storm.model import errors

R = TypeVar('R', bound=model.Record)
S = TypeVar('S', bound=model.Resource)


def make_or_lock(
    tx: Transaction, table: sa.Table, row: dict[str, Any]
) -> None:
    """Do either in one statement, so that first comers cannot collide."""
    query: sa.Insert
    if tx.dialect.name == 'sqlite':
        query = sqlite.insert(table).on_conflict_do_nothing()
    else:
        query = mysql.insert(table).on_duplicate_key_update(id=row['id'])
    tx.execute(query.values(row))


class Records(Generic[R]):
    """One table, read and written as model objects."""

    def __init__(self, noun: str, table: sa.Table, kind: type[R]) -> None:
        self.noun = noun
        self._table = table
        self._kind = kind
        self._fields = [field.name for field in dataclasses.fields(kind)]
        self._select = sa.select(*(table.c[name] for name in self._fields))
        self._is_it = table.c.id == sa.bindparam('record_id')
        self._get = self._select.where(self._is_it)
        self._insert = table.insert()
        self._listing = functools.lru_cache(self._build_listing)

    def add(self, tx: Transaction, record: R) -> R:
        try:
            tx.execute(self._insert, self._row(record))
        except db_errors.DBDuplicateEntry:
            raise errors.Duplicate(f'the {self.noun} already exists') from None
        return record

    def get(self, tx: Transaction, record_id: str) -> R:
        return self._one(tx, self._get, record_id)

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
        given = {k: v for k, v in filters.items() if v is not None}
        null = tuple(name for name in filters if name not in given)
        query = self._listing(tuple(given), null, limit, newest_first)
        if after is not None:
            key = sa.tuple_(self._table.c.created_at, self._table.c.id)
            query = query.where(key < after if newest_first else key > after)
        return [self._record(row) for row in tx.execute(query, given).all()]

    def count(self, tx: Transaction, **filters: object) -> int:
        query = sa.select(sa.func.count()).select_from(self._table)
        return tx.execute(query.filter_by(**filters)).scalar_one()

    def delete(self, tx: Transaction, record_id: str) -> None:
        """Remove the row, if it is there. Its children must be gone."""
        tx.execute(self._table.delete().filter_by(id=record_id))

    def delete_many(self, tx: Transaction, ids: Sequence[str]) -> None:
        tx.execute(self._table.delete().where(self._table.c.id.in_(ids)))

    def delete_all(self, tx: Transaction, **filters: object) -> None:
        tx.execute(self._table.delete().filter_by(**filters))

    def missing(self, record_id: str) -> errors.NotFound:
        return errors.NotFound(f'there is no {self.noun} {record_id!r}')

    def _build_listing(
        self,
        given: tuple[str, ...],
        null: tuple[str, ...],
        limit: int | None,
        newest_first: bool,
    ) -> sa.Select[Any]:
        columns = self._table.c
        order = columns.created_at, columns.id
        return (
            self._select.filter_by(**dict.fromkeys(null))
            .where(*(columns[name] == sa.bindparam(name) for name in given))
            .order_by(*(key.desc() if newest_first else key for key in order))
            .limit(limit)
        )

    def _one(self, tx: Transaction, query: Any, record_id: str) -> R:
        row = tx.execute(query, {'record_id': record_id}).first()
        if row is None:
            raise self.missing(record_id)
        return self._record(row)

    def _record(self, row: sa.Row[Any]) -> R:
        return self._kind(**dict(zip(self._fields, row, strict=True)))

    def _row(self, record: R) -> dict[str, Any]:
        return {name: getattr(record, name) for name in self._fields}


class Parts(Records[R]):
    """Records within a binding. Whoever changes one has locked its chain."""

    def update(
        self, tx: Transaction, record_id: str, **changes: object
    ) -> None:
        """Set the named fields and no others."""
        query = self._table.update().filter_by(id=record_id)
        tx.execute(query.values(changes))


class Resources(Records[S]):
    """Records that the API and the conductor both change."""

    def lock(self, tx: Transaction, record_id: str) -> S:
        """Read a record and hold off other writers until ``tx`` ends."""
        return self._one(tx, self._get.with_for_update(), record_id)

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
