"""A store with the real cache, above it and below it."""

import concurrent.futures

import deduplicated
import dispersed
import pytest
import versioned

import harness

thorough = pytest.mark.thorough

MIB = harness.MIB
BLOCK = deduplicated.BLOCK
noise = dispersed.noise
STACKS = [
    'cache,dedup',
    'dedup,cache',
    pytest.param('dedup,cache,disperse', marks=thorough),
    pytest.param('dedup,encrypt,cache', marks=thorough),
]


def cache(directory):
    return f'cache,file={directory}/cache,size=32M'


@pytest.fixture(params=STACKS)
def cached(request, tmp_path):
    """A deduplicated volume on one member, with a cache in its stack."""
    (tmp_path / 'key').write_text('a key of some length')
    services = {
        'cache': cache(tmp_path),
        'encrypt': f'encrypt,key-file={tmp_path}/key',
        'disperse': 'disperse',
    }
    above, below = (
        [services[name] for name in names.split(',') if name]
        for names in request.param.split('dedup')
    )
    with deduplicated.volume(tmp_path, size=96 * MIB) as volume:
        volume.above = [f'--service={service}' for service in above]
        volume.below = below
        volume.format()
        yield volume


def test_a_place_that_is_used_again_never_shows_its_twin(cached):
    """Each round's blocks have the checksums, and soon the places, of all."""
    block, places = noise(BLOCK), set()
    with cached.served():
        for number in range(40):
            twin = deduplicated.colliding(block, number)
            cached.write(0, twin)
            assert cached.read(0, BLOCK) == cached.read(0, BLOCK) == twin
            place = cached.save()['a'].find(twin)  # -1 if encrypted.
            if place in places and number >= 2:
                return
            places.add(place)
            cached.wait_figures(mapped=1, stored=1)
            cached.discard(0, BLOCK)
            cached.wait_figures(mapped=0, stored=0)
    pytest.fail('no place was used again')


def test_a_good_copy_does_not_hide_a_damaged_member(cached):
    data = noise(16 * BLOCK)
    with cached.served():
        before = cached.save()['a']
        cached.write(0, data)
        after = cached.save()['a']
        assert cached.read(0, len(data)) == data

        # The data is the longest run of blocks that the write has changed.
        changed = ''.join(
            '=' if after[at : at + BLOCK] == before[at : at + BLOCK] else 'x'
            for at in range(0, len(after), BLOCK)
        )
        start = changed.rindex('x' * 16) * BLOCK
        cached.corrupt('a', start + 4 * BLOCK, start + 8 * BLOCK)
        assert cached.read(0, len(data)) == data
        assert cached.shares(MIB, data) == 12
    with cached.served():
        assert cached.read(MIB, len(data)) == data


@thorough
def test_a_scrub_reads_the_members_and_mends_them(three):
    data = noise(MIB)
    three.above = (f'--service={cache(three.directory)}',)
    with three.served():
        three.write(0, data)
        assert three.read(0, MIB) == data
        image = three.save()['b']
        spots = [image.find(block) for block in deduplicated.blocks_of(data)]
        spot = max(spots)
        three.corrupt('b', spot, spot + BLOCK)
        assert three.verify()['damaged_blocks']
        three.heal()
    del three.members['c']
    with three.served():
        assert three.read(0, MIB) == data


@thorough
def test_a_second_relay_fences_one_with_a_cache(cached, tmp_path):
    old, new = noise(BLOCK), noise(BLOCK, 1)
    with cached.served() as first:
        cached.write(0, old)
        assert cached.read(0, BLOCK) == old
        cached.above = [s.replace('/cache,', '/other,') for s in cached.above]
        cached.below = [s.replace('/cache,', '/other,') for s in cached.below]
        with cached.served(listen='127.0.0.1:3270'):
            cached.write(0, new)
            cached.relay = first
            with cached.session() as session:
                assert dispersed.read_result(session, 0).sense
            first.kill()


@thorough
def test_clones_that_read_at_once_share_one_copy_of_their_base(tmp_path):
    base, names = noise(8 * MIB), [f'clone{n}' for n in range(10)]

    def boot(url):
        own = noise(BLOCK, url)
        versioned.write(url, own, 3 * BLOCK)
        with versioned.session(url) as session:
            found = b''.join(session.read(n << 10, 1 << 10) for n in range(16))
        assert found == base[: 3 * BLOCK] + own + base[4 * BLOCK :]

    with (
        dispersed.volume(tmp_path, '') as volume,
        harness.SpinningDisks(tmp_path) as server,
    ):
        disks = {name: server.add_disk(name) for name in 'abc'}
        volume.members = {name: disk.target for name, disk in disks.items()}
        volume.above = (f'--service={cache(tmp_path)}',)
        volume.format('parity=1')
        versions = versioned.Versions(volume, 'disperse')
        with volume.served():
            volume.write(0, base)
            versions.do('snapshot base', *(f'clone {n} base' for n in names))
        with (
            volume.served(),
            concurrent.futures.ThreadPoolExecutor(10) as pool,
        ):
            urls = versions.export(*names)
            before = sum(d.counters().bytes_read for d in disks.values())
            list(pool.map(boot, urls))
            served = sum(d.counters().bytes_read for d in disks.values())
    # Without a cache it is fifteen times, since reads pass over the parity.
    assert len(base) <= served - before < 2 * len(base)
