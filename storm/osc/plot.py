"""The plot of leakage. Only this needs matplotlib, which is optional."""

from collections.abc import Sequence
import io
import math
import textwrap

from matplotlib import axes
from matplotlib import figure
from matplotlib import ticker

from storm import client
from storm.client import leakage

#: Each field's label, and its style.
_LINES = {
    'blocks': ('Blocks', 'C7s-'),
    'files': ('Whole files, by placement', 'C0o-'),
    'model_files': ("Whole files, by HVSTO's model", 'C0x--'),
    'bytes': ('Their bytes, by placement', 'C1o-'),
    'model_bytes': ("Their bytes, by HVSTO's model", 'C1x--'),
}
#: In inches.
_WIDTH, _PANEL, _TEXT_LINE = 8, 4.5, 0.16


def draw(
    rows: Sequence[client.Document],
    *,
    title: str,
    subject: str,
    notes: Sequence[str],
    marked: int | None,
    kind: str,
) -> bytes:
    """Give the picture as a file of a ``kind``, such as png."""
    small_print = [line for each in notes for line in textwrap.wrap(each, 125)]
    heights = _PANEL, _TEXT_LINE * len(small_print)
    page = figure.Figure((_WIDTH, sum(heights)), dpi=150, layout='constrained')
    grid = page.add_gridspec(2, height_ratios=heights)
    above, below = page.add_subfigure(grid[0]), page.add_subfigure(grid[1])
    above.suptitle(title, x=0.54)  # That is the middle of the panel.
    panel = above.subplots()
    # A name may have dollar signs, which would begin a formula.
    panel.set_title(textwrap.fill(subject, 90), size=9, parse_math=False)
    _curves(panel, rows)
    if marked:
        panel.axvline(marked, color='black', linestyle=':')
    below.text(
        0.02, 0.95, '\n'.join(small_print), size=8, va='top', parse_math=False
    )
    picture = io.BytesIO()
    page.savefig(picture, format=kind)
    return picture.getvalue()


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
