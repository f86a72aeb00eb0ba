"""find, after source trees three times the cache's size have been unpacked."""

from collections.abc import Iterator
import statistics

from benchmarks import insights
from benchmarks import policies
from benchmarks import results
from benchmarks import source_trees
from benchmarks import targets
import harness
from harness import emulated

JOBS = ['find']
_TARGET = 4.6


def measure(rounds: int) -> dict[str, list[float]]:
    emulated.prepare()
    trees, counts = source_trees.archive()
    size = counts['bytes'] // 3 // harness.MIB * harness.MIB

    def run(volume: policies.Volume) -> policies.Figures:
        volume.guest.run(f'tar -C /mnt -xf {archive}', timeout=1800)
        # No pipe: at each switch of process, QEMU forgets where its
        # translations are.
        _, figures = volume.time(
            f'find /mnt/{source_trees.TOP} >/run/names',
            warm_up='find /etc >/run/names',
        )
        names = volume.guest.run('wc -l </run/names')
        if int(names) != counts['names']:
            raise harness.CommandFailed(
                f'find saw {names} names of {counts["names"]}'
            )
        return figures

    with (
        harness.private_network(),
        policies.boot() as guest,
        guest.disk(trees) as archive,
    ):
        found = policies.compare(guest, rounds, {'find': run}, size)
    return found | {k: [v] for k, v in (counts | {'cache': size}).items()}


def table(found: results.Results) -> str:
    names, directories, length, size = (
        found.extras[key][0]
        for key in ('names', 'directories', 'bytes', 'cache')
    )
    return (
        f'The trees have {names:,} names in {directories:,} directories, and '
        f'{length / harness.MIB:.0f} MiB. The cache has '
        f'{size / harness.MIB:.0f} MiB.\n\n'
    ) + policies.table(found, JOBS, '3.6 to 4.6')


def checks(found: results.Results) -> Iterator[targets.Check]:
    times = statistics.median(
        insights.speedups(found, 'find, simulated', *policies.POLICIES)
    )
    yield targets.Check(
        f'find, times as fast as with lru >= {_TARGET}',
        times,
        times >= _TARGET,
    )
