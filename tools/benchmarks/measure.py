"""Running the loads."""

from collections.abc import Iterator, Mapping, Sequence
import dataclasses
import os
import random
import time

import psutil

from benchmarks import paths
import harness

#: Each is SIZE:DEPTH, half random reads and half random writes.
LOADS = ['4k:1', '4k:32', '16k:32', '64k:1', '256k:1', '256k:8']

_WARM_UP_SECONDS = 0.2
_MEMORY_SAMPLE_SECONDS = 0.2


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


def _foreign_cpu_seconds() -> float:
    """CPU time used on this machine, but not by this process or its own."""
    machine = psutil.cpu_times()
    busy = machine.user + machine.nice + machine.system
    busy += machine.irq + machine.softirq + machine.steal
    servers = (child.cpu_times() for child in psutil.Process().children())
    ours = sum(os.times()[:4]) + sum(t.user + t.system for t in servers)
    return float(busy - ours)


def _sample(
    number: int, load: str, name: str, path: paths.Path, seconds: float
) -> Sample:
    size, depth = load.split(':')
    middle = path.middle
    cpu_before = middle.cpu_seconds() if middle else 0
    foreign_before, started = _foreign_cpu_seconds(), time.monotonic()
    pss = 0
    with harness.Load(
        path.url,
        size=size,
        depth=depth,
        span=paths.SPAN,
        seconds=seconds,
        seed=number,
        progress=False,
    ) as run:
        while run.process.running:
            time.sleep(min(_MEMORY_SAMPLE_SECONDS, seconds))
            pss = max(pss, middle.pss() if middle else 0)
        report = run.result()
    cpu = middle.cpu_seconds() - cpu_before if middle else 0
    foreign = max(0, _foreign_cpu_seconds() - foreign_before)
    return Sample(
        round=number,
        load=load,
        path=name,
        iops=report.iops,
        p50_us=report.p50_us,
        p99_us=report.p99_us,
        cpu_us=cpu * 1e6 / (report.reads + report.writes),
        pss_mib=pss / harness.MIB,
        noise=foreign / (time.monotonic() - started),
    )


def rounds(
    built: Mapping[str, paths.Path],
    loads: Sequence[str],
    count: int,
    seconds: float,
) -> Iterator[list[Sample]]:
    """Run every load on every path in each round, in a shuffled order.

    The runs that are compared with each other follow one another, so that a
    slow spell of the machine hits them alike.
    """
    for path in built.values():
        # A path that returns wrong data has no speed worth reporting.
        harness.run_load(
            path.url, _WARM_UP_SECONDS, verify=True, span='1m', depth=8
        )
    order = random.Random(0)
    for number in range(1, count + 1):
        yield [
            _sample(number, load, name, built[name], seconds)
            for load in order.sample(loads, len(loads))
            for name in order.sample(list(built), len(built))
        ]
