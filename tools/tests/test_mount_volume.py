"""The Heat examples' servers format only a disk that is known to be new."""

import pathlib
import random
import shutil

import pytest

import harness

SCRIPT = pathlib.Path(__file__).parents[2] / 'etc/heat/mount-volume.sh'


@pytest.fixture
def disk(tmp_path):
    """Noise, as a new encrypted volume reads."""
    path = tmp_path / 'disk'
    path.write_bytes(random.Random(0).randbytes(4 * harness.MIB))
    return path


def is_new(disk, path='$PATH'):
    script = f'. "$0"; PATH={path}; is_new "$1"'
    result = harness.run('sh', '-c', script, SCRIPT, disk, check=False)
    return result.returncode == 0


def test_noise_is_new(disk):
    assert is_new(disk)


@pytest.mark.parametrize(
    'command', ['mkfs.ext4 -qF', 'mkswap', 'echo , | sfdisk']
)
def test_a_disk_in_use_is_not(disk, command):
    harness.run('sh', '-c', f'{command} "$0"', disk)
    assert not is_new(disk)


def test_nor_is_one_that_cannot_be_read(tmp_path):
    assert not is_new(tmp_path / 'missing')


def test_without_blkid_none_is(disk, tmp_path):
    (tmp_path / 'dd').symlink_to(shutil.which('dd'))
    assert not is_new(disk, path=tmp_path)
