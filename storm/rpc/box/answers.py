"""What a box gives when it is asked: logs, events, evidence and headers."""

import base64
from collections.abc import Mapping
import dataclasses
from typing import Any, Self

from storm.rpc.box import protocol


@dataclasses.dataclass(frozen=True, kw_only=True)
class LogLine:
    #: By the box's clock, in UTC: ``2026-01-31T23:59:59.123Z``.
    time: str
    #: None for a line that is about no one volume.
    binding_id: str | None
    text: str


@dataclasses.dataclass(frozen=True, kw_only=True)
class Sample:
    """The requests that one relay completed in a stretch of time."""

    #: How long ago it ended, which no setting of the box's clock can change.
    age_ms: int
    length_ms: int
    reads: int = 0
    writes: int = 0
    read_bytes: int = 0
    written_bytes: int = 0
    errors: int = 0
    #: What the reads took, in sum. It is 0 from a relay that does not measure.
    read_us: int = 0
    write_us: int = 0


@dataclasses.dataclass(frozen=True, kw_only=True)
class News:
    """The answer to a long poll."""

    #: Changes whenever the status does.
    status_tag: str
    #: Names these events. They are sent again until it is acknowledged.
    batch: str | None = None
    #: Pairs of a binding's id and a line that its relay wrote.
    events: tuple[tuple[str, str], ...] = ()
    #: Alerts and critical events that do not wait for their turn. They come
    #: again among ``events``, unless the spool has lost them by then.
    ahead: tuple[tuple[str, str], ...] = ()


@dataclasses.dataclass(frozen=True, kw_only=True)
class Incident:
    """The evidence for an open incident, and one page of its files.

    The texts are as the relay gave them, so they may hold anything. Times are
    as in :class:`MonitorStatus`.
    """

    id: str
    started_ms: int = 0
    opened_ms: int = 0
    held: bool = False
    damaged: int = 0
    #: How many of the damaged files the pages list.
    listed: int = 0
    #: The offset of the next page, or 0 after the last.
    next: int = 0
    #: Each has ``signal``, ``files`` and ``message``.
    evidence: tuple[Mapping[str, Any], ...] = ()
    #: Each has ``path``, ``filesystem``, ``how``, ``time_ms`` and ``held``,
    #: and may have ``path_hex``, ``new_path`` and ``new_path_hex``.
    files: tuple[Mapping[str, Any], ...] = ()


@dataclasses.dataclass(frozen=True, kw_only=True)
class Difference:
    offset: int
    length: int
    #: The copies concerned, in the relay's words.
    copies: str


@dataclasses.dataclass(frozen=True, kw_only=True)
class Differences:
    """One page of what a relay's latest verification has found."""

    ranges: tuple[Difference, ...] = ()
    #: The offset of the next page, or 0 after the last.
    next: int = 0


@dataclasses.dataclass(frozen=True, kw_only=True)
class Header:
    """A header backup: ``size`` bytes, which are zero but for the extents."""

    #: The ``header_digest`` of a status in which this was the header.
    digest: str
    size: int
    #: Pairs of an offset and the bytes there.
    extents: tuple[tuple[int, bytes], ...] = dataclasses.field(repr=False)

    def __post_init__(self) -> None:
        if (
            self.size > protocol.MAX_HEADER_SIZE
            or len(self.extents) > protocol.MAX_HEADER_EXTENTS
            or sum(len(data) for _, data in self.extents)
            > protocol.MAX_HEADER_BYTES
        ):
            raise ValueError('the header is too large')
        for offset, data in self.extents:
            if not 0 <= offset <= self.size - len(data):
                raise ValueError('an extent lies outside the header')

    def to_dict(self) -> dict[str, Any]:
        extents = [
            {'offset': offset, 'data': base64.b64encode(data).decode()}
            for offset, data in self.extents
        ]
        return {'digest': self.digest, 'size': self.size, 'extents': extents}

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        extents = tuple(
            (int(e['offset']), base64.b64decode(e['data'], validate=True))
            for e in data['extents']
        )
        return cls(
            digest=data['digest'], size=int(data['size']), extents=extents
        )
