"""Random operations through the kernel's ext4, seen through a view.

After each round of operations, the events must tell what was done and nothing
else. From time to time, the view must equal what debugfs reports.
"""

import itertools
import os
import pathlib
import tempfile
import zlib

from oracle import debugfs
from oracle import judge
from oracle import witness as witnessing
from oracle import workload
import pytest

import harness

#: The options of mke2fs and of mount.
MATRIX = {
    'ext4': ('-t ext4 -b 4096', 'defaults'),
    'ext3-1k': ('-t ext3 -b 1024 -I 128', 'defaults'),
    'ext2': ('-t ext2 -b 2048', 'defaults'),
    'inline-data': ('-t ext4 -b 4096 -O inline_data,ea_inode', 'defaults'),
    'fast-commit': ('-t ext4 -b 4096 -O fast_commit', 'defaults'),
    'data-journal': ('-t ext4 -b 4096', 'data=journal'),
    'data-writeback': (
        '-t ext4 -b 4096',
        'data=writeback,journal_async_commit',
    ),
    'no-journal': ('-t ext4 -b 4096 -O ^has_journal', 'defaults'),
    'bigalloc': ('-t ext4 -b 4096 -O bigalloc -C 65536', 'defaults'),
    'meta-bg-1k': (
        '-t ext4 -b 1024 -O meta_bg,^resize_inode,^flex_bg,large_dir -g 2048',
        'discard',
    ),
    'new-defaults': (
        '-t ext4 -b 4096 -O orphan_file,metadata_csum_seed,stable_inodes,'
        'encrypt,verity,project,sparse_super2 -I 512',
        'nodelalloc',
    ),
    'old-defaults': (
        '-t ext4 -b 4096 -O ^64bit,^metadata_csum,uninit_bg',
        'journal_checksum,dioread_lock',
    ),
    'no-features': ('-t ext2 -b 1024 -O none,ext_attr,large_file', 'defaults'),
}
QUICK = ['ext4', 'ext3-1k', 'ext2', 'inline-data', 'fast-commit']


def check(faults):
    if found := list(itertools.islice(faults, 5)):
        pytest.fail('\n'.join(found), pytrace=False)


@pytest.fixture
def memory():
    with tempfile.TemporaryDirectory(dir='/dev/shm') as directory:
        yield pathlib.Path(directory)


@pytest.fixture
def volume(memory):
    with harness.private_network(), harness.Tgtd(memory) as tgtd:
        thin = {'thin_provisioning': 1}
        yield tgtd.add_target('disk', 512 * harness.MIB, lun_parameters=thin)


@pytest.fixture
def witness(built, memory):
    return witnessing.Witness(built, memory)


@pytest.fixture
def compare(volume, witness, memory):
    """Hold a view against a copy of the volume whose journal is replayed."""

    def run(relay):
        copy = memory / 'copy'
        harness.run('cp', '--sparse=always', volume.path, copy)
        harness.run('e2fsck', '-y', '-E', 'journal_only', copy)
        report = debugfs.Report(copy)
        check(debugfs.differences(report, *witness.dump(relay)))
        return {path: entry.key for path, entry in report.entries.items()}

    return run


@pytest.mark.parametrize(
    'row, operations',
    [(row, 3000) for row in QUICK]
    + [pytest.param(r, 100_000, marks=pytest.mark.thorough) for r in MATRIX],
)
def test_random_operations(row, operations, volume, witness, compare, memory):
    mkfs, options = MATRIX[row]
    seed = int(os.environ.get('STORM_SEED', 0)) + zlib.crc32(row.encode())
    operations = int(os.environ.get('OPS', operations))
    harness.run('mke2fs', '-qF', *mkfs.split(), volume.path)
    features = harness.run('dumpe2fs', '-h', volume.path).stdout.split()
    with harness.Relay(volume.url, memory, *witness.arguments) as relay:
        with harness.Disk(relay.url, memory) as disk:
            disk.mount(options)
            work = workload.Workload(disk, seed)
            traits = judge.Traits(
                block=work.block,
                journal='has_journal' in features,
                inline='inline_data' in features,
                data_journal='data=journal' in options,
            )
            court = judge.Judge(work.model, traits)

            def end_round():
                disk.sync()
                check(court.faults(witness.events(relay)))

            for stretch in range(1, 5):
                while work.count < operations * stretch / 4:
                    work.run(work.random.choice([1, 5, 30, 100, 400]))
                    end_round()
                work.close()
                end_round()
                assert compare(relay) == {
                    b'/': (2, 0),
                    **dict(court.tree.paths()),
                }
                if stretch % 2:
                    disk.unmount()
                    disk.mount(options)

        # The power is cut, so that a new relay meets a journal that is in use.
        assert relay.stop() == 0, relay.process.output
        relay.start()
        compare(relay)
    print(row, work.count, dict(court.counts))
