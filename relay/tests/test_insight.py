"""Classes and lifetimes by the view, with this host's ext4 driver."""

import os
import random
import time

import classified
from classified import BLOCK
from classified import JOURNAL
from classified import METADATA
from classified import PROVISIONAL
from classified import blocks_in
import deduplicated
import monitored
import plugins
import pytest
import rawiscsi

import harness

MIB = harness.MIB
EXT4 = '-t ext4 -b 4096 -E lazy_itable_init=0'


class Guest:
    """``self / 'etc'`` is the place where /etc is mounted."""

    def __init__(self, relay, disk, log):
        self.relay, self.disk, self.log = relay, disk, log
        self._random = random.Random(1)

    def __truediv__(self, path):
        return self.disk.root / path

    def write(self, path, size, mode='wb'):
        (self / path).parent.mkdir(parents=True, exist_ok=True)
        with open(self / path, mode) as file:
            file.write(self._random.randbytes(size))

    def settle(self):
        self.disk.sync()
        return classified.settled(self.relay)

    def classes(self, *paths):
        """The class that all blocks of each file have ended up in."""
        self.settle()
        found = [self.log.marks(blocks_in(self / path)) for path in paths]
        assert all(len(marks) == 1 for marks in found), found
        assert not any(hints for [(_, hints)] in found), found
        return [io_class for [(io_class, _)] in found]


@pytest.fixture
def guest(attach, log):
    def start(*services, mkfs=EXT4, **options):
        relay, disk = attach(*services, log.service, mkfs=mkfs, **options)
        return Guest(relay, disk, log)

    return start


def test_files_are_classed_by_size(guest, log):
    vm = guest()
    sizes = {4: MIB - 1, 3: MIB, 2: 2 * MIB, 1: 5 * MIB, 0: 10 * MIB}
    for io_class, size in sizes.items():
        vm.write(f'd/{io_class}', size)
    (vm / 'link').symlink_to('x' * 200)
    paths = [f'd/{io_class}' for io_class in sizes]

    assert vm.classes(*paths, 'd') == [*sizes, METADATA]
    report = vm.settle()
    written = classified.by_class(report, 'written_bytes')
    assert written.pop(METADATA) > report['journal_bytes'] > 0
    assert written == sizes | {4: MIB}
    assert report['provisional_bytes'] == 0

    # Even before its commit, no data passed for metadata, nor the reverse.
    data = {block for path in paths for block in blocks_in(vm / path)}
    for write in log.requests('write'):
        blocks = set(classified.blocks_of(write))
        if write.io_class == METADATA:
            assert not blocks & data
        else:
            assert blocks <= data and write.hints == PROVISIONAL

    journal = harness.run('debugfs', '-Rblocks <8>', vm.disk.path).stdout
    marks = log.marks(map(int, journal.split()), 'write')
    assert marks - {None} == {(METADATA, JOURNAL)}

    log.forget()
    for io_class in 4, 2:
        path = vm / f'd/{io_class}'
        vm.disk.forget(path)
        path.read_bytes()
        assert log.marks(blocks_in(path), 'read') == {(io_class, 0)}
    assert classified.by_class(vm.settle(), 'read_bytes')[2] == 2 * MIB


def test_a_class_follows_the_size_and_the_name(guest, log):
    overrides = 'class=32:*.gpg,class=7:/keep,class=8:/keep/never'
    vm = guest(f'--service=insight,{overrides}')
    for path in 'grows', 'a.gpg', 'keep/never', 'keep/b.gpg', 'd/e/f', 'g':
        vm.write(path, 3 * BLOCK)
    assert vm.classes('a.gpg', 'keep/never', 'keep/b.gpg') == [32, 7, 32]
    assert vm.classes('grows', 'd/e/f', 'g', 'keep') == [4, 4, 4, METADATA]

    vm.write('grows', MIB, 'ab')
    (vm / 'd').rename(vm / 'keep/d')
    (vm / 'a.gpg').rename(vm / 'a')
    os.link(vm / 'g', vm / 'keep/g')
    assert vm.classes('grows', 'keep/d/e/f', 'a', 'g') == [3, 7, 4, 7]

    freed = blocks_in(vm / 'a') + blocks_in(vm / 'grows')[1:]
    os.truncate(vm / 'grows', 10)
    (vm / 'keep/g').unlink()
    (vm / 'a').unlink()
    assert vm.classes('grows', 'g') == [4, 4]
    assert log.marks(freed) == {(0, 0)}


def test_lifetimes_by_cause(guest):
    vm = guest()
    sizes = {'overwritten': 3 * BLOCK, 'truncated': MIB, 'deleted': 2 * MIB}
    began = time.monotonic()
    for name, size in sizes.items():
        vm.write(f'd/{name}', size + BLOCK * (name != 'deleted'))
    report = vm.settle()
    assert report['lifetimes'] == []
    assert report['live_bytes'] == sum(sizes.values()) + 2 * BLOCK

    time.sleep(0.7)  # So that they are past the youngest buckets.
    vm.write('d/overwritten', 3 * BLOCK, 'r+b')
    os.truncate(vm / 'd/truncated', BLOCK)
    (vm / 'd/deleted').unlink()
    report = vm.settle()
    longest = (time.monotonic() - began) * 1000 + 100

    assert classified.deaths(report) == sizes
    assert report['live_bytes'] == 5 * BLOCK
    for row in report['lifetimes']:
        assert 500 <= row['from_ms'] <= longest
    classified.reset(vm.relay)
    assert classified.status(vm.relay)['lifetimes'] == []


def test_a_request_of_several_classes_is_split(tgtd, tmp_path, log):
    """The pieces cover it, and data is the same whatever the classes are."""
    chance = random.Random(1)
    tree = tmp_path / 'tree'
    for number in range(60):
        path = tree / f'{number % 7}/{number}.{number % 3}'
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(chance.randbytes(chance.randrange(1, 20000)))
    volume = tgtd.add_target('disk', 8 * MIB)
    harness.run('mke2fs', '-qF', '-text4', '-b1024', '-d', tree, volume.path)
    model = bytearray(volume.path.read_bytes())
    services = '--service=insight,class=9:*.1', log.service

    with (
        harness.Relay(volume.url, tmp_path, *services) as relay,
        rawiscsi.Initiator(relay.url) as session,
    ):
        session.login()
        log.forget()
        assert session.read(1, 8191) == model[512 : 4 * MIB]
        pieces = log.requests()
        assert {piece.io_class for piece in pieces} == {0, 4, 5, 9}
        ends = [piece.offset + piece.length for piece in pieces]
        assert [piece.offset for piece in pieces] == [512, *ends[:-1]]
        assert ends[-1] == 4 * MIB and not any(end % BLOCK for end in ends)

        # First as it was, and then with rubbish that ruins the file system.
        for step in range(150):
            first, count = chance.randrange(6000), chance.randrange(1, 400)
            span = slice(first * 512, (first + count) * 512)
            if step > 75:
                model[span] = chance.randbytes(count * 512)
            classified.write(session, first * 512, model[span])
            first = chance.randrange(6000)
            assert session.read(first, 99) == model[first * 512 :][: 99 * 512]
    assert volume.path.read_bytes() == model


def test_the_failure_of_one_piece_fails_the_request(volume, tmp_path, log):
    harness.run('mke2fs', '-qF', *EXT4.split(), volume.path)
    inject = f'{plugins.example("inject")},fault=error,op=write'
    services = log.service, f'--service={inject},offset=0,length=4K'
    data = volume.path.read_bytes()[:MIB]
    with (
        harness.Relay(volume.url, tmp_path, *services) as relay,
        rawiscsi.Initiator(relay.url) as session,
    ):
        cdb = rawiscsi.cdb_16(0x8A, 0, MIB // 512)
        assert session.login().run(cdb, data=data).sense
    assert len(log.requests('write')) > 1


def test_a_new_file_system_is_classed_as_a_whole(volume, tmp_path, log):
    (tmp_path / 'tree').mkdir()
    (tmp_path / 'tree/file').write_bytes(b'x' * BLOCK)
    with (
        harness.Relay(volume.url, tmp_path, log.service) as relay,
        harness.Disk(relay.url, tmp_path) as disk,
    ):
        assert classified.status(relay)['coverage'] == 'none'
        disk.mkfs(f'{EXT4} -d {tmp_path}/tree')
        classified.settled(relay)
        disk.mount()
        vm = Guest(relay, disk, log)
        assert vm.classes('file', 'lost+found') == [4, METADATA]
        assert {event['service'] for event in relay.events()} == {'relay'}


def test_the_monitor_reports_the_same_above_it(attach, log, tmp_path):
    tree = tmp_path / 'tree'
    for number in range(20):
        (tree / str(number)).mkdir(parents=True)
        (tree / f'{number}/file').write_bytes(b'x' * BLOCK)
    monitor = '--service=monitor,watch=/,ransomware=off'
    services = monitor, log.service
    vm = monitored.Monitored(*attach(*services, mkfs=EXT4, tree=tree))
    vm.read('3/file')
    (vm / 'new').write_text('new')
    (vm / '4/file').unlink()
    vm.disk.sync()
    assert log.marks(blocks_in(vm / 'new'), 'classify') == {(4, 0)}
    assert monitored.summaries(vm.finish()) == {
        'read /3/file',
        'create /new',
        'write /new',
        'delete /4/file',
    }


def test_classes_ride_through_encrypt(formatted, tmp_path, encrypt, log):
    with (
        harness.Relay(formatted.url, tmp_path, *encrypt, log.service) as relay,
        harness.Disk(relay.url, tmp_path) as disk,
    ):
        disk.mkfs(f'{EXT4},lazy_journal_init=1')
        classified.settled(relay)
        disk.mount()
        vm = Guest(relay, disk, log)
        vm.write('file', MIB)
        vm.settle()
        blocks = blocks_in(vm / 'file', shift=16 * MIB)
        assert log.marks(blocks) == {(3, 0)}


def test_a_raw_volume_has_lifetimes_and_grows(tgtd, tmp_path, log):
    thin = {'thin_provisioning': 1}
    volume = tgtd.add_target('disk', 8 * MIB, lun_parameters=thin)
    with (
        harness.Relay(volume.url, tmp_path, log.service) as relay,
        rawiscsi.Initiator(relay.url) as session,
    ):
        session.login()
        for sector in range(16):  # No sector overwrites its neighbour.
            classified.write(session, 4 * MIB + sector * 512, b'x' * 512)
        deduplicated.discard(session, 4 * MIB + BLOCK, MIB)
        tgtd.grow(volume, 16 * MIB)
        assert relay.control('rescan')['size'] == 16 * MIB
        session.attentions()
        classified.write(session, 12 * MIB, b'x' * BLOCK)
        classified.write(session, 4 * MIB, b'y' * BLOCK)
        report = classified.settled(relay)
    assert classified.deaths(report) == {
        'overwritten': BLOCK,
        'deleted': BLOCK,
    }
    assert report['live_bytes'] == 2 * BLOCK
    assert {request[3:] for request in log.requests()} == {(0, 0)}


def test_past_its_memory_it_says_so_and_io_goes_on(guest, log):
    vm = guest('--insight-memory=1M', mkfs=f'{EXT4} -N 16384')
    vm.write('small', BLOCK)
    assert vm.classes('small') == [4]

    for number in range(10_000):
        (vm / str(number)).touch()
    report = vm.settle()
    assert report['coverage'] == 'none'
    assert 'more memory than it may use' in report['coverage_reason']
    assert report['memory'] < report['memory_limit'] == MIB

    vm.write('later', BLOCK)
    assert vm.classes('small', 'later') == [0, 0]
    vm.disk.unmount()
    harness.run('e2fsck', '-fn', vm.disk.path)


def test_its_own_memory_goes_before_the_relays(volume, tmp_path):
    stack = '--insight-memory=1M', '--service=insight,memory=2M'
    with harness.Relay(volume.url, tmp_path, *stack) as relay:
        assert classified.status(relay)['memory_limit'] == 2 * MIB


@pytest.mark.thorough
def test_a_slow_index_is_finished_in_the_background(volume, tmp_path, log):
    harness.run('mke2fs', '-qF', *EXT4.split(), volume.path)
    root = int(harness.run('debugfs', '-Rblocks /', volume.path).stdout)
    slow = f'{plugins.example("inject")},op=read,delay=800'
    services = log.service, f'--service={slow}'
    with harness.Relay(volume.url, tmp_path, *services) as relay:
        assert 'slow to index' in classified.status(relay)['coverage_reason']
        relay.control('service', service='inject', action='pause')
        assert classified.settled(relay)['coverage'] == 'full'
    assert log.marks([root], 'classify') == {(METADATA, 0)}


@pytest.mark.thorough
def test_for_dedup_alone_a_slow_index_is_given_up(tmp_path):
    slow = f'{plugins.example("inject")},op=read,delay=300'
    with deduplicated.volume(tmp_path) as volume:
        volume.format()
        with volume.served(), harness.Disk(volume.relay.url, tmp_path) as disk:
            disk.mkfs(EXT4)
        volume.below = [slow]
        with volume.served() as relay:
            relay.control('service', service='inject', action='pause')
            volume.write(32 * MIB, b'x' * BLOCK)
            assert volume.shares(33 * MIB, b'x' * BLOCK) == 1
            report = classified.settled(relay)
        assert report['coverage'] == 'none'
        assert 'add the service insight' in report['coverage_reason']

        volume.above = ('--service=insight',)
        with volume.served() as relay:
            relay.control('service', service='inject', action='pause')
            assert classified.settled(relay)['coverage'] == 'full'


@pytest.mark.thorough
@pytest.mark.parametrize(
    'mkfs, mount',
    [
        (EXT4, 'defaults'),
        (EXT4, 'data=journal'),
        (EXT4, 'data=writeback,discard'),
        (f'{EXT4} -O fast_commit', 'nodelalloc'),
        (f'{EXT4} -O ^has_journal', 'defaults'),
        ('-t ext3 -b 4096', 'defaults'),
    ],
)
def test_every_file_ends_up_in_its_class(guest, mkfs, mount):
    vm = guest(
        '--service=insight,class=9:/d1', mkfs=mkfs, mount=mount, mib=256
    )
    chance = random.Random(1)
    paths = [f'd{number % 3}/{number}' for number in range(12)]
    for path in paths:
        vm.write(path, 1)
    for step in range(150):
        path, other = chance.sample(paths, 2)
        size = int(2 ** chance.uniform(1, 22))
        match chance.randrange(4):
            case 0 | 1 as appends:
                vm.write(path, size, 'ab' if appends else 'wb')
            case 2:
                os.truncate(vm / path, min(size, (vm / path).stat().st_size))
            case 3:
                (vm / path).rename(vm / other)
                vm.write(path, size)
        if step % 10 == 9:
            sizes = [(vm / path).stat().st_size / MIB for path in paths]
            assert vm.classes(*paths) == [
                9
                if path.startswith('d1')
                else sum(size < limit for limit in (1, 2, 5, 10))
                for path, size in zip(paths, sizes, strict=True)
            ]
