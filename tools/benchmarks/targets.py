"""The speeds that StorM must reach, and the loads that they are set for."""

from collections.abc import Iterator
import dataclasses
import statistics

from benchmarks import results

RELAY_LOADS = ['4k:1', '4k:32', '16k:32', '64k:1', '256k:1', '256k:8']

#: What a whole chain is held against, on each link.
CHAIN_BASELINES = {'256k:8@250mbit': 'direct', '256k:8@1gbit': 'tcp-hop'}

#: The share of the bare relay's speed that the monitor must keep.
MONITOR_SHARES = {
    '4k:1': 0.95,
    '4k:32': 0.95,
    '256k:8': 0.95,
    'files:1': 0.9,
    'files:100': 0.9,
}
#: How many files the targets for indexing are set for.
FILES = 1_000_000

#: What each store can carry, in each direction.
STORE_RATE = '200mbit'
#: How many times one store's speed three copies must reach.
REPLICATE_SHARES = {
    f'{size}:32:{kind}@{STORE_RATE}': share
    for kind, share in (('read', 2.7), ('write', 0.95))
    for size in ('4k', '256k')
}

#: The baseline of each load on disperse, and the share of it to keep.
DISPERSE_SHARES = {
    '256k:8:seqread@1gbit': ('direct', 0.95),
    '256k:8:seqwrite@1gbit': ('direct', 0.95),
    '4k:32@1gbit': ('bare', 0.8),
}
SNAPSHOT_COUNTS = (1, 10, 100)

#: The share of the bare relay's speed that dedup must keep for new data.
DEDUP_SHARES = {'4k:32:write': 0.7, '256k:8:write': 0.6}

_TIMES_QEMU = {'4k:32': 1.8, '256k:8': 3.0}


@dataclasses.dataclass(frozen=True)
class Check:
    target: str
    measured: float
    met: bool


def _at_least(what: str, measured: float, limit: float) -> Check:
    return Check(f'{what} >= {limit:g}', measured, measured >= limit)


def _at_most(what: str, measured: float, limit: float) -> Check:
    return Check(f'{what} <= {limit:g}', measured, measured <= limit)


def _against_haproxy(found: results.Results) -> Iterator[Check]:
    shares = {x: found.share('relay', 'haproxy', x) for x in found.loads}
    mean = statistics.geometric_mean(shares.values())
    yield _at_least('geometric mean of relay / haproxy', mean, 1)
    for load, share in shares.items():
        yield _at_least(f'{load} relay / haproxy', share, 0.9)
    for load in found.loads:
        p99 = found.share('relay', 'haproxy', load, 'p99_us')
        yield _at_most(f'{load} p99 of relay / haproxy', p99, 1.2)


def relay(found: results.Results) -> Iterator[Check]:
    """Judge what the chosen paths and loads allow."""
    if 'relay' not in found.paths:
        return
    if 'haproxy' in found.paths:
        yield from _against_haproxy(found)
    for load in found.loads if 'qemu' in found.paths else ():
        share = found.share('relay', 'qemu', load)
        yield _at_least(
            f'{load} relay / qemu', share, _TIMES_QEMU.get(load, 1)
        )
    pss = max(s.pss_mib for s in found.samples if s.path == 'relay')
    yield _at_most('peak PSS of the relay in MiB', pss, 64)


def chain(found: results.Results) -> Iterator[Check]:
    for load, baseline in CHAIN_BASELINES.items():
        share = found.share('chain', baseline, load)
        yield _at_least(f'{load} chain / {baseline}', share, 0.95)


def monitor(found: results.Results) -> Iterator[Check]:
    for load, limit in MONITOR_SHARES.items():
        share = found.share('monitor', 'bare', load)
        yield _at_least(f'{load} monitor / bare', share, limit)
    extras = found.extras
    if extras['files'][0] == FILES:
        seconds = statistics.median(extras['index_seconds'])
        yield _at_most(f'seconds to index {FILES:,} files', seconds, 5)
        memory = statistics.median(extras['bytes_per_file'])
        yield _at_most('bytes of memory for each', memory, 200)
    delay = max(extras['alert_seconds'])
    yield _at_most('longest delay of an alert in seconds', delay, 1)


def replicate(found: results.Results) -> Iterator[Check]:
    for path in 'state', 'witnesses':
        for load, limit in REPLICATE_SHARES.items():
            share = found.share(path, 'one', load)
            yield _at_least(f'{load} {path} / one', share, limit)
        pause = max(found.extras[f'pause_seconds_{path}'])
        yield _at_most(f'longest pause in seconds, {path}', pause, 1)


def disperse(found: results.Results) -> Iterator[Check]:
    for load, (baseline, limit) in DISPERSE_SHARES.items():
        share = found.share('disperse', baseline, load)
        yield _at_least(f'{load} disperse / {baseline}', share, limit)


def snapshots(found: results.Results) -> Iterator[Check]:
    for load in found.loads:
        for count in SNAPSHOT_COUNTS:
            ratio = found.share('store-0', f'store-{count}', load)
            yield _at_most(f'{load} latency, {count} snapshots', ratio, 1.1)


def leakage(found: results.Results) -> Iterator[Check]:
    [differing] = found.extras['files_that_differ']
    yield _at_most('files that a search places otherwise', differing, 0)
    for unit in 'bytes', 'files':
        both = found.extras[unit], found.extras[f'model_{unit}']
        gap = max(abs(a - b) / (b or 1) for a, b in zip(*both, strict=True))
        yield _at_most(f'widest gap from the model, in {unit}', gap, 0.1)


def dedup(found: results.Results) -> Iterator[Check]:
    for load, limit in DEDUP_SHARES.items():
        share = found.share('dedup', 'bare', load)
        yield _at_least(f'{load} dedup / bare', share, limit)


def clones(found: results.Results) -> Iterator[Check]:
    for disk in 'simulated', 'undelayed':
        times = max(found.extras[f'{disk}: insight bases'])
        yield _at_most(f'reads of the base by ten clones, {disk}', times, 1.1)


def dedup_space(found: results.Results) -> Iterator[Check]:
    [ratio] = found.extras['dedup_over_distinct']
    yield _at_most('space taken / distinct blocks', ratio, 1.1)


def dedup_memory(found: results.Results) -> Iterator[Check]:
    [memory] = found.extras['extrapolated_mib_at_1_tib']
    yield _at_most('MiB of memory at 1 TiB, extrapolated', memory, 256)
