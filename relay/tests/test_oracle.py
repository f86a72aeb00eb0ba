"""Random operations through the kernel's ext4, seen through a view.

After each round of operations, the events must tell what was done and nothing
else. From time to time, the view must equal what debugfs reports.
"""

import copy
import itertools
import os
import pathlib
import re
import tempfile
import zlib

from oracle import debugfs
from oracle import judge
from oracle import lies
from oracle import model
from oracle import monitor
from oracle import offline
from oracle import replay
from oracle import witness as witnessing
from oracle import workload
import plugins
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
        'encrypt,verity,sparse_super2 -I 512',
        'nodelalloc',
    ),
    'old-defaults': (
        '-t ext4 -b 4096 -O ^64bit,^metadata_csum,uninit_bg',
        'journal_checksum,dioread_lock',
    ),
    'zeroes': ('-t ext4 -b 4096 -E nodiscard', 'init_itable=0'),
    'large-blocks': ('-t ext4 -b 65536 -N 16384 -J size=64', 'defaults'),
    'mmp': (
        '-t ext4 -b 2048 -O mmp,fast_commit,inline_data,bigalloc',
        'defaults',
    ),
    'no-features': ('-t ext2 -b 1024 -O none,ext_attr,large_file', 'defaults'),
}
#: Only a disk with no queue sends requests to write zeroes.
SERIAL = ['zeroes']
QUICK = ['ext4', 'ext3-1k', 'ext2', 'inline-data', 'fast-commit']

#: Features that need a part of the kernel that is optional.
OFFLINE = ['casefold', 'casefold,encrypt', 'quota,project']


def check(faults):
    if found := list(itertools.islice(faults, 5)):
        pytest.fail('\n'.join(found), pytrace=False)


def seed_for(name):
    return zlib.crc32(name.encode()) + int(os.environ.get('STORM_SEED', 0))


def replayed(tree):
    return {b'/': model.ROOT, **dict(tree.paths())}


def check_start(events, features):
    """A view of a sound file system starts with no news but its blind spot."""
    told = [event.type for event in events if event.type != 'commit']
    assert told == ['gap'] * ('encrypt' in features), events


@pytest.fixture
def memory():
    with tempfile.TemporaryDirectory(dir='/dev/shm') as directory:
        yield pathlib.Path(directory)


@pytest.fixture
def tgtd(memory):
    with harness.private_network(), harness.Tgtd(memory) as daemon:
        yield daemon


@pytest.fixture
def volume(tgtd):
    thin = {'thin_provisioning': 1}
    return tgtd.add_target('disk', 512 * harness.MIB, lun_parameters=thin)


@pytest.fixture
def witness(built, memory):
    return witnessing.Witness(built, memory)


@pytest.fixture
def compare(volume, witness, memory):
    """Hold a view against a copy of the volume whose journal is replayed."""

    def run(relay):
        image = memory / 'copy'
        harness.run('cp', '--sparse=always', volume.path, image)
        if 'MMP block' in harness.run('dumpe2fs', '-h', image).stdout:
            # Or e2fsck would wait a minute to see whether it is in use.
            harness.run('tune2fs', '-f', '-E', 'clear_mmp', image)
        harness.run('e2fsck', '-y', '-E', 'journal_only', image)
        report = debugfs.Report(image)
        check(debugfs.differences(report, *witness.dump(relay)))
        return {path: entry.key for path, entry in report.entries.items()}

    return run


@pytest.mark.timeout(3600)
@pytest.mark.parametrize(
    ('row', 'operations', 'aborts'),
    [
        *((row, 3000, False) for row in QUICK),
        ('ext4', 1000, True),
        *(
            pytest.param(row, *run, marks=pytest.mark.thorough)
            for row in MATRIX
            for run in ((100_000, False), (3000, True))
        ),
    ],
)
def test_the_kernel(
    row, operations, aborts, built, volume, witness, compare, memory
):
    mkfs, options = MATRIX[row]
    # Linux reads ahead one block past an inode table, which may be a file's.
    options += ',inode_readahead_blks=0'
    harness.run('mke2fs', '-qF', *mkfs.split(), volume.path)
    traits = judge.Traits.of(volume.path, options)
    # Otherwise timers decide what a commit is, and two views may differ.
    # After an abort, the monitor makes reads, which the witness would report.
    services = monitor.ARGUMENTS if traits.ordered and not aborts else ()
    stack = *services, *witness.arguments
    if aborts:
        lossy = f'--service={built}/lossy.so'
        stack = f'{lossy},role=resend', *stack, lossy

    with harness.Relay(volume.url, memory, *stack) as relay:
        check_start(witness.events(relay), mkfs)
        with harness.Disk(relay.url, memory, row not in SERIAL) as disk:
            disk.mount(options)
            work = workload.Workload(disk, seed_for(row))
            court = judge.Judge(work.model, traits)

            def end_round():
                disk.sync()
                # Or the view waits 6 s to learn whose blocks were written.
                for _ in range(2 if 'writeback' in options else 0):
                    os.utime(disk.root)
                    disk.sync()
                done = work.model.end_round()
                check(court.faults(done, witness.events(relay)))

            for stretch in range(1, 5):
                while work.count < operations * stretch / 4:
                    work.run(work.random.choice([1, 5, 30, 100, 400]))
                    end_round()
                work.close()
                end_round()
                assert compare(relay) == replayed(court.tree)
                if stretch % 2:
                    disk.unmount()
                    disk.mount(options)

        assert relay.stop() == 0, relay.process.output
        if services:
            check(monitor.differences(relay.events(), witness.history))
        # The power was cut, so the next relay meets a journal that is in use.
        relay.start()
        assert compare(relay) == replayed(court.tree)
    print(row, work.count, dict(court.counts))


#: Operations after which Linux can still make a fast commit.
FAST = (
    'create create make_directory link unlink remove_directory rename '
    'rename_over append overwrite write_far preallocate punch truncate chmod '
    'symlink unlink_open'
).split()


@pytest.mark.parametrize(
    'features', ['fast_commit', 'fast_commit,inline_data']
)
def test_an_fsync_every_few_operations(
    features, volume, witness, compare, memory
):
    harness.run('mke2fs', '-qFt', 'ext4', '-O', features, volume.path)
    options = 'commit=300,inode_readahead_blks=0'
    with (
        harness.Relay(volume.url, memory, *witness.arguments) as relay,
        harness.Disk(relay.url, memory) as disk,
    ):
        disk.mount(options)
        work = workload.Workload(disk, seed_for(features))
        court = judge.Judge(work.model, judge.Traits.of(volume.path, options))
        work.run(100)
        # An fsync commits everything, but only if its own file has changed.
        lever = os.open(disk.root, os.O_TMPFILE | os.O_RDWR)
        for _ in range(int(os.environ.get('OPS', 1000)) // 40):
            for _ in range(10):
                for name in work.random.choices(FAST, k=3):
                    getattr(work, name)()
                os.fchmod(lever, work.random.randrange(0o1000))
                os.fsync(lever)
            disk.sync()
            check(court.faults(work.model.end_round(), witness.events(relay)))
        os.close(lever)
        work.close()
        disk.sync()
        assert compare(relay) == replayed(court.tree)
        name = os.path.basename(disk.device)
        counts = pathlib.Path('/proc/fs/ext4', name, 'fc_info').read_text()
        assert int(re.search(r'(\d+) commits', counts)[1]) > 50


@pytest.mark.parametrize(
    ('row', 'delay'),
    [
        ('ext4', 0),
        ('fast-commit', 0),
        *(
            pytest.param(row, 700, marks=pytest.mark.thorough)
            for row in (
                'ext4',
                'ext3-1k',
                'ext2',
                'fast-commit',
                'data-journal',
            )
        ),
    ],
)
def test_rescans_while_the_guest_works(
    row, delay, tgtd, volume, witness, compare, memory
):
    """With a *delay*, they take so long that writes go on unseen."""
    mkfs, options = MATRIX[row]
    harness.run('mke2fs', '-qF', *mkfs.split(), volume.path)
    slow = f'{plugins.example("inject")},op=read,length=2048,delay={delay}'
    with (
        harness.Relay(
            volume.url, memory, *witness.arguments, '--service', slow
        ) as relay,
        harness.Disk(relay.url, memory) as disk,
    ):
        disk.mount(options)
        work = workload.Workload(disk, seed_for(row))

        def has_rescanned():
            work.run(30)
            disk.sync()
            work.model.end_round()
            return relay.control('status')['services'][0]['coverage'] == 'full'

        for mib in 513, 514:
            has_rescanned()
            tgtd.grow(volume, mib * harness.MIB)
            relay.control('rescan')
            harness.wait_for(has_rescanned, 'the rescan')
            work.close()
            assert has_rescanned()
            work.close()
            disk.sync()
            gaps = [e for e in witness.events(relay) if e.type == 'gap']
            assert gaps
            compare(relay)


@pytest.mark.parametrize('features', OFFLINE)
def test_debugfs(features, volume, witness, compare, memory):
    harness.run('mke2fs', '-qF', '-t', 'ext4', '-O', features, volume.path)
    tree = replay.Tree.of_new_file_system()

    with (
        harness.Relay(volume.url, memory, *witness.arguments) as relay,
        harness.Disk(relay.url, memory) as disk,
    ):
        check_start(witness.events(relay), features)
        editor = offline.Editor(disk.path, memory, seed_for(features))
        for count in 1, 20, 100, 5, 100:
            named = editor.run(count)
            events = witness.events(relay)
            for commit in replay.commits(events):
                tree.apply(commit)

            assert compare(relay) == replayed(tree)
            changed = {
                e.path for e in events if e.type not in ('read', 'commit')
            }
            assert changed <= named


@pytest.mark.thorough  # It needs an optional part of the kernel.
def test_encrypted_directories_keep_their_shape(volume, witness, memory):
    harness.run('mke2fs', '-qF', '-t', 'ext4', '-O', 'encrypt', volume.path)
    tree = replay.Tree.of_new_file_system()

    with (
        harness.Relay(volume.url, memory, *witness.arguments) as relay,
        harness.Disk(relay.url, memory, queued=True) as disk,
    ):
        check_start(witness.events(relay), 'encrypt')
        (disk.mount('test_dummy_encryption') / 'lost+found').rmdir()
        work = workload.Workload(disk, seed_for('encrypted'))
        for _ in range(30):
            work.run(300)
            disk.sync()
            for commit in replay.commits(witness.events(relay)):
                assert 'gap' not in {event.type for event in commit}
                tree.apply(commit)
            for key, names in work.model.tree.items():
                assert sorted(tree[key].values()) == sorted(names.values())
        work.close()
        entries, _ = witness.dump(relay)

    assert {path: e.key for path, e in entries.items()} == replayed(tree)
    assert tree[model.ROOT] == work.model.tree[model.ROOT]
    assert dict(tree.paths()) != dict(replay.Tree(work.model.tree).paths())


def rejects(faults):
    try:
        return any(faults)
    except AssertionError:  # The events cannot even be replayed.
        return True


@pytest.fixture
def watched(volume, witness, memory):
    """A relay with a monitor and a witness, and a workload on its ext4."""
    harness.run('mke2fs', '-qF', '-t', 'ext4', '-b', '4096', volume.path)
    services = *monitor.ARGUMENTS, *witness.arguments
    with (
        harness.Relay(volume.url, memory, *services) as relay,
        harness.Disk(relay.url, memory) as disk,
    ):
        disk.mount()
        yield relay, workload.Workload(disk, seed=1)


def test_growth_is_told_after_an_overwrite_that_followed_its_commit(
    watched, witness
):
    relay, work = watched
    with (work.disk.root / 'file').open('wb', buffering=0) as file:
        file.write(b'old.' * 2048)
        work.disk.sync()
        os.pwrite(file.fileno(), b'new.', 0)
        with (work.disk.root / 'other').open('wb') as other:
            os.fsync(other.fileno())
        work.disk.sync()
        witness.events(relay)
        os.posix_fallocate(file.fileno(), 0, 20_000)
        work.disk.sync()

    told = [(e.type, e.path) for e in witness.events(relay) if e.path]
    assert told == [('zero', b'/file')]


def test_the_judge_rejects_false_events(watched, volume, witness):
    relay, work = watched
    court = judge.Judge(work.model, judge.Traits.of(volume.path, ''))
    work.make_fifo()
    [bystander] = work.model.named.pop('fifo')  # So it is never chosen.
    steps = [work.create] * 5 + [work.append, work.make_directory, work.rename]
    steps += [work.link, work.symlink, work.chmod, work.chown, work.set_xattr]
    steps += [work.overwrite, work.read, work.rename_over]
    steps += [lambda: work.truncate(size=0), work.unlink, work.exchange]
    work.disk.sync()
    check(court.faults(work.model.end_round(), witness.events(relay)))

    for step in steps * 2:
        step()
        work.disk.sync()
        done, events = work.model.end_round(), witness.events(relay)
        # What the kernel did of its own accord may be left out.
        optional = {'zero'} if step == work.read else {'zero', 'read'}
        needed = [event for event in events if event.type not in optional]
        for lie, told in itertools.chain(
            lies.omissions(needed),
            lies.distortions(events, bystander),
            lies.inventions(events, bystander),
        ):
            other = copy.copy(court)
            other.tree = copy.deepcopy(court.tree)
            assert rejects(other.faults(done, told)), lie
        check(court.faults(done, events))

    kinds = {'read', 'write', 'create', 'delete', 'rename', 'truncate', 'attr'}
    assert kinds <= {event.type for event in witness.history}


def test_a_false_monitor_and_a_stale_view_are_noticed(
    watched, volume, witness
):
    relay, work = watched
    work.run(40)
    work.close()
    work.disk.sync()
    witness.events(relay)
    stale = witness.dump(relay)
    work.overwrite()
    work.write_far()
    work.disk.unmount()
    witness.events(relay)
    entries, places = witness.dump(relay)
    assert relay.stop() == 0

    report = debugfs.Report(volume.path)
    check(debugfs.differences(report, entries, places))
    assert rejects(debugfs.differences(report, stale[0], places))
    assert rejects(debugfs.differences(report, entries, stale[1]))

    events = [event for event in relay.events() if 'inode' in event]
    check(monitor.differences(events, witness.history))
    for number, event in enumerate(events):
        for copies in [], [event, event]:
            told = events[:number] + copies + events[number + 1 :]
            assert rejects(monitor.differences(told, witness.history)), event
