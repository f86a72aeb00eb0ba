"""Stores the events that a box hands over, believing none of them."""

import collections
from collections.abc import Iterator, Sequence
import dataclasses
import datetime
import json
import logging
import re
from typing import Any

from storm import db
from storm import model
from storm.db import event_log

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
    ahead: bool = False,
) -> None:
    """Store a box's lines of JSON, each given with the id of its binding.

    A ``gap`` event stands in for those that were lost or make no sense.

    :param ahead: they have overtaken others, which are not lost.
    """
    bindings = {b.id: b for b in db.bindings.list(tx, chain_id=chain_id)}
    runs = collections.defaultdict(list)
    for binding_id, line in lines:
        # A box may speak for the volumes of its own chain only.
        if binding := bindings.get(binding_id):
            try:
                event = parse(box_id, binding, line)
            except (ValueError, KeyError, RecursionError):
                LOG.debug('Dropped an event of binding %s', binding_id)
            else:
                runs[event_log.run_of(event)].append(event)
    if not runs:
        return
    # Another conductor may be storing the events that come before these.
    db.chains.lock(tx, chain_id)
    fresh: list[model.Event] = []
    for run, events in runs.items():
        if ahead:
            last, _ = db.events.progress(tx, run)
            fresh += (event for event in events if event.sequence > last)
        else:
            fresh += _with_gaps(tx, run, events, expired)
    db.events.record(tx, fresh, keep, ahead=ahead)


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
    tx: db.Transaction,
    run: event_log.Run,
    events: list[model.Event],
    expired: datetime.datetime,
) -> Iterator[model.Event]:
    """Give the new events of one run, and a gap wherever some are missing."""
    last, ahead = db.events.progress(tx, run)
    # The earlier events of a relay this old may have been stored and expired.
    if not last and events[0].epoch < expired.timestamp() * 1e6:
        last = events[0].sequence - 1
    for event in events:
        if event.sequence <= last:
            continue
        if event.sequence > last + 1:
            yield from _gap(event, range(last + 1, event.sequence), ahead)
        last = event.sequence
        yield event
    if last in ahead:
        db.events.catch_up(tx, run, last)


def _gap(
    following: model.Event, skipped: range, ahead: set[int]
) -> Iterator[model.Event]:
    if missed := len(skipped) - sum(number in skipped for number in ahead):
        yield dataclasses.replace(
            following,
            id=model.new_id(),
            sequence=next(n for n in skipped if n not in ahead),
            service='storm',
            type='gap',
            severity=model.Severity.WARNING,
            details={'missed': missed},
        )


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
