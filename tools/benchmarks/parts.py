"""The benchmarks: what each one sets up, runs and shows."""

from collections.abc import Callable, Iterable, Mapping, Sequence
import contextlib
import dataclasses
import pathlib

from matplotlib import figure

from benchmarks import chains
from benchmarks import clones
from benchmarks import copying
from benchmarks import database
from benchmarks import deduplication
from benchmarks import dispersal
from benchmarks import finding
from benchmarks import indexing
from benchmarks import joining
from benchmarks import leakage
from benchmarks import lifetimes
from benchmarks import measure
from benchmarks import misclassified
from benchmarks import monitoring
from benchmarks import paths
from benchmarks import policies
from benchmarks import published
from benchmarks import replication
from benchmarks import report
from benchmarks import results
from benchmarks import snapshots
from benchmarks import tap_cost
from benchmarks import targets


@dataclasses.dataclass(frozen=True, kw_only=True)
class Part:
    #: What the loads run on. A part with no loads has only its extras.
    build: Callable[[], contextlib.AbstractContextManager[measure.Bed]] | None
    loads: Sequence[str]
    #: The length of a run, and how many of each are made. A part is judged
    #: pinned, unless it has no such rounds.
    seconds: float
    pinned_rounds: int
    unpinned_rounds: int
    #: The table that compares its paths.
    comparison: Callable[[results.Results], str]
    #: By the names of their files.
    plots: Callable[[results.Results], Mapping[str, figure.Figure]]
    checks: Callable[[results.Results], Iterable[targets.Check]]
    #: Measures what is not a load, given the rounds and the seconds.
    extras: Callable[[int, float], Mapping[str, Sequence[float]]] = (
        lambda rounds, seconds: {}
    )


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
        extras=lambda rounds, seconds: {
            **indexing.measure(files, min(rounds, 5)),
            'alert_seconds': monitoring.alert_delays(2 * rounds),
        },
    )


# Three stores stand for three machines. Pinned, they would share one CPU with
# the relay and the initiator, and that would be the limit.
REPLICATE = Part(
    build=replication.build,
    loads=[
        *targets.REPLICATE_SHARES,
        f'4k:32:scatter@{targets.STORE_RATE}',
        *('4k:32:read', '4k:32:write', '256k:8:write', '4k:32:scatter'),
    ],
    seconds=2,  # A store carries some 100 large commands a second.
    pinned_rounds=0,
    unpinned_rounds=3,
    comparison=lambda found: '\n\n'.join(
        [report.against(found, replication.ONE), report.extras(found)]
    ),
    plots=lambda found: {
        'replicate': report.bars(found, replication.STATE, 'iops', 'IOPS')
    },
    checks=targets.replicate,
    extras=lambda rounds, seconds: replication.pauses(rounds),
)

DATABASE = Part(
    build=None,
    loads=(),
    seconds=40,
    pinned_rounds=0,
    unpinned_rounds=2,
    comparison=database.table,
    plots=lambda found: {'database': database.plot(found)},
    checks=lambda found: (),
    extras=database.measure,
)

DISPERSE = Part(
    build=dispersal.build,
    loads=[
        *targets.DISPERSE_SHARES,
        *('4k:32:read@1gbit', '4k:32:write@1gbit', '256k:8:read@1gbit'),
    ],
    seconds=1,
    pinned_rounds=9,
    unpinned_rounds=3,
    comparison=lambda found: '\n\n'.join(
        report.against(found, baseline) for baseline in ('direct', 'bare')
    ),
    plots=lambda found: {
        'disperse': report.bars(found, 'disperse', 'iops', 'IOPS')
    },
    checks=targets.disperse,
)

SNAPSHOTS = Part(
    build=snapshots.build,
    loads=['4k:1:read', '64k:1:read'],
    seconds=0.5,
    pinned_rounds=9,
    unpinned_rounds=5,
    comparison=snapshots.table,
    plots=lambda found: {'snapshots': snapshots.plot(found)},
    checks=targets.snapshots,
)


def leakage_of(tree: pathlib.Path) -> Part:
    return Part(
        build=None,
        loads=(),
        seconds=0,
        pinned_rounds=0,
        unpinned_rounds=1,
        comparison=leakage.table,
        plots=lambda found: {'leakage': leakage.plot(found)},
        checks=targets.leakage,
        extras=lambda rounds, seconds: leakage.measure(tree),
    )


DEDUP = Part(
    build=deduplication.build,
    loads=list(targets.DEDUP_SHARES),
    seconds=2,  # Several checkpoints, and a collection or more.
    pinned_rounds=7,
    unpinned_rounds=3,
    comparison=lambda found: report.against(found, 'bare'),
    plots=lambda found: {'dedup': report.bars(found, 'dedup', 'iops', 'IOPS')},
    checks=targets.dedup,
)

DEDUP_SPACE = Part(
    build=None,
    loads=(),
    seconds=0,
    pinned_rounds=0,
    unpinned_rounds=1,
    comparison=report.extras,
    plots=lambda found: {},
    checks=targets.dedup_space,
    extras=lambda rounds, seconds: deduplication.space(),
)

DEDUP_HINTS = dataclasses.replace(
    DEDUP_SPACE,
    comparison=copying.table,
    plots=lambda found: {'dedup-hints': copying.plot(found)},
    checks=lambda found: (),
    extras=lambda rounds, seconds: copying.measure(rounds),
)

CLONES = dataclasses.replace(
    DEDUP_SPACE,
    unpinned_rounds=3,
    comparison=clones.table,
    checks=targets.clones,
    extras=lambda rounds, seconds: clones.measure(rounds),
)

DEDUP_MEMORY = dataclasses.replace(
    DEDUP_SPACE,
    checks=targets.dedup_memory,
    extras=lambda rounds, seconds: deduplication.memory(),
)

MISCLASSIFIED = dataclasses.replace(
    DEDUP_SPACE,
    comparison=misclassified.table,
    checks=misclassified.checks,
    extras=lambda rounds, seconds: misclassified.measure(rounds),
)

TAP_COST = dataclasses.replace(
    DEDUP_SPACE,
    unpinned_rounds=3,
    comparison=tap_cost.table,
    checks=tap_cost.checks,
    extras=lambda rounds, seconds: tap_cost.measure(rounds),
)

FIND = dataclasses.replace(
    DEDUP_SPACE,
    unpinned_rounds=3,
    comparison=finding.table,
    plots=lambda found: {'find': policies.plot(found, finding.JOBS)},
    checks=finding.checks,
    extras=lambda rounds, seconds: finding.measure(rounds),
)

JOIN = dataclasses.replace(
    DEDUP_SPACE,
    comparison=joining.table,
    plots=lambda found: {'join': policies.plot(found, joining.JOBS)},
    checks=lambda found: (),
    extras=lambda rounds, seconds: joining.measure(rounds),
)

LIFETIMES = dataclasses.replace(
    DEDUP_SPACE,
    comparison=lifetimes.table,
    plots=lambda found: {'lifetimes': lifetimes.plot(found)},
    checks=lifetimes.checks,
    extras=lambda rounds, seconds: lifetimes.measure(),
)
