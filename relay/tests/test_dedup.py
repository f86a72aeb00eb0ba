"""What dedup shares, what it must not, and how its room runs out."""

import dataclasses

import deduplicated
import dispersed
import pytest
import rawiscsi
import tap as tapping

import harness

thorough = pytest.mark.thorough

MIB = harness.MIB
BLOCK = deduplicated.BLOCK
noise = dispersed.noise


def test_equal_blocks_are_stored_once(deduped):
    data = noise(2 * MIB)
    mixed = deduplicated.shuffled(data)
    with deduped.served():
        assert deduped.shares(0, data) == 0
        assert deduped.shares(2 * MIB, mixed) == 512
        # These are in flight together, and zeroes need no place at all.
        assert deduped.shares(4 * MIB, noise(BLOCK, 1) * 100) == 99
        assert deduped.shares(5 * MIB, bytes(MIB)) == 0
        deduped.wait_figures(mapped=1124, stored=513)
        assert deduped.allocated() < 2.5 * MIB

        # One copy outlasts the other, and a change to a part of one block.
        deduped.write(2 * MIB + 512, b'x' * 512)
        deduped.discard(0, 2 * MIB)
        deduped.wait_figures(mapped=612, stored=513)
        deduped.write(0, noise(2 * MIB, 2))
        changed = mixed[:512] + b'x' * 512 + mixed[1024:]
        assert deduped.read(2 * MIB, 2 * MIB) == changed


def test_equal_checksums_are_not_enough(deduped):
    first = noise(BLOCK)
    others = [deduplicated.colliding(first, n) for n in range(12)]
    together, one_by_one = b''.join(others[:6]), b''.join(others[6:11])
    with deduped.served():
        assert deduped.shares(0, first + together) == 0
        assert deduped.shares(7 * BLOCK, one_by_one, piece=BLOCK) == 0
        # Which also shows that these really have one checksum.
        assert deduped.status()['collisions'] == 5
    with deduped.served():
        assert deduped.shares(12 * BLOCK, others[11]) == 0
        assert deduped.status()['collisions'] == 1
        assert deduped.read(0, 13 * BLOCK) == b''.join([first, *others])


def test_a_damaged_block_is_not_shared_again(deduped):
    data = noise(BLOCK)
    path = deduped.members['a'].path
    with deduped.served() as relay, deduped.session() as session:
        deduped.write(0, data)
        with path.open('r+b') as image:
            image.seek(image.read(16 * MIB).index(data))
            image.write(b'rot')
        assert dispersed.read_result(session, 0).sense >> 16 == 0x03
        assert relay.events('unreadable')
        assert deduped.shares(BLOCK, data * 2, piece=BLOCK) == 1
        assert deduped.read(BLOCK, 2 * BLOCK) == data * 2


def fill(volume, start):
    """Write new data until there is no room, and return where that was."""
    with volume.session() as session:
        for offset in range(start, 64 * MIB, MIB // 8):
            data = noise(MIB // 8, offset)
            if sense := dispersed.write_result(session, offset, data).sense:
                assert sense == dispersed.OUT_OF_SPACE
                return offset
    raise AssertionError('it never became full')


def test_a_full_store_still_reads_and_discards(tmp_path):
    with deduplicated.volume(tmp_path, size=8 * MIB) as volume:
        volume.options = ['index-memory=64K']
        volume.format('size=1T')
        with volume.served() as relay:
            assert relay.control('status')['size'] == 1 << 40
            for copy in range(1, 11):
                volume.write((copy << 36) - MIB, noise(MIB, 'copied'))
            end = fill(volume, 0)
            assert end > 5 * MIB
            kinds = [event['type'] for event in relay.events()]
            assert kinds.index('space-low') < kinds.index('space-full')
        with volume.served():
            assert volume.read(end - MIB // 8, MIB // 8) == noise(
                MIB // 8, end - MIB // 8
            )
            volume.discard(0, 2 * MIB)
            assert fill(volume, end) > end + 1.5 * MIB
            assert volume.read((10 << 36) - MIB, MIB) == noise(MIB, 'copied')


@thorough
def test_a_larger_disk_gives_room_and_size_gives_blocks(tmp_path):
    with deduplicated.volume(tmp_path, size=8 * MIB) as volume:
        volume.format('size=64M')
        with volume.served() as relay:
            end = fill(volume, 0)
            volume.servers['a'].grow(volume.members['a'], 16 * MIB)
            assert relay.control('rescan')['ok']
            volume.until(
                lambda: volume.status()['bytes_capacity'] > 12 * MIB, 'room'
            )
            assert fill(volume, end) > end + 7 * MIB
            assert relay.control('status')['size'] == 64 * MIB
        with volume.served('size=1G'):
            volume.discard(0, MIB)
            volume.write(1023 * MIB, noise(MIB // 8, 0))
        with volume.served():
            assert volume.read(1023 * MIB, MIB // 8) == noise(MIB // 8, 0)
        assert 'never shrinks' in volume.refusal(options=['size=64M'])


@thorough
def test_the_default_size_fits_even_if_nothing_is_equal(deduped):
    with deduped.served() as relay:
        size = relay.control('status')['size']
        assert size > 45 * MIB
        for seed in range(3):
            deduped.write(0, noise(size, seed))
        assert deduped.read(0, size) == noise(size, 2)


@pytest.mark.parametrize(
    ('option', 'complaint'),
    [
        ('size=4097', 'a multiple of 4K'),
        ('size=5000T', 'size must be a whole number from 4096 to'),
        ('index-memory=1K', 'index-memory must be a whole number from 65536'),
        ('version=old', 'leave out salvage= and version='),
    ],
)
def test_bad_options_are_named(refusal, option, complaint):
    url = 'iscsi://127.0.0.1:3261/iqn.test:absent/1'
    arguments = '--format', f'--service=dedup,{option}', url
    with harness.private_network():
        assert complaint in refusal(*arguments)


def test_it_is_refused_below_a_service_that_transforms(refusal, encrypt):
    url = 'iscsi://127.0.0.1:3261/iqn.test:absent/1'
    with harness.private_network():
        for above in encrypt, ['--service=dedup']:
            line = refusal(*above, '--service=dedup', url)
            assert 'dedup needs plaintext, so it must come before' in line


def test_only_format_makes_a_store_and_only_on_a_blank_disk(tmp_path):
    with deduplicated.volume(tmp_path, size=4 * MIB) as volume:
        assert '--format makes one' in volume.refusal()
        assert volume.allocated() == 0
        volume.format()
        before = volume.save()
        assert 'needs --force' in volume.refusal('--format')
        volume.act('--check')
        assert volume.save() == before
        volume.act('--erase')
        assert '--format makes one' in volume.refusal()
        volume.format()


@pytest.mark.parametrize(
    'maker, opener',
    [('disperse,block-size=8K', 'dedup'), ('dedup', 'disperse')],
)
def test_the_other_services_store_is_refused(tmp_path, refusal, maker, opener):
    with deduplicated.volume(tmp_path, size=4 * MIB) as volume:
        harness.run_relay('--format', f'--service={maker}', volume.backend)
        before = volume.save()
        line = refusal(f'--service={opener}', volume.backend)
        assert f'this is a store of {maker.partition(",")[0]};' in line
        assert volume.save() == before


@thorough
def test_a_disk_that_is_too_small_is_left_blank(tmp_path):
    with deduplicated.volume(tmp_path, size=MIB // 4) as volume:
        assert 'too small' in volume.refusal('--format')
        assert not any(volume.save()['a'])


@thorough
def test_a_plain_volume_is_imported_and_exported(deduped):
    source, copy = (
        deduped.target('in', 48 * MIB),
        deduped.target('out', 64 * MIB),
    )
    with source.path.open('r+b') as image:
        image.write(noise(4 * MIB) * 10)
    deduped.act('--import', source.url)
    assert deduped.allocated() < 6 * MIB
    before = deduped.save()
    deduped.act('--export', copy.url)
    assert deduped.save() == before
    assert copy.path.read_bytes() == source.path.read_bytes() + bytes(16 * MIB)


@thorough
def test_a_second_relay_fences_the_first(deduped):
    with deduped.served() as first, deduped.session() as session:
        session.write(0, noise(BLOCK))
        with deduped.served(listen='127.0.0.1:3259'):
            harness.wait_for(lambda: first.events('fenced'), 'a fence')
            assert dispersed.write_result(session, 0, noise(BLOCK, 1)).sense
            assert deduped.read(0, BLOCK) == noise(BLOCK)
        first.kill()


@pytest.mark.thorough
def test_writes_held_across_a_takeover_are_not_sent(deduped):
    data = dispersed.noise(MIB)
    direct = deduped.members['a']
    with tapping.Tap(direct) as tap:
        portal = tap.url.split('/')[2]
        deduped.members['a'] = dataclasses.replace(direct, portal=portal)
        with deduped.served() as first, deduped.session() as session:
            tap.hold_at(rawiscsi.WRITE_10)
            session.start_write(0, dispersed.noise(8192, 1))
            tap.wait_until_held()
            deduped.members['a'] = direct
            with deduped.served(listen='127.0.0.1:3259'):
                deduped.write(0, data)
                tap.cut()
                assert session.receive().sense
                first.stop()
                assert deduped.read(0, MIB) == data


def test_a_large_write_passes_over_small_gaps(deduped):
    data, large = noise(2 * MIB), noise(MIB // 4, 1)
    with deduped.served(), deduped.session() as session:
        deduped.write(0, data)
        for offset in range(0, len(data), 4 * BLOCK):
            deduplicated.discard(session, offset, 3 * BLOCK)
        deduped.wait_figures(mapped=128, stored=128)
        deduped.write(4 * MIB, large)
    with deduped.members['a'].path.open('rb') as image:
        assert large in image.read(20 * MIB)


def test_a_large_write_fills_a_gap_of_its_own_size(deduped):
    data, large = noise(2 * MIB), noise(MIB // 4, 1)
    with deduped.served(), deduped.session() as session:
        deduped.write(0, data)
        # The map's own blocks go to the small gaps, which come first.
        for offset in range(0, MIB, 4 * BLOCK):
            deduplicated.discard(session, offset, 3 * BLOCK)
        deduplicated.discard(session, 5 * MIB // 4, len(large))
        deduped.wait_figures(mapped=256, stored=256)
        deduped.write(4 * MIB, large)
    with deduped.members['a'].path.open('rb') as image:
        assert data[MIB : 5 * MIB // 4] + large in image.read(20 * MIB)
