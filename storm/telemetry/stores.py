"""Numbers about stores, from what their relays last said."""

import collections
from collections.abc import Callable, Mapping, Sequence
import enum

from storm import model

Numbers = Mapping[tuple[str, ...], float]
Count = Callable[[Sequence[model.Store]], Numbers]

KINDS_OF_BYTES = 'capacity', 'used', 'mapped', 'saved'
#: A relay warns its tenant at the same two marks.
LOW_PERCENT = 80
EXHAUSTED_PERCENT = 95


class Room(enum.StrEnum):
    AMPLE = 'ample'
    LOW = 'low'
    EXHAUSTED = 'exhausted'


def by_health(stores: Sequence[model.Store]) -> Numbers:
    return collections.Counter((each.health,) for each in stores)


def by_room(stores: Sequence[model.Store]) -> Numbers:
    return collections.Counter(
        (_room(100 * (each.bytes_used or 0) // each.bytes_capacity),)
        for each in stores
        if each.bytes_capacity
    )


def in_bytes(stores: Sequence[model.Store]) -> Numbers:
    return {
        (kind,): sum(getattr(each, f'bytes_{kind}') or 0 for each in stores)
        for kind in KINDS_OF_BYTES
    }


def exposed(stores: Sequence[model.Store]) -> Numbers:
    return {(): sum(bool(each.shared_backend) for each in stores)}


def _room(percent: int) -> Room:
    if percent >= EXHAUSTED_PERCENT:
        return Room.EXHAUSTED
    return Room.LOW if percent >= LOW_PERCENT else Room.AMPLE
