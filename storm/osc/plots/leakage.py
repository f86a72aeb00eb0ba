"""The plot of leakage."""

from collections.abc import Sequence
import math

from matplotlib import axes
from matplotlib import figure
from matplotlib import ticker

from storm import client
from storm.client import leakage
from storm.osc.plots import pages

#: Each field's label, and its style.
_LINES = {
    'blocks': ('Blocks', 'C7s-'),
    'files': ('Whole files, by placement', 'C0o-'),
    'model_files': ("Whole files, by HVSTO's model", 'C0x--'),
    'bytes': ('Their bytes, by placement', 'C1o-'),
    'model_bytes': ("Their bytes, by HVSTO's model", 'C1x--'),
}
#: In inches.
_HEIGHT = 4


def draw(
    rows: Sequence[client.Document],
    *,
    title: str,
    subject: str,
    notes: Sequence[str],
    marked: int | None,
) -> figure.Figure:
    page, body = pages.start(title, subject, notes, _HEIGHT)
    panel = body.subplots()
    _curves(panel, rows)
    if marked:
        panel.axvline(marked, color='black', linestyle=':')
    return page


def _curves(panel: axes.Axes, rows: Sequence[client.Document]) -> None:
    captured = [row['captured'] for row in rows]
    for field, (label, style) in _LINES.items():
        # A logarithmic scale has no place for 0.
        shares = [row[field] or math.nan for row in rows]
        if any(row[field] for row in rows):
            panel.plot(captured, shares, style, label=label, markersize=4)
    panel.set_yscale('log')
    least = min((r[f] for r in rows for f in _LINES if r[f]), default=1)
    panel.set_ylim(10 ** math.floor(math.log10(0.9 * least)), 1.3)
    panel.yaxis.set_major_formatter(lambda share, _: leakage.percent(share))
    panel.yaxis.set_minor_formatter(ticker.NullFormatter())
    panel.xaxis.set_major_locator(ticker.MaxNLocator(16, integer=True))
    panel.set_xlabel(f'Members captured, of {len(rows)}')
    panel.set_ylabel('Share that is revealed')
    panel.grid(which='both', color='gainsboro', linewidth=0.5)
    if panel.lines:
        panel.legend(fontsize=9)
