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
