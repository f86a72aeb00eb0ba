"""Events: stored once each, and only so many."""

from collections.abc import Sequence
import contextlib
import datetime
from typing import Any

import sqlalchemy as sa

from storm import model
from storm.db import event_filters
from storm.db import event_streams
from storm.db import repository
from storm.db import tables
from storm.db.engine import Transaction
from storm.db.event_filters import Condition
from storm.db.subscriptions import webhooks
from storm.model import errors
from storm.model import file_names

KEPT_PER_BINDING = 10_000
#: The epoch of notes: events that come from no relay.
NOTES = 0
NOTES_PER_BINDING = 100

#: One start of one relay: its binding, its box and its epoch.
Run = tuple[str, str, int]

_EVENT = tables.events.c
_TICK = datetime.timedelta(microseconds=1)


def run_of(event: model.Event) -> Run:
    return event.binding_id, event.middlebox_id, event.epoch


def shelf_of(event: model.Event) -> str:
    """Name the kind of event that alone can push this one out.

    The names are stored.
    """
    if event.epoch == NOTES:
        return 'notes'
    if event.severity is model.Severity.CRITICAL:
        return 'critical'
    if event.type == 'alert':
        return 'alerts'
    if event.severity is not model.Severity.INFO:
        return 'warnings'
    if event.type == 'read':
        return 'reads'
    return 'changes' if 'path' in event.details else 'others'


class EventLog(repository.Records[model.Event]):
    def __init__(self) -> None:
        super().__init__('event', tables.events, model.Event)

    def add(self, tx: Transaction, record: model.Event) -> model.Event:
        self._append(tx, [record])
        return self.get(tx, record.id)

    def record(
        self,
        tx: Transaction,
        events: Sequence[model.Event],
        keep: int = KEPT_PER_BINDING,
        *,
        ahead: bool = False,
    ) -> int:
        """Store the events not seen before, and tell how many those were.

        Each of their bindings keeps only its newest ``keep`` on each shelf.

        :param ahead: they have overtaken earlier events of their runs.
        """
        # The lock keeps two conductors from both finding an event new.
        for chain_id in sorted({event.chain_id for event in events}):
            chain = sa.select(tables.chains.c.id).filter_by(id=chain_id)
            tx.execute(chain.with_for_update())
        # No box may pass its events off as notes.
        fresh = {
            (run_of(e), e.sequence): e for e in events if e.epoch != NOTES
        }
        for run in {run for run, _ in fresh}:
            numbers = [number for its, number in fresh if its == run]
            seen = sa.select(_EVENT.sequence).where(
                _in(run), _EVENT.sequence.between(min(numbers), max(numbers))
            )
            for sequence in tx.scalars(seen):
                fresh.pop((run, sequence), None)
        self._append(tx, [*fresh.values()], ahead)
        # One of each shelf stands for the rest.
        added = {(e.binding_id, shelf_of(e)): e for e in fresh.values()}
        for event in added.values():
            self._trim(tx, event, keep)
        return len(fresh)

    def note(
        self,
        tx: Transaction,
        binding: model.Binding,
        service: str,
        kind: str,
        *,
        severity: model.Severity = model.Severity.WARNING,
        **details: object,
    ) -> None:
        """Store an event about a binding, whose chain must be locked."""
        last = sa.select(sa.func.max(_EVENT.sequence)).where(
            _in((binding.id, '', NOTES))
        )
        event = model.Event(
            project_id=binding.project_id,
            chain_id=binding.chain_id,
            binding_id=binding.id,
            volume_id=binding.volume_id,
            epoch=NOTES,
            sequence=(tx.scalar(last) or 0) + 1,
            time=model.now(),
            service=service,
            type=kind,
            severity=severity,
            details=details,
        )
        self._append(tx, [event])
        self._trim(tx, event, NOTES_PER_BINDING)

    def progress(self, tx: Transaction, run: Run) -> tuple[int, set[int]]:
        """Give a run's last number in order, or 0, and those ahead of it."""
        numbers = sa.select(_EVENT.sequence).where(_in(run))
        in_order = numbers.filter_by(ahead=False)
        last = tx.scalar(in_order.order_by(_EVENT.sequence.desc()).limit(1))
        beyond = numbers.where(_EVENT.sequence > (last or 0))
        return last or 0, set(tx.scalars(beyond))

    def catch_up(self, tx: Transaction, run: Run, sequence: int) -> None:
        """Note that a run has come, in order, to an event that was ahead."""
        query = tables.events.update().where(_in(run))
        tx.execute(query.filter_by(sequence=sequence).values(ahead=False))

    def list(
        self,
        tx: Transaction,
        *,
        limit: int | None = None,
        after: tuple[datetime.datetime, str] | None = None,
        newest_first: bool = False,
        **filters: object,
    ) -> Sequence[model.Event]:
        """Like any list, but with the filters of ``event_filters``."""
        query = self._listing((), (), limit, newest_first)
        query = query.where(*event_filters.conditions(filters))
        if after is not None:
            time = _EVENT.created_at
            key = sa.tuple_(time, _EVENT.id)
            # MariaDB takes no index to a comparison of pairs.
            query = query.where(
                (time <= after[0]) & (key < after)
                if newest_first
                else (time >= after[0]) & (key > after)
            )
        return [self._record(row) for row in tx.execute(query).all()]

    def count(self, tx: Transaction, **filters: object) -> int:
        return _count(tx, *event_filters.conditions(filters))

    def expire(self, tx: Transaction, before: datetime.datetime) -> int:
        """Drop events stored before a time, and tell how many went."""
        return _drop_everywhere(tx, _EVENT.created_at < before)

    def delete_many(self, tx: Transaction, ids: Sequence[str]) -> None:
        _drop_everywhere(tx, _EVENT.id.in_(ids))

    def forget(self, tx: Transaction, chain: model.Chain) -> None:
        """Drop the events of a chain that is about to be deleted."""
        _drop(tx, chain.project_id, _EVENT.chain_id == chain.id)

    def _append(
        self,
        tx: Transaction,
        events: Sequence[model.Event],
        ahead: bool = False,
    ) -> None:
        for project_id in sorted({event.project_id for event in events}):
            stream = event_streams.lock(tx, project_id)
            start = max(model.now(), stream.stored_until + _TICK)
            own = [e for e in events if e.project_id == project_id]
            rows = [
                self._row(e)
                | {'created_at': start + i * _TICK, 'ahead': ahead}
                for i, e in enumerate(own)
            ]
            tx.execute(self._insert, rows)
            newest = rows[-1]['created_at']
            event_streams.update(tx, project_id, stored_until=newest)

    def _row(self, record: model.Event) -> dict[str, Any]:
        searched = {
            name: file_names.exact(record.details, name)
            for name in ('path', 'old_path', 'rule')
        }
        return super()._row(record) | searched | {'shelf': shelf_of(record)}

    def _trim(self, tx: Transaction, like: model.Event, keep: int) -> None:
        shelf = sa.and_(
            _EVENT.binding_id == like.binding_id,
            _EVENT.shelf == shelf_of(like),
        )
        newest_unwanted = tx.scalar(
            sa.select(_EVENT.created_at)
            .where(shelf)
            .order_by(_EVENT.created_at.desc())
            .offset(keep)
            .limit(1)
        )
        if newest_unwanted is not None:
            unwanted = _EVENT.created_at <= newest_unwanted
            _drop(tx, like.project_id, shelf, unwanted)


def _in(run: Run) -> Condition:
    binding_id, box_id, epoch = run
    return sa.and_(
        _EVENT.binding_id == binding_id,
        _EVENT.middlebox_id == box_id,
        _EVENT.epoch == epoch,
    )


def _count(tx: Transaction, *which: Condition) -> int:
    query = sa.select(sa.func.count()).select_from(tables.events)
    return tx.execute(query.where(*which)).scalar_one()


def _drop_everywhere(tx: Transaction, which: Condition) -> int:
    owners = sa.select(_EVENT.project_id).where(which).distinct()
    return sum(
        _drop(tx, project_id, which, _EVENT.project_id == project_id)
        for project_id in sorted(tx.scalars(owners))
    )


def _drop(tx: Transaction, project_id: str, *which: Condition) -> int:
    """Delete some of a project's events, and leave word for their readers."""
    stream = event_streams.lock(tx, project_id)
    newest = tx.scalar(sa.select(sa.func.max(_EVENT.created_at)).where(*which))
    if newest is None:
        return 0
    dropped_until = max(newest, stream.dropped_until)
    event_streams.update(tx, project_id, dropped_until=dropped_until)
    for webhook_id in webhooks.ids(tx, project_id):
        with contextlib.suppress(errors.NotFound):
            webhook = webhooks.lock(tx, webhook_id)
            awaited = event_filters.conditions(
                {**webhook.filters, 'stored_after': webhook.taken_until}
            )
            if missed := _count(tx, *which, *awaited):
                webhooks.update(tx, webhook_id, missed=webhook.missed + missed)
    return tx.execute(tables.events.delete().where(*which)).rowcount
