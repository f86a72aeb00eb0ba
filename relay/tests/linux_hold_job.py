#!/usr/bin/python3
"""Runs in the guest of test_linux.py, and says what a hold did to it."""

import json
import os
import pathlib
import socket
import subprocess
import time

DISK, ROOT = '/dev/sda', pathlib.Path('/mnt')
FILES = [ROOT / f'{number}.txt' for number in range(100)]
TEXT = b'The only copy of something.\n' * 300
DEVICE = pathlib.Path('/sys/block/sda/device')
PORTAL, TARGET, PORT, TIMEOUT = (
    pathlib.Path(name).read_text()
    for name in ('portal', 'target', 'port', 'timeout')
)


def run(*command):
    return subprocess.run(command, stdout=subprocess.DEVNULL).returncode


def fill():
    node = 'iscsiadm', '-m', 'node', '-p', PORTAL, '-T', TARGET
    assert run(*node, '--op', 'new') == run(*node, '--login') == 0
    while not os.path.exists(DISK):
        time.sleep(0.2)
    assert run('mkfs.ext4', DISK) == 0
    # Zeroing inode tables has a time-out of its own, of two minutes.
    assert run('mount', '-o', 'noinit_itable', DISK, ROOT) == 0
    for path in FILES:
        path.write_bytes(TEXT)
    os.sync()


def scramble():
    """Tell whether the noise was stored."""
    for path in FILES:
        with path.open('r+b') as file:
            file.write(os.urandom(len(TEXT)))
    return run('sync', '--file-system', ROOT) == 0


def main():
    fill()
    (DEVICE / 'timeout').write_text(TIMEOUT)
    seen = {'stored': scramble()}
    seen['state'] = (DEVICE / 'state').read_text().strip()
    seen['writable'] = run('touch', ROOT / 'new') == 0

    with socket.create_connection((PORTAL, int(PORT))) as test:
        test.recv(1)  # It hangs up once it has released the writes.
    assert run('umount', ROOT) == 0
    assert run('e2fsck', '-fp', DISK) in (0, 1)  # Sound, or mended.
    assert run('mount', DISK, ROOT) == 0
    seen['damaged'] = sum(path.read_bytes() != TEXT for path in FILES)
    print(json.dumps(seen))


main()
