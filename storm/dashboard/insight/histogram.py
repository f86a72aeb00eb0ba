"""Lifetimes, laid out as a histogram on a square of 100 by 100."""

from collections.abc import Sequence
import dataclasses
import math

from storm import client
from storm.client import insight
from storm.dashboard import charts

#: As Horizon names them.
_UNITS = 'bytes', 'KB', 'MB', 'GB', 'TB'
#: What stays clear between two bars.
_GAP = 0.15


@dataclasses.dataclass(frozen=True)
class Bar:
    cause: str
    ages: str
    length: int
    #: From the left and from the top, and then its size.
    x: str
    y: str
    width: str
    height: str


@dataclasses.dataclass(frozen=True)
class Histogram:
    unit: str
    bars: list[Bar]
    #: Each is a distance from the top, and its label.
    values: list[tuple[str, str]]
    #: Each is a distance from the left, and its label.
    ages: list[tuple[str, str]]


def of(spans: Sequence[client.Document]) -> Histogram:
    """``spans`` are the API's, and data has ended in each of them."""
    axis, peak = insight.AgeAxis(spans), max(map(insight.ended, spans))
    power = min(int(math.log(peak, 1024)), len(_UNITS) - 1)
    top = charts.round_up(peak / 1024**power)
    bars = []
    for span in spans:
        left, width = axis.extent(span)
        y = 100.0
        for cause in filter(span.get, insight.CAUSES):
            height = 100 * span[cause] / 1024**power / top
            y -= height
            box = 100 * left, max(y, 0), max(100 * width - _GAP, 0), height
            shape = (f'{each:.2f}' for each in box)
            bars.append(Bar(cause, insight.ages(span), span[cause], *shape))
    return Histogram(
        unit=_UNITS[power],
        bars=bars,
        values=charts.scale(top),
        ages=[(f'{100 * x:.2f}', label) for x, label in axis.ticks()],
    )
