"""The index finds duplicates with little memory, and mends itself."""

import deduplicated
import dispersed
import pytest

import harness

thorough = pytest.mark.thorough

MIB = harness.MIB
BLOCK = deduplicated.BLOCK
LEAST_MEMORY = 64 << 10
noise = dispersed.noise


@pytest.fixture
def starved(tmp_path):
    """A volume whose index has the least memory: 1,024 hints, and filters."""
    with deduplicated.volume(tmp_path, size=1024 * MIB) as volume:
        volume.options = [f'index-memory={LEAST_MEMORY}', 'size=4G']
        volume.format()
        yield volume


def wait_refilled(volume):
    volume.until(lambda: volume.status()['index_refills'], 'a refill')


@pytest.mark.parametrize('mib', [16, pytest.param(400, marks=thorough)])
def test_duplicates_are_found_on_the_store(starved, mib):
    def find_again(offset, seed):
        """Write 2 MiB of blocks from all over the volume, in a new order."""
        data = b''.join(
            noise(MIB, at % mib)[(at // mib + 64 * seed) * BLOCK :][:BLOCK]
            for at in range(512)
        )
        reads = starved.status()['index_reads']
        assert starved.shares(offset, data, piece=16 * BLOCK) == 512
        assert starved.read(offset, len(data)) == data
        status = starved.status()
        assert status['index_reads'] - reads > 256
        assert status['index_memory'] <= LEAST_MEMORY
        assert status['index_bytes'] > mib * 4096

    with starved.served() as relay:
        for at in range(mib):
            starved.write(at * MIB, noise(MIB, at))
        find_again(1024 * MIB, 0)

        assert relay.stop() == 0
        relay.start()
        find_again(1026 * MIB, 1)
        assert not starved.status()['index_refills']

        # These are too few to have been saved.
        starved.write(1028 * MIB, noise(100 * BLOCK, 'last'))
        relay.kill()
        relay.start()
        wait_refilled(starved)
        find_again(1030 * MIB, 2)
        assert starved.shares(1032 * MIB, noise(100 * BLOCK, 'last')) == 100


@thorough
def test_new_data_costs_few_reads_even_if_the_filters_are_full(starved):
    with starved.served():
        for at in range(600):
            starved.write(at * MIB, noise(MIB, at))
        before = starved.status()
        starved.write(1024 * MIB, noise(16 * MIB, 'new'))
        after = starved.status()
        assert after['unsearched_blocks'] > before['unsearched_blocks']
        assert after['index_reads'] - before['index_reads'] < 4096 / 4
        # A run of equal blocks among new ones is found whole.
        data = noise(MIB // 2, 'newer') + noise(MIB, 7)[: MIB // 2]
        assert starved.shares(2048 * MIB, data) == 128


@thorough
def test_overwriting_does_not_swell_the_index(tmp_path):
    with deduplicated.volume(tmp_path, size=16 * MIB) as volume:
        volume.options = [f'index-memory={LEAST_MEMORY}']
        volume.format()
        with volume.served():
            for seed in range(40):
                volume.write(0, noise(4 * MIB, seed))
            volume.until(
                lambda: volume.status()['index_entries'] < 3 * 1024 + 100,
                'a small index',
            )
            assert volume.shares(4 * MIB, noise(4 * MIB, 39)) == 1024
            # Their places have other content by now.
            volume.write(4 * MIB, noise(4 * MIB, 38))
            assert volume.read(0, 8 * MIB) == b''.join(
                noise(4 * MIB, seed) for seed in (39, 38)
            )


@thorough
@pytest.mark.parametrize('part', ['manifest', 'runs'])
def test_a_damaged_index_is_made_anew(deduped, part):
    def is_run_page(block):
        """Its hints start with a rising key, and an address in layout 1."""
        keys = [block[at : at + 8][::-1] for at in range(0, 1600, 16)]
        return keys == sorted(set(keys)) and set(block[9:1600:16]) == {1}

    data = noise(4 * MIB)
    with deduped.served():
        deduped.write(0, data)
    blocks = deduplicated.blocks_of(deduped.save()['a'])
    victims = [
        number
        for number, block in enumerate(blocks)
        if (is_run_page(block) if part == 'runs' else block[:8] == b'StorMix1')
    ]
    assert victims
    for number in victims:
        deduped.corrupt('a', number * BLOCK, (number + 1) * BLOCK)
    assert 'degraded' in deduped.act('--check').stderr
    with deduped.served():
        wait_refilled(deduped)
        assert deduped.shares(4 * MIB, data) == 1024
        assert deduped.read(0, 8 * MIB) == 2 * data
    assert not deduped.act('--check').stderr


@thorough
def test_a_refill_finds_what_only_a_snapshot_has(deduped):
    data = noise(MIB)
    with deduped.served() as relay:
        deduped.write(0, data)
        order = {'service': 'dedup', 'action': 'snapshot', 'argument': 'old'}
        assert relay.control('service', **order)['ok']
        deduped.discard(0, MIB)
        relay.kill()
        relay.start()
        wait_refilled(deduped)
        assert deduped.shares(MIB, data) == 256


@thorough
def test_a_discarded_place_is_not_shared_whatever_it_reads_as(tmp_path):
    """One replica may keep what another has given up."""
    thin = {'size': 256 * MIB, 'lun_parameters': {'thin_provisioning': 1}}
    # The root lists 32 MiB of free places. The rest pass for used.
    dropped, kept = noise(48 * MIB), noise(64 * MIB, 1)
    with deduplicated.volume(tmp_path, **thin) as volume:
        volume.format()
        with volume.served():
            volume.write(0, dropped + kept)
        before = volume.save()['a']
        with volume.served():
            volume.discard(0, len(dropped))
            volume.until(lambda: volume.allocated() < 70 * MIB, 'discards')
        start = before.index(dropped[-4 * MIB :][:BLOCK])
        with volume.members['a'].path.open('r+b') as image:
            image.seek(start)
            image.write(before[start : start + MIB])
        with volume.served():
            assert volume.shares(0, dropped[-4 * MIB :][:MIB]) == 0
            assert volume.shares(MIB, kept[:MIB]) == 256
