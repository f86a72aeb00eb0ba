#!/usr/bin/python3
"""Runs in the guest of test_linux.py."""

import errno
import fcntl
import mmap
import os
import pathlib
import struct
import subprocess
import time

# From linux/pr.h and scsi/sg.h.
PR_REGISTER, PR_RESERVE, PR_PREEMPT_ABORT = 0x401870C8, 0x401070C9, 0x401870CC
WRITE_EXCLUSIVE_REGISTRANTS_ONLY = 3
SG_SCSI_RESET, RESET_DEVICE_ONLY = 0x2284, 0x101
SIZE = 3 << 20

SETTINGS = {
    'node.session.nr_sessions': '2',
    'node.session.iscsi.InitialR2T': 'No',
    'node.session.iscsi.ImmediateData': 'No',
    'node.conn[0].iscsi.HeaderDigest': 'CRC32C',
    'node.conn[0].iscsi.DataDigest': 'CRC32C',
    'node.session.auth.authmethod': 'CHAP',
    'node.session.auth.username': 'host',
    'node.session.auth.password': 'the-hosts-secret',
    'node.session.auth.username_in': 'relay',
}


def iscsiadm(*arguments):
    portal, target = (
        pathlib.Path(n).read_text() for n in ('portal', 'target')
    )
    command = ['iscsiadm', '-m', 'node', '-p', portal, '-T', target]
    return subprocess.run([*command, *arguments]).returncode == 0


def log_in(relays_secret):
    settings = SETTINGS | {'node.session.auth.password_in': relays_secret}
    words = [w for k, v in settings.items() for w in ('-n', k, '-v', v)]
    assert iscsiadm('--op', 'update', *words)
    return iscsiadm('--login')


def wait_until(condition):
    while not condition():
        time.sleep(0.2)


def control(disk, request, layout, *fields):
    argument = bytearray(struct.pack(layout, *fields))
    assert fcntl.ioctl(disk, request, argument) == 0


def may_write(disk, reader):
    """Try to write, and see that the other session reads what it should."""
    before, data, after = (mmap.mmap(-1, SIZE) for _ in range(3))
    data[:] = os.urandom(SIZE)
    os.preadv(reader, [before], 0)
    try:
        os.pwrite(disk, data, 0)
        expected = data
    except OSError as error:
        assert error.errno == errno.EBADE  # A reservation conflict.
        expected = before
    os.preadv(reader, [after], 0)
    assert after[:] == expected[:]
    return expected is data


def main():
    assert iscsiadm('--op', 'new')
    assert not log_in('not-the-relays-secret')
    assert log_in('the-relays-secret')
    digests = pathlib.Path('/sys/class/iscsi_connection').glob('*/*_digest')
    assert [path.read_text() for path in digests] == ['1\n'] * 4

    paths = '/dev/sda', '/dev/sdb'
    wait_until(lambda: all(map(os.path.exists, paths)))
    a, b = (os.open(path, os.O_RDWR | os.O_DIRECT) for path in paths)
    assert may_write(b, a)
    kind = WRITE_EXCLUSIVE_REGISTRANTS_ONLY
    control(a, PR_REGISTER, 'QQII', 0, 0xA, 0, 0)
    control(a, PR_RESERVE, 'QII', 0xA, kind, 0)

    os.fsync(a)  # The test restarts the relay.
    wait_until(lambda: b'conn error' in subprocess.check_output('dmesg'))
    assert may_write(a, b) and not may_write(b, a)

    control(b, PR_REGISTER, 'QQII', 0, 0xB, 0, 0)
    control(b, PR_PREEMPT_ABORT, 'QQII', 0xB, 0xA, kind, 0)
    control(a, SG_SCSI_RESET, 'i', RESET_DEVICE_ONLY)
    assert may_write(b, a) and not may_write(a, b)
    print('All is as it should be.')


if __name__ == '__main__':
    main()
