"""What dedup costs new data, what it saves, and the memory that it takes."""

from collections.abc import Iterator
import contextlib
import dataclasses
import hashlib
import pathlib
from typing import Any

from benchmarks import debian_roots
from benchmarks import indexing
from benchmarks import measure
from benchmarks import paths
import harness

MIB = harness.MIB
_BLOCK = 4096
_PORT = 3262

#: With the least memory, the filters have a few bits for each block, as they
#: have by default in a store of a TiB or more.
_SERVICES = {'dedup': 'dedup', 'starved': 'dedup,index-memory=64K'}
#: Overwriting needs room, since the old blocks are collected later.
_DISK = 3 * paths.SPAN

#: What is written before the memory is read.
_FILLED = 4096 * MIB
_SCATTERED_BLOCKS = 100_000
_BLOCKS_IN_A_TIB = (1 << 40) // _BLOCK
#: What grows with the store, for each block: see admin/dedup.rst.
_COLLECTOR_BITS, _FILTER_BITS = 3, 2
_FIXED_INDEX_MEMORY = 16 * MIB


def _format(bed: paths.Testbed, volume: harness.Target, service: str) -> None:
    with bed.middle.entered():
        url = bed.backend(volume)
        harness.run_relay('--format', f'--service={service}', url)


def _status(relay: harness.Relay) -> dict[str, Any]:
    return dict(relay.control('status')['services'][0])


# ---- Speed ----


@contextlib.contextmanager
def build() -> Iterator[measure.Bed]:
    """A relay with no service, and two with dedup, for data that is new."""
    with contextlib.ExitStack() as stack:
        bed = paths.Testbed(stack, {})
        relays = {
            'bare': stack.enter_context(
                bed.relay(bed.add_volume('bare'), _PORT)
            )
        }
        for port, (name, service) in enumerate(_SERVICES.items(), _PORT + 1):
            volume = bed.tgtd.add_target(name, _DISK)
            paths.fill(volume.path)
            _format(bed, volume, service)
            relay = bed.relay(volume, port, f'--service={service}')
            relays[name] = stack.enter_context(relay)
        built = {
            name: dataclasses.replace(
                bed.path(relay.url, relay.process), options={'unique': True}
            )
            for name, relay in relays.items()
        }
        with bed.initiator.entered():
            yield measure.Bed(built, paths.SPAN)
        for name in _SERVICES:
            if _status(relays[name])['shared_blocks']:
                raise harness.CommandFailed('the load repeated its data')


# ---- Space ----


def _count_blocks(image: pathlib.Path) -> tuple[int, int]:
    """Return how many are not all zeroes, and how many of those differ."""
    count, digests, zeroes = 0, set(), bytes(_BLOCK)
    with image.open('rb') as file:
        while block := file.read(_BLOCK):
            if block != zeroes:
                count += 1
                digests.add(hashlib.sha256(block).digest())
    return count, len(digests)


def _space_taken(image: pathlib.Path, service: str) -> int:
    """All that a thin disk has allocated: journal, map and index too."""
    size = image.stat().st_size
    with contextlib.ExitStack() as stack:
        bed = paths.Testbed(stack, {})
        volume = bed.tgtd.add_target('roots', size)
        _format(bed, volume, f'{service},size={size}')
        stack.enter_context(bed.initiator.entered())
        for action in (
            ('convert', '-n', '-W', '-f', 'raw', '-O', 'raw'),
            ('compare', '-f', 'raw', '-F', 'raw'),
        ):
            with bed.relay(volume, _PORT, f'--service={service}') as relay:
                harness.run('qemu-img', *action, image, relay.url, timeout=600)
        return volume.path.stat().st_blocks * 512


def space() -> dict[str, list[float]]:
    image = debian_roots.disk()
    non_zero, distinct = (n * _BLOCK for n in _count_blocks(image))
    found = {'data_mib': [non_zero / MIB], 'distinct_mib': [distinct / MIB]}
    for name, service in _SERVICES.items():
        taken = _space_taken(image, service)
        found[f'{name}_mib'] = [taken / MIB]
        found[f'{name}_over_distinct'] = [taken / distinct]
    return found


# ---- Memory ----


def _write(url: str, size: int, depth: int, count: int) -> None:
    options = {'read': 0, 'unique': True, 'seed': depth}
    with harness.Load(url, size=size, depth=depth, **options) as load:
        while load.wait_for_writes(1).writes < count:
            pass
        load.finish()


def memory() -> dict[str, list[float]]:
    """Fill the caches that have a fixed size, and add what grows.

    Writes all over a volume of 1 TiB fill the map's cache and the log, as a
    full store would. The figure for a TiB is not measured: it is that peak,
    and the most that the bitmaps and the filters may take then.
    """
    with contextlib.ExitStack() as stack:
        bed = paths.Testbed(stack, {})
        volume = bed.tgtd.add_target('large', 7 * 1024 * MIB)
        _format(bed, volume, 'dedup,size=1T')
        stack.enter_context(bed.initiator.entered())
        with bed.relay(volume, _PORT, '--service=dedup') as relay:
            _write(relay.url, 256 << 10, 8, _FILLED // (256 << 10))
            _write(relay.url, _BLOCK, 32, _SCATTERED_BLOCKS)
            status = _status(relay)
            _, peak = indexing.resident(relay)
    growth = (_COLLECTOR_BITS + _FILTER_BITS) * _BLOCKS_IN_A_TIB // 8
    unfilled = max(_FIXED_INDEX_MEMORY - status['index_memory'], 0)
    return {
        'stored_gib': [status['bytes_used'] / 1024 / MIB],
        'peak_rss_mib': [peak / MIB],
        'computed_mib_for_each_further_tib': [growth / MIB],
        'extrapolated_mib_at_1_tib': [(peak + unfilled + growth) / MIB],
    }
