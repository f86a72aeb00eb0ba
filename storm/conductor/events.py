"""Stores the events that a box hands over, believing none of them."""

from collections.abc import Iterator, Sequence
import dataclasses
import datetime
import json
import logging
import re
from typing import Any

from storm import db
from storm import model

LOG = logging.getLogger(__name__)

MAX_DEPTH = 8

_NAME = re.compile(r'[!-~]{1,255}')
_NUMBERS = range(1, 1 << 62)
_YEARS = range(1970, 9000)


def record(
    tx: db.Transaction,
    chain_id: str,
    box_id: str,
    lines: Sequence[tuple[str, str]],
    *,
    keep: int,
    expired: datetime.datetime,
) -> None:
    """Store a box's lines of JSON, each given with the id of its binding.

    A ``gap`` event stands in for those that were lost or make no sense.
    """
    bindings = {b.id: b for b in db.bindings.list(tx, chain_id=chain_id)}
    events = []
    for binding_id, line in lines:
        # A box may speak for the volumes of its own chain only.
        if binding := bindings.get(binding_id):
            try:
                events.append(parse(box_id, binding, line))
            except (ValueError, KeyError, RecursionError):
                LOG.debug('Dropped an event of binding %s', binding_id)
    db.events.record(tx, list(_with_gaps(tx, events, expired)), keep)


def parse(box_id: str, binding: model.Binding, line: str) -> model.Event:
    fields = json.loads(line)
    if not isinstance(fields, dict) or _too_deep(fields, MAX_DEPTH):
        raise ValueError('an event is a shallow JSON object')
    json.dumps(fields, allow_nan=False)
    time = datetime.datetime.fromisoformat(_name(fields.pop('time')))
    if time.tzinfo is None or time.year not in _YEARS:
        raise ValueError('an event needs a plausible time, with its zone')
    return model.Event(
        project_id=binding.project_id,
        chain_id=binding.chain_id,
        middlebox_id=box_id,
        binding_id=binding.id,
        volume_id=binding.volume_id,
        epoch=_number(fields.pop('epoch')),
        sequence=_number(fields.pop('sequence')),
        time=time,
        service=_name(fields.pop('service')),
        type=_name(fields.pop('type')),
        severity=model.Severity(_name(fields.pop('severity'))),
        details=fields,
    )


def _with_gaps(
    tx: db.Transaction, events: list[model.Event], expired: datetime.datetime
) -> Iterator[model.Event]:
    last: dict[tuple[str, int], int] = {}
    for event in events:
        run = event.binding_id, event.epoch
        if run not in last:
            last[run] = _last_stored(tx, event, expired)
        missed = event.sequence - last[run] - 1
        if missed > 0:
            yield dataclasses.replace(
                event,
                id=model.new_id(),
                sequence=last[run] + 1,
                service='storm',
                type='gap',
                severity=model.Severity.WARNING,
                details={'missed': missed},
            )
        if missed >= 0:
            last[run] = event.sequence
            yield event


def _last_stored(
    tx: db.Transaction, event: model.Event, expired: datetime.datetime
) -> int:
    stored = db.events.list(
        tx,
        binding_id=event.binding_id,
        middlebox_id=event.middlebox_id,
        epoch=event.epoch,
        newest_first=True,
        limit=1,
    )
    if stored:
        return stored[0].sequence
    # The earlier events of a relay this old may have been stored and expired.
    old = event.epoch < expired.timestamp() * 1e6
    return event.sequence - 1 if old else 0


def _name(value: Any) -> str:
    if not (isinstance(value, str) and _NAME.fullmatch(value)):
        raise ValueError('not a name')
    return value


def _number(value: Any) -> int:
    if type(value) is not int or value not in _NUMBERS:
        raise ValueError('not a positive integer')
    return value


def _too_deep(value: Any, depth: int) -> bool:
    if isinstance(value, dict):
        value = list(value.values())
    if not isinstance(value, list):
        return False
    return depth == 0 or any(_too_deep(each, depth - 1) for each in value)
