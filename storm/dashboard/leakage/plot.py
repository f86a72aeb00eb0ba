"""A measurement of leakage, laid out as a graph on a square of 100 by 100."""

from collections.abc import Sequence
import dataclasses

from storm import client

#: The fields of a row that are drawn.
SHARES = 'blocks', 'files', 'model_files', 'bytes', 'model_bytes'
_SHARE_STEPS = 4


@dataclasses.dataclass(frozen=True)
class Plot:
    #: SVG path data, for each of the ``SHARES`` that was measured.
    lines: dict[str, str]
    #: Each is a distance from the top, and its label.
    values: list[tuple[str, str]]
    #: Each is a distance from the left, and so many members.
    counts: list[tuple[str, int]]


def of(rows: Sequence[client.Document], members: int) -> Plot:
    def x(captured: int) -> str:
        return f'{100 * captured / max(members, 1):.2f}'

    lines = {}
    for name in SHARES:
        if known := [row for row in rows if row[name] is not None]:
            # Whoever has no member has nothing.
            lines[name] = 'M0 100' + ''.join(
                f'L{x(row["captured"])} {100 * (1 - row[name]):.2f}'
                for row in known
            )
    percents = range(0, 101, 100 // _SHARE_STEPS)
    return Plot(
        lines=lines,
        values=[(str(100 - each), f'{each}%') for each in percents],
        counts=[(x(n), n) for n in (0, *(row['captured'] for row in rows))],
    )
