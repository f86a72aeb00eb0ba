"""What the tap costs real programs, in CPU time and memory.

One guest has the tap, and a relay that matches its checksums. The other has no
plugin, and a relay with insights off. The speed of an emulator varies with
whatever else the machine does, by more than the tap costs. So both run each
program at the same time on one CPU, and meet the same conditions.
"""

import collections
from collections.abc import Iterator
import concurrent.futures
import contextlib
import dataclasses
import os
import pathlib
import re
import statistics
import tempfile

from benchmarks import misclassified
from benchmarks import report
from benchmarks import results
from benchmarks import targets
import harness
from harness import emulated
from harness import referee
from harness import spindle

_DATABASE = """\
pragma cache_size = 100;
create table t (id integer primary key, key integer, text);
with recursive n(i) as (select 1 union all select i + 1 from n limit 30000)
    insert into t select i, i * 7919 % 30011, printf('%200d', i) from n;
create index by_key on t (key);
select sum(length(b.text)) from t as a join t as b on a.id = b.key;
"""
_PREPARE = """\
tar -C /usr/lib -cf /mnt/tree.tar python3.11 x86_64-linux-gnu/{gconv,perl-base}
/job/ways make /mnt/large 100000000
/job/ways make /mnt/plain 30000000
mkdir /mnt/tree
"""
#: Each starts with nothing in the guest's cache, and ends with a sync.
_PROGRAMS = {
    'tar': 'tar -C tree -xf tree.tar',
    'grep': 'grep -rc import tree >/dev/null',
    'sqlite3': 'sqlite3 database </job/database.sql',
    'cp': 'cp large copy',
    'gpg': 'gpg --batch -q --passphrase x --s2k-count 1024 -z0 -c plain',
    'mail': misclassified.MAIL.format(rounds=10),
}
_DISKS = {'simulated disk': True, 'undelayed': False}
_MEMORY = 'MB more memory'
_LIMITS = 5, 33


@dataclasses.dataclass(frozen=True)
class _Side:
    guest: emulated.Guest
    relay: harness.Relay
    disk: spindle.SpinningDisk

    def cpu_seconds(self) -> float:
        parts = self.guest.process, self.relay.process
        return sum(part.cpu_seconds() for part in parts)

    def peak_bytes(self) -> int:
        total = 0
        for part in self.guest.process, self.relay.process:
            status = pathlib.Path(f'/proc/{part.pid}/status').read_text()
            total += 1024 * int(re.findall(r'VmHWM:\s+(\d+)', status)[0])
        return total

    def time(self, command: str) -> float:
        self.guest.run('sync; echo 3 >/proc/sys/vm/drop_caches')
        start = self.cpu_seconds()
        self.guest.run(f'cd /mnt; {command}; sync')
        return self.cpu_seconds() - start


def _start(
    stack: contextlib.ExitStack, directory: pathlib.Path, tapped: bool
) -> _Side:
    directory.mkdir()
    socket = directory / 'tap'
    insight = f'insight,tap={socket}' if tapped else 'insight,source=off'
    stack.enter_context(harness.private_network())
    disks = stack.enter_context(harness.SpinningDisks(directory))
    disk = disks.add_disk('disk', 1024 * harness.MIB, delayed=False)
    harness.run('mkfs.ext4', '-qF', '-Elazy_itable_init=0', disk.target.path)
    relay = harness.Relay(disk.url, directory, '--service', insight)
    stack.enter_context(relay)
    guest = emulated.Guest(
        {'database.sql': _DATABASE, **referee.programs()},
        f'socket={socket}' if tapped else None,
        memory='512M',
        # Both then hold all their memory, and have it laid out alike.
        options=['-mem-prealloc'],
        kernel_arguments='nokaslr norandmaps',
    )
    stack.enter_context(guest)
    device = stack.enter_context(guest.disk(relay.url))
    guest.run(f'mount -t ext4 {device} /mnt')
    stack.callback(guest.run, 'umount /mnt')
    guest.run(_PREPARE)
    return _Side(guest, relay, disk)


@contextlib.contextmanager
def _on_one_cpu() -> Iterator[None]:
    cpus = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(cpus)})  # Children inherit it.
    try:
        yield
    finally:
        os.sched_setaffinity(0, cpus)


def _round(disk: str) -> Iterator[tuple[str, float]]:
    with (
        tempfile.TemporaryDirectory(prefix='bench-') as scratch,
        contextlib.ExitStack() as stack,
        concurrent.futures.ThreadPoolExecutor() as pool,
    ):
        with _on_one_cpu():
            sides = off, on = [
                _start(stack, pathlib.Path(scratch, name), name == 'on')
                for name in ('off', 'on')
            ]
        off.disk.delayed = on.disk.delayed = _DISKS[disk]
        for name, command in _PROGRAMS.items():
            without, with_tap = pool.map(_Side.time, sides, [command] * 2)
            yield f'{name}, {disk}: seconds without', without
            yield f'{name}, {disk}: seconds with', with_tap
        status = on.relay.control('status')['insight']
        if not status['tap_matched'] or status['tap_lost']:
            raise harness.CommandFailed(f'the tap did not work: {status}')
        yield _MEMORY, (on.peak_bytes() - off.peak_bytes()) / 1e6


def measure(rounds: int) -> dict[str, list[float]]:
    emulated.prepare()
    found: dict[str, list[float]] = collections.defaultdict(list)
    for disk in rounds * list(_DISKS):
        for name, value in _round(disk):
            found[name].append(value)
    return found


def _percents(found: results.Results, program: str, disk: str) -> list[float]:
    pairs = zip(
        found.extras[f'{program}, {disk}: seconds with'],
        found.extras[f'{program}, {disk}: seconds without'],
        strict=True,
    )
    return [100 * (with_tap / without - 1) for with_tap, without in pairs]


def table(found: results.Results) -> str:
    def cell(program: str, disk: str) -> str:
        base = found.extras[f'{program}, {disk}: seconds without']
        more = _percents(found, program, disk)
        return (
            f'{statistics.median(base):.1f} s {statistics.median(more):+.1f}% '
            f'({min(more):+.1f} to {max(more):+.1f})'
        )

    title = 'CPU time of QEMU and the relay, and what the tap adds'
    return report.table(title, list(_PROGRAMS), list(_DISKS), cell)


def checks(found: results.Results) -> Iterator[targets.Check]:
    percent, megabytes = _LIMITS
    for program in _PROGRAMS:
        more = statistics.median(
            one for disk in _DISKS for one in _percents(found, program, disk)
        )
        yield targets.Check(
            f'{program}: percent more CPU time with the tap < {percent}',
            more,
            more < percent,
        )
    memory = max(found.extras[_MEMORY])
    yield targets.Check(
        f'{_MEMORY} with the tap <= {megabytes}', memory, memory <= megabytes
    )
