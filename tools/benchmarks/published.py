"""The three modes, beside the figures that were published for StorM.

Those are from Lu, Srivastava, Saltaformaggio and Xu, "StorM: Enabling
Tenant-Defined Cloud Storage Middle-Box Services", DSN 2016. A thread there has
one command in flight, so a count of threads is a depth here.
"""

from collections.abc import Mapping, Sequence

from matplotlib import axes
from matplotlib import figure

from benchmarks import report
from benchmarks import results

_SIZES = {f'{size}K': f'{size}k:1@2x1gbit' for size in (4, 16, 64, 256)}
_THREADS = {f'{count}': f'16k:{count}@2x1gbit' for count in (4, 8, 16, 32)}
LOADS = [*_SIZES.values(), *_THREADS.values()]

#: IOPS of one path as a share of another's, for each of LOADS that has one.
_RATIOS: dict[str, Sequence[float]] = {
    'forward / direct': (0.93, 0.86, 0.83, 0.82),
    'passive / forward': (),
    'active / forward': (1.01, 1.00, 1.06, 1.14, 1.06, 1.10, 1.27, 1.39),
    'active / direct': (),
}
#: Where only the lowest and the highest are given.
_RANGES = {'passive / forward': (0.87, 0.97), 'active / direct': (0.90, 1.10)}


def _published(ratio: str) -> dict[str, float]:
    return dict(zip(LOADS, _RATIOS[ratio], strict=False))


def _measured(found: results.Results, ratio: str, load: str) -> list[float]:
    path, baseline = ratio.split(' / ')
    return found.ratios(path, baseline, load)


def table(found: results.Results) -> str:
    def cell(row: str, load: str) -> str:
        ratio, _, source = row.partition(', ')
        if not source:
            return report.spread(_measured(found, ratio, load))
        if ratio in _RANGES:
            return '{:.2f} to {:.2f}'.format(*_RANGES[ratio])
        value = _published(ratio).get(load)
        return f'{value:.2f}' if value else ''

    rows = [row for r in _RATIOS for row in (r, f'{r}, published')]
    title = 'IOPS of the modes: median (range), and as published'
    return report.table(title, rows, LOADS, cell)


def _draw(
    panel: axes.Axes,
    found: results.Results,
    ratio: str,
    loads: Mapping[str, str],
) -> None:
    path, baseline = ratio.split(' / ')
    panel.axhline(1, color='silver', linewidth=1)
    for label, load in loads.items():
        rounds = _measured(found, ratio, load)
        panel.plot([label] * len(rounds), rounds, '.', color='lightblue')
    medians = [found.share(path, baseline, load) for load in loads.values()]
    panel.plot(list(loads), medians, 'o-', color='tab:blue', label='measured')

    published = _published(ratio)
    if ratio in _RANGES:
        panel.axhspan(*_RANGES[ratio], color='tab:orange', alpha=0.2)
    elif published.keys() >= set(loads.values()):
        values = [published[load] for load in loads.values()]
        panel.plot(
            list(loads), values, 's--', color='tab:orange', label='published'
        )


def plot(found: results.Results) -> figure.Figure:
    """A column for each ratio. A band is a published range."""
    page = figure.Figure(figsize=(11, 5.5), layout='constrained')
    by_size, by_threads = page.subplots(2, len(_RATIOS), sharey=True)
    for ratio, upper, lower in zip(_RATIOS, by_size, by_threads, strict=True):
        _draw(upper, found, ratio, _SIZES)
        upper.set(title=ratio, xlabel='size, with one thread')
        _draw(lower, found, ratio, _THREADS)
        lower.set(xlabel='threads, at 16K')
    by_size[0].set_ylim(bottom=0)
    by_size[0].legend()
    page.supylabel('Ratio of IOPS')
    return page
