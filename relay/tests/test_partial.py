"""replicate with only=, under the kernel's ext4 on real stores."""

import os
import pathlib
import re
import textwrap
import threading

import layouts
from oracle import workload as any_operations
import partial_rig
import partial_workload
import pytest
import test_oracle

import harness
from harness import mounts

MIB = harness.MIB
KEEP = partial_rig.KEEP
SECRET = partial_workload.SECRET
noise, put, files_in = partial_rig.noise, partial_rig.put, partial_rig.files_in
MANUAL = (
    pathlib.Path(__file__).parents[2] / 'doc/source/user/partial-copies.rst'
)

TABLES = {'gpt': 'label: gpt;,', 'sector-63': 'label: dos;63,'}
LAYOUTS = test_oracle.MATRIX | {
    'gpt': test_oracle.MATRIX['ext4'],
    'sector-63': test_oracle.MATRIX['data-journal'],
}
del LAYOUTS['large-blocks'], LAYOUTS['mmp']  # No mount; a minute for each.
UNJOURNALLED = ['ext2', 'no-journal', 'no-features']
#: What a crash may damage with no relay at all. Neither Linux nor e2fsck can
#: replay every series of fast commits that the workload makes.
FRAIL = [*UNJOURNALLED, 'fast-commit']
#: Where the manual says that other files can reach the copy.
LEAKY = [
    *UNJOURNALLED,
    'data-journal',
    'data-writeback',
    'inline-data',
    'sector-63',
]

thorough = pytest.mark.thorough


@pytest.fixture
def rig():
    with partial_rig.Rig() as made:
        yield made


# The original is destroyed


def test_the_manual_gets_the_files_back(rig):
    memory = rig.directory
    put(memory / 'tree/srv/db/old', noise('old'))
    put(memory / 'tree/srv/secret', SECRET * 1000)
    rig.mkfs(tree=memory / 'tree')
    options = 'only=/srv/db', 'only=*.conf'
    rig.act('--format', *options)
    rig.serve(*options)
    root = rig.mount()
    db = root / 'srv/db'

    put(db / 'created', noise('created'))
    put(db / 'old', noise('grown'), 'ab')
    put(db / 'old', b'overwritten', 'r+b')
    for name in 'renamed', 'linked', 'folder/deep/file':
        put(root / 'tmp' / name, noise(name))
    put(root / 'tmp/secret', SECRET * 50_000)
    (root / 'tmp/renamed').rename(db / 'renamed')
    (root / 'tmp/folder').rename(db / 'folder')
    (db / 'linked').hardlink_to(root / 'tmp/linked')
    put(db / 'last', noise('last'))
    expected = files_in(db)
    assert len(expected) == 6
    assert rig.states()[-1] == 'in-sync'
    assert rig.states().count('in-sync') == 1
    rig.destroy_original()

    [steps] = re.findall(
        r'code-block:: sh\n\n(.+?)\n\n', MANUAL.read_text(), re.S
    )
    (memory / 'mount').mkdir()
    with layouts.loop(rig.copy.volume.path) as device, mounts.private_mounts():
        places = {
            'COPY': device,
            'MOUNT': f'{memory}/mount',
            'DESTINATION': f'{memory}/restored',
        }
        script = textwrap.dedent(steps)
        harness.run('sh', '-ec', script, env=os.environ | places)
        harness.run('e2fsck', '-fn', device)
    assert files_in(memory / 'restored') == expected
    assert SECRET not in rig.copy_bytes()
    assert rig.copy.volume.path.stat().st_blocks * 512 < 8 * MIB


def runs(*quick):
    return [
        *quick,
        *(
            pytest.param(layout, seed, marks=thorough)
            for layout in LAYOUTS
            for seed in (2, 3)
            if layout not in FRAIL
        ),
    ]


def start_work(rig, layout, seed):
    mkfs, options = LAYOUTS[layout]
    rig.mkfs(mkfs, table=TABLES.get(layout))
    rig.format(KEEP)
    rig.serve(KEEP)
    queued = seed % 2 == 1 and layout not in test_oracle.SERIAL
    rig.mount(options, queued)
    return partial_workload.Workload(
        rig.disk,
        test_oracle.seed_for(f'{layout} {seed}'),
        preallocates=not queued and 'ext4' in mkfs,
    )


def work_until_killed(rig, work, victim):
    """The guest goes too, or it would wait for the victim."""
    is_dying = threading.Event()

    def die():
        is_dying.set()
        for process in victim, *rig.disk.servers:
            process.kill()

    work.run(work.random.randint(100, 250))
    killer = threading.Timer(work.random.uniform(0, 0.1), die)
    killer.start()
    with pytest.raises(OSError):
        work.run(100_000)
    assert is_dying.is_set()
    killer.join()


def check_at_the_end(rig, layout):
    """With no unmount, the copy has every name, and all that is in /keep."""

    def is_chosen(path):
        return path.parts[0] == 'keep'

    rig.disk.sync()
    expected = partial_rig.snapshot(rig.disk.root, is_chosen)
    harness.wait_for(lambda: rig.status()['settled'], 'all is read')
    rig.wait('in-sync')
    rig.destroy_original()
    with rig.recovered() as root:
        assert partial_rig.snapshot(root, is_chosen) == expected
    assert layout in LEAKY or SECRET not in rig.copy_bytes()


@pytest.mark.parametrize(('layout', 'seed'), runs(('gpt', 1)))
def test_a_death_at_any_point(rig, layout, seed):
    work = start_work(rig, layout, seed)
    work_until_killed(rig, work, rig.original)
    assert rig.states()[-1] == 'in-sync'
    rig.destroy_original()

    with rig.recovered() as root:
        work.check(root, is_ordered=layout != 'data-writeback')
    assert layout in LEAKY or SECRET not in rig.copy_bytes()


@pytest.mark.parametrize(('layout', 'seed'), runs(('ext4', 0)))
def test_a_relay_that_is_killed_at_any_point(rig, layout, seed):
    work = start_work(rig, layout, seed)
    work_until_killed(rig, work, rig.relay)
    rig.stop()
    with rig.recovered() as root:
        work.check(root, is_ordered=layout != 'data-writeback')

    # The guest replays its journal while the copy catches up.
    rig.serve(KEEP, until=None)
    root = rig.mount(LAYOUTS[layout][1])
    (root / 'other').rename(root / 'keep/all')
    check_at_the_end(rig, layout)


@pytest.mark.parametrize(('layout', 'seed'), runs(('ext4', 1)))
def test_outages_of_the_copy_under_load(rig, layout, seed):
    work = start_work(rig, layout, seed)
    for _ in range(2):
        work.run(work.random.randint(10, 60))
        killer = threading.Timer(work.random.uniform(0, 0.03), rig.copy.kill)
        killer.start()
        work.run(50)
        killer.join()
        rig.wait('failed')
        work.run(30)
        rig.copy.start()
        harness.wait_for(
            lambda: work.run(3) or rig.copy_status()['state'] == 'in-sync',
            'the copy catches up',
        )
    check_at_the_end(rig, layout)


@pytest.mark.parametrize(
    ('layout', 'operations'),
    [
        ('ext2', 300),
        *(pytest.param(layout, 4000, marks=thorough) for layout in LAYOUTS),
    ],
)
def test_every_kind_of_operation(layout, operations):
    """With odd names, holes, links, attributes and files that have no name."""

    def is_chosen(path):
        return re.search(rb'^[0-3]|7(/|$)', bytes(path))

    globs = 'only=/[0-3]*', 'only=*7'
    mkfs, options = LAYOUTS[layout]
    with partial_rig.Rig(64 if operations < 1000 else 256) as rig:
        rig.mkfs(mkfs, table=TABLES.get(layout))
        rig.format(*globs)
        rig.serve(*globs)
        rig.mount(options)
        work = any_operations.Workload(rig.disk, test_oracle.seed_for(layout))
        try:
            for _ in range(operations // 100):
                work.run(100)
                rig.disk.sync()
        finally:
            work.close()
        rig.disk.sync()
        # With inline_data, Linux's cache can differ from what it has written.
        with rig.recovered(rig.original.volume.path) as root:
            expected = partial_rig.snapshot(root, is_chosen)
        if layout in UNJOURNALLED:
            harness.wait_for(lambda: rig.status()['settled'], 'all is read')
        assert rig.verify('last') == 0
        assert rig.states().count('in-sync') == 1
        rig.destroy_original()

        with rig.recovered() as root:
            assert partial_rig.snapshot(root, is_chosen) == expected


@thorough
def test_fast_commits_bring_files_in(rig):
    rig.mkfs(LAYOUTS['fast-commit'][0])
    rig.format(KEEP)
    rig.serve(KEEP)
    root = rig.mount()
    put(root / 'keep/grown', noise('old'))
    put(root / 'renamed', noise('renamed'))
    rig.disk.sync()
    (root / 'renamed').rename(root / 'keep/renamed')
    put(root / 'keep/grown', noise('new'), 'ab')
    put(root / 'keep/created', noise('created'))
    device = pathlib.Path(rig.disk.device).name
    counts = pathlib.Path('/proc/fs/ext4', device, 'fc_info').read_text()
    assert re.search(r'^[1-9]\d* commits', counts, re.M)
    rig.check_copy(files_in(root / 'keep'))


@thorough
def test_the_copy_stays_whole_while_the_original_is_away(rig):
    rig.mkfs()
    rig.format(KEEP)
    rig.serve(KEEP, arguments=['--backend-timeout=1'])
    root = rig.mount()
    put(root / 'keep/a', noise('a'))
    rig.original.kill()
    with pytest.raises(OSError):
        put(root / 'keep/b', noise('b'))
    assert rig.states()[-1] == 'in-sync'
    rig.check_copy({'a': noise('a')})


# Catching up


@thorough
def test_a_large_rename_is_copied_in_the_background(rig):
    options = KEEP, 'rebuild-rate=2M'
    rig.mkfs('-t ext4 -b 4096 -J size=4 -N 64')
    rig.format(KEEP)
    rig.serve(*options)
    root = rig.mount()
    (root / 'keep').mkdir()
    put(root / 'large', noise('large', 9 * MIB))
    before = len(rig.states())
    (root / 'large').rename(root / 'keep/large')
    put(root / 'keep/small', noise('small'))
    assert rig.states()[before] == 'rebuilding'
    rig.wait('in-sync')
    rig.check_copy({'large': noise('large', 9 * MIB), 'small': noise('small')})


@thorough
@pytest.mark.parametrize(
    ('leave', 'come_back'), [('kill', 'start'), ('hang', 'resume')]
)
def test_a_copy_that_was_away_gets_what_it_missed(rig, leave, come_back):
    root = rig.start(KEEP, 'timeout=2')
    put(root / 'keep/a', noise('a'))
    put(root / 'b', noise('b'))
    getattr(rig.copy, leave)()
    put(root / 'keep/a', b'newer', 'r+b')
    (root / 'b').rename(root / 'keep/b')
    put(root / 'secret', SECRET * 10_000)
    put(root / 'keep/c', noise('c'))
    assert rig.copy_status()['state'] == 'failed'
    getattr(rig.copy, come_back)()
    rig.wait('in-sync')
    assert rig.copy_status()['bytes_total'] < 2 * MIB
    rig.check_copy(files_in(root / 'keep'))
    assert SECRET not in rig.copy_bytes()


@thorough
def test_a_new_choice_over_a_journal_that_was_not_replayed(rig):
    root = rig.start(KEEP)
    put(root / 'secret', SECRET * 500_000)
    (root / 'secret').unlink()
    rig.disk.sync()
    expected = {f'{i}/file': noise(i, 5000) for i in range(40)}
    for name, data in expected.items():
        put(root / 'more' / name, data)
    rig.relay.kill()
    rig.stop()
    rig.serve('only=/more')
    rig.check_copy(expected, 'more')
    assert SECRET not in rig.copy_bytes()


@thorough
def test_mkfs_and_resize_while_attached(rig):
    rig.format(KEEP)
    rig.serve(KEEP)
    disk = rig.attach()
    disk.mkfs('-t ext4 -b 4096', '32M')
    put(disk.mount() / 'keep/a', noise('a'))
    disk.unmount()
    harness.run('resize2fs', '-f', disk.path)
    put(disk.mount() / 'keep/b', noise('b'))
    put(disk.root / 'secret', SECRET * 10_000)
    harness.wait_for(lambda: rig.status()['settled'], 'it is indexed')
    rig.wait('in-sync')
    rig.check_copy({'a': noise('a'), 'b': noise('b')})
    assert SECRET not in rig.copy_bytes()


@thorough
def test_the_volume_grows(rig):
    put(rig.start(KEEP) / 'keep/a', noise('a'))
    rig.disk.unmount()
    for store in rig.copy, rig.original:
        store.tgtd.grow(store.volume, 128 * MIB)
    rig.relay.control('rescan')
    harness.wait_for(
        lambda: rig.relay.control('status')['size'] == 128 * MIB, 'it grows'
    )
    rig.disk.cut_power()
    harness.run('resize2fs', '-f', rig.attach().path)
    put(rig.disk.mount() / 'keep/b', noise('b', 70 * MIB))
    rig.wait('in-sync')
    rig.check_copy({'a': noise('a'), 'b': noise('b', 70 * MIB)})


@thorough
def test_blocks_of_the_disk_that_hold_several_files():
    with partial_rig.Rig(block_size=4096) as rig:
        rig.mkfs('-t ext4 -b 1024')
        rig.format(KEEP)
        rig.serve(KEEP)
        rig.mount()
        partial_workload.Workload(rig.disk, 0, preallocates=True).run(500)
        rig.disk.sync()
        rig.check_copy(files_in(rig.disk.root / 'keep'))


@thorough
def test_two_copies_of_two_file_systems(rig):
    path = rig.original.volume.path
    second = rig.original.tgtd.add_target('second')
    options = KEEP, f'replica={second.url}#second'
    offsets = []
    for area in layouts.partition(path, 'label: gpt;,30M;,').values():
        layouts.make_ext(path, area)
        offsets.append(area[0][0])
    rig.format(*options)
    rig.serve(*options)
    harness.wait_for(lambda: rig.status()['health'] == 'healthy', 'both join')
    for rig.offset in offsets:
        root = rig.mount()
        put(root / 'secret', SECRET * 1000)
        put(root / 'new/a', noise(rig.offset))
        (root / 'new').rename(root / 'keep')
        rig.disk.sync()
        rig.disk.cut_power()
    rig.destroy_original()
    for image in rig.copy.volume.path, second.path:
        assert SECRET not in image.read_bytes()
        for rig.offset in offsets:
            with rig.recovered(image) as root:
                assert files_in(root / 'keep') == {'a': noise(rig.offset)}


@thorough
def test_what_the_view_does_not_follow_is_copied_whole(rig):
    rig.act('--format', KEEP)
    rig.serve(KEEP)
    harness.run_load(rig.relay.url, verify=True, seconds=0.5)
    assert rig.status()['coverage'] == 'none'
    rig.stop()
    assert rig.copy_bytes() == rig.original.volume.path.read_bytes()
    assert rig.copy_bytes().strip(b'\0')


@thorough
def test_verify_finds_and_rebuild_mends_a_difference(rig):
    root = rig.start(KEEP)
    put(root / 'keep/a', noise('a'))
    at = rig.copy_bytes().index(noise('a')[:100])
    layouts.write(rig.copy.volume.path, at, b'rot')
    rig.disk.forget(root / 'keep/a')
    assert (root / 'keep/a').read_bytes() == noise('a')
    assert rig.verify('first') == 1
    [event] = rig.relay.events('differs')
    assert (event['offset'], event['length']) == (at, 4096)
    rig.command('rebuild', 'copy')
    harness.wait_for(lambda: rig.states().count('in-sync') == 2, 'a rebuild')
    rig.check_copy({'a': noise('a')})
