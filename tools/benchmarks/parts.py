"""The benchmarks: what each one sets up, runs and shows."""

from collections.abc import Callable, Iterable, Mapping, Sequence
import contextlib
import dataclasses

from matplotlib import figure

from benchmarks import chains
from benchmarks import indexing
from benchmarks import measure
from benchmarks import monitoring
from benchmarks import paths
from benchmarks import published
from benchmarks import report
from benchmarks import results
from benchmarks import targets


@dataclasses.dataclass(frozen=True, kw_only=True)
class Part:
    build: Callable[[], contextlib.AbstractContextManager[measure.Bed]]
    loads: Sequence[str]
    #: The length of a run, and how many of each are made.
    seconds: float
    pinned_rounds: int
    unpinned_rounds: int
    #: The table that compares its paths.
    comparison: Callable[[results.Results], str]
    #: By the names of their files.
    plots: Callable[[results.Results], Mapping[str, figure.Figure]]
    checks: Callable[[results.Results], Iterable[targets.Check]]
    #: Measures what is not a load, given the number of rounds.
    extras: Callable[[int], Mapping[str, Sequence[float]]] = lambda rounds: {}


def relay(names: list[str], loads: Sequence[str], tgt: str) -> Part:
    ours = 'relay' if 'relay' in names else names[-1]
    return Part(
        build=lambda: paths.build(names, tgt),
        loads=loads,
        seconds=1,
        pinned_rounds=9,
        unpinned_rounds=5,
        comparison=lambda found: report.shares(found, ours),
        plots=lambda found: {
            'iops': report.bars(found, ours, 'iops', 'IOPS'),
            'cpu': report.bars(found, ours, 'cpu_us', 'CPU per I/O, µs'),
        },
        checks=targets.relay,
    )


CHAIN = Part(
    build=chains.spliced,
    loads=[*targets.CHAIN_BASELINES, '256k:8@2x250mbit'],
    seconds=2,  # The slower link carries some 200 commands a second.
    pinned_rounds=9,
    unpinned_rounds=3,
    comparison=lambda found: report.shares(found, 'chain'),
    plots=lambda found: {'chain': report.bars(found, 'chain', 'iops', 'IOPS')},
    checks=targets.chain,
)

MODES = Part(
    build=chains.modes,
    loads=published.LOADS,
    seconds=1,
    pinned_rounds=5,
    unpinned_rounds=3,
    comparison=published.table,
    plots=lambda found: {'modes': published.plot(found)},
    checks=lambda found: (),
)


def monitor(files: int) -> Part:
    return Part(
        build=monitoring.build,
        loads=list(targets.MONITOR_SHARES),
        seconds=1,
        pinned_rounds=15,
        unpinned_rounds=5,
        comparison=lambda found: '\n\n'.join(
            [report.shares(found, 'monitor'), report.extras(found)]
        ),
        plots=lambda found: {
            'monitor': report.bars(found, 'monitor', 'iops', 'IOPS')
        },
        checks=targets.monitor,
        extras=lambda rounds: {
            **indexing.measure(files, min(rounds, 5)),
            'alert_seconds': monitoring.alert_delays(2 * rounds),
        },
    )
