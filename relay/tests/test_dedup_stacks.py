"""dedup under load and kills, alone and above the other services."""

import concurrent.futures
import contextlib
import filecmp
import shutil
import threading

import deduplicated
import dispersed
import pytest

import harness

thorough = pytest.mark.thorough

MIB = harness.MIB


def stack_up(volume, below, key_file):
    if 'encrypt' in below:
        volume.below.append(f'encrypt,key-file={key_file}')
    if 'replicate' in below:
        volume.add('bc', 64 * MIB)
        state = f'state={volume.directory}/state'
        volume.spread('replicate', 'replica', state)
    if 'disperse' in below:
        volume.add('bcd', 64 * MIB)
        volume.spread('disperse', 'member', 'parity=1')
    volume.options = ['index-memory=64K']
    volume.format('size=1G')


@contextlib.contextmanager
def working(volume, tenants, writes):
    """Enter the block when each has written so often, and let them go on."""
    stop = threading.Event()

    def work(tenant):
        with contextlib.suppress(ConnectionError), volume.session() as session:
            while not stop.is_set():
                tenant.step(session)

    goals = [(tenant, tenant.writes + writes) for tenant in tenants]
    with concurrent.futures.ThreadPoolExecutor(len(tenants)) as pool:
        jobs = [pool.submit(work, tenant) for tenant in tenants]
        try:
            harness.wait_for(
                lambda: (
                    all(tenant.writes >= goal for tenant, goal in goals)
                    or any(job.done() for job in jobs)
                ),
                'the tenants write',
            )
            yield
        finally:
            stop.set()
        for job in jobs:
            job.result()
    assert all(tenant.writes >= goal for tenant, goal in goals)


def check(volume, tenants):
    with volume.session() as session:
        for tenant in tenants:
            tenant.check(session)


@pytest.mark.parametrize(
    ('below', 'kills'),
    [
        ('encrypt+disperse', 1),
        pytest.param('', 6, marks=thorough),
        pytest.param('encrypt', 2, marks=thorough),
        pytest.param('replicate', 2, marks=thorough),
        pytest.param('disperse', 2, marks=thorough),
        pytest.param('encrypt+replicate', 2, marks=thorough),
    ],
)
def test_a_kill_loses_no_write(tmp_path, key_file, below, kills):
    tenants = [deduplicated.Tenant(n, collides=False) for n in range(4)]
    with deduplicated.volume(tmp_path) as volume:
        stack_up(volume, below, key_file)
        with volume.served() as relay:
            for _ in range(kills):
                with working(volume, tenants, 40 * kills):
                    status = volume.status()
                    relay.kill()
                assert status['shared_blocks']
                relay.start()
                check(volume, tenants)
        volume.act('--check')
        images = volume.save().values()
        is_plain = any(tenants[0].contents[0] in image for image in images)
        assert is_plain == ('encrypt' not in below)
        volume.act('--erase')
        volume.format()


@thorough
def test_sharing_goes_on_while_room_is_collected(tmp_path):
    tenants = [deduplicated.Tenant(n, kinds=1500) for n in range(4)]
    with deduplicated.volume(tmp_path, size=8 * MIB) as volume:
        stack_up(volume, '', None)
        with volume.served():
            # That is some ten times what the disk holds.
            for _ in range(3):
                with working(volume, tenants, 500):
                    pass
                check(volume, tenants)
            assert volume.status()['collisions']
        volume.act('--check')


@thorough
@pytest.mark.parametrize('below', ['', 'replicate', 'disperse'])
def test_a_deep_load_outlasts_the_relay_and_a_store(tmp_path, below):
    with deduplicated.volume(tmp_path) as volume:
        stack_up(volume, below, None)
        with volume.served() as relay, volume.loaded(depth=32) as load:
            for part in relay, volume.servers['a'], relay:
                part.kill()
                part.start()
                load.wait_for_writes()
        with volume.served():
            volume.assert_whole()


@thorough
def test_a_disk_that_loses_its_cache_is_sent_it_again(tmp_path, built):
    tenants = [deduplicated.Tenant(number) for number in range(4)]
    with deduplicated.volume(tmp_path, size=16 * MIB) as volume:
        stack_up(volume, '', None)
        path = volume.members['a'].path
        disk = volume.put_behind('a', f'{built}/volatile.so,file={path}')
        with volume.served():
            for _ in range(3):
                with working(volume, tenants, 30):
                    disk.kill()
                    disk.start()
        disk.kill()
        disk.start()
        with volume.served():
            check(volume, tenants)


@thorough
def test_ext4_holds_more_copies_than_the_disk_could(tmp_path):
    tree = tmp_path / 'tree'
    tree.mkdir()
    for number in range(200):
        data = dispersed.noise(number * 1000 + 1, number)
        (tree / f'file-{number}').write_bytes(data)
    names = [file.name for file in tree.iterdir()]

    def assert_copies(root, count):
        for copy in range(count):
            same, *_ = filecmp.cmpfiles(tree, root / str(copy), names, False)
            assert same == names

    with deduplicated.volume(tmp_path) as volume:
        volume.above = ['--service=monitor,watch=/']
        volume.format('size=1G')
        with volume.served() as relay:
            with harness.Disk(relay.url, tmp_path) as disk:
                disk.mkfs()
                root = disk.mount('discard')
                for copy in range(6):
                    shutil.copytree(tree, root / str(copy))
                disk.sync()
                shutil.copytree(tree, root / 'cut-short')
                relay.kill()
            relay.start()
            with harness.Disk(relay.url, tmp_path) as disk:
                assert_copies(disk.mount('discard'), 6)
                volume.until(
                    lambda: volume.status()['bytes_saved'] > 5 * 19e6, 'saving'
                )
                assert volume.status()['bytes_used'] < 25e6
                for copy in range(1, 6):
                    shutil.rmtree(disk.root / str(copy))
                disk.unmount()
                harness.run('e2fsck', '-fn', disk.path)
            with harness.Disk(relay.url, tmp_path) as disk:
                assert_copies(disk.mount(), 1)
                disk.unmount()
