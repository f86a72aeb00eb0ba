"""Results as tables and plots."""

from collections.abc import Callable, Sequence
import re
import statistics

from matplotlib import figure
import prettytable

from benchmarks import results
from benchmarks import targets


def table(
    title: str,
    rows: Sequence[str],
    loads: Sequence[str],
    cell: Callable[[str, str], str],
) -> str:
    grid = prettytable.PrettyTable(['', *loads], title=title, align='r')
    grid.align[''] = 'l'
    grid.add_rows([[row, *(cell(row, x) for x in loads)] for row in rows])
    return grid.get_string()


def spread(ratios: Sequence[float]) -> str:
    median = statistics.median(ratios)
    return f'{median:.2f} ({min(ratios):.2f}-{max(ratios):.2f})'


def _having(found: results.Results, field: str) -> list[str]:
    """List the paths to which a figure applies."""
    paths = {s.path for s in found.samples if getattr(s, field)}
    return [path for path in found.paths if path in paths]


def _medians(found: results.Results, title: str, field: str, form: str) -> str:
    return table(
        f'{title} (median)',
        _having(found, field),
        found.loads,
        lambda path, load: format(found.median(field, path, load), form),
    )


def _cpu(found: results.Results) -> str:
    def cell(row: str, load: str) -> str:
        path, role = row.split(': ')
        used = (run.cpu_us_by_role[role] for run in found.runs(path, load))
        return f'{statistics.median(used):,.1f}'

    rows = [
        f'{path}: {role}'
        for path in found.paths
        for role in found.runs(path, found.loads[0])[0].cpu_us_by_role
    ]
    return table('CPU per I/O, us (median)', rows, found.loads, cell)


def figures(found: results.Results) -> list[str]:
    """Tabulate what was measured, before any comparison."""
    tables = [
        _medians(found, 'IOPS', 'iops', ',.0f'),
        _medians(found, 'p50 latency, us', 'p50_us', ',.0f'),
        _medians(found, 'p99 latency, us', 'p99_us', ',.0f'),
        _cpu(found),
        _medians(found, 'Context switches per I/O, middle', 'switches', '.2f'),
        _medians(found, 'PSS in MiB, middle', 'pss_mib', '.1f'),
    ]
    if _having(found, 'passes'):
        title = 'Passes through the switch'
        tables.append(_medians(found, title, 'passes', '.2f'))
    return tables


def shares(found: results.Results, path: str) -> str:
    return table(
        f'IOPS of {path} as a share of each: median (range)',
        [baseline for baseline in found.paths if baseline != path],
        found.loads,
        lambda baseline, load: spread(found.ratios(path, baseline, load)),
    )


def against(found: results.Results, baseline: str) -> str:
    """Like shares(), but for every other path, and with a row for a load."""
    return table(
        f'IOPS as a share of {baseline}: median (range)',
        found.loads,
        [path for path in found.paths if path != baseline],
        lambda load, path: spread(found.ratios(path, baseline, load)),
    )


def extras(found: results.Results) -> str:
    columns: dict[str, Callable[[Sequence[float]], float]] = {
        'least': min,
        'median': statistics.median,
        'most': max,
    }
    return table(
        'Apart from the loads',
        list(found.extras),
        list(columns),
        lambda name, column: f'{columns[column](found.extras[name]):,.2f}',
    )


def verdict(checks: Sequence[targets.Check]) -> str:
    return '\n'.join(
        f'{"met" if check.met else "MISSED":8}'
        f'{check.target}: {check.measured:.3f}'
        for check in checks
    )


def bars(
    found: results.Results, ours: str, field: str, label: str
) -> figure.Figure:
    """A panel for each load: a bar for the median, a dot for each round."""
    size = (2.2 * len(found.loads) + 1, 3.5)
    page = figure.Figure(figsize=size, layout='constrained')
    panels = page.subplots(1, len(found.loads), squeeze=False)[0]
    for panel, load in zip(panels, found.loads, strict=True):
        for path in _having(found, field):
            values = found.values(field, path, load)
            colour = 'tab:blue' if path == ours else 'silver'
            panel.bar(path, statistics.median(values), color=colour)
            panel.plot([path] * len(values), values, 'k.', markersize=3)
        panel.set_title(re.sub('[:@]', '\n', load.replace(':', ', depth ', 1)))
        panel.tick_params(axis='x', labelrotation=45)
    page.supylabel(label)
    return page
