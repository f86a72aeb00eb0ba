"""Ten clones of one base are read at once, and the members count the bytes."""

import collections
import concurrent.futures
import contextlib
import itertools
import os
import pathlib
import secrets
import statistics
import tempfile
import time

from benchmarks import dispersal
from benchmarks import insights
from benchmarks import report
from benchmarks import results
import harness

MIB = harness.MIB
_BASE = 64 * MIB
_CLONES = [f'clone{number}' for number in range(10)]
_MEMBERS = 4
_FIRST_PORT = 3500

#: The cache's options. It has room for one base, and not for two.
_CACHES = {
    'no cache': None,
    'lru': f'size={3 * _BASE // 2},policy=lru',
    'insight': f'size={3 * _BASE // 2},policy=insight',
}


def _store(members: list[harness.SpinningDisk]) -> str:
    others = (f'member={member.url}' for member in members[1:])
    return ','.join(['--service=disperse', f'size={_BASE}', *others])


def _make_clones(
    members: list[harness.SpinningDisk], base: pathlib.Path
) -> None:
    base.write_bytes(os.urandom(_BASE))
    harness.run_relay('--format', _store(members), members[0].url)
    with harness.Relay(members[0].url, base.parent, _store(members)) as relay:
        harness.run(
            *('qemu-img', 'convert', '-n', '-f', 'raw', '-O', 'raw'),
            *(base, relay.url),
        )
        dispersal.command(relay, 'snapshot base')
        for name in _CLONES:
            dispersal.command(relay, f'clone {name} base')


def _export(relay: harness.Relay) -> list[str]:
    secret = secrets.token_hex(8)
    orders = [
        {
            'service': 'disperse',
            'version': name,
            'listen': f'127.0.0.1:{port}',
            'accounts': [{'name': name, 'secret': secret}],
        }
        for port, name in enumerate(_CLONES, _FIRST_PORT)
    ]
    reply = relay.control('set-exports', exports=orders)
    if not reply['ok']:
        raise harness.CommandFailed(f'cannot export: {reply["error"]}')
    return [
        f'iscsi://{e["version"]}%{secret}@{e["listen"]}/{e["target"]}/1'
        for e in reply['exports']
    ]


def _run(
    members: list[harness.SpinningDisk],
    base: pathlib.Path,
    cache: str | None,
    is_delayed: bool,
) -> dict[str, float]:
    """A new relay has an empty cache. Each reader checks all that it gets."""

    def read(url: str) -> None:
        harness.run('qemu-img', 'compare', '-f', 'raw', '-F', 'raw', base, url)

    def served() -> int:
        return sum(member.counters().bytes_read for member in members)

    stack = [_store(members)]
    if cache:
        stack.insert(0, f'--service=cache,file={base.parent}/cache,{cache}')
    with (
        harness.Relay(members[0].url, base.parent, *stack) as relay,
        concurrent.futures.ThreadPoolExecutor(len(_CLONES)) as readers,
    ):
        urls = _export(relay)
        for member in members:
            member.delayed = is_delayed
        before, start = served(), time.monotonic()
        list(readers.map(read, urls))
        seconds, served_bytes = time.monotonic() - start, served() - before
        for member in members:
            member.delayed = False
    return {
        'seconds': seconds,
        'mib': served_bytes / MIB,
        'bases': served_bytes / _BASE,
    }


def measure(rounds: int) -> dict[str, list[float]]:
    found = collections.defaultdict[str, list[float]](list)
    with contextlib.ExitStack() as stack:
        directory = pathlib.Path(
            stack.enter_context(
                tempfile.TemporaryDirectory(prefix='bench-', dir='/dev/shm')
            )
        )
        stack.enter_context(harness.private_network())
        disks = stack.enter_context(harness.SpinningDisks(directory))
        members = [
            disks.add_disk(f'member{number}', _BASE, delayed=False)
            for number in range(_MEMBERS)
        ]
        _make_clones(members, base := directory / 'base')
        for _, disk, name in itertools.product(
            range(rounds), insights.DISKS, _CACHES
        ):
            run = _run(members, base, _CACHES[name], insights.DISKS[disk])
            for key, value in run.items():
                found[f'{disk}: {name} {key}'].append(value)
    return dict(found)


def table(found: results.Results) -> str:
    figures = {
        'MiB that the members served': 'mib',
        'times the base': 'bases',
        'seconds': 'seconds',
    }

    def cell(row: str, name: str) -> str:
        disk, _, label = row.partition(': ')
        values = found.extras[f'{disk}: {name} {figures[label]}']
        return f'{statistics.median(values):,.2f}'

    return report.table(
        f'Ten clones of a base of {_BASE // MIB} MiB, read at once (median)',
        [f'{disk}: {label}' for disk in insights.DISKS for label in figures],
        list(_CACHES),
        cell,
    )
