"""A Linux guest resizes file systems while they are mounted and watched.

The host's own kernel cannot stand in: that takes CAP_SYS_RESOURCE, which a
container may lack.
"""

import pytest

import harness
from harness import guest

JOB = """#!/bin/bash -e
iscsiadm -m node -p {portal} -T {target} --op new
iscsiadm -m node -p {portal} -T {target} --login
until [[ -b /dev/sda ]]; do sleep 0.2; done
for features in resize_inode meta_bg,^resize_inode; do
    mke2fs -qF -t ext4 -b 1024 -g 1024 -N 64 -J size=4 \\
        -O $features /dev/sda 16M
    mount /dev/sda /mnt
    mkdir /mnt/$features
    echo before >/mnt/$features/before
    resize2fs /dev/sda
    # Neither their inodes nor their blocks would have fitted.
    for number in $(seq 200); do
        head -c 100k /dev/zero >/mnt/$features/$number
    done
    sync
    rm /mnt/$features/before
    umount /mnt
done
"""


@pytest.fixture(scope='session', autouse=True)
def image():
    """Built first, since a private network has no way to Debian's archive."""
    guest.image()


@pytest.mark.thorough
def test_a_file_system_that_grows_while_mounted(volume, tmp_path):
    service = '--service', 'monitor,watch=/,ransomware=off'
    with harness.Relay(volume.url, tmp_path, *service) as relay:
        job = JOB.format(portal=guest.HOST_LOOPBACK, target=volume.iqn)
        harness.run_in_guest(job)
        assert relay.control('status')['services'][0]['coverage'] == 'full'
        assert relay.stop() == 0

    def paths(kind):
        return {event['path'] for event in relay.events(kind)}

    for directory in '/resize_inode', '/meta_bg,^resize_inode':
        files = {f'{directory}/{name}' for name in ('before', *range(1, 201))}
        assert files <= paths('create') & paths('write')
    assert paths('delete') == {
        '/resize_inode/before',
        '/meta_bg,^resize_inode/before',
    }
    # In the midst of the second mkfs, there may be nothing that it knows.
    reasons = {event['reason'] for event in relay.events('gap')}
    assert reasons - {'unsupported'} == {'rescan'}
