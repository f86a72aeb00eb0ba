"""A store's size and memory, and formats that are cut short."""

import itertools
import os
import subprocess

import deduplicated
import dispersed
import pytest
from tap import Tap

import harness

thorough = pytest.mark.thorough

MIB = harness.MIB
WRITES = 0x2A, 0x8A


def size_of(volume):
    return volume.relay.control('status')['size']


def grow(volume, names, size):
    """Return the size with which the rescan is answered."""
    for name in names:
        volume.servers[name].grow(volume.members[name], size)
    return volume.relay.control('rescan')['size']


def assert_has_room_at_end(volume):
    data, size = dispersed.noise(64 << 10), size_of(volume)
    volume.write(size - len(data), data)
    assert volume.read(size - len(data), len(data)) == data


def test_the_size_follows_the_back_end_as_far_as_it_fits(tmp_path):
    with dispersed.volume(tmp_path, 'abc', size=8 * MIB) as volume:
        volume.options = ['size=backend']
        volume.format('parity=1')
        with volume.served():
            assert size_of(volume) == 8 * MIB
            capacity = volume.status()['bytes_capacity']
            assert 8 * MIB < grow(volume, 'a', 32 * MIB) < capacity
            assert grow(volume, 'bc', 32 * MIB) == 32 * MIB
            assert_has_room_at_end(volume)
        volume.options = []
        with volume.served():
            assert grow(volume, 'abc', 40 * MIB) == 32 * MIB


@thorough
def test_a_size_waits_for_a_member_that_is_away(tmp_path):
    with dispersed.volume(tmp_path, 'abc', size=8 * MIB) as volume:
        volume.options = ['size=room']
        volume.format('parity=1')
        with volume.served():
            before = size_of(volume)
            assert before > 8 * MIB
            volume.lose('c')
            assert grow(volume, 'ab', 32 * MIB) == before
            os.truncate(volume.members['c'].path, 32 * MIB)
            volume.servers['c'].start()
            volume.until(lambda: size_of(volume) > 32 * MIB, 'the growth')
            assert_has_room_at_end(volume)


@thorough
def test_a_size_that_follows_never_shrinks_and_catches_up(tmp_path):
    with deduplicated.volume(tmp_path, size=16 * MIB) as volume:
        volume.format('size=20M')
        with volume.served('size=backend'):
            assert size_of(volume) == 20 * MIB
        volume.servers['a'].grow(volume.members['a'], 64 * MIB)
        with volume.served('size=backend'):
            volume.until(lambda: size_of(volume) > 40 * MIB, 'the growth')
            assert size_of(volume) < volume.status()['bytes_capacity']


def test_dedup_follows_the_back_end_through_the_services_below(
    tmp_path, key_file
):
    with deduplicated.volume(tmp_path, 'abcd', 32 * MIB) as volume:
        volume.below.append(f'encrypt,key-file={key_file}')
        volume.spread('disperse', 'member', 'parity=1', 'size=room')
        volume.options = ['size=backend']
        volume.format()
        with volume.served():
            assert size_of(volume) == 32 * MIB
            assert grow(volume, 'abcd', 128 * MIB) == 128 * MIB
            assert volume.status()['bytes_capacity'] > 256 * MIB
            assert_has_room_at_end(volume)


@thorough
def test_the_least_memory_replays_what_the_most_has_left(tmp_path):
    with dispersed.volume(tmp_path, 'abc', size=64 * MIB) as volume:
        volume.format('parity=1')
        data = dispersed.noise(32 * MIB)
        with volume.served() as relay:
            volume.write(8 * MIB, data)
            relay.kill()
        with (
            volume.served('memory=16M'),
            volume.loaded(rate=5000, flush=0) as load,
        ):
            load.wait_for_writes(2000)
            assert volume.read(8 * MIB, len(data)) == data
        assert 'memory must be' in volume.refusal(options=['memory=8M'])


# ---- Formats ----


def is_unused(volume):
    """Ask as the box agent does, of each store."""
    arguments = [
        f'{word},check=unused'
        if 'dedup' in word or 'disperse' in word
        else word
        for word in volume.arguments()
    ]
    result = harness.run_relay(
        '--check', *arguments, volume.backend, check=False
    )
    assert result.returncode in (0, 1), result.stderr
    return result.returncode == 0


def format_until_write(volume, number):
    """Kill a format at the back end's nth write. Tell whether it came."""
    writes = itertools.count(1)

    def kill(pdu):
        if any(map(pdu.is_command, WRITES)) and next(writes) == number:
            process.kill()

    with Tap(volume.members['a']) as tap:
        tap.on_request = kill
        command = harness.relay.program(), '--format', *volume.arguments()
        with subprocess.Popen([*command, tap.url]) as process:
            status = process.wait()
    assert status <= 0
    return status != 0


def test_a_store_is_unused_until_it_is_served(tmp_path):
    with dispersed.volume(tmp_path, 'abcd', size=4 * MIB) as volume:
        stranger = volume.members.pop('d')
        assert not is_unused(volume)
        volume.format('parity=1')
        assert is_unused(volume) and is_unused(volume)
        volume.members['d'] = stranger
        assert not is_unused(volume)
        del volume.members['d']
        with volume.served():
            pass
        assert not is_unused(volume)


def test_a_format_that_is_refused_above_leaves_the_store_unused(
    tmp_path, encrypt
):
    with dispersed.volume(tmp_path, 'abc', size=16 * MIB) as volume:
        volume.above = encrypt
        volume.format('parity=1')
        for _ in range(2):
            assert 'signature of crypto_LUKS' in volume.refusal('--format')
        assert is_unused(volume)


@thorough
@pytest.mark.parametrize(
    'below', ['', 'encrypt', 'disperse', 'encrypt+disperse']
)
def test_a_killed_format_is_whole_or_can_run_again(tmp_path, key_file, below):
    with deduplicated.volume(tmp_path, size=32 * MIB) as volume:
        if 'encrypt' in below:
            volume.below.append(f'encrypt,key-file={key_file}')
        if 'disperse' in below:
            volume.add('bc', 32 * MIB)
            volume.spread('disperse', 'member', 'parity=1', 'name=a')
        for number in itertools.count(1, 3 if 'disperse' in below else 1):
            if not format_until_write(volume, number):
                break
            if not is_unused(volume):
                format_until_write(volume, number)
            if not is_unused(volume):
                volume.format()
                assert is_unused(volume)
            for name in volume.members:
                volume.blank(name)
        assert number > 3
