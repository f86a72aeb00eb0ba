"""Results as tables and plots."""

from collections.abc import Callable, Sequence
import pathlib
import statistics

from matplotlib import figure
import prettytable

from benchmarks import results


def _table(
    title: str,
    rows: Sequence[str],
    loads: Sequence[str],
    cell: Callable[[str, str], str],
) -> str:
    table = prettytable.PrettyTable(['', *loads], title=title, align='r')
    table.align[''] = 'l'
    table.add_rows([[row, *(cell(row, x) for x in loads)] for row in rows])
    return table.get_string()


def tables(found: results.Results) -> str:
    def medians(
        title: str, field: str, paths: Sequence[str], form: str
    ) -> str:
        return _table(
            f'{title} (median)',
            paths,
            found.loads,
            lambda path, load: format(found.median(field, path, load), form),
        )

    def peak_pss(path: str, load: str) -> str:
        return f'{max(found.values("pss_mib", path, load)):.1f}'

    def share(baseline: str, load: str) -> str:
        ratios = found.ratios('relay', baseline, load)
        spread = f'{min(ratios):.2f}-{max(ratios):.2f}'
        return f'{statistics.median(ratios):.2f} ({spread})'

    middles = [path for path in found.paths if path != 'direct']
    baselines = [path for path in found.paths if path != 'relay']
    parts = [
        medians('IOPS', 'iops', found.paths, ',.0f'),
        medians('p50 latency, us', 'p50_us', found.paths, ',.0f'),
        medians('p99 latency, us', 'p99_us', found.paths, ',.0f'),
        medians('CPU per I/O in the middle, us', 'cpu_us', middles, '.1f'),
        _table('Peak PSS in the middle, MiB', middles, found.loads, peak_pss),
    ]
    if 'relay' in found.paths:
        title = "The relay's IOPS as a share of each: median (range)"
        parts.append(_table(title, baselines, found.loads, share))
    return '\n\n'.join(parts)


def verdict(checks: Sequence[results.Check]) -> str:
    return '\n'.join(
        f'{"met" if check.met else "MISSED":8}'
        f'{check.target}: {check.measured:.3f}'
        for check in checks
    )


def _plot(
    found: results.Results, field: str, label: str, file: pathlib.Path
) -> None:
    """A panel for each load: a bar for the median, a dot for each round."""
    paths = [p for p in found.paths if field == 'iops' or p != 'direct']
    size = (2.2 * len(found.loads) + 1, 3.5)
    page = figure.Figure(figsize=size, layout='constrained')
    panels = page.subplots(1, len(found.loads), squeeze=False)[0]
    for panel, load in zip(panels, found.loads, strict=True):
        for path in paths:
            values = found.values(field, path, load)
            colour = 'tab:blue' if path == 'relay' else 'silver'
            panel.bar(path, statistics.median(values), color=colour)
            panel.plot([path] * len(values), values, 'k.', markersize=3)
        panel.set_title('{}, depth {}'.format(*load.split(':')))
        panel.tick_params(axis='x', labelrotation=45)
    page.supylabel(label)
    page.savefig(file, dpi=120)


def plots(found: results.Results, directory: pathlib.Path) -> None:
    _plot(found, 'iops', 'IOPS', directory / 'iops.png')
    _plot(found, 'cpu_us', 'CPU per I/O, µs', directory / 'cpu.png')
