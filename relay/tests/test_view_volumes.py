"""The monitor on whole volumes: what it finds there, and how it keeps up."""

import contextlib
import os
import pathlib
import random
import tempfile

import layouts
import monitored
import pytest
import rawiscsi

import harness
from harness import MIB

GPT = 'label: gpt;,16M;,24M'
LOGICAL = 'label: dos;,8M;,,E;,8M;,24M'


class Scene(monitored.Monitored):
    """A relay that watches everything, and a guest's disk."""

    def status(self):
        status = super().status
        harness.wait_for(lambda: status()['settled'], 'the view has settled')
        return status()

    def gaps(self):
        return {
            (event['filesystem'], event['reason'])
            for event in self.news()
            if event['type'] == 'gap'
        }

    def await_event(self, kind, filesystem, path):
        def found():
            return (filesystem, path) in {
                (event['filesystem'], event['path'])
                for event in self.relay.events(kind)
            }

        harness.wait_for(found, f'{kind} of {path} in {filesystem}')

    def assert_follows(self, filesystem, name='probe'):
        """Of the file system that is mounted."""
        self.news()
        (self.disk.root / name).write_bytes(b'content')
        self.disk.sync()
        self.await_event('write', filesystem, f'/{name}')
        assert {
            (event['type'], event['filesystem'], event['path'])
            for event in self.news()
        } == {(kind, filesystem, f'/{name}') for kind in ('create', 'write')}

    def assert_follows_at(self, filesystem, runs):
        self.disk.mount(offset=runs[0][0])
        self.assert_follows(filesystem)
        self.disk.unmount()


@pytest.fixture
def watch(volume, tmp_path):
    """Start a scene, once the volume is prepared. The last one loses power."""
    with contextlib.ExitStack() as stack:

        def start():
            stack.close()
            home = pathlib.Path(tempfile.mkdtemp('', '', tmp_path))
            service = '--service', 'monitor,watch=/,ransomware=off'
            relay = harness.Relay(volume.url, home, *service)
            stack.enter_context(relay)
            disk = stack.enter_context(harness.Disk(relay.url, tmp_path))
            return Scene(relay, disk)

        yield start


@pytest.fixture
def tree(tmp_path):
    directory = tmp_path / 'tree'
    (directory / 'etc').mkdir(parents=True)
    (directory / 'etc' / 'large').write_bytes(b'x' * 6 * MIB)
    return directory


def resize(path, size, offset=0):
    with layouts.loop(path, offset) as device:
        harness.run('resize2fs', '-f', device, size)


@pytest.mark.parametrize('script', [GPT, LOGICAL], ids=['gpt', 'mbr'])
def test_each_partition_is_followed(volume, watch, script):
    table = layouts.partition(volume.path, script)
    for runs in table.values():
        layouts.make_ext(volume.path, runs)
    scene = watch()
    assert scene.gaps() == set()
    assert scene.status()['coverage'] == 'full'
    for name, runs in table.items():
        scene.assert_follows_at(name, runs)


def test_a_file_in_the_second_segment_of_a_logical_volume(
    volume, watch, tree, tmp_path
):
    with layouts.Lvm(tmp_path) as lvm:
        device = lvm.add(volume.path)
        lvm('vgcreate', 'vg', device)
        lvm.create('vg/root', 4, f'{device}:8')
        lvm('lvextend', '-L+12m', 'vg/root', f'{device}:1-3')
        runs = lvm.runs('vg/root')
    layouts.make_ext(volume.path, runs, '-b4096', '-d', tree)
    request = '-R', 'bmap etc/large 1500', volume.path.with_name('content')
    offset = 4096 * int(harness.run('debugfs', *request).stdout)
    assert offset > runs[0][1]
    scene = watch()
    layouts.write(
        scene.disk.path, runs[1][0] + offset - runs[0][1], bytes(4096)
    )
    scene.await_event('write', 'vg/root', '/etc/large')
    [event] = scene.relay.events('write')
    assert (event['offset'], event['bytes']) == (1500 * 4096, 4096)


def test_what_cannot_be_seen_is_declared(volume, watch, luks_header):
    table = layouts.partition(volume.path, 'label: gpt;,16M;,8M;,20M')
    layouts.make_ext(volume.path, table['partition 1'])
    layouts.fill(volume.path, table['partition 2'], 'mkswap')
    layouts.write(volume.path, table['partition 3'][0][0], luks_header)
    scene = watch()
    messages = {
        event['filesystem']: event['message'] for event in scene.news()
    }
    assert list(messages) == ['partition 2', 'partition 3']
    assert 'swap' in messages['partition 2']
    assert 'LUKS' in messages['partition 3']
    status = scene.status()
    assert status['coverage'] == 'partial'
    assert 'partition 2' in status['coverage_reason']
    scene.assert_follows_at('partition 1', table['partition 1'])


def test_one_file_system_after_another(watch):
    scene = watch()
    disk = scene.disk
    for number, options in enumerate(['-t ext4 -b 4096', '-t ext3 -b 1024']):
        disk.mkfs(options)
        assert ('volume', 'rescan') in scene.gaps()
        assert scene.status()['coverage'] == 'full'
        disk.mount()
        scene.assert_follows('volume', f'probe{number}')
        disk.unmount()

    harness.run('mkswap', disk.path)
    assert ('volume', 'unsupported') in scene.gaps()
    assert scene.status()['coverage'] == 'none'


def test_an_image_that_is_copied_on(watch, tree):
    scene = watch()
    image = layouts.blank(tree.with_name('image'), 16)
    harness.run('mke2fs', '-qF', '-t', 'ext4', '-d', tree, image)
    harness.run('dd', f'if={image}', f'of={scene.disk.path}', 'bs=64k',
                'conv=notrunc,fsync')  # fmt: skip
    assert scene.status()['coverage'] == 'full'
    (scene.disk.mount() / 'etc' / 'large').unlink()
    scene.disk.sync()
    scene.await_event('delete', 'volume', '/etc/large')


def test_partitions_that_come_and_move(watch):
    scene = watch()
    for script in GPT, LOGICAL:
        table = layouts.partition(scene.disk.path, script)
        name, [(offset, size)] = max(table.items())
        scene.disk.mkfs(f'-t ext4 -E offset={offset}', f'{size // 1024}k')
        assert (name, 'rescan') in scene.gaps()
        scene.assert_follows_at(name, table[name])


def test_a_new_partition_leaves_a_mounted_one_alone(volume, watch):
    table = layouts.partition(volume.path, 'label: gpt;,16M')
    layouts.make_ext(volume.path, table['partition 1'])
    scene = watch()
    scene.disk.mount(offset=MIB)
    harness.run('sgdisk', '-n2:0:+8M', scene.disk.path)
    with layouts.loop(scene.disk.path, 17 * MIB, 8 * MIB) as device:
        harness.run('mke2fs', '-q', '-t', 'ext4', device)
    assert {name for name, _ in scene.gaps()} <= {'volume', 'partition 2'}
    scene.assert_follows('partition 1')


def test_a_logical_volume_that_is_made_and_extended(watch, tmp_path):
    scene = watch()
    with layouts.Lvm(tmp_path) as lvm:
        lvm('vgcreate', 'vg', lvm.add(scene.disk.path))
        lvm.create('vg/data', 16)
        [(offset, _)] = lvm.runs('vg/data')
        scene.disk.mkfs(f'-t ext4 -E offset={offset}', '16M')
        assert ('vg/data', 'rescan') in scene.gaps()
        scene.disk.mount(offset=offset)
        scene.assert_follows('vg/data', 'small')
        lvm('lvextend', '-L+16m', 'vg/data')
    assert ('vg/data', 'rescan') in scene.gaps()
    scene.assert_follows('vg/data', 'mounted')
    scene.disk.unmount()
    resize(scene.disk.path, '32M', offset)
    assert ('vg/data', 'rescan') in scene.gaps()
    scene.disk.mount(offset=offset)
    scene.assert_follows('vg/data', 'large')


def test_a_volume_that_grows_with_its_file_system(
    tgtd, volume, tree, tmp_path
):
    harness.run('mke2fs', '-qF', '-t', 'ext4', '-d', tree, volume.path)
    service = '--service', 'monitor,watch=/,ransomware=off'
    with harness.Relay(volume.url, tmp_path, *service) as relay:
        tgtd.grow(volume, 128 * MIB)
        assert relay.control('rescan')['size'] == 128 * MIB
        with harness.Disk(relay.url, tmp_path) as disk:
            scene = Scene(relay, disk)
            resize(disk.path, '128M')
            root = disk.mount()
            with (root / 'filler').open('wb') as file:
                os.posix_fallocate(file.fileno(), 0, 90 * MIB)
            disk.sync()
            assert ('volume', 'rescan') in scene.gaps()
            assert scene.status()['coverage'] == 'full'
            scene.await_event('create', 'volume', '/filler')
            scene.assert_follows('volume')


def test_a_file_system_that_shrinks_while_unmounted(volume, watch, tree):
    harness.run('mke2fs', '-qF', '-t', 'ext4', '-d', tree, volume.path)
    scene = watch()
    resize(scene.disk.path, '20M')
    assert ('volume', 'rescan') in scene.gaps()
    assert scene.status()['coverage'] == 'full'
    root = scene.disk.mount()
    (root / 'etc' / 'large').read_bytes()
    scene.await_event('read', 'volume', '/etc/large')


def test_an_unreplayed_journal(volume, watch, tmp_path):
    with harness.Disk(volume.url, tmp_path) as disk:
        disk.mkfs()
        root = disk.mount()
        (root / 'directory').mkdir()
        with (root / 'directory' / 'file').open('wb', buffering=0) as file:
            file.write(b'only in the journal' * 1000)
            os.fsync(file.fileno())
    assert (
        'directory' not in harness.run('debugfs', '-Rls', volume.path).stdout
    )
    scene = watch()
    files = scene.status()['files']
    root = scene.disk.mount()
    assert scene.news() == []  # The replay changes nothing that it knows.
    assert scene.status()['files'] == files
    (root / 'directory' / 'file').read_bytes()
    scene.await_event('read', 'volume', '/directory/file')
    scene.assert_follows('volume')


def test_descriptors_that_are_only_in_the_journal(volume, watch):
    """So it is when the superblock of a resize has gone home first."""
    harness.run('mke2fs', '-qF', '-t', 'ext4', '-b1024', volume.path)
    layouts.commit(volume.path, {2: volume.path.read_bytes()[2048:3072]})
    layouts.write(volume.path, 2048 + 128, bytes(896))
    before = volume.path.read_bytes()
    assert watch().status()['coverage'] == 'full'
    assert volume.path.read_bytes() == before


def test_a_commit_whose_blocks_come_in_any_order(volume, watch, tmp_path):
    harness.run('mke2fs', '-qF', '-t', 'ext4', '-b1024', volume.path)
    copy = tmp_path / 'copy'
    copy.write_bytes(old := volume.path.read_bytes())
    harness.run('debugfs', '-w', '-R', 'mkdir new', copy)
    changed = differences(old, copy.read_bytes())
    copy.write_bytes(old)
    layouts.commit(copy, changed)
    blocks = differences(old, copy.read_bytes())
    # The two superblocks, and then the log from its commit block backwards.
    first, second, *log = blocks
    scene = watch()
    with rawiscsi.Initiator(scene.relay.url) as session:
        session.login()
        for number in first, second, *reversed(log):
            assert scene.events() == []
            session.write(2 * number, blocks[number])
    scene.await_event('create', 'volume', '/new')


def differences(old, new):
    return {
        at // 1024: new[at : at + 1024]
        for at in range(0, len(new), 1024)
        if new[at : at + 1024] != old[at : at + 1024]
    }


def test_a_resize_that_is_only_in_the_journal(volume, watch, tmp_path):
    """With meta_bg, the new descriptors lie past the old end."""
    options = '-t', 'ext4', '-b1024', '-g1024', '-O', 'meta_bg,^resize_inode'
    harness.run('mke2fs', '-qF', *options, volume.path, '16M')
    grown = tmp_path / 'grown'
    grown.write_bytes(old := volume.path.read_bytes())
    resize(grown, '48M')
    changed = differences(old, new := grown.read_bytes())
    layouts.commit(grown, changed)
    for number, block in differences(new, grown.read_bytes()).items():
        if number not in changed:
            layouts.write(volume.path, 1024 * number, block)
    harness.run('debugfs', '-w', '-R', 'feature needs_recovery', volume.path)
    scene = watch()
    assert scene.status()['coverage'] == 'full'
    size = os.statvfs(scene.disk.mount())
    assert size.f_blocks * size.f_frsize > 32 * MIB
    assert scene.gaps() == set()
    scene.assert_follows('volume')


def test_a_relay_that_restarts_under_a_mounted_file_system(watch):
    scene = watch()
    scene.disk.mkfs()
    scene.disk.mount()
    for number in range(3):
        scene.assert_follows('volume', f'probe{number}')
        scene.relay.kill()
        scene.relay.start()
    scene.assert_follows('volume')


@pytest.mark.parametrize('seed', range(3))
def test_damage_never_stops_io(volume, watch, tree, seed):
    harness.run('mke2fs', '-qF', '-t', 'ext4', '-d', tree, volume.path, '16M')
    expected = bytearray(volume.path.read_bytes())
    used = [
        at for at in range(0, 4 * MIB, 1024) if any(expected[at : at + 64])
    ]
    used = [at for at in used if expected[at : at + 2] != b'xx']
    scene = watch()
    generator = random.Random(seed)
    for _ in range(300):
        at = generator.choice(used) + generator.randrange(512)
        expected[at : at + 4] = noise = generator.randbytes(4)
        layouts.write(scene.disk.path, at, noise)
    layouts.write(scene.disk.path, 1024, noise := b'\xff' * 56)
    expected[1024:1080] = noise
    assert scene.gaps()
    assert scene.status()['coverage'] == 'none'
    assert volume.path.read_bytes() == expected

    scene.disk.mkfs()
    scene.disk.mount()
    assert scene.status()['coverage'] == 'full'
    scene.assert_follows('volume')


def fsync(path):
    with path.open('rb') as file:
        os.fsync(file.fileno())


def test_fast_commits(watch, volume):
    """No full commit comes before the power is cut."""
    options = '-t', 'ext4', '-b1024', '-O', 'fast_commit'
    harness.run('mke2fs', '-qF', *options, volume.path)
    scene = watch()
    root = scene.disk.mount('commit=300')
    for name in 'old', 'doomed':
        (root / name).write_bytes(b'x' * 5000)
    scene.news()
    seen = len(scene.events())

    (root / 'directory').mkdir()
    (root / 'directory' / 'new').write_bytes(b'x' * 5000)
    (root / 'old').rename(root / 'moved')
    (root / 'doomed').unlink()
    (root / 'moved').chmod(0o600)
    fsync(root / 'directory' / 'new')
    scene.await_event('write', 'volume', '/directory/new')
    assert monitored.summaries(scene.events()[seen:]) == {
        'create /directory',
        'create /directory/new',
        'write /directory/new',
        'rename /old /moved',
        'delete /doomed',
        'attr /moved',
    }
    log = harness.run('debugfs', '-R', 'logdump', volume.path).stdout
    assert 'DEL_ENTRY' in log

    # A new relay finds them in the journal, and the replay brings no news.
    scene = watch()
    root = scene.disk.mount()
    assert scene.news() == []
    (root / 'directory' / 'new').read_bytes()
    (root / 'moved').unlink()
    scene.disk.sync()
    scene.await_event('read', 'volume', '/directory/new')
    scene.await_event('delete', 'volume', '/moved')
