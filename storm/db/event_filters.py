"""The filters of a list of events, or of a webhook, as SQL."""

from collections.abc import Callable, Mapping
from typing import Any

import sqlalchemy as sa

from storm import model
from storm.db import tables

Condition = sa.ColumnElement[bool]

_EVENT = tables.events.c


def conditions(filters: Mapping[str, Any]) -> list[Condition]:
    """A filter with no meaning of its own asks for a column to equal it."""
    return [
        _MEANINGS[name](value) if name in _MEANINGS else _EVENT[name] == value
        for name, value in filters.items()
    ]


def _at_least(severity: str) -> Condition:
    ranks = list(model.Severity)
    return _EVENT.severity.in_(ranks[ranks.index(model.Severity(severity)) :])


def _within(path: bytes) -> Condition:
    """Match a file, or a directory and all beneath it, by either name."""
    path = path.rstrip(b'/')
    # "0" follows "/". Unlike LIKE, a range gives no character a meaning.
    return sa.or_(
        *(
            (name == path) | ((name >= path + b'/') & (name < path + b'0'))
            for name in (_EVENT.path, _EVENT.old_path)
        )
    )


def _mentions(text: str) -> Condition:
    """Match text anywhere in what names an event or says what it is about."""
    searched = (
        *(_EVENT.path, _EVENT.old_path, _EVENT.rule),
        *(_EVENT.service, _EVENT.type),
        sa.type_coerce(_EVENT.details, sa.JSON)['message'].as_string(),
    )
    # Unlike LIKE, INSTR gives no character a meaning.
    sought = _folded(sa.literal(text))
    return sa.or_(
        *(sa.func.instr(_folded(each), sought) > 0 for each in searched)
    )


def _folded(value: sa.ColumnElement[Any]) -> sa.ColumnElement[bytes]:
    """In lower case, and as bytes: a collation takes much else for equal."""
    return sa.cast(sa.func.lower(sa.cast(value, sa.Text)), sa.LargeBinary)


_MEANINGS: dict[str, Callable[[Any], Condition]] = {
    'types': lambda names: _EVENT.type.in_(names.split(',')),
    'min_severity': _at_least,
    'path': lambda text: _within(text.encode()),
    'path_hex': lambda digits: _within(bytes.fromhex(digits)),
    'rule': lambda name: _EVENT.rule == name.encode(),
    'search': _mentions,
    'since': lambda time: _EVENT.time >= time,
    'until': lambda time: _EVENT.time < time,
    'stored_after': lambda time: _EVENT.created_at > time,
    'stored_until': lambda time: _EVENT.created_at <= time,
}
