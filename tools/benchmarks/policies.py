"""A guest's work behind each of the cache's policies, on each kind of disk.

Every run has a new volume and a new relay, and so an empty cache.
"""

import collections
from collections.abc import Callable, Iterator, Mapping, Sequence
import contextlib
import dataclasses
import itertools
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
from harness import guest as guests

POLICIES = 'lru', 'insight'
_VOLUME = 4096 * harness.MIB

#: Each of these costs an emulated guest far more than a real one, and has no
#: bearing on what it asks of a disk.
_KERNEL_ARGUMENTS = (
    'init_on_alloc=0 hardened_usercopy=off randomize_kstack_offset=off '
    'apparmor=0 audit=0 psi=0 nohz=off highres=off'
)
#: Without KVM, an ioeventfd only hands each request to another thread.
_QEMU_OPTIONS = '-global', 'virtio-blk-pci.ioeventfd=off'

Figures = dict[str, float]


@dataclasses.dataclass(frozen=True)
class Volume:
    """It is at /mnt in the guest, and undelayed unless it is being timed."""

    guest: emulated.Guest
    relay: harness.Relay
    disk: harness.SpinningDisk
    is_delayed: bool

    def time(self, command: str, warm_up: str) -> tuple[str, Figures]:
        """Give what a command prints, and what it costs.

        :param warm_up: loads the program again after the guest's caches have
            been dropped, and leaves the volume alone.
        """
        self.guest.run(f'sync; echo 3 >/proc/sys/vm/drop_caches; {warm_up}')
        before, counters = self._cache(), self.disk.counters()
        cpu = self._cpu_seconds()
        self.disk.delayed, start = self.is_delayed, time.monotonic()
        printed = self.guest.run(command)
        seconds, self.disk.delayed = time.monotonic() - start, False
        after, done = self._cache(), self.disk.counters() - counters
        hits, misses = (after[k] - before[k] for k in ('hits', 'misses'))
        return printed.strip(), {
            'seconds': seconds,
            'busy_seconds': done.busy_ns / 1e9,
            **{k: used - cpu[k] for k, used in self._cpu_seconds().items()},
            'seeks': done.seeks,
            'short_seeks': done.short_seeks,
            'hit_percent': 100 * hits / (hits + misses),
        }

    def _cpu_seconds(self) -> Figures:
        return {
            'qemu_seconds': self.guest.process.cpu_seconds(),
            'relay_seconds': self.relay.process.cpu_seconds(),
        }

    def _cache(self) -> dict[str, Any]:
        return dict(self.relay.control('status')['services'][-1])


def boot(files: guests.Files | None = None) -> emulated.Guest:
    return emulated.Guest(
        files, options=_QEMU_OPTIONS, kernel_arguments=_KERNEL_ARGUMENTS
    )


@contextlib.contextmanager
def mounted(
    guest: emulated.Guest,
    directory: pathlib.Path,
    is_delayed: bool,
    *services: str,
) -> Iterator[Volume]:
    """Make an ext4 volume, behind a relay with these services."""
    with (
        tempfile.TemporaryDirectory(dir=directory) as name,
        harness.SpinningDisks(scratch := pathlib.Path(name)) as disks,
    ):
        disk = disks.add_disk('disk', _VOLUME, delayed=False)
        # Else the guest would zero the tables of inodes in the background.
        eager = '-Elazy_itable_init=0,lazy_journal_init=0'
        harness.run('mkfs.ext4', '-qF', eager, disk.target.path)
        stack = (f'--service={service}' for service in services)
        with (
            harness.Relay(disk.url, scratch, *stack) as relay,
            guest.disk(relay.url) as device,
        ):
            guest.run(f'mount -t ext4 -o noatime {device} /mnt')
            yield Volume(guest, relay, disk, is_delayed)
            guest.run('umount /mnt')


def compare(
    guest: emulated.Guest,
    rounds: int,
    jobs: Mapping[str, Callable[[Volume], Figures]],
    size: int,
    insight: str = 'insight',
) -> dict[str, list[float]]:
    """Run each job in each way, with a cache of this size.

    The undelayed disk has no target, and so only the first round.

    :param insight: the service, with its options, that ``lru`` goes without.
    """
    found = collections.defaultdict[str, list[float]](list)
    with tempfile.TemporaryDirectory(prefix='bench-') as scratch:
        cache = f'cache,file={scratch}/cache,size={size}'
        stacks = {'lru': [f'{cache},policy=lru'], 'insight': [insight, cache]}
        for case in itertools.product(range(rounds), jobs, insights.DISKS):
            number, job, disk = case
            if number and not insights.DISKS[disk]:
                continue
            for policy in random.Random(str(case)).sample(POLICIES, 2):
                with mounted(
                    guest,
                    pathlib.Path(scratch),
                    insights.DISKS[disk],
                    *stacks[policy],
                ) as volume:
                    run = jobs[job](volume)
                print(f'{job}, {disk}, {policy}: {run}', file=sys.stderr)
                for key, value in run.items():
                    found[f'{job}, {disk}: {policy} {key}'].append(value)
    return dict(found)


# ---- Results ----


def _cases(jobs: Sequence[str]) -> list[str]:
    return [f'{job}, {disk}' for job in jobs for disk in insights.DISKS]


def table(found: results.Results, jobs: Sequence[str], sky: str) -> str:
    columns = {
        'seconds': ('seconds', ',.2f'),
        'disk busy, s': ('busy_seconds', ',.2f'),
        'QEMU, CPU s': ('qemu_seconds', ',.2f'),
        'relay, CPU s': ('relay_seconds', ',.2f'),
        'seeks': ('seeks', ',.0f'),
        'short seeks': ('short_seeks', ',.0f'),
        'hits, %': ('hit_percent', '.1f'),
    }

    def median(row: str, column: str) -> str:
        key, form = columns[column]
        return format(statistics.median(found.extras[f'{row} {key}']), form)

    rows = [f'{case}: {each}' for case in _cases(jobs) for each in POLICIES]
    return '\n\n'.join(
        [
            report.table('Medians', rows, list(columns), median),
            'An undelayed disk counts the time that it would have been busy.',
            report.table(
                f'Times as fast as lru (Sky: {sky})',
                _cases(jobs),
                ['median (range)'],
                lambda case, _: report.spread(
                    insights.speedups(found, case, *POLICIES)
                ),
            ),
        ]
    )


def plot(found: results.Results, jobs: Sequence[str]) -> figure.Figure:
    cases = _cases(jobs)
    page = figure.Figure((2 * len(cases) + 1, 3.5), layout='constrained')
    panels = page.subplots(1, len(cases), sharey=True)
    for panel, case in zip(panels, cases, strict=True):
        insights.bars(panel, found, case, POLICIES)
        panel.set_title(case.replace(', ', '\n'))
    page.supylabel('Seconds')
    return page
