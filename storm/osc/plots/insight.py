"""The plot of a volume's classes, its cache and its lifetimes."""

from collections.abc import Callable, Sequence
from typing import Any

from matplotlib import axes
from matplotlib import figure
from matplotlib import ticker

from storm import client
from storm.client import insight
from storm.osc import display
from storm.osc.plots import pages

_READ, _WRITTEN, _CACHE = 'C0', 'C1', 'C2'
_CAUSES = dict(zip(insight.CAUSES, ('C4', 'C8', 'C3'), strict=True))
#: In inches.
_MARGIN, _ROW, _HISTOGRAM = 0.6, 0.4, 2.8


def draw(
    report: client.Document, *, subject: str, notes: Sequence[str]
) -> figure.Figure:
    """The report has at least one of its parts."""
    rows, shares = insight.classes(report), insight.shares(report)
    bands = [(_by_class, _MARGIN + _ROW * max(len(rows), 2))]
    if shares:
        bands.append((_by_share, _MARGIN + _ROW * len(shares)))
    if report['io']:
        bands.append((_lifetimes, _HISTOGRAM))
    heights = [height for _, height in bands]
    page, body = pages.start(
        'Classes, hits and lifetimes', subject, notes, sum(heights)
    )
    grid = body.add_gridspec(len(bands), height_ratios=heights)
    for number, (fill, _) in enumerate(bands):
        fill(body.add_subfigure(grid[number]), report)
    return page


def lifetimes(panel: axes.Axes, spans: Sequence[client.Document]) -> None:
    """Draw the histogram alone."""
    axis = insight.AgeAxis(spans)
    places, labels = zip(*axis.ticks(), strict=True)
    panel.set_xticks(places, labels)
    panel.set_xlim(0, 1)
    panel.set_xlabel('Age at which it ended', size=9)
    panel.tick_params(labelsize=8)
    panel.spines[['top', 'right']].set_visible(False)
    if not spans:
        _say(panel, 'No data has ended yet.')
        return
    unit, name = display.unit(max(map(insight.ended, spans)))
    lefts, widths = zip(*map(axis.extent, spans), strict=True)
    tops = [0.0] * len(spans)
    for cause, colour in _CAUSES.items():
        heights = [span[cause] / unit for span in spans]
        total = display.size(sum(span[cause] for span in spans))
        panel.bar(
            lefts,
            heights,
            widths,
            tops,
            align='edge',
            color=colour,
            edgecolor='white',
            linewidth=0.4,
            label=f'{cause.capitalize()}: {total}',
        )
        tops = [a + b for a, b in zip(tops, heights, strict=True)]
    panel.set_ylim(0, 1.25 * max(tops))  # The legend is above the bars.
    panel.yaxis.set_major_locator(ticker.MaxNLocator(5))
    panel.set_ylabel(name, size=9)
    panel.set_axisbelow(True)
    panel.grid(color='gainsboro', linewidth=0.5)
    panel.legend(ncols=3, loc='upper center', fontsize=8)


def _lifetimes(band: figure.SubFigure, report: client.Document) -> None:
    panel = band.subplots()
    panel.set_title('How long data lived', size=10)
    lifetimes(panel, insight.lifetimes(report))


def _by_class(band: figure.SubFigure, report: client.Document) -> None:
    rows = insight.classes(report)
    if not rows:
        panel = band.subplots()
        panel.set_axis_off()
        _say(panel, 'Nothing has been read or written yet.')
        return
    count = 2 * (bool(report['io']) + bool(report['cache']))
    panels = _panels(band, count, [f'{r.number}: {r.meaning}' for r in rows])
    if report['io']:
        read = [row.read_bytes for row in rows]
        written = [row.written_bytes for row in rows]
        most = max(each or 0 for each in read + written)
        _bars(panels[0], 'Read', read, most, display.size, _READ)
        _bars(panels[1], 'Written', written, most, display.size, _WRITTEN)
    if report['cache']:
        _use(panels[-2:], [vars(row) for row in rows], report['cache'])


def _by_share(band: figure.SubFigure, report: client.Document) -> None:
    rows = insight.shares(report)
    labels = [
        f'{insight.SHARES[row["share"]]}, due {row["percent"]}%'
        for row in rows
    ]
    _use(_panels(band, 2, labels), rows, report['cache'])


def _use(
    panels: Sequence[axes.Axes],
    rows: Sequence[client.Document],
    cache: client.Document,
) -> None:
    rates, held = (
        [r[key] for r in rows] for key in ('hit_rate', 'held_bytes')
    )
    _bars(panels[0], 'Hit rate', rates, 1, insight.percent, _CACHE)
    _bars(panels[1], 'In the cache', held, cache['size'], display.size, 'C7')


def _panels(
    band: figure.SubFigure, count: int, labels: Sequence[str]
) -> list[axes.Axes]:
    panels = list(band.subplots(1, count, sharey=True))
    panels[0].set_yticks(range(len(labels)), labels, size=9)
    panels[0].set_ylim(len(labels) - 0.5, -0.5)
    return panels


def _bars(
    panel: axes.Axes,
    title: str,
    values: Sequence[float | None],
    most: float,
    spell: Callable[[Any], str],
    colour: str,
) -> None:
    """Each bar is on a track as long as ``most``, under its figure."""
    for row, value in enumerate(values):
        text = 'not read' if value is None else spell(value)
        panel.text(0, row - 0.05, text, size=8, va='bottom')
    rows = [row + 0.15 for row in range(len(values))]
    shares = [(value or 0) / max(most, 1) for value in values]
    panel.barh(rows, 1, 0.3, color='whitesmoke')
    panel.barh(rows, shares, 0.3, color=colour)
    panel.set_title(title, size=10, loc='left')
    panel.set_xlim(0, 1.05)
    panel.set_xticks([])
    panel.tick_params(left=False)
    panel.spines[:].set_visible(False)


def _say(panel: axes.Axes, text: str) -> None:
    panel.set_yticks([])
    panel.text(0.5, 0.5, text, ha='center', transform=panel.transAxes)
