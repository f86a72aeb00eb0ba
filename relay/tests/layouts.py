"""Lays out volumes with the real tools: sfdisk, sgdisk, LVM and mke2fs."""

import contextlib
import json
import os
import subprocess
import tempfile

import harness

MIB = harness.MIB


def blank(path, mib=64):
    with path.open('wb') as file:
        file.truncate(mib * MIB)
    return path


def write(path, offset, data):
    with path.open('r+b') as file:
        file.seek(offset)
        file.write(data)


@contextlib.contextmanager
def loop(path, offset=0, size=0, sector=512):
    device = harness.run(
        *('losetup', '--find', '--show', f'--sector-size={sector}'),
        *(f'--offset={offset}', f'--sizelimit={size}', path),
    ).stdout.strip()
    try:
        yield device
    finally:
        harness.run('losetup', '--detach', device)


def partition(path, script, sector=512):
    """Run an sfdisk *script*. Returns each partition's runs, by name."""
    with loop(path, sector=sector) as device:
        subprocess.run(
            ['sfdisk', '--no-reread', '--no-tell-kernel', device],
            input=script.replace(';', '\n').encode(),
            capture_output=True,
            check=True,
        )
        table = json.loads(harness.run('sfdisk', '--json', device).stdout)
    return {
        f'partition {entry["node"].rpartition("p")[2]}': [
            [entry['start'] * sector, entry['size'] * sector]
        ]
        for entry in table['partitiontable'].get('partitions', [])
        if entry['type'] != '5'
    }


def fill(path, runs, *command):
    """Let a *command* make an image, and spread that over the *runs*."""
    image = path.with_name('content')
    with image.open('wb') as file:
        file.truncate(sum(length for _, length in runs))
    harness.run(*command, image)
    with image.open('rb') as file:
        for offset, length in runs:
            write(path, offset, file.read(length))


def make_ext(path, runs, *options):
    fill(path, runs, 'mke2fs', '-qF', '-t', 'ext4', *options)


def commit(path, blocks):
    """Put *blocks*, by number, in the journal of a file system."""
    with tempfile.NamedTemporaryFile() as data:
        data.write(b''.join(blocks.values()))
        data.flush()
        script = f'jo\njw -b {",".join(map(str, blocks))} {data.name}\njc\n'
        subprocess.run(
            ['debugfs', '-w', '-f', '-', path],
            input=script.encode(),
            capture_output=True,
            check=True,
        )


class Lvm(contextlib.ExitStack):
    """LVM on some loop devices alone, and with no device-mapper."""

    def __init__(self, directory):
        super().__init__()
        self._directory = directory
        self._offsets = {}

    def add(self, path, offset=0, size=0, *options):
        """Make a physical volume, and return its device."""
        device = self.enter_context(loop(path, offset, size))
        self._offsets[device] = offset
        self('pvcreate', *options, device)
        return device

    def __call__(self, command, *arguments):
        settings = (
            'global {activation=0} backup {backup=0 archive=0} '
            'devices {obtain_device_list_from_udev=0 hints="none"}'
        )
        return harness.run(
            *('lvm', command, '--yes', '--nolocking', '--config', settings),
            *('--devices', ','.join(self._offsets), *arguments),
            env=os.environ | {'LVM_SYSTEM_DIR': str(self._directory)},
        ).stdout

    def create(self, name, mib, *arguments):
        group, volume = name.split('/')
        self('lvcreate', '-Zn', '-an', f'-L{mib}m', f'-n{volume}', group,
             *arguments)  # fmt: skip

    def runs(self, name):
        """Where LVM says that a linear volume is."""
        fields = 'lv_full_name,pv_name,pe_start,pvseg_start,vg_extent_size'
        report = self(
            *('pvs', '--segments', '--noheadings', '--units=b', '--nosuffix'),
            *('--separator=,', '-Oseg_start', f'-o{fields},seg_size'),
        )
        runs = []
        for line in report.split():
            volume, device, *numbers = line.split(',')
            if volume == name:
                first, extent, extent_size, size = map(int, numbers)
                start = self._offsets[device] + first + extent * extent_size
                runs.append([start, size])
        return runs
