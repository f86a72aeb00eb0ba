"""Whatever a guest writes as metadata, the view's time and memory are bounded.

The fuzzer's disk is small, and so cannot hold these.
"""

import struct

import layouts
import plugins
import pytest
import rawiscsi

import harness
from harness import MIB

MONITOR = '--service', 'monitor,watch=/,ransomware=off'


def root_inode(volume):
    """Its block, and its offset there."""
    answer = harness.run('debugfs', '-R', 'imap /', volume.path).stdout
    *_, block, _, offset = answer.split()
    return int(block.strip(',')), int(offset, 16)


def status(relay):
    return relay.control('status')['services'][0]


def slowly(milliseconds, offset, length):
    """A service that delays the reads of a range."""
    options = f'op=read,delay={milliseconds},offset={offset},length={length}'
    return '--service', f'{plugins.example("inject")},{options}'


@pytest.mark.parametrize(
    'fields, message',
    [
        ({0x04: 2**32 - 1}, 'reaches past the end'),  # Blocks.
        ({0x04: 2**32 - 1, 0x150: 2**32 - 1}, 'reaches past the end'),
        ({0x18: 6, 0x1C: 6}, 'superblock is damaged'),  # The size of a block,
        ({0x1C: 40}, 'superblock is damaged'),  # and of a cluster.
        ({0x20: 0}, 'superblock is damaged'),  # Blocks in a group,
        ({0x28: 2**31}, 'superblock is damaged'),  # and inodes.
        ({0xFC: 72 << 16}, 'superblock is damaged'),  # A descriptor's size.
    ],
)
def test_a_superblock_in_the_journal_is_checked(
    volume, tmp_path, fields, message
):
    harness.run('mke2fs', '-qF', '-t', 'ext4', '-b1024', volume.path)
    block = bytearray(volume.path.read_bytes()[1024:2048])
    for offset, value in fields.items():
        struct.pack_into('<I', block, offset, value)
    layouts.commit(volume.path, {1: block})
    with harness.Relay(volume.url, tmp_path, *MONITOR) as relay:
        assert status(relay)['coverage'] == 'none'
        assert message in status(relay)['coverage_reason']


def test_too_many_groups(tgtd, tmp_path):
    volume = tgtd.add_target('sparse', 16384 * MIB)
    harness.run('mke2fs', '-qF', '-b1024', volume.path, '8M')
    layouts.write(volume.path, 1024 + 0x04, struct.pack('<I', 2**24))
    layouts.write(volume.path, 1024 + 0x20, struct.pack('<II', 8, 8))
    with harness.Relay(volume.url, tmp_path, *MONITOR) as relay:
        assert status(relay)['coverage'] == 'none'
        assert [gap['reason'] for gap in relay.events('gap')] == ['too-large']


@pytest.mark.thorough
def test_a_slow_index_does_not_keep_the_guest_out(volume, tmp_path):
    harness.run('mke2fs', '-qF', '-t', 'ext4', '-b1024', volume.path)
    table, _ = root_inode(volume)
    with harness.Relay(
        volume.url, tmp_path, *MONITOR, *slowly(11_000, table * 1024, 16384)
    ) as relay:
        assert 'slow to index' in status(relay)['coverage_reason']
        with rawiscsi.Initiator(relay.url) as session:
            session.login().write(100_000, b'x' * 512)
        assert status(relay)['coverage'] == 'none'
        relay.control('service', service='inject', action='pause')
        harness.wait_for(lambda: status(relay)['coverage'] == 'full', 'index')


@pytest.mark.thorough
def test_a_slow_plan_does_not_keep_a_commit_back(volume, tmp_path):
    harness.run('mke2fs', '-qF', '-t', 'ext4', '-b1024', volume.path)
    spare = 60_000
    with (
        harness.Relay(
            volume.url, tmp_path, *MONITOR, *slowly(25_000, spare * 1024, 1024)
        ) as relay,
        harness.Disk(relay.url, tmp_path) as disk,
    ):
        # A commit gives the root a block of attributes, which must be read.
        block, offset = root_inode(volume)
        table = bytearray(volume.path.read_bytes()[1024 * block :][:1024])
        struct.pack_into('<I', table, offset + 0x68, spare)
        layouts.commit(disk.path, {block: table})
        assert 'took too long' in status(relay)['coverage_reason']
        relay.control('service', service='inject', action='pause')
        harness.wait_for(lambda: status(relay)['coverage'] == 'full', 'index')
