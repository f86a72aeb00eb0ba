"""Copies and witnesses, as the driver makes them and the user sees them."""

import json
import shutil
import uuid

import pytest

import harness
import storm.conf as configuration
from storm.drivers import errors
from storm.drivers import volume
from storm.standalone.drivers.volume import LocalDriver

MIB = harness.MIB


@pytest.fixture
def driver(storm):
    conf = configuration.new()
    conf([], default_config_files=[])
    conf.set_override('state_dir', str(storm.state), 'standalone')
    return LocalDriver(conf)


def make(driver, original_id, **fields):
    spec = volume.MemberSpec(
        tag=str(uuid.uuid4()),
        project_id='standalone',
        original_id=original_id,
        role='copy',
        **fields,
    )
    return spec.tag, driver.make_member(spec)


def test_a_copy_on_another_disk_is_guarded_until_it_is_lost(
    storm, driver, tmp_path
):
    assert 'one file system' in storm('backend', 'add', 'b', tmp_path).stderr
    tag, copy = make(driver, storm.create('disk'), apart_from=['default'])
    assert driver.connect_member(tag, 'iqn') == driver.connect_member(tag, '')
    row = storm('volume', 'list').stdout.splitlines()[-1].split()
    assert (row[0], row[3], row[-3:]) == (
        copy.name,
        'copy',
        ['b', 'of', 'disk'],
    )
    assert 'is a copy of' in storm.refusal('attach', copy.name)
    assert copy.name in storm.refusal('backend', 'remove', 'b')
    with pytest.raises(errors.Refused, match='is a copy of'):
        driver.find('standalone', copy.name)

    shutil.rmtree(tmp_path)
    advice = storm.status()['reason']
    assert 'is replicated' in advice and 'last copy' not in advice
    assert driver.find_member(tag).state is volume.MemberState.FAILED
    assert driver.is_lost('standalone', copy.id)
    driver.delete_member(tag)
    assert 'Back end b is away' in storm.status()['reason']
    storm('backend', 'remove', 'b')
    assert len(json.loads(storm('backend', 'list', '--json').stdout)) == 1
    assert storm.status()['state'] == 'up'


def test_the_copy_of_a_lun_has_its_shape_and_outlives_its_binding(
    storm, driver, tmp_path
):
    with harness.Tgtd(tmp_path) as array:
        lun = array.add_target('lun', 8 * MIB, block_size=4096)
        original = storm('volume', 'add', 'lun', lun.url).stdout.strip()
        assert driver.backend_of(original) == 'iscsi:127.0.0.1'
        tag, copy = make(driver, original)
        driver.connect_member(tag, 'iqn')
        assert driver.grow_member(tag)
    assert storm.volumes()[copy.name]['size'] == 8 * MIB
    assert driver.grow_member(tag, 16 * MIB)

    # No binding has it.
    assert 'released' in storm('detach', copy.name).stderr
    assert driver.find_member(tag) is None
    shape = harness.run('iscsi-readcapacity16', storm.attach(copy.name)).stdout
    assert 'IN BYTES:4096' in shape
    assert f'Total size:{16 * MIB}' in shape


@pytest.mark.thorough
def test_a_replicated_lun_outlives_a_back_end_and_then_its_array(
    new_instance, tmp_path
):
    storm = new_instance()
    storm.state.mkdir()
    (storm.state / 'storm.conf').write_text('[conductor]\nreplace_after = 2\n')
    for name in 'a', 'b', 'c':
        (tmp_path / name).mkdir()
        storm('backend', 'add', name, tmp_path / name)
    storm('up')
    api = storm.api()

    def in_sync(count, without):
        found = {
            each['backend']: each
            for each in api.replication.members(binding['id'])
            if each['role'] != 'witness' and each['state'] == 'in-sync'
        }
        return len(found) == count and without not in found and found

    with harness.Tgtd(tmp_path) as array:
        lun = array.add_target('lun', 32 * MIB, block_size=4096)
        storm('volume', 'add', 'lun', lun.url)
        service = {'name': 'replicate', 'options': {'copies': '3'}}
        binding = storm.bind(api.chains.create('safe', [service]), 'lun')
        url = storm.attach('lun')
        assert storm.io(url, 'write -P 7 0 1M')
        copies = harness.wait_for(lambda: in_sync(3, None), 'three copies')
        lost = min(copies)
        name = copies[lost]['volume_name']
        for misuse in ['attach'], ['detach'], ['volume', 'delete']:
            assert 'is a copy of' in storm.refusal(*misuse, name)

        shutil.rmtree(tmp_path / lost)
        harness.wait_for(lambda: in_sync(3, lost), 'another copy')
        # Letting the old one go restarts the relay.
        harness.wait_for(
            lambda: len(api.replication.members(binding['id'])) == 6,
            'the old copy to go',
        )
        api.bindings.wait(binding['id'])
    assert storm.io(url, 'read -P 7 0 1M', 'write -P 8 0 1M')
    harness.wait_for(lambda: in_sync(3, 'iscsi:127.0.0.1'), 'a further copy')

    storm('detach', 'lun')
    storm.unbind(binding, 'keep')
    left = storm.volumes()
    del left['lun']
    assert [each['state'] for each in left.values()] == ['available'] * 3
    for name in left:
        assert storm.io(storm.attach(name), 'read -P 8 0 1M')
