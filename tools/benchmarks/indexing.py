"""The time and memory that the monitor takes to index many files."""

import collections
import contextlib
import os
import pathlib
import re
import time

from benchmarks import paths
import harness
from harness import cache
from harness import mounts

_IN_A_DIRECTORY = 100
#: mke2fs makes an inode for each 16 KiB.
_ROOM_FOR_A_FILE = 20 << 10


def _populate(root: pathlib.Path, files: int) -> None:
    for first in range(0, files, _IN_A_DIRECTORY):
        number = first // _IN_A_DIRECTORY
        directory = root / f'project-{number // 100}/folder-{number}'
        directory.mkdir(parents=True)
        for file in range(first, min(files, first + _IN_A_DIRECTORY)):
            name = f'{directory}/report-{file:07}.txt'
            descriptor = os.open(name, os.O_WRONLY | os.O_CREAT)
            os.write(descriptor, b'Some content.\n')
            os.close(descriptor)


def _image(files: int) -> pathlib.Path:
    """A file system that the kernel filled, less the content of its files."""

    def build(directory: pathlib.Path) -> None:
        whole, root = directory / 'whole', directory / 'root'
        root.mkdir()
        whole.touch()
        os.truncate(whole, files * _ROOM_FOR_A_FILE + 64 * harness.MIB)
        harness.run('mke2fs', '-qF', '-t', 'ext4', '-T', 'default', whole)
        with mounts.private_mounts():
            harness.run('mount', '-o', 'loop', whole, root)
            _populate(root, files)
            harness.run('umount', root, timeout=600)
        harness.run('e2image', '-r', whole, directory / 'image', timeout=600)
        whole.unlink()

    source = pathlib.Path(__file__)
    return cache.cached(f'files-{files}', [source], build) / 'image'


def resident(relay: harness.Relay) -> tuple[int, int]:
    """The bytes that a relay has in memory now, and the most it has had."""
    status = pathlib.Path(f'/proc/{relay.process.pid}/status').read_text()
    kib = dict(re.findall(r'(\w+):\s+(\d+) kB', status))
    return int(kib['VmRSS']) << 10, int(kib['VmHWM']) << 10


def measure(files: int, rounds: int) -> dict[str, list[float]]:
    """Start a monitor on that many files, and compare it with a bare relay."""
    image = _image(files)
    found = collections.defaultdict[str, list[float]](list, files=[files])
    with contextlib.ExitStack() as stack:
        bed = paths.Testbed(stack, {})
        harness.run('cp', '--sparse=always', image, bed.directory / 'many.img')
        volume = bed.tgtd.add_target('many', size=None)
        with bed.relay(volume, 3262) as relay:
            bare, _ = resident(relay)
        for _ in range(rounds):
            start = time.monotonic()
            with bed.relay(volume, 3262, '--service=monitor,watch=/') as relay:
                [status] = relay.control('status')['services']
                found['index_seconds'].append(time.monotonic() - start)
                now, peak = resident(relay)
            if status['coverage'] != 'full' or status['files'] < files:
                raise harness.CommandFailed(f'the index falls short: {status}')
            found['bytes_per_file'].append((now - bare) / files)
            found['peak_bytes_per_file'].append((peak - bare) / files)
    return dict(found)
