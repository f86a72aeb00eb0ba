"""Snapshots on the file systems that make a difference to them."""

import contextlib
import os
import shutil
import uuid

import pytest

import harness
from storm.model import errors
from storm.standalone import snapshots
from storm.standalone import volumes
from storm.standalone.layout import Layout

TAG = str(uuid.UUID(int=1))
DATA = os.urandom(8 << 20)


@contextlib.contextmanager
def volume_on(directory, *source):
    """Give a layout on a file system of its own, and a volume of DATA."""
    directory.mkdir()
    harness.run('mount', *source, directory)
    try:
        layout = Layout(directory)
        catalogue = volumes.Volumes(layout)
        volume = catalogue.create('data', len(DATA))
        catalogue.path(volume).write_bytes(DATA)
        yield layout, volume
    finally:
        harness.run('umount', directory)


@pytest.fixture
def xfs(tmp_path):
    image = tmp_path / 'xfs'
    harness.run('mkfs.xfs', '-d', f'file,name={image},size=300m')
    # "mount -o loop" asks every loop device, and one may have its writes held.
    device = harness.run('losetup', '--find', '--show', image).stdout.strip()
    yield device
    harness.run('losetup', '--detach', device)


def test_on_xfs_a_snapshot_shares_its_volumes_blocks(tmp_path, xfs):
    with volume_on(tmp_path / 'state', xfs) as (layout, volume):
        copies = snapshots.Snapshots(layout)
        catalogue = volumes.Volumes(layout)
        before = shutil.disk_usage(layout.state).used
        copies.take(volume.id, TAG, contextlib.nullcontext)
        made = copies.restore(volume.id, TAG, 'again')
        assert shutil.disk_usage(layout.state).used - before < len(DATA) / 2
        with open(catalogue.path(volume), 'r+b') as file:
            file.write(b'scrambled')
        (snapshot,) = copies.paths(volume.id)
        assert snapshot.read_bytes() == DATA
        assert catalogue.path(made).read_bytes() == DATA


def test_a_snapshot_does_not_fill_the_disk(tmp_path):
    small = '-t', 'tmpfs', '-o', 'size=20m', 'small'
    with volume_on(tmp_path / 'state', *small) as (layout, volume):
        copies = snapshots.Snapshots(layout)
        with pytest.raises(errors.Conflict, match='needs 8 MiB'):
            copies.take(volume.id, TAG, contextlib.nullcontext)
        assert not list(layout.snapshots.glob('*/*'))
