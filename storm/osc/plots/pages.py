"""What is around every plot."""

from collections.abc import Sequence
import io
import textwrap

from matplotlib import figure

from storm import model

#: In inches.
_WIDTH, _HEADING, _TEXT_LINE = 8, 0.3, 0.16


def start(
    title: str, subject: str, notes: Sequence[str], height: float
) -> tuple[figure.Figure, figure.SubFigure]:
    """Give a page, and the part of it that is left for the panels."""
    lead, small_print = _lines([subject], 100), _lines(notes, 125)
    heights = (
        _HEADING + _TEXT_LINE * (len(lead) + 0.5),
        height,
        _TEXT_LINE * (len(small_print) + 0.5),
    )
    page = figure.Figure((_WIDTH, sum(heights)), dpi=150, layout='constrained')
    grid = page.add_gridspec(3, height_ratios=heights)
    head, body, foot = (page.add_subfigure(grid[row]) for row in range(3))
    head.text(0.5, 0.85, title, size=12, ha='center', va='top')
    # A name may have dollar signs, which would begin a formula.
    head.text(
        0.5, 0.15, '\n'.join(lead), size=9, ha='center', parse_math=False
    )
    foot.text(
        0.02, 0.95, '\n'.join(small_print), size=8, va='top', parse_math=False
    )
    return page, body


def render(page: figure.Figure, kind: str) -> bytes:
    """Give the picture as a file of a ``kind``, such as png."""
    picture = io.BytesIO()
    page.savefig(picture, format=kind)
    return picture.getvalue()


def _lines(texts: Sequence[str], width: int) -> list[str]:
    return [
        line
        for text in texts
        for line in textwrap.wrap(model.printable(text), width)
    ]
