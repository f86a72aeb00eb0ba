"""Events: stored once each, and only so many."""

from collections.abc import Sequence
import dataclasses
import datetime

import sqlalchemy as sa

from storm import model
from storm.db import repository
from storm.db import tables
from storm.db.engine import Transaction

KEPT_PER_BINDING = 10_000
#: The epoch of notes: events that come from no relay. They have a limit of
#: their own, so that neither kind can push out the other.
NOTES = 0
NOTES_PER_BINDING = 100

_EVENT = tables.events.c
_TICK = datetime.timedelta(microseconds=1)


class EventLog(repository.Records[model.Event]):
    def __init__(self) -> None:
        super().__init__('event', tables.events, model.Event)

    def record(
        self,
        tx: Transaction,
        events: Sequence[model.Event],
        keep: int = KEPT_PER_BINDING,
    ) -> int:
        """Store the events not seen before, and tell how many those were.

        Each of their bindings keeps only its newest ``keep`` events.
        """
        # The lock keeps two conductors from both finding an event new.
        for chain_id in sorted({event.chain_id for event in events}):
            chain = sa.select(tables.chains.c.id).filter_by(id=chain_id)
            tx.execute(chain.with_for_update())
        fresh = {
            (e.binding_id, e.middlebox_id, e.epoch, e.sequence): e
            for e in events
            # No box may pass its events off as notes.
            if e.epoch != NOTES
        }
        for run in {key[:3] for key in fresh}:
            binding_id, box_id, epoch = run
            numbers = [key[3] for key in fresh if key[:3] == run]
            seen = (
                sa.select(_EVENT.sequence)
                .filter_by(binding_id=binding_id, middlebox_id=box_id)
                .filter_by(epoch=epoch)
                .where(_EVENT.sequence.between(min(numbers), max(numbers)))
            )
            for sequence in tx.scalars(seen):
                fresh.pop((*run, sequence), None)
        if not fresh:
            return 0
        # Listing goes by created_at, so distinct times keep a batch in order.
        start = model.now()
        rows = [
            self._row(dataclasses.replace(event, created_at=start + i * _TICK))
            for i, event in enumerate(fresh.values())
        ]
        tx.execute(tables.events.insert(), rows)
        for binding_id in {key[0] for key in fresh}:
            self._trim(tx, binding_id, keep, _EVENT.epoch != NOTES)
        return len(rows)

    def note(
        self,
        tx: Transaction,
        binding: model.Binding,
        service: str,
        kind: str,
        **details: object,
    ) -> None:
        """Store a warning about a binding, whose chain must be locked."""
        last = sa.select(sa.func.max(_EVENT.sequence)).filter_by(
            binding_id=binding.id, epoch=NOTES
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
            severity=model.Severity.WARNING,
            details=details,
        )
        self.add(tx, event)
        self._trim(tx, binding.id, NOTES_PER_BINDING, _EVENT.epoch == NOTES)

    def expire(self, tx: Transaction, before: datetime.datetime) -> int:
        """Drop events stored before a time, and tell how many went."""
        old = tables.events.delete().where(_EVENT.created_at < before)
        return tx.execute(old).rowcount

    def _trim(
        self,
        tx: Transaction,
        binding_id: str,
        keep: int,
        among: sa.ColumnElement[bool],
    ) -> None:
        # The epochs of different boxes say nothing about their order.
        order = _EVENT.created_at, _EVENT.sequence
        newest_unwanted = tx.execute(
            sa.select(*order)
            .filter_by(binding_id=binding_id)
            .where(among)
            .order_by(*(column.desc() for column in order))
            .offset(keep)
            .limit(1)
        ).first()
        if newest_unwanted is not None:
            tx.execute(
                tables.events.delete()
                .filter_by(binding_id=binding_id)
                .where(among, sa.tuple_(*order) <= tuple(newest_unwanted))
            )
