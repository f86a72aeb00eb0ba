#!/usr/bin/python3
"""Runs in the guest: attach as Nova does, use ext4, and attach once more."""

import contextlib
import json
import pathlib
import subprocess

from os_brick import privileged
from os_brick.initiator import connector
from oslo_concurrency import lockutils

FILL = """
mkfs.ext4 -q "$disk"
mount "$disk" /mnt
cp -a /usr/lib/python3/dist-packages/os_brick /mnt/tree
head -c 8M /dev/urandom >noise
dd if=noise of=/mnt/noise bs=1M oflag=direct conv=fsync status=none
cp secret.txt /mnt
umount /mnt
e2fsck -fn "$disk"
"""
CHECK = """
e2fsck -fn "$disk"
mount "$disk" /mnt
diff -r /usr/lib/python3/dist-packages/os_brick /mnt/tree
cmp noise /mnt/noise
cmp secret.txt /mnt/secret.txt
umount /mnt
if dmesg | grep -E 'I/O error|EXT4-fs error|conn error'; then exit 1; fi
"""


@contextlib.contextmanager
def attached(connection):
    iscsi = connector.InitiatorConnector.factory('ISCSI', None)
    device = iscsi.connect_volume(connection)
    yield device['path']
    iscsi.disconnect_volume(connection, device)


def main():
    lockutils.set_defaults('/run/lock')
    privileged.default.set_client_mode(False)  # This is root already.
    connection = json.loads(pathlib.Path('connection.json').read_text())
    for script in FILL, CHECK:
        with attached(connection) as disk:
            subprocess.run(
                ['bash', '-exc', f'disk={disk}{script}'], check=True
            )
    print('The file system is clean and complete.')


if __name__ == '__main__':
    main()
