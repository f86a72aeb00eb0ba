"""Rotation, kept keys and the recovery kit."""

import os
import types

import pytest

from storm import db
from storm import model
from storm.drivers import errors

LUKS1 = b'LUKS\xba\xbe\0\1'.ljust(104, b'\0') + (4096).to_bytes(4)


def keep(tx, binding, key_ref, spent=True):
    key = model.KeptKey(
        project_id=binding.project_id,
        chain_id=binding.chain_id,
        volume_id=binding.volume_id,
        key_ref=key_ref,
        spent=spent,
    )
    return db.kept_keys.add(tx, key)


@pytest.fixture
def conductor(api, database, world, monkeypatch):
    """Finish a rotation or an erasure of "idle" as it is hinted."""
    state = types.SimpleNamespace(gives_up=False)
    api.keys.tenant_owned = True
    api.keys[world.idle.key_ref] = b'old'

    def wake(chain_id):
        with database.write() as tx:
            binding = db.bindings.get(tx, world.idle.id)
            spent, used = binding.key_ref, binding.other_key_ref
            if state.gives_up:
                spent, used = used, spent
            keep(tx, binding, spent)
            if binding.deleting:
                db.bindings.delete(tx, binding.id)
            else:
                done = {'rotation': None, 'other_key_ref': None}
                db.bindings.update(tx, binding.id, key_ref=used, **done)

    monkeypatch.setattr(api.hints, 'wake', wake)
    return state


def test_rotation_deletes_the_old_key(storm, api, conductor, tmp_path):
    (tmp_path / 'key').write_bytes(b'\xff new\n')
    shown = storm.json(f'binding rotate idle --key-file {tmp_path}/key --wait')
    assert api.keys == {shown['key_ref']: b'\xff new\n'}
    assert 'make a new one' in storm.said
    assert storm.json('key list') == []


def test_a_snapshot_keeps_the_old_key(storm, api, world, conductor):
    api.volumes.copied.add('idle-id')
    storm('binding rotate idle --wait')
    assert 'needed by a snapshot or backup' in storm.said
    (key,) = storm.json('key list --volume idle')
    assert 'is needed' in storm('key delete', key['ID'], status=1)
    storm('key prune')
    assert world.idle.key_ref in api.keys

    api.volumes.copied.clear()
    storm('key prune --dry-run')
    assert f'Would delete key {world.idle.key_ref}' in storm.said
    assert world.idle.key_ref in api.keys
    storm('key prune')
    assert world.idle.key_ref not in api.keys


def test_a_rotation_that_is_given_up_fails(storm, api, world, conductor):
    conductor.gives_up = True
    assert 'given up' in storm('binding rotate idle --wait', status=1)
    assert world.idle.key_ref in api.keys


def test_a_rotation_can_be_waited_for_later(storm, world):
    storm('binding rotate idle')
    said = storm('binding show idle --wait --wait-timeout 1', status=1)
    assert 'rotating its key' in said


def test_destroying_deletes_its_own_key_only(
    storm, api, database, world, conductor
):
    api.keys['earlier'] = b'earlier'
    with database.write() as tx:
        keep(tx, world.idle, 'earlier')
    storm('chain remove volume vault idle --destroy-data --wait')
    assert list(api.keys) == ['earlier']


def test_a_key_that_will_not_go_fails_nothing(
    storm, api, conductor, monkeypatch
):
    def refuse(*arguments):
        raise errors.Refused('it is not yours')

    monkeypatch.setattr(api.keys, 'delete', refuse)
    storm('binding rotate idle --wait')
    assert 'may still be stored (it is not yours)' in storm.said
    assert 'it is not yours' in storm('key prune', status=1)


def test_pruning_a_key_that_volumes_share(storm, api, database, world):
    api.keys['shared'] = b'shared'
    with database.write() as tx:
        for binding in (world.idle, world.attached):
            keep(tx, binding, 'shared')
    storm('key prune')
    assert not api.keys


@pytest.fixture
def backup(database, world):
    parts = (model.Extent(0, LUKS1), model.Extent(4096, b'slot'))
    header = model.Header(size=8192, extents=parts)
    with database.write() as tx:
        db.headers.put(tx, world.idle.id, header, 'digest')
    return (LUKS1.ljust(4096, b'\0') + b'slot').ljust(8192, b'\0')


@pytest.mark.parametrize('in_cloud', [True, False])
def test_a_kit_is_private(
    storm, api, world, backup, tmp_path, monkeypatch, in_cloud
):
    api.keys.tenant_owned = in_cloud
    monkeypatch.setenv('OS_STORM_STATE', '/my state')
    kit = tmp_path / 'kits/idle'

    shown = storm.json('binding recovery-kit idle', str(kit))

    assert sorted(shown['files']) == sorted(map(str, kit.iterdir()))
    for path in (kit, *shown['files']):
        assert os.stat(path).st_mode & 0o077 == 0
    assert (kit / 'header.img').read_bytes() == backup
    text = (kit / 'README.txt').read_text()
    assert world.idle.key_ref in text
    assert ('openstack secret get' in text) == in_cloud
    assert ("state='/my state'" in text) != in_cloud


@pytest.mark.parametrize('name', ['header.img', 'README.txt'])
def test_a_kit_overwrites_nothing(storm, backup, tmp_path, name):
    kit, dear = tmp_path / 'kit', tmp_path / 'dear'
    kit.mkdir()
    dear.write_text('dear')
    (kit / name).symlink_to(dear)

    said = storm('binding recovery-kit idle', str(kit), status=1)

    assert f"no kit was written: '{kit / name}': File exists" in said
    assert os.listdir(kit) == [name]
    assert dear.read_text() == 'dear'


def test_no_kit_without_a_header(storm, database, world, tmp_path):
    kit = tmp_path / 'kit'
    with database.write() as tx:
        db.bindings.update(tx, world.idle.id, key_ref=None)
    for volume in ('idle', 'attached'):
        said = storm('binding recovery-kit', volume, str(kit), status=1)
        assert 'no backup' in said
    assert not kit.exists()
