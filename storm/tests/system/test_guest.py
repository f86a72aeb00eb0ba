"""A real Linux host uses a volume through a chain."""

import json
import pathlib

import pytest

import harness
from harness import guest
from storm.tests.system import instance

JOB = pathlib.Path(__file__).with_name('ext4_job.py')
SECRET = 'This sentence must never reach the storage as it is.\n'


@pytest.fixture(scope='session', autouse=True)
def image():
    """Built first, since ``storm`` leaves no way to Debian's archive."""
    guest.image()


def test_os_brick_open_iscsi_and_ext4(storm):
    storm.create_volume('root', '256M')
    url = instance.URL.fullmatch(storm.bind('vault', 'root'))
    connection = {
        'target_portal': url['portal'],
        'target_iqn': url['iqn'],
        'target_lun': int(url['lun']),
        'target_discovered': False,
        'auth_method': 'CHAP',
        'auth_username': url['user'],
        'auth_password': url['secret'],
    }

    printed = harness.run_in_guest(
        JOB.read_text(),
        {'connection.json': json.dumps(connection), 'secret.txt': SECRET},
    )

    assert 'The file system is clean and complete.' in printed
    instance.assert_encrypted(storm.stored_file('root'), SECRET.encode())
