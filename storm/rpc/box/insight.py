"""What a volume's ``insight`` and ``cache`` have counted.

The manual's pages on the two services have the fields.
"""

from collections.abc import Mapping
import dataclasses
import enum
from typing import Any, Self

MAX_CLASS = 32
#: Of the spans of age into which lifetimes are sorted.
MAX_SPANS = 64
SHARES = 'map', 'base', 'active'


class ClassSource(enum.StrEnum):
    VIEW = 'view'
    TAP = 'tap'
    OFF = 'off'


class DiskState(enum.StrEnum):
    OK = 'ok'
    SLOW = 'slow'
    FULL = 'full'
    FAILED = 'failed'


class LogState(enum.StrEnum):
    #: The cache writes through.
    NONE = 'none'
    CLEAN = 'clean'
    DIRTY = 'dirty'
    DRAINING = 'draining'
    PAUSED = 'paused'
    FAILED = 'failed'
    #: Another relay has taken it.
    LOST = 'lost'


@dataclasses.dataclass(frozen=True, kw_only=True)
class ClassTraffic:
    io_class: int
    read_bytes: int = 0
    written_bytes: int = 0


@dataclasses.dataclass(frozen=True, kw_only=True)
class Lifetime:
    """The bytes that died within a span of ages, by cause."""

    from_ms: int
    to_ms: int
    overwritten: int = 0
    truncated: int = 0
    deleted: int = 0


@dataclasses.dataclass(frozen=True, kw_only=True)
class Traffic:
    source: str = ClassSource.VIEW
    #: Of the view, as the monitor's. None for another source.
    coverage: str | None = None
    coverage_reason: str | None = None
    classes: tuple[ClassTraffic, ...] = ()
    journal_bytes: int = 0
    provisional_bytes: int = 0
    lifetimes: tuple[Lifetime, ...] = ()
    live_bytes: int = 0
    sampling: int = 1


@dataclasses.dataclass(frozen=True, kw_only=True)
class ClassUse:
    io_class: int
    hits: int = 0
    misses: int = 0
    held_bytes: int = 0


@dataclasses.dataclass(frozen=True, kw_only=True)
class ShareUse:
    share: str
    percent: int
    hits: int = 0
    misses: int = 0
    held_bytes: int = 0


@dataclasses.dataclass(frozen=True, kw_only=True)
class CacheUse:
    policy: str = 'insight'
    size: int
    block_size: int = 4096
    disk: str = DiskState.OK
    disk_reason: str | None = None
    held_bytes: int = 0
    ahead_bytes: int = 0
    hits: int = 0
    misses: int = 0
    prefetched: int = 0
    prefetch_hits: int = 0
    evicted: int = 0
    damaged: int = 0
    classes: tuple[ClassUse, ...] = ()
    shares: tuple[ShareUse, ...] = ()
    log: str = LogState.NONE
    log_reason: str | None = None
    log_size: int = 0
    log_used: int = 0


@dataclasses.dataclass(frozen=True, kw_only=True)
class Insight:
    """Of one serving relay, since it started. It may lack either service."""

    age_ms: int = 0
    traffic: Traffic | None = None
    cache: CacheUse | None = None

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        traffic, cache = data['traffic'], data['cache']
        return cls(
            age_ms=data['age_ms'],
            traffic=traffic
            and _build(
                Traffic, traffic, classes=ClassTraffic, lifetimes=Lifetime
            ),
            cache=cache
            and _build(CacheUse, cache, classes=ClassUse, shares=ShareUse),
        )


def _build(kind: type, data: Mapping[str, Any], **lists: type) -> Any:
    """Leave out what ``kind`` has no field for, here and in its lists."""
    names = {field.name for field in dataclasses.fields(kind)}
    fields = {name: value for name, value in data.items() if name in names}
    for name, row in lists.items():
        fields[name] = tuple(_build(row, each) for each in data.get(name, ()))
    return kind(**fields)
