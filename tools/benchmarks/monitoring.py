"""What the monitor costs a mounted file system, and how soon it alerts."""

from collections.abc import Iterator
import contextlib
import dataclasses
import os
import pathlib
import random
import time

from benchmarks import chains
from benchmarks import measure
from benchmarks import paths
from benchmarks import small_files
import harness

_SERVICES = {'bare': [], 'monitor': ['--service=monitor,watch=/']}
_BLOCK = 4096
_POLL_SECONDS = 0.02


def _make_volume(bed: paths.Testbed, name: str) -> tuple[harness.Target, int]:
    """Return ext4 with one large file, and where that starts on the volume."""
    volume = bed.tgtd.add_target(name, 4 * paths.SPAN)
    paths.fill(volume.path)
    tree = bed.directory / f'{name}-tree'
    tree.mkdir()
    (tree / 'database').write_bytes(b'a row of text.\r\n' * (paths.SPAN // 16))
    # With all metadata at the start, the file is in one piece.
    harness.run(
        *('mke2fs', '-qF', '-t', 'ext4', '-b', _BLOCK, '-O', 'sparse_super2'),
        *('-E', 'nodiscard,num_backup_sb=0,packed_meta_blocks=1'),
        *('-d', tree, volume.path),
    )
    (tree / 'database').unlink()
    listing = harness.run('debugfs', '-R', 'blocks /database', volume.path)
    blocks = [int(block) for block in listing.stdout.split()]
    if blocks != list(range(blocks[0], blocks[0] + paths.SPAN // _BLOCK)):
        raise harness.CommandFailed('mke2fs laid the large file in pieces')
    return volume, blocks[0] * _BLOCK


def _require_sight(relay: harness.Relay) -> None:
    """A monitor that has stopped looking has no speed worth reporting."""
    [status] = relay.control('status')['services']
    events = relay.events()
    seen = {(e['type'], e.get('path') == '/database') for e in events}
    wanted = {('write', True), ('read', True), ('delete', False)}
    gaps = [event for event in events if event['type'] == 'gap']
    if status['coverage'] != 'full' or gaps or not wanted <= seen:
        raise harness.CommandFailed(
            f'the monitor missed some of the load: {status} {gaps[:3]}'
        )


@contextlib.contextmanager
def build() -> Iterator[measure.Bed]:
    """A relay with no service, and one whose monitor watches every file."""
    with contextlib.ExitStack() as stack:
        bed = paths.Testbed(stack, {})
        stack.enter_context(bed.initiator.entered())
        built, relays = {}, {}
        for port, (name, services) in enumerate(_SERVICES.items(), 3262):
            volume, start = _make_volume(bed, name)
            relay = stack.enter_context(bed.relay(volume, port, *services))
            disk = stack.enter_context(
                harness.Disk(relay.url, bed.directory, queued=True)
            )
            qemu, fuse = disk.servers
            disk.mount()
            path = bed.path(relay.url, relay.process)
            relays[name] = relay
            built[name] = dataclasses.replace(
                path,
                processes={
                    **path.processes,
                    'qemu': qemu.pid,
                    'fuse': fuse.pid,
                },
                options={'start': start},
                files=small_files.Pool(disk),
            )
        yield measure.Bed(built, paths.SPAN)
        _require_sight(relays['monitor'])


def _commit(path: pathlib.Path) -> float:
    """Create a file. Return a time just before the write that commits it."""
    with path.open('wb') as file:
        before = time.monotonic()
        os.fsync(file.fileno())
    return before


def alert_delays(count: int) -> list[float]:
    """Seconds from a commit until a standalone StorM's API has its alert."""
    with contextlib.ExitStack() as stack:
        storm = chains.Standalone(stack)
        monitor = {'name': 'monitor', 'options': {'alert': ['/secret-*']}}
        url = storm.chain('alerts', [monitor, {'name': 'encrypt'}]).url
        disk = stack.enter_context(harness.Disk(url, storm.directory))
        disk.mkfs()
        disk.mount()

        def alerted(name: str) -> bool:
            alerts = storm.api.events.list(type='alert', path=f'/{name}')
            return any(alerts)

        delays = []
        for number in range(count):
            # Each meets StorM's timers at another point of their periods.
            time.sleep(random.Random(number).uniform(0.2, 1.2))
            name = f'secret-{number}'
            start = _commit(disk.root / name)
            while not alerted(name):
                if time.monotonic() - start > harness.wait.PATIENCE:
                    raise TimeoutError(f'no alert came for {name}')
                time.sleep(_POLL_SECONDS)
            delays.append(time.monotonic() - start)
        return delays
