"""Running the loads."""

from collections.abc import Callable, Iterator, Mapping, Sequence
import contextlib
import dataclasses
import os
import random
import time

import psutil

from benchmarks import small_files
import harness

#: The role of the process that a path puts between initiator and storage.
MIDDLE = 'middle'

_WARM_UP_SECONDS = 0.2
#: The share of reads in a load, by the word that follows its depth.
_READ_PERCENT = {'': 50, 'read': 100, 'write': 0, 'scatter': 0}
_SEQUENTIAL = {'seqread': 100, 'seqwrite': 0}


@dataclasses.dataclass(frozen=True)
class Path:
    """One way from the initiator to a volume."""

    url: str
    #: The ids of the processes that carry its data, by their roles.
    processes: Mapping[str, int]
    #: Further options for the load generator.
    options: Mapping[str, object] = dataclasses.field(default_factory=dict)
    #: The file system on the volume, for loads of small files.
    files: small_files.Pool | None = None
    #: Opens the like way to a much larger volume, for a load that scatters.
    large: Callable[[], contextlib.AbstractContextManager['Path']] | None = (
        None
    )


@dataclasses.dataclass(frozen=True)
class Bed:
    """The paths that are compared, and what they share."""

    paths: Mapping[str, Path]
    #: The bytes of each volume that a load uses.
    span: int
    #: Shapes the links, as the part of a load after its @ says.
    shape: Callable[[str], None] | None = None
    #: Counts the bytes that have passed through the switch.
    switched: Callable[[], int] = lambda: 0


@dataclasses.dataclass(frozen=True)
class Sample:
    """One run of one load on one path."""

    round: int
    load: str
    path: str
    iops: float
    p50_us: float
    p99_us: float
    #: CPU time per I/O and peak PSS of the process in the middle.
    cpu_us: float
    pss_mib: float
    #: How many CPUs' worth of work other programs did meanwhile.
    noise: float
    #: Context switches per I/O of the process in the middle.
    switches: float = 0
    #: Bytes through the switch for each byte that was read or written.
    passes: float = 0
    #: CPU time per I/O of every process on the path.
    cpu_us_by_role: Mapping[str, float] = dataclasses.field(
        default_factory=dict
    )


@dataclasses.dataclass(frozen=True)
class _Meters:
    """Readings that only grow."""

    time: float
    cpu: Mapping[str, float]
    foreign_cpu: float
    switches: int
    switched: int


def _parse(load: str) -> tuple[str, int, str]:
    """Return a load's size, depth and kind."""
    size, depth, *kind = load.partition('@')[0].split(':')
    return size, int(depth), ''.join(kind)


def _context_switches(pid: int) -> int:
    total = 0
    for thread in psutil.Process(pid).threads():
        with contextlib.suppress(psutil.NoSuchProcess):
            total += sum(psutil.Process(thread.id).num_ctx_switches())
    return total


def _read_meters(bed: Bed, path: Path) -> _Meters:
    cpu = {role: harness.cpu_seconds(p) for role, p in path.processes.items()}
    machine = psutil.cpu_times()
    busy = machine.user + machine.nice + machine.system
    busy += machine.irq + machine.softirq + machine.steal
    middle = path.processes.get(MIDDLE)
    return _Meters(
        time=time.monotonic(),
        cpu=cpu,
        foreign_cpu=busy - sum(os.times()[:4]) - sum(cpu.values()),
        switches=_context_switches(middle) if middle else 0,
        switched=bed.switched(),
    )


def _pss_mib(path: Path) -> float:
    middle = path.processes.get(MIDDLE)
    return harness.pss(middle) / harness.MIB if middle else 0


def _drive(
    bed: Bed, path: Path, load: str, number: int, seconds: float
) -> tuple[harness.load.Report | small_files.Report, float]:
    """Return a load's report, and the PSS in the middle while it ran."""
    size, depth, kind = _parse(load)
    if path.files and size == 'files':
        return path.files.churn(depth, number, seconds), _pss_mib(path)
    # Random writes would leave nothing in sequence in a store.
    order = (
        {'sequential': True, 'start': bed.span} if kind in _SEQUENTIAL else {}
    )
    with harness.Load(
        path.url,
        size=size,
        depth=depth,
        read=(_READ_PERCENT | _SEQUENTIAL)[kind],
        seconds=seconds,
        seed=number,
        progress=False,
        **{'span': bed.span, **order, **path.options},
    ) as run:
        # Looking more often would take time from what is measured.
        time.sleep(seconds / 2)
        pss_mib = _pss_mib(path)
        time.sleep(seconds / 2)
        return run.result(), pss_mib


def _sample(
    bed: Bed, number: int, load: str, name: str, seconds: float
) -> Sample:
    with contextlib.ExitStack() as stack:
        path = bed.paths[name]
        if path.large and _parse(load)[2] == 'scatter':
            path = stack.enter_context(path.large())
        before = _read_meters(bed, path)
        report, pss_mib = _drive(bed, path, load, number, seconds)
        after = _read_meters(bed, path)
        pss_mib = max(pss_mib, _pss_mib(path))

    count = report.reads + report.writes
    payload = report.bytes_per_second * report.seconds
    cpu = {'initiator': report.cpu_seconds} | {
        role: after.cpu[role] - before.cpu[role] for role in path.processes
    }
    cpu_us = {role: used * 1e6 / count for role, used in cpu.items()}
    foreign = max(0, after.foreign_cpu - before.foreign_cpu)
    return Sample(
        round=number,
        load=load,
        path=name,
        iops=report.iops,
        p50_us=report.p50_us,
        p99_us=report.p99_us,
        cpu_us=cpu_us.get(MIDDLE, 0),
        pss_mib=pss_mib,
        noise=foreign / (after.time - before.time),
        switches=(after.switches - before.switches) / count,
        passes=(after.switched - before.switched) / payload,
        cpu_us_by_role=cpu_us,
    )


def rounds(
    bed: Bed, loads: Sequence[str], count: int, seconds: float
) -> Iterator[list[Sample]]:
    """Run every load on every path in each round, in a shuffled order.

    A load is SIZE:DEPTH, half random reads and half random writes, and then
    @LINKS if those are shaped. :read or :write after the depth leaves out the
    other half, and :scatter writes all over a large volume. :seqread and
    :seqwrite go through a second span in order. Or a load is files:N, with a
    commit after each N operations. The runs that are compared with each other
    follow one another, so that a slow spell of the machine hits them alike.
    """
    for path in bed.paths.values():
        # A path that returns wrong data has no speed worth reporting.
        harness.run_load(
            path.url,
            _WARM_UP_SECONDS,
            verify=True,
            span='1m',
            depth=8,
            **{**path.options, 'unique': False},
        )
    order = random.Random(0)
    for number in range(1, count + 1):
        samples = []
        for load in order.sample(loads, len(loads)):
            if bed.shape:
                bed.shape(load.partition('@')[2])
            samples += [
                _sample(bed, number, load, name, seconds)
                for name in order.sample(list(bed.paths), len(bed.paths))
            ]
        yield samples
