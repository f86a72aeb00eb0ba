"""How much room a dispersed volume takes, and how it runs out."""

import contextlib
import random
import struct

import dispersed
import pytest
import rawiscsi

import harness
from harness import mounts

thorough = pytest.mark.thorough

MIB = dispersed.MIB


def discard(session, offset, length):
    body = struct.pack('>HH4xQI4x', 22, 16, offset // 512, length // 512)
    return session.run(rawiscsi.cdb_10(0x42, 0, len(body)), data=body).sense


def fill(session, most):
    """Write new data until that fails. Return how much, and the sense."""
    for offset in range(0, most, MIB // 4):
        data = dispersed.noise(MIB // 4, offset)
        if sense := dispersed.write_result(session, offset, data).sense:
            return offset, sense
    return most, 0


def assert_filled(session, start, end):
    for offset in range(start, end, MIB // 4):
        data = dispersed.noise(MIB // 4, offset)
        assert session.read(offset // 512, len(data) // 512) == data


@thorough
@pytest.mark.parametrize('parity', [0, 2])
def test_the_default_size_can_be_filled_and_overwritten(blank_six, parity):
    blank_six.format(f'parity={parity}')
    with blank_six.served() as relay, blank_six.session() as session:
        size = relay.control('status')['size']
        assert size > 0.5 * (6 - parity) * 16 * MIB
        size -= size % (MIB // 4)
        assert fill(session, size) == (size, 0)
        harness.run_load(relay.url, 3, depth=8, read=0, size='4k')
        assert fill(session, size) == (size, 0)
        assert_filled(session, 0, size)


@pytest.mark.parametrize('parity', [pytest.param(0, marks=thorough), 1])
def test_a_full_store_still_reads_and_discards(tmp_path, parity):
    with dispersed.volume(tmp_path, 'abc', size=8 * MIB) as volume:
        volume.format(f'parity={parity}', 'size=1G')
        with volume.served() as relay, volume.session() as session:
            filled, sense = fill(session, 24 * MIB)
            assert sense == dispersed.OUT_OF_SPACE
            assert filled > 0.5 * (3 - parity) * 8 * MIB
            assert relay.events('space-low') and relay.events('space-full')
            status = volume.status()
            assert status['health'] == 'degraded'
            assert status['reason'] == 'the store is full'
        with volume.served(), volume.session() as session:
            assert_filled(session, 0, filled)
            assert discard(session, 0, 4 * MIB) == 0
            assert fill(session, 2 * MIB) == (2 * MIB, 0)
            assert volume.status()['health'] == 'healthy'
            assert_filled(session, 4 * MIB, filled)


@contextlib.contextmanager
def small_home(directory, size):
    """A file system that has less room than the members on it claim."""
    directory.mkdir()
    with mounts.private_mounts():
        harness.run('mount', '-ttmpfs', f'-osize={size}', 'none', directory)
        yield lambda more: harness.run(
            'mount', f'-oremount,size={more}', directory
        )


@thorough
@pytest.mark.parametrize('parity', [0, 1])
def test_a_member_that_is_full_underneath_loses_nothing(tmp_path, parity):
    with (
        small_home(tmp_path / 'c', '3m') as enlarge,
        dispersed.volume(tmp_path, 'abc') as volume,
    ):
        volume.format(f'parity={parity}')
        with volume.served(), volume.session() as session:
            filled, sense = fill(session, 9 * MIB)
            assert bool(sense) == (parity == 0)
            volume.wait_state('c', 'failed', 'failed to write')
            assert_filled(session, 0, filled)
            enlarge('32m')
            volume.wait_healthy()
            assert fill(session, 9 * MIB) == (9 * MIB, 0)
        with volume.served(), volume.session() as session:
            assert_filled(session, 0, 9 * MIB)


@pytest.mark.parametrize(
    'piece, span, most',
    [
        (MIB, 64 * MIB, 2.3),
        pytest.param(4096, 64 * MIB, 2.3, marks=thorough),
        # That needs 16 times as much of the map.
        pytest.param(4096, 1024 * MIB, 2.5, marks=thorough),
    ],
)
def test_thin_members_stay_thin(tmp_path, encrypt, piece, span, most):
    """The pieces are written one at a time, anywhere in the span."""
    written = 64 * MIB
    offsets = random.Random(1).sample(range(0, span, piece), written // piece)
    with dispersed.volume(tmp_path, size=1024 * MIB) as volume:
        volume.above = encrypt
        volume.format('parity=2')
        empty = volume.allocated()
        with volume.served(), volume.session() as session:
            for offset in offsets:
                session.write(
                    offset // 512, b'plaintext sector' * (piece // 16)
                )
        print(
            f'{empty / MIB:.1f} MiB at first, {volume.allocated() / MIB:.1f} '
            f'at last: {volume.allocated() / written:.3f} times'
        )
        assert 1.5 * written < volume.allocated() < most * written
        for target in volume.members.values():
            with target.path.open('rb') as image:
                assert b'plaintext' not in image.read(64 * MIB)


@thorough
def test_discarded_data_is_given_back_to_thin_members(tmp_path):
    thin = {'size': 64 * MIB, 'lun_parameters': {'thin_provisioning': 1}}
    with dispersed.volume(tmp_path, **thin) as volume:
        volume.format('parity=2')
        with volume.served(), volume.session() as session:
            assert fill(session, 96 * MIB) == (96 * MIB, 0)
            assert volume.allocated() > 144 * MIB
            assert discard(session, 0, 96 * MIB) == 0
            volume.until(lambda: volume.allocated() < 64 * MIB, 'discards')
