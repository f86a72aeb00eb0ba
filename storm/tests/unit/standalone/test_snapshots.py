"""Snapshots of volumes that are files."""

import contextlib
import os
import random
import subprocess
import types
import uuid

import pytest

from storm.model import errors
from storm.standalone import snapshots
from storm.standalone import urls
from storm.standalone import volumes
from storm.standalone.layout import Layout

TAG, KEY = (str(uuid.UUID(int=number)) for number in (1, 2))
SIZE = (3 << 20) + 512


class Site:
    def __init__(self, state):
        self.layout = Layout(state)
        self.volumes = volumes.Volumes(self.layout)
        self.snapshots = snapshots.Snapshots(self.layout)
        self.volume = self.volumes.create('data', SIZE)
        self.path = self.volumes.path(self.volume)

    def write(self, offset, data):
        with open(self.path, 'r+b') as file:
            os.pwrite(file.fileno(), data, offset)

    def take(self, still=contextlib.nullcontext):
        self.snapshots.take(self.volume.id, TAG, still)

    def restored(self, name='again'):
        made = self.snapshots.restore(self.volume.id, TAG, name)
        return self.volumes.path(made).read_bytes()

    def leftovers(self):
        return list(self.layout.snapshots.glob('*/*'))


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path)


@pytest.mark.parametrize('tick', [2, -1], ids=['just written', 'at rest'])
@pytest.mark.parametrize('seed', range(5))
def test_a_snapshot_is_the_volume_at_its_last_standstill(
    site, seed, tick, monkeypatch
):
    monkeypatch.setattr(snapshots, '_TICK_SECONDS', tick)
    chance, seen = random.Random(seed), []

    def change():
        before = site.path.stat().st_ctime_ns
        while site.path.stat().st_ctime_ns == before:
            offset, length = chance.randrange(SIZE), chance.randrange(1 << 19)
            site.write(offset, chance.randbytes(length))
        hole = ['-o', str(chance.randrange(SIZE)), '-l', '600K']
        subprocess.run(['fallocate', '-p', *hole, site.path], check=True)

    @contextlib.contextmanager
    def still():
        change()
        seen.append(site.path.read_bytes())
        yield
        change()

    site.take(still)
    site.take(still)
    assert site.restored() == site.restored('twice') == seen[-1]
    assert len(seen) <= 2


def test_a_copy_is_as_sparse_and_as_private_as_its_volume(site):
    site.write(1 << 20, b'x')
    site.take()
    made = site.snapshots.restore(site.volume.id, TAG, 'again')
    (snapshot,) = site.leftovers()
    for found in snapshot.stat(), site.volumes.path(made).stat():
        assert found.st_size == SIZE
        assert found.st_blocks * 512 < 1 << 20
        assert (found.st_mode & 0o777, found.st_nlink) == (0o600, 1)


def test_a_standstill_that_lapses_leaves_no_snapshot(site):
    @contextlib.contextmanager
    def still():
        yield
        raise TimeoutError

    with pytest.raises(TimeoutError):
        site.take(still)
    assert not site.leftovers()


def test_writes_do_not_wait_long_for_a_copy(site, monkeypatch):
    monkeypatch.setattr(snapshots, 'CATCH_UP_SECONDS', -1)
    monkeypatch.setattr(snapshots.mirroring, 'share', lambda *ends: False)
    site.write(0, b'x')
    with pytest.raises(errors.Conflict, match='XFS or Btrfs'):
        site.take()
    assert not site.leftovers()


def test_a_restored_volume_lists_the_keys_of_its_origin(site):
    site.layout.keys.mkdir()
    site.layout.key(KEY).touch()
    site.volumes.note_key('data', KEY)
    site.take()
    made = site.snapshots.restore(site.volume.id, TAG, 'again')
    assert site.volumes.key_files(made) == [site.layout.key(KEY)]


def test_a_restore_overwrites_nothing(site):
    site.take()
    stray = site.layout.volumes / 'stray.img'
    stray.write_text('mine')
    for name, cause in ('data', 'exists'), ('stray', 'move it'), ('/', 'name'):
        with pytest.raises(errors.StormError, match=cause):
            site.restored(name)
    assert stray.read_text() == 'mine'
    assert site.leftovers() == site.snapshots.paths(site.volume.id)


def test_a_restore_does_not_fill_the_disk(site, monkeypatch):
    site.write(0, b'x' * (2 << 20))
    site.take()
    nearly_full = types.SimpleNamespace(f_bavail=1, f_frsize=1 << 20)
    monkeypatch.setattr(os, 'fstatvfs', lambda file: nearly_full)
    monkeypatch.setattr(snapshots.mirroring, 'share', lambda *ends: False)
    with pytest.raises(errors.Conflict, match='only 1 MiB is free'):
        site.restored()
    assert site.volumes.all() == [site.volume]
    assert site.leftovers() == site.snapshots.paths(site.volume.id)


def test_a_deleted_snapshot_is_gone_with_what_a_crash_left(site):
    site.take()
    site.leftovers()[0].with_suffix('.partial').touch()
    for _ in range(2):
        site.snapshots.delete(site.volume.id, TAG)
    assert not site.leftovers()
    with pytest.raises(errors.NotFound):
        site.restored()


def test_an_existing_lun_has_no_snapshots(site):
    url = urls.Url.parse('iscsi://192.0.2.1/iqn.2026-01.example:a/1')
    lun = site.volumes.add('lun', url)
    with pytest.raises(errors.Conflict, match='existing LUN'):
        site.snapshots.take(lun.id, TAG, contextlib.nullcontext)
