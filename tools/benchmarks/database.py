"""MariaDB on one store, and on three copies of which one is killed.

The stores are those of the part "replicate", limited alike. The tables are
seven times the buffer pool, so that the database waits for the stores.
"""

from collections.abc import Sequence
import contextlib
import math
import pathlib
import shutil
import statistics
import tempfile
import time

from matplotlib import figure
import psutil

from benchmarks import replication
from benchmarks import report
from benchmarks import results
from benchmarks import targets
import harness

_TABLES, _ROWS, _POOL, _THREADS = 8, 100_000, '32M', 24
_VOLUME = 640 * harness.MIB

_PATHS = {'one': replication.ONE, 'three': replication.WITNESSES}
#: The original is killed between these halves of a run.
_HALVES = 'first', 'second'
_FIGURES = {
    'tps': 'transactions a second',
    'read_mbit': 'Mbit/s read, all stores',
    'written_mbit': 'Mbit/s written, last store',
    'busy_cpus': 'busy CPUs',
}
_PUBLISHED = 1.8

Series = dict[str, list[float]]


def _make_image(directory: pathlib.Path) -> pathlib.Path:
    """Return a file system with the tables, from which every run starts."""
    tree, image = directory / 'tree', directory / 'image'
    tree.mkdir()
    with harness.MariaDB(tree / 'data', _POOL) as server:
        server.fill(_TABLES, _ROWS)
        server.stop()
    harness.run(
        *('mke2fs', '-qF', '-t', 'ext4', '-b', 4096, '-d', tree),
        *('-E', 'lazy_itable_init=0', image, f'{_VOLUME // harness.MIB}M'),
    )
    return image


def _meters(stores: Sequence[harness.Store]) -> dict[str, float]:
    links = [store.traffic() for store in stores]
    cpu = psutil.cpu_times()
    return {
        'read_mbit': sum(link.sent for link in links) * 8e-6,
        'written_mbit': links[-1].received * 8e-6,
        'busy_cpus': sum(cpu) - cpu.idle - cpu.iowait,
    }


def _watch(
    load: harness.Sysbench,
    stores: Sequence[harness.Store],
    start: int,
    end: int,
) -> dict[str, float]:
    """Return each figure's mean from one second of the load to another."""
    before, began = _meters(stores), time.monotonic()
    load.wait_for_second(end)
    after, elapsed = _meters(stores), time.monotonic() - began
    means = {key: (after[key] - before[key]) / elapsed for key in after}
    return means | {'tps': statistics.mean(load.rates()[start:end])}


def _run(name: str, image: pathlib.Path, half: int) -> Series:
    with contextlib.ExitStack() as stack:
        bed = replication.Testbed(stack)
        volumes = bed.volumes(_PATHS[name], _VOLUME)
        shutil.copyfile(image, volumes[0].path)
        relay = bed.serve(_PATHS[name], volumes)
        stores = bed.stores[: len(volumes)]

        with harness.database_on(relay.url, bed.directory, _POOL) as server:
            bed.limit(targets.STORE_RATE)
            with harness.Sysbench(server, _ROWS, _THREADS) as load:
                first = _watch(load, stores, 0, half)
                if len(stores) > 1:
                    stores[0].kill()
                second = _watch(load, stores, half, 2 * half)
                rates = load.rates()
            bed.limit(None)
            checksums = server.check()
        for survivor in volumes[1:]:
            with harness.database_on(
                survivor.url, bed.directory, _POOL
            ) as server:
                if server.check() != checksums:
                    raise harness.CommandFailed(
                        f'the tables on {survivor.url} are not the last ones'
                    )
    return {
        **{f'{name}_{key}': [first[key], second[key]] for key in first},
        f'{name}_timeline': rates[: 2 * half],
    }


def measure(rounds: int, seconds: float) -> Series:
    """Run both paths in each round, in turns first.

    A figure has two values for each round, one for each half of the run. A
    timeline has the transactions of each second, round after round.
    """
    found: Series = {}
    with tempfile.TemporaryDirectory(prefix='bench-', dir='/var/tmp') as home:
        image = _make_image(pathlib.Path(home))
        for number in range(rounds):
            for name in sorted(_PATHS, reverse=number % 2 == 1):
                run = _run(name, image, math.ceil(seconds / 2))
                for key, values in run.items():
                    found.setdefault(key, []).extend(values)
    return found


def _halves(found: results.Results, key: str, half: str) -> Sequence[float]:
    """One value for each round."""
    return found.extras[key][_HALVES.index(half) :: len(_HALVES)]


def table(found: results.Results) -> str:
    def cell(row: str, half: str) -> str:
        if row not in rows:
            ours, theirs = (
                _halves(found, f'{name}_tps', half)
                for name in ('three', 'one')
            )
            return report.spread(
                [a / b for a, b in zip(ours, theirs, strict=True)]
            )
        return f'{statistics.median(_halves(found, rows[row], half)):,.1f}'

    rows = {
        f'{name}: {label}': f'{name}_{key}'
        for key, label in _FIGURES.items()
        for name in _PATHS
    }
    return report.table(
        'Each half of a run; the original is killed between them',
        [*rows, f'three / one (published: {_PUBLISHED})'],
        _HALVES,
        cell,
    )


def plot(found: results.Results) -> figure.Figure:
    """A line for each run."""
    page = figure.Figure(figsize=(8, 3.5), layout='constrained')
    panel = page.subplots()
    rounds = len(found.extras['one_tps']) // len(_HALVES)
    seconds = len(found.extras['one_timeline']) // rounds
    for name, label, colour in (
        ('three', 'three copies', 'tab:blue'),
        ('one', 'one store', 'grey'),
    ):
        timeline = found.extras[f'{name}_timeline']
        for start in range(0, len(timeline), seconds):
            panel.plot(
                range(1, seconds + 1),
                timeline[start : start + seconds],
                color=colour,
                linewidth=1,
                label=None if start else label,
            )
    panel.axvline(
        seconds / 2, color='tab:red', linestyle='--', label='original killed'
    )
    panel.set(xlabel='Seconds', ylabel='Transactions a second')
    panel.set_ylim(bottom=0)
    panel.legend(loc='lower left', ncols=3)
    return page
