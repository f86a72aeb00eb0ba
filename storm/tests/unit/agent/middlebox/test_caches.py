"""How a box shares its disk out among caches."""

import dataclasses
import os
import types

import pytest

from storm import model
from storm.agent.middlebox import caches
from storm.rpc import box

MIB, GIB = 1 << 20, 1 << 30


def volume(*services):
    return box.Volume(
        binding_id=model.new_id(),
        task=box.Task.SERVE,
        listen='',
        url='',
        initiator_name='',
        serial='disk',
        services=services,
    )


@pytest.fixture
def given(tmp_path, monkeypatch):
    """Give the options that the first of some volumes' caches gets."""

    def options(*volumes, free, memory=GIB, is_own=True):
        facts = types.SimpleNamespace(f_bavail=free // 4096, f_frsize=4096)
        monkeypatch.setattr(os, 'statvfs', lambda path: facts)
        disk = caches.Disk(tmp_path, memory, is_own=is_own)
        disk.want(box.Wanted(volumes=volumes))
        cache = disk.prepare(volumes[0], volumes[0].services)[-1]
        return dict(model.Service.parse(cache).options)

    return options


@pytest.mark.parametrize(
    ('cache', 'count', 'box_has', 'size'),
    [
        ('cache', 1, {'free': 20 * GIB}, GIB),
        ('cache,size=64M', 4, {'free': 20 * GIB}, 64 * MIB),
        ('cache,size=1T', 4, {'free': 4000 * MIB}, 950 * MIB),
        ('cache,size=1T', 2, {'free': 4000 * MIB, 'is_own': False}, 200 * MIB),
        ('cache,size=1T', 2, {'free': 900 * GIB, 'memory': GIB}, 8 * GIB),
        ('cache', 3, {'free': 0}, MIB),
    ],
)
def test_a_cache_gets_its_size_or_an_equal_share(
    given, cache, count, box_has, size
):
    volumes = [volume('encrypt', cache) for _ in range(count)]
    options = given(*volumes, volume('insight'), **box_has)
    assert int(options['size']) == size
    assert ('keep-free' in options) == ('is_own' in box_has)


def test_what_caches_hold_counts_as_room(given, tmp_path):
    (tmp_path / 'other.cache').write_bytes(os.urandom(2 * MIB))
    (tmp_path / 'identity.json').write_bytes(os.urandom(2 * MIB))
    assert int(given(volume('cache'), free=18 * MIB)['size']) == 19 * MIB


def test_a_log_makes_it_write_back(given):
    log = box.WriteLog(name='log', url='iscsi://a,b/iqn/1', secret='secret')
    options = given(dataclasses.replace(volume('cache'), log=log), free=GIB)
    assert (options['write'], options['log']) == ('back', log.url)
    assert 'secret' not in str(options)


def test_only_the_files_of_forgotten_volumes_are_swept(tmp_path):
    for name in 'gone.cache', 'kept.cache', 'generation.json':
        (tmp_path / name).touch()
    caches.Disk(tmp_path, GIB, is_own=False).sweep(keep={'kept'})
    assert sorted(os.listdir(tmp_path)) == ['generation.json', 'kept.cache']
