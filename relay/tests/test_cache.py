"""The cache as it writes through: hits, options, and a disk that fails."""

import contextlib
import fcntl
import os
import random
import shutil

import cached
from cached import MIB
from cached import PAGE
from cached import pages
import deduplicated
import pytest
import rawiscsi
import versioned

import harness
from harness import mounts

thorough = pytest.mark.thorough


@pytest.fixture
def site(tmp_path):
    with cached.volume(tmp_path) as made:
        made.options = ['prefetch=0']
        yield made


def test_what_was_read_or_written_is_a_hit(site):
    old, new = pages(8), pages(4, 'new')
    cached.poke(site.image, 0, old)

    with site.served():
        assert site.counts(0, len(old)) == (old, 0, 8)
        assert site.counts(512, 5 * PAGE) == (old[512:][: 5 * PAGE], 6, 0)
        site.write(MIB + 512, new)
        assert site.on_disk(MIB + 512, len(new)) == new
        assert site.counts(MIB + 512, len(new)) == (new, 3, 2)
        site.discard(PAGE, 2 * PAGE)
        assert site.counts(PAGE, 2 * PAGE) == (bytes(2 * PAGE), 0, 2)

        status = site.status()
        assert status['held_bytes'] == 13 * PAGE
        assert [s['held_bytes'] for s in status['shares']] == [0, 0, 13 * PAGE]
        assert (status['disk'], status['log']) == ('ok', 'none')
        assert site.do('drain')['log_used'] == 0
        site.do('empty')
        assert site.counts(0, PAGE) == (old[:PAGE], 0, 1)
        assert 'the actions are' in site.command('warm')['error']
    assert site.file.stat().st_size == 0
    assert site.file.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize('policy', ['insight', 'lru'])
def test_a_high_class_outlasts_a_scan_only_by_insight(site, policy):
    site.size = '1M'
    cached.poke(site.image, 0, pages(1024))
    with site.served(f'policy={policy}'), site.session() as session:
        cached.read_as(session, 5, 0, 16 * PAGE)
        for offset in range(MIB, 4 * MIB, MIB // 8):
            site.wait_for_file(cached.read_as(session, 1, offset, MIB // 8))
        site.do('reset')
        cached.read_as(session, 5, 0, 16 * PAGE)

        status = site.status()
        hits = 16 * (policy == 'insight')
        assert status['classes'][-1] == {
            'class': 5,
            'hits': hits,
            'misses': 16 - hits,
            'held_bytes': 16 * PAGE,
        }
        assert status['held_bytes'] == MIB - PAGE
        assert site.file.stat().st_size <= MIB


def test_sequential_reads_are_prefetched_and_others_are_not(site):
    data = pages(256)
    cached.poke(site.image, 0, data)
    site.options = []

    with site.served(), site.session() as session:
        for page in random.Random(0).sample(range(1024, 4096, 8), 40):
            session.read(page * 8, 8)
        assert site.status()['prefetched'] == 0
        site.do('reset')
        found = b''.join(session.read(at, 16) for at in range(0, 2048, 16))

        status = site.status()
        assert found == data
        assert status['misses'] == 6
        assert status['hits'] == status['prefetch_hits'] == 250


def test_readers_of_one_block_share_a_fetch(tap, tapped, tmp_path):
    relay = tapped(f'--service=cache,file={tmp_path}/cache,policy=lru')
    with contextlib.ExitStack() as stack:
        sessions = [
            stack.enter_context(rawiscsi.Initiator(relay.url)).login()
            for _ in range(3)
        ]
        tap.requests.clear()
        tap.flowing.clear()
        for session in sessions:
            session.start(rawiscsi.cdb_16(0x88, 0, 8), reads=PAGE)
            assert session.is_quiet()
        tap.flowing.set()

        assert [s.receive().data for s in sessions] == [bytes(PAGE)] * 3
        assert len(tap.commands(rawiscsi.READ_10)) == 1


def test_it_follows_a_volume_that_grows(site):
    data = pages(2)
    site.members = {'b': site.target('b', MIB + 512)}
    with site.served() as relay:
        site.write(MIB, data[:512])
        assert site.read(MIB, 512) == data[:512]
        site.servers['b'].grow(site.members['b'], 2 * MIB)
        assert relay.control('rescan')['size'] == 2 * MIB
        site.write(MIB + 512, data[512:])
        assert site.counts(MIB, len(data)) == (data, 1, 1)


def test_it_forgets_what_storage_may_have_lost(site, built):
    storage = site.put_behind('a', f'{built}/volatile.so,file={site.image}')
    with site.served() as relay:
        site.write(0, pages(2))
        storage.kill()
        storage.start()
        site.until(lambda: relay.events('backend-restored'), 'a login')

        assert site.read(0, 2 * PAGE) == bytes(2 * PAGE)
        assert site.status()['purges'] == 1


# ---- Options ----


def test_what_cannot_work_is_refused(site, encrypt, tmp_path):
    log = f'log={site.backend}'
    for options, cause in {
        'shares=50:50': 'add up to 100',
        'shares=50:-1:51': 'add up to 100',
        'write=back': 'needs log=URL',
        log: 'only for write=back',
        f'write=back,{log}': 'names the volume itself',
    }.items():
        assert cause in site.refusal(options=[options])
    for below, cause in {
        encrypt[1]: 'cache must come after encrypt',
        'cache,file=other': 'only one cache',
        'insight': 'insight must come before cache',
    }.items():
        site.below = [below]
        assert cause in site.refusal()
    site.below = ['monitor']
    assert "guest's order" in site.refusal(options=[f'write=back,{log}'])
    site.below = []
    for site.file, cause in {
        tmp_path / 'absent/cache': 'No such file',
        '/dev/null': 'not a regular file',
    }.items():
        assert cause in site.refusal()


def test_a_file_is_for_one_relay(site):
    with site.served():
        site.write(0, pages(1))
        site.wait_for_file(pages(1))
        assert 'in use' in site.refusal('--listen=127.0.0.1:3259')
        site.act('--check')
        assert site.counts(0, PAGE) == (pages(1), 1, 0)


def test_a_file_with_other_data_is_left_alone(site):
    site.file.write_bytes(pages(3))
    with site.served() as relay:
        site.write(0, pages(1, 'new'))
        assert site.counts(0, PAGE) == (pages(1, 'new'), 1, 0)
        assert relay.events('foreign-file')
    assert site.file.read_bytes() == pages(3)
    assert list(site.directory.glob('cache*')) == [site.file]


def test_a_file_does_not_outlive_its_relay(site):
    with site.served() as relay:
        site.write(0, pages(1))
        site.wait_for_file(pages(1))
        relay.kill()
        cached.poke(site.image, 0, pages(1, 'new'))
        relay.start()
        assert site.counts(0, PAGE) == (pages(1, 'new'), 0, 1)
        assert not relay.events('foreign-file')


# ---- A disk that fails ----


@contextlib.contextmanager
def small_disk(site, size):
    """Put the cache's file on a file system of its own, and give its root."""
    root, image = site.directory / 'ssd', site.directory / 'ssd.img'
    root.mkdir()
    harness.run(
        'mke2fs', '-qF', '-text4', '-m0', '-O^has_journal', image, size
    )
    site.file = root / 'cache'
    with mounts.private_mounts():
        harness.run('mount', '-text4', '-oloop', image, root)
        try:
            yield root
        finally:
            harness.run('umount', '--lazy', root)


def pull_out(root):
    """Make every call on the file system fail, as when its disk is gone."""
    shutdown, without_flush = 0x8004587D, (2).to_bytes(4, 'little')
    descriptor = os.open(root, os.O_RDONLY)
    try:
        fcntl.ioctl(descriptor, shutdown, without_flush)
    finally:
        os.close(descriptor)


@pytest.mark.parametrize('spared', [0, MIB // 4])
def test_a_full_disk_leaves_a_smaller_cache(site, spared):
    data = pages(512)
    with (
        small_disk(site, '1M') as root,
        site.served(f'keep-free={spared}') as relay,
    ):
        site.write(0, data)
        site.until(lambda: relay.events('disk-full'), 'the event')

        assert site.read(0, len(data)) == data
        assert site.status()['disk'] == 'full'
        assert shutil.disk_usage(root).free >= spared - 4 * PAGE
        site.until(lambda: site.counts(0, 16 * PAGE)[1] == 16, 'hits')


@pytest.mark.parametrize(
    'stack',
    [
        'through',
        'back',
        pytest.param('through encrypt', marks=thorough),
        pytest.param('back encrypt', marks=thorough),
        pytest.param('through disperse', marks=thorough),
        pytest.param('back disperse', marks=thorough),
        pytest.param('back dedup', marks=thorough),
        pytest.param('through dedup-above', marks=thorough),
        pytest.param('back dedup-above', marks=thorough),
        pytest.param('back replicate', marks=thorough),
    ],
)
def test_a_load_never_reads_stale_data(site, encrypt, stack):
    write, _, other = stack.partition(' ')
    holes = {'zero': 5, 'discard': 0 if other == 'encrypt' else 15}
    site.options, site.size = [], '512K'
    site.members = {}
    site.add('bcd', 32 * MIB, lun_parameters=cached.THIN)
    if other == 'encrypt':
        site.above = encrypt
    elif other == 'dedup-above':
        site.above = ('--service=dedup',)
    elif other == 'dedup':
        site.below = ['dedup']
    elif other == 'disperse':
        site.spread('disperse', 'member', 'parity=1')
    elif other == 'replicate':
        site.spread('replicate', 'replica', f'state={site.file}.state')
    site.write_back(MIB) if write == 'back' else site.format()

    def scribble():
        cached.poke(site.file, PAGE, pages(127))

    def work_until(field):
        site.until(lambda: site.status()[field], field)
        load.wait_for_writes(60)

    with (
        small_disk(site, '2M') as root,
        site.served() as relay,
        site.loaded(span='1m', size='4k:32k', rate=1000, **holes) as load,
    ):
        for harm in scribble, lambda: os.truncate(site.file, 0):
            site.do('reset')
            work_until('hits')
            site.until(lambda h=harm: h() or site.status()['damaged'], 'it')
            relay.kill()
            relay.start()
        work_until('hits')
        for secret in (site.file, site.log and site.log.path):
            if secret and other == 'encrypt':
                assert harness.LOAD_MARKER not in secret.read_bytes()
        site.file.unlink()
        load.wait_for_writes(60)
        pull_out(root)
        site.until(lambda: relay.events('disk-failed'), 'the event')
        load.wait_for_writes(60)
        relay.kill()
        relay.start()
        assert load.wait_for_writes(60).zeroes
        assert site.status()['disk'] == 'failed'


# ---- Above a store ----


@pytest.fixture
def stored(site):
    site.below = ['dedup']
    site.format()
    return site


def test_insight_for_a_store_goes_above_a_cache_that_writes_back(site):
    site.below, site.options = ['dedup'], ['policy=lru']
    site.write_back()
    with site.served():
        site.write(0, pages(4))
        assert site.read(0, 4 * PAGE) == pages(4)


def test_clones_share_one_copy_of_their_base(stored):
    base, versions = pages(64), versioned.Versions(stored, 'dedup')
    with stored.served():
        with versioned.session(stored.relay.url) as session:
            session.write(0, base)
        versions.do('snapshot base', 'clone one base', 'clone two base')
        stored.do('empty')
        stored.do('reset')
        for url in versions.export('one', 'two'):
            assert versioned.read(url, len(base)) == base

        status = stored.status()
        shares = {share.pop('share'): share for share in status['shares']}
        assert status['keyed_by'] == 'place'
        assert (shares['base']['misses'], shares['base']['hits']) == (64, 64)
        assert shares['base']['held_bytes'] == len(base)


def test_blocks_with_one_checksum_are_told_apart(stored):
    tenant = deduplicated.Tenant(0, blocks=64, kinds=20)
    stored.size = '128K'
    with stored.served(), stored.session() as session:
        for _ in range(150):
            tenant.step(session)
        tenant.check(session)
        assert stored.status()['hits']
