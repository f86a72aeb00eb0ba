"""cp and gpg of a large file on dedup, whose index is mostly on the disk.

Each run has a new relay, so that no fingerprint is left in memory from the run
before, and a new mount, so that the guest has nothing cached.
"""

import collections
import contextlib
import dataclasses
import itertools
import os
import pathlib
import random
import statistics
import sys
import tempfile
import time
from typing import Any

from matplotlib import figure

from benchmarks import insights
from benchmarks import report
from benchmarks import results
import harness
from harness import emulated

MIB = harness.MIB
_BLOCK = 4096
_FILE_SYSTEM = 1024 * MIB
#: Other data that the store has. With it, 1% of the index is over the least
#: that index-memory= takes.
_BALLAST = 1280 * MIB
_PERCENTS = (1, 10)
_SOURCES = ('off', 'view', 'tap')

_GPG = (
    'gpg --batch --quiet --pinentry-mode=loopback --no-symkey-cache '
    '--passphrase=benchmark --s2k-count=65536 --compress-algo=none'
)


@dataclasses.dataclass(frozen=True)
class _Job:
    #: Each has the file in $1, and its result in /mnt/result.
    command: str
    check: str
    #: The file's size, by whether the disk is delayed. A search for each block
    #: makes the baseline take over two seconds for each MiB of a copy.
    mib: dict[bool, int]
    published: str


_JOBS = {
    'cp': _Job(
        'cp $1 /mnt/result',
        'cmp $1 /mnt/result',
        {True: 12, False: 256},
        '5.5 to 8.3',
    ),
    'gpg': _Job(
        f'{_GPG} --symmetric --output=/mnt/result $1',
        f'{_GPG} --decrypt /mnt/result | cmp $1',
        {True: 12, False: 12},
        '4.5 to 18.7',
    ),
}
_CASES = list(itertools.product(insights.DISKS, _JOBS, _PERCENTS))


def _name(disk: str, job: str, percent: int) -> str:
    return f'{job}, {percent}%, {disk}'


def _status(relay: harness.Relay) -> dict[str, Any]:
    return dict(relay.control('status')['services'][-1])


# ---- The store ----


def _make_file_system(directory: pathlib.Path) -> pathlib.Path:
    image, files = directory / 'ext4', directory / 'files'
    files.mkdir()
    for mib in {mib for job in _JOBS.values() for mib in job.mib.values()}:
        (files / str(mib)).write_bytes(os.urandom(mib * MIB))
    harness.run(
        *('mke2fs', '-qt', 'ext4', '-b', _BLOCK, '-d', files),
        *('-E', 'lazy_itable_init=0,lazy_journal_init=0'),
        *(image, _FILE_SYSTEM // _BLOCK),
    )
    return image


def _fill(disk: harness.SpinningDisk, directory: pathlib.Path) -> int:
    """Return the bytes of the index."""
    service = f'--service=dedup,size={_FILE_SYSTEM + _BALLAST}'
    harness.run_relay('--format', service, disk.url)
    stack = '--service=insight,source=off', service
    with harness.Relay(disk.url, directory, *stack) as relay:
        with tempfile.TemporaryDirectory(dir=directory) as scratch:
            image = _make_file_system(pathlib.Path(scratch))
            harness.run(
                *('qemu-img', 'convert', '-n', '--target-is-zero'),
                *('-f', 'raw', '-O', 'raw', image, relay.url),
                timeout=600,
            )
        options = {'read': 0, 'unique': True, 'sequential': True, 'depth': 4}
        with harness.Load(
            relay.url, size=MIB, start=_FILE_SYSTEM, **options
        ) as load:
            while load.wait_for_writes(1).writes < _BALLAST // MIB:
                pass
            load.finish()
    with harness.Relay(disk.url, directory, *stack) as relay:
        return int(_status(relay)['index_bytes'])


def _wait_idle(disk: harness.SpinningDisk) -> None:
    """Wait out what follows a start, until only the lease is being read."""

    def is_idle() -> bool:
        before = disk.counters()
        time.sleep(1.2)  # A store counts as idle after a second.
        done = disk.counters() - before
        return not done.writes and done.reads < 5

    harness.wait_for(is_idle, 'the store is idle')


# ---- Runs ----


@dataclasses.dataclass(frozen=True)
class _Bed:
    directory: pathlib.Path
    disk: harness.SpinningDisk
    index_bytes: int
    #: By the source of classes. Only the tap's runs pay for the tap.
    guests: dict[str, emulated.Guest]


def _run(
    bed: _Bed, job: _Job, is_delayed: bool, percent: int, source: str
) -> dict[str, float]:
    guest, blocks = bed.guests[source], job.mib[is_delayed] * MIB // _BLOCK
    file = f'set /mnt/{job.mib[is_delayed]}'
    insight = (
        f'tap={bed.directory}/tap' if source == 'tap' else f'source={source}'
    )
    with (
        harness.Relay(
            bed.disk.url,
            bed.directory,
            f'--service=insight,{insight}',
            f'--service=dedup,index-memory={bed.index_bytes * percent // 100}',
        ) as relay,
        guest.disk(relay.url) as device,
    ):
        guest.run(f'mount -o noatime,discard {device} /mnt')
        if source == 'tap':
            insights.wait_for_tap(guest, relay)
        _wait_idle(bed.disk)

        status, counters = _status(relay), bed.disk.counters()
        bed.disk.delayed, start = is_delayed, time.monotonic()
        guest.run(f'{file}; {job.command}; sync -f /mnt', timeout=1800)
        seconds, bed.disk.delayed = time.monotonic() - start, False
        after, done = _status(relay), bed.disk.counters() - counters

        guest.run(
            f'echo 3 >/proc/sys/vm/drop_caches; {file}; {job.check}; '
            'rm /mnt/result; umount /mnt'
        )
    return {
        'seconds': seconds,
        'seeks': done.seeks,
        'index_reads': after['index_reads'] - status['index_reads'],
        **{
            f'{kind}_percent': 100
            * (after[f'{kind}_blocks'] - status[f'{kind}_blocks'])
            / blocks
            for kind in ('shared', 'retraced', 'skipped')
        },
    }


def measure(rounds: int) -> dict[str, list[float]]:
    found = collections.defaultdict[str, list[float]](list)
    emulated.prepare()
    emulated.tap_build()
    with contextlib.ExitStack() as stack:
        directory = pathlib.Path(
            stack.enter_context(
                tempfile.TemporaryDirectory(prefix='bench-', dir='/dev/shm')
            )
        )
        stack.enter_context(harness.private_network())
        disks = stack.enter_context(harness.SpinningDisks(directory))
        disk = disks.add_disk('store', 3072 * MIB, delayed=False)
        index_bytes = _fill(disk, directory)
        found['index_mib'].append(index_bytes / MIB)
        plain, tapped = (
            stack.enter_context(emulated.Guest(tap=tap))
            for tap in (None, f'socket={directory}/tap,volume=/mnt')
        )
        guests = {'off': plain, 'view': plain, 'tap': tapped}
        bed = _Bed(directory, disk, index_bytes, guests)
        # So that no run pays for translating the programs, or reading them.
        for source, job in itertools.product(('off', 'tap'), _JOBS.values()):
            guests[source].run(
                'mount -t tmpfs none /mnt; head -c 1M /dev/urandom >/mnt/a; '
                f'set /mnt/a; {job.command}; umount /mnt'
            )
        for number, case in itertools.product(range(rounds), _CASES):
            kind, name, percent = case
            order = random.Random(f'{number} {case}').sample(_SOURCES, 3)
            for source in order:
                run = _run(
                    bed, _JOBS[name], insights.DISKS[kind], percent, source
                )
                print(f'{_name(*case)}, {source}: {run}', file=sys.stderr)
                for key, value in run.items():
                    found[f'{_name(*case)}: {source} {key}'].append(value)
    return dict(found)


# ---- Results ----


def table(found: results.Results) -> str:
    cases = [_name(*case) for case in _CASES]

    def medians(title: str, key: str, form: str) -> str:
        return report.table(
            f'{title} (median)',
            cases,
            _SOURCES,
            lambda case, source: format(
                statistics.median(found.extras[f'{case}: {source} {key}']),
                form,
            ),
        )

    def speedup(case: str, source: str) -> str:
        if source == 'Sky':
            return _JOBS[case.partition(',')[0]].published
        return report.spread(insights.speedups(found, case, 'off', source))

    [index] = found.extras['index_mib']
    return '\n\n'.join(
        [
            f'The index has {index:.1f} MiB, of which 1% or 10% is in memory.',
            medians('Seconds', 'seconds', ',.2f'),
            medians('Seeks', 'seeks', ',.0f'),
            medians('Pages of the index read', 'index_reads', ',.0f'),
            medians('Blocks shared, % of the file', 'shared_percent', '.1f'),
            medians('Found by the read, %', 'retraced_percent', '.1f'),
            medians('Kept out of the index, %', 'skipped_percent', '.1f'),
            report.table(
                'Times as fast as with insights off: median (range)',
                cases,
                ['view', 'tap', 'Sky'],
                speedup,
            ),
        ]
    )


def plot(found: results.Results) -> figure.Figure:
    page = figure.Figure(figsize=(10, 5.5), layout='constrained')
    panels = page.subplots(
        len(insights.DISKS), len(_CASES) // len(insights.DISKS)
    ).flat
    for panel, case in zip(panels, _CASES, strict=True):
        insights.bars(panel, found, _name(*case), _SOURCES)
        panel.set_title(_name(*case))
    page.supxlabel('Source of classes')
    page.supylabel('Seconds')
    return page
