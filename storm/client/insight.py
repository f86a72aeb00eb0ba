"""How to read what ``bindings.insight`` gives."""

from collections.abc import Callable, Iterator, Sequence
import dataclasses
import itertools
import math

from storm.client.transport import Document

#: The ways in which data ends, as the fields of a span of ages.
CAUSES = 'overwritten', 'truncated', 'deleted'

#: Spells a number of bytes.
Size = Callable[[int], str]

_CLASSES = {
    0: 'Large or unknown',
    1: 'Files under 10 MB',
    2: 'Files under 5 MB',
    3: 'Files under 2 MB',
    4: 'Files under 1 MB',
    5: 'Metadata',
    32: 'Unique content',
}
SHARES = {
    'map': "The store's map",
    'base': 'Base images',
    'active': 'Active data',
}
_MINUTE, _HOUR, _DAY, _YEAR = 60, 3600, 86400, 365 * 86400
_UNITS = {_YEAR: 'y', _DAY: 'd', _HOUR: 'h', _MINUTE: 'min'}
#: An axis of ages is logarithmic, so its 0 is really this.
_YOUNGEST = 0.1
_TICKS = (1, 10, 30, 2 * _MINUTE, 10 * _MINUTE, _HOUR, 8 * _HOUR)
_FEWER_TICKS = (1, 10, _MINUTE, 10 * _MINUTE, _HOUR, _DAY, 30 * _DAY, _YEAR)

_DISK_TROUBLES = {
    'slow': 'is slow, so reads pass it by',
    'full': 'is full, so the cache has less than its size',
    'failed': 'has failed, so nothing new is kept',
}
_LOG_TROUBLES = {
    'failed': 'The log has failed',
    'lost': 'Another relay has taken the log',
}


# ---- Classes ----


@dataclasses.dataclass(frozen=True)
class Class:
    """What both parts of a report say of a class. None is not known."""

    number: int
    read_bytes: int | None
    written_bytes: int | None
    hit_rate: float | None
    held_bytes: int | None

    @property
    def meaning(self) -> str:
        return _CLASSES.get(self.number, 'Your own')


def classes(report: Document) -> list[Class]:
    """Give those that either part has, the highest first."""
    io, cache = report['io'], report['cache']
    moved, kept = (
        {row['class']: row for row in part['classes']} if part else {}
        for part in (io, cache)
    )
    return [
        Class(
            number,
            read_bytes=io and moved.get(number, {}).get('read_bytes', 0),
            written_bytes=io and moved.get(number, {}).get('written_bytes', 0),
            hit_rate=kept.get(number, {}).get('hit_rate'),
            held_bytes=cache and kept.get(number, {}).get('held_bytes', 0),
        )
        for number in sorted(moved.keys() | kept.keys(), reverse=True)
    ]


def shares(report: Document) -> list[Document]:
    """Give the cache's shares, unless active data has it all to itself."""
    rows = report['cache']['shares'] if report['cache'] else []
    is_divided = any(
        row['held_bytes'] or row['hits'] or row['misses']
        for row in rows
        if row['share'] != 'active'
    )
    return rows if is_divided else []


def percent(share: float) -> str:
    """Spell a rate, as 0% or 100% only if it is just that."""
    tenths = round(1000 * share)
    return f'{(min(max(tenths, 1), 999) if 0 < share < 1 else tenths) / 10:g}%'


# ---- Lifetimes ----


def lifetimes(report: Document) -> list[Document]:
    return (
        [s for s in report['io']['lifetimes'] if ended(s)]
        if report['io']
        else []
    )


def ended(span: Document) -> int:
    return sum(span[cause] for cause in CAUSES)


def age(seconds: float) -> str:
    """Spell it in the largest unit of which it is a whole number."""
    for length, unit in _UNITS.items():
        if seconds and not seconds % length:
            return f'{seconds / length:g} {unit}'
    return f'{seconds:g} s'


def ages(span: Document) -> str:
    if not span['from_seconds']:
        return f'under {age(span["to_seconds"])}'
    least, most = age(span['from_seconds']), age(span['to_seconds'])
    number, unit = least.split()
    return f'{number if most.endswith(f" {unit}") else least} to {most}'


class AgeAxis:
    """A logarithmic axis from 0 to 1, with room for all of these spans."""

    def __init__(self, spans: Sequence[Document]) -> None:
        self._oldest = max([10 * _MINUTE, *(s['to_seconds'] for s in spans)])

    def place(self, seconds: float) -> float:
        seconds = min(max(seconds, _YOUNGEST), self._oldest)
        return math.log(seconds / _YOUNGEST, self._oldest / _YOUNGEST)

    def extent(self, span: Document) -> tuple[float, float]:
        """Give where a span's bar begins, and its width."""
        left = self.place(span['from_seconds'])
        return left, max(self.place(span['to_seconds']) - left, 0)

    def ticks(self) -> list[tuple[float, str]]:
        marks = _TICKS if self._oldest < _DAY else _FEWER_TICKS
        return [(0, '0')] + [
            (self.place(each), age(each))
            for each in marks
            if each <= self._oldest
        ]


def _median(spans: Sequence[Document]) -> Document:
    sums = list(itertools.accumulate(map(ended, spans)))
    return next(
        span for span, n in zip(spans, sums, strict=True) if 2 * n >= sums[-1]
    )


# ---- In words ----


def of_cache(report: Document, size: Size) -> str:
    cache = report['cache']
    if cache is None:
        return f'There are no hit rates: {report["cache_reason"]}.'
    rate = cache['hit_rate']
    return (
        f'The cache holds {size(cache["held_bytes"])} of '
        f'{size(cache["size"])}, by the policy {cache["policy"]}. '
    ) + (
        'Nothing has been read yet.'
        if rate is None
        else f'It had {percent(rate)} of the blocks that were read.'
    )


def of_lifetimes(report: Document, size: Size) -> str:
    if report['io'] is None:
        return f'There are no classes or lifetimes: {report["io_reason"]}.'
    spans, live = lifetimes(report), report['io']['live_bytes']
    if spans:
        said = (
            f'{size(sum(map(ended, spans)))} of data lived for a median of '
            f'{ages(_median(spans))}.'
        )
    else:
        said = 'No data has been overwritten, truncated or deleted yet.'
    return f'{said} {size(live)} is still alive.' if live else said


def troubles(report: Document) -> list[str]:
    return list(_troubles(report['io'], report['cache']))


def _troubles(io: Document | None, cache: Document | None) -> Iterator[str]:
    if io and io['coverage'] not in ('full', None):
        what = 'Part of the' if io['coverage'] == 'partial' else 'The'
        yield _because(
            f'{what} volume cannot be read as files, and so has class 0',
            io['coverage_reason'],
        )
    if not cache:
        return
    if trouble := _DISK_TROUBLES.get(cache['disk']):
        yield _because(f"The cache's disk {trouble}", cache['disk_reason'])
    if cache['damaged']:
        yield (
            'Blocks that were damaged in the cache, and so were read from the '
            f'volume: {cache["damaged"]:,}.'
        )
    log = cache['log']
    if log and (trouble := _LOG_TROUBLES.get(log['state'])):
        yield _because(trouble, log['reason'])


def notes(report: Document, size: Size) -> list[str]:
    """Give the figures that no table has, and how to take the others."""
    return list(_notes(report, size))


def _notes(report: Document, size: Size) -> Iterator[str]:
    if io := report['io']:
        if journal := io['journal_bytes']:
            yield f'Of the metadata written, {size(journal)} was the journal.'
        if fresh := io['provisional_bytes']:
            yield (
                f'A further {size(fresh)} of writes has no class, since no '
                'commit has given it to a file.'
            )
        if io['sampling'] > 1:
            yield (
                f'One block in {io["sampling"]:,} is timed, and the lifetimes '
                'are scaled up.'
            )
    if not (cache := report['cache']):
        return
    if cache['binding_id'] != report['binding_id']:
        yield (
            'This clone shares the cache of its store, whose figures are for '
            'all of its volumes.'
        )
    if ahead := cache['prefetched']:
        yield (
            f'The cache has read {size(ahead * cache["block_size"])} ahead, '
            f'of which {size(cache["prefetch_hits"] * cache["block_size"])} '
            'was then asked for.'
        )
    if evicted := cache['evicted']:
        dropped = size(evicted * cache['block_size'])
        yield f'It has dropped {dropped} to make room.'
    if log := cache['log']:
        yield (
            f'The log of write-back is {log["state"]}: '
            f'{size(log["used_bytes"])} of its {size(log["size"])} is yet to '
            'drain.'
        )


def since(report: Document) -> str:
    """Give the time from which the counts run, as the API spells it."""
    return str(min(p['since'] for p in (report['io'], report['cache']) if p))


def why_empty(report: Document) -> str | None:
    """Say why a report has neither part, if that is so."""
    if report['io'] or report['cache']:
        return None
    reasons = report['cache_reason'], report['io_reason']
    return ', and '.join(dict.fromkeys(reasons))


def _because(text: str, reason: str | None) -> str:
    return f'{text}: {reason}.' if reason else f'{text}.'
