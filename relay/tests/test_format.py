"""--format and --erase: they destroy nothing unasked, and survive a kill."""

import itertools
import os
import subprocess

import cryptsetup
import pytest
import rawiscsi

import harness
from harness import MIB


def is_blank(volume):
    with volume.path.open('rb') as file:
        start = file.read(16 * MIB)
        file.seek(-16 * MIB, os.SEEK_END)
        return start == file.read() == bytes(16 * MIB)


def opens(encrypt, volume):
    result = harness.run_relay('--check', *encrypt, volume.url, check=False)
    return result.returncode == 0


def test_serving_never_formats(volume, encrypt, refusal):
    assert 'needs --format' in refusal(*encrypt, volume.url)
    assert is_blank(volume)


@pytest.mark.parametrize('offset', [0, 16 * MIB - 1, 48 * MIB, 64 * MIB - 1])
def test_one_byte_near_an_end_is_data(volume, encrypt, refusal, offset):
    with volume.path.open('r+b') as file:
        file.seek(offset)
        file.write(b'\1')
    before = volume.path.read_bytes()
    assert 'not blank' in refusal('--format', *encrypt, volume.url)
    assert 'no LUKS header' in refusal('--erase', *encrypt, volume.url)
    assert volume.path.read_bytes() == before


def test_a_file_system_is_named_and_needs_force(volume, encrypt, refusal):
    harness.run('mke2fs', '-q', '-t', 'ext4', volume.path)
    assert 'signature of ext4' in refusal('--format', *encrypt, volume.url)
    harness.run_relay('--format', '--force', *encrypt, volume.url)
    assert 'crypto_LUKS' in refusal('--format', *encrypt, volume.url)


def test_a_forced_format_marks_the_volume_once(formatted, tap, encrypt):
    harness.run_relay('--format', '--force', *encrypt, tap.url)
    at_the_start = [
        pdu.data[:4]
        for pdu in tap.requests
        if pdu.opcode == rawiscsi.COMMAND
        and pdu.cdb[:6] == bytes([rawiscsi.WRITE_10]) + bytes(5)
    ]
    assert at_the_start == [b'Stor', b'LUKS']


def test_erase_leaves_a_blank_volume(volume, encrypt):
    harness.run_relay('--format', *encrypt, volume.url)
    for _ in range(2):
        harness.run_relay('--erase', *encrypt, volume.url)
        assert is_blank(volume)


def test_a_stack_without_a_format_changes_nothing(volume, refusal):
    harness.run('mke2fs', '-q', volume.path)
    before = volume.path.read_bytes()
    assert 'nothing to' in harness.run_relay('--format', volume.url).stderr
    assert 'nothing was erased' in refusal('--erase', volume.url)
    assert volume.path.read_bytes() == before


def test_a_small_volume_is_refused_and_stays_blank(tgtd, encrypt, refusal):
    volume = tgtd.add_target('small', 16 * MIB)
    assert 'needs 17 MiB' in refusal('--format', *encrypt, volume.url)
    assert is_blank(volume)


def test_a_size_that_cryptsetup_would_refuse(tgtd, encrypt, refusal):
    volume = tgtd.add_target('odd', 32 * MIB + 512)
    service = f'{encrypt[1]},sector-size=4096'
    assert 'multiple of 4096' in refusal(
        '--format', '--service', service, volume.url
    )
    assert is_blank(volume)


def run_until_flush(tap, number, *arguments):
    """Kill the relay at its nth flush. Return whether it got that far."""
    flushes = itertools.count(1)

    def kill_at_flush(pdu):
        is_flush = pdu.opcode == rawiscsi.COMMAND and pdu.cdb[0] == 0x35
        if is_flush and next(flushes) == number:
            process.kill()

    tap.on_request = kill_at_flush
    command = harness.relay.program(), *arguments, tap.url
    with subprocess.Popen(command) as process:
        return process.wait() != 0


def test_a_killed_format_is_whole_or_can_run_again(volume, tap, encrypt):
    for number in itertools.count(1):
        if not run_until_flush(tap, number, '--format', *encrypt):
            break
        if not opens(encrypt, volume):
            harness.run_relay('--format', *encrypt, volume.url)
            assert opens(encrypt, volume)
        os.truncate(volume.path, 0)
        os.truncate(volume.path, 64 * MIB)
    assert number > 3


def test_a_killed_erase_can_run_again(luks_header, volume, tap, encrypt):
    for number in itertools.count(1):
        cryptsetup.overwrite(volume.path, 0, luks_header)
        if not run_until_flush(tap, number, '--erase', *encrypt):
            break
        harness.run_relay('--erase', *encrypt, volume.url)
        assert is_blank(volume)
    assert number > 3


def test_the_first_marker_is_still_recognised(volume, encrypt, refusal):
    marker = (
        b'StorM marker 1: a format or erase was cut short; no data is here.\n'
    )
    with volume.path.open('r+b') as file:
        file.write(marker.ljust(4096, b'\0') + b'half a header')
    assert 'was cut short' in refusal(*encrypt, volume.url)
    harness.run_relay('--format', *encrypt, volume.url)
    assert opens(encrypt, volume)
