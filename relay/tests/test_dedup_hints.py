"""What dedup makes of classes, and of what was just read."""

import random

import deduplicated
import dispersed
import pytest
import rawiscsi

import harness

thorough = pytest.mark.thorough

MIB = harness.MIB
BLOCK = deduplicated.BLOCK
METADATA, UNIQUE = 5, 32
OFF = ('--service=insight,source=off',)
noise = dispersed.noise


@pytest.fixture
def starved(tmp_path):
    """A volume whose index has the least memory: 1,024 hints, and filters."""
    with deduplicated.volume(tmp_path, size=256 * MIB) as volume:
        volume.options = ['index-memory=64K', 'size=1G']
        volume.format()
        yield volume


def write_as(volume, io_class, offset, data):
    """The class goes in the command's GROUP NUMBER."""
    cdb = bytearray(rawiscsi.cdb_16(0x8A, offset // 512, len(data) // 512))
    cdb[14] = io_class
    with volume.session() as session:
        assert not session.run(bytes(cdb), data=data).sense


def changes(volume, work):
    """Return by how much the work has changed each figure of the status."""
    before = volume.status()
    work()
    return {
        name: value - before[name]
        for name, value in volume.status().items()
        if isinstance(value, int)
    }


def test_metadata_and_unique_content_skip_the_index(deduped):
    known = noise(16 * BLOCK)
    with deduped.served():
        deduped.write(0, known)
        for io_class in METADATA, UNIQUE:
            data = known + noise(16 * BLOCK, io_class)
            write_as(deduped, io_class, io_class * MIB, data)
            assert deduped.read(io_class * MIB, len(data)) == data
        status = deduped.status()
        assert (status['index_entries'], status['shared_blocks']) == (16, 0)
        assert status['skipped_blocks'] == 64
        write_as(deduped, 4, MIB, known)
        assert deduped.status()['shared_blocks'] == 16


@pytest.mark.parametrize('is_on', [True, pytest.param(False, marks=thorough)])
def test_a_copy_of_what_was_read_needs_no_search(starved, is_on):
    # That is twice what the index's memory holds, and has holes.
    data = b''.join(noise(MIB - BLOCK, n) + bytes(BLOCK) for n in range(8))
    blocks = len(data) // BLOCK - 8

    def copy():
        """The writes do not start where the reads did, and some are small."""
        assert starved.read(0, len(data)) == data
        starved.write(99 * MIB, data[5 * BLOCK : 7 * MIB], 45 * BLOCK)
        starved.write(106 * MIB - 5 * BLOCK, data[7 * MIB :], 3 * BLOCK)

    starved.above = () if is_on else OFF
    with starved.served():
        starved.write(0, data)
    with starved.served():
        found = changes(starved, copy)
        assert found['shared_blocks'] == blocks - 5
        if is_on:
            assert found['retraced_blocks'] == blocks - 5
            assert found['index_reads'] == 0
        else:
            assert found['retraced_blocks'] == 0
            assert found['index_reads'] >= blocks - 5
        assert starved.status()['index_memory'] <= 64 << 10
        assert starved.read(99 * MIB, 7 * MIB) == data[5 * BLOCK :][: 7 * MIB]


def test_what_was_read_is_still_compared(deduped):
    """Unique blocks have no hint, so only the read leads to them."""
    blocks = deduplicated.blocks_of(noise(64 * BLOCK))
    source = b''.join(blocks)
    for number in 0, 7, 32:
        blocks[number] = deduplicated.colliding(blocks[number], 1)
    copy = b''.join(blocks)
    with deduped.served():
        write_as(deduped, UNIQUE, 0, source)
        assert deduped.read(0, len(source)) == source
        assert deduped.shares(MIB, copy) == 61
        assert deduped.status()['collisions'] == 3

        # The source changes between the read and the write.
        write_as(deduped, UNIQUE, 2 * MIB, noise(64 * BLOCK, 1))
        old = deduped.read(2 * MIB, 64 * BLOCK)
        write_as(deduped, UNIQUE, 2 * MIB, noise(64 * BLOCK, 2))
        assert deduped.shares(3 * MIB, old) == 0
        assert deduped.read(MIB, len(copy)) == copy
        assert deduped.read(3 * MIB, len(old)) == old


@thorough
def test_a_refill_leaves_out_what_was_skipped(tmp_path):
    kept = noise(MIB, 'kept')
    with deduplicated.volume(tmp_path, size=32 * MIB) as volume:
        volume.format()
        with volume.served():
            volume.write(0, kept)
            for at in 1, 2, 3, 4:
                write_as(volume, UNIQUE, at * MIB, noise(MIB, -at))
        # Each start saves a run, whose hints are to places that are used anew.
        for seed in range(100):
            with volume.served():
                for again in range(4):
                    volume.write(5 * MIB, noise(MIB, f'{seed}.{again}'))
                if volume.status()['index_refills']:
                    break
        else:
            pytest.fail('the index was never made anew')
        with volume.served():
            assert volume.shares(6 * MIB, kept) == 256
            assert volume.shares(7 * MIB, noise(MIB, -1)) == 0


@thorough
@pytest.mark.parametrize('source', ['view', 'off'])
def test_the_view_keeps_ext4s_own_blocks_out(tmp_path, source):
    """A tenant's class comes only with the commit, and takes hints back."""
    rule = f',class={UNIQUE}:/*.gpg' if source == 'view' else ''
    draw = random.Random(0)
    with deduplicated.volume(tmp_path, size=128 * MIB) as volume:
        volume.above = (f'--service=insight,source={source}{rule}',)
        volume.format()
        with volume.served(), harness.Disk(volume.relay.url, tmp_path) as disk:
            disk.mkfs('-t ext4 -b 4096')
        with (
            volume.served() as relay,
            harness.Disk(relay.url, tmp_path) as disk,
        ):
            root, plain = disk.mount(), draw.randbytes(MIB)
            for name, data in [
                ('plain', plain),
                ('copy', plain),
                ('secret.gpg', draw.randbytes(2 * MIB)),
            ]:
                (root / name).write_bytes(data)
                disk.sync()
            disk.unmount()
            assert volume.status()['shared_blocks'] >= 256
            if source == 'off':
                assert volume.status()['skipped_blocks'] == 0
            else:
                volume.until(
                    lambda: volume.status()['skipped_blocks'] > 512,
                    'the late class',
                )
