"""The encrypt service, against cryptsetup."""

import os
import random
import shutil

import cryptsetup
from cryptsetup import CHEAP
from cryptsetup import OFFLINE
from cryptsetup import metadata
from cryptsetup import overwrite
import pytest
from rawiscsi import READ_10
from rawiscsi import Initiator
from rawiscsi import cdb_16

import harness
from harness import MIB


def read_all(relay, tmp_path):
    copy = tmp_path / 'copy'
    harness.run('qemu-img', 'convert', '-f', 'raw', relay.url, copy)
    return copy.read_bytes()


@pytest.mark.parametrize(
    ('block_size', 'sector_size'), [(512, 512), (512, 4096), (4096, 512)]
)
def test_cryptsetup_decrypts_what_the_relay_wrote(
    tgtd, key_file, tmp_path, block_size, sector_size
):
    volume = tgtd.add_target('disk', 24 * MIB, block_size=block_size)
    service = f'encrypt,key-file={key_file},sector-size={sector_size}'
    plain = tmp_path / 'plain'
    plain.write_bytes(random.Random(1).randbytes(7 * MIB) + bytes(MIB))
    harness.run_relay('--format', '--service', service, volume.url)
    with harness.Relay(volume.url, tmp_path, '--service', service) as relay:
        status = relay.control('status')
        harness.run('qemu-img', 'convert', '-n', '-f', 'raw', plain, relay.url)
    assert status['size'] == 8 * MIB
    assert status['block_size'] == max(block_size, sector_size)
    assert plain.read_bytes()[:32] not in volume.path.read_bytes()
    assert bytes(32) not in volume.path.read_bytes()[16 * MIB :]

    copy = shutil.copy(volume.path, tmp_path / 'decrypted.img')
    header = tmp_path / 'header'
    cryptsetup.run(
        *OFFLINE, '--decrypt', '--header', header, '-d', key_file, copy
    )
    assert copy.read_bytes()[: 8 * MIB] == plain.read_bytes()


@pytest.mark.parametrize(
    ('version', 'sector_size', 'key_size'),
    [(2, 512, 512), (2, 4096, 512), (2, 1024, 256), (1, 512, 512)],
)
def test_the_relay_reads_what_cryptsetup_encrypted(
    tgtd, key_file, encrypt, tmp_path, version, sector_size, key_size
):
    path = tmp_path / 'disk.img'
    plain = random.Random(2).randbytes(8 * MIB)
    path.write_bytes(plain + bytes(32 * MIB))
    cryptsetup.run(
        *(*OFFLINE, '--encrypt', '--reduce-device-size=32M', *CHEAP),
        *('--sector-size', sector_size, '--key-size', key_size),
        *('-d', key_file, path),
    )
    if version == 1:  # Encrypting straight to LUKS1 needs device-mapper.
        cryptsetup.run('convert', '--type=luks1', path)
    volume = tgtd.add_target('disk', None)
    with harness.Relay(volume.url, tmp_path, *encrypt) as relay:
        [service] = relay.control('status')['services']
        assert service['luks_version'] == version
        assert service['sector_size'] == sector_size
        assert read_all(relay, tmp_path)[: len(plain)] == plain


def test_a_generated_passphrase_gets_a_cheap_slot(formatted):
    header = metadata(formatted.path)
    [slot] = header['keyslots'].values()
    assert (slot['kdf']['type'], slot['kdf']['iterations']) == ('pbkdf2', 1000)
    assert slot['key_size'] == 64
    assert header['segments']['0']['encryption'] == 'aes-xts-plain64'


def test_a_chosen_passphrase_gets_argon2(volume, key_file, encrypt):
    key_file.write_text('correct horse')
    harness.run_relay('--format', *encrypt, volume.url)
    [slot] = metadata(volume.path)['keyslots'].values()
    assert slot['kdf']['type'] == 'argon2id'


@pytest.mark.parametrize('first', ['{}', '{}\n', '\ufeff{}\r\n'])
def test_an_editors_additions_to_the_key_file_do_not_matter(
    volume, key_file, encrypt, first
):
    passphrase = key_file.read_text()
    key_file.write_bytes(first.format(passphrase).encode())
    harness.run_relay('--format', *encrypt, volume.url)
    check = 'open', '--test-passphrase', volume.path
    cryptsetup.run(*check, '--key-file', key_file)
    cryptsetup.run(*check, input=passphrase + '\n')
    for later in '{}', '{}\n', '\ufeff{}\r\n':
        key_file.write_bytes(later.format(passphrase).encode())
        assert harness.run_relay('--check', *encrypt, volume.url).stderr == ''


def test_a_binary_key_file_is_taken_whole(volume, key_file, tmp_path):
    key_file.write_bytes(b'\0\n\xff key \0\n')
    cryptsetup.run('luksFormat', *CHEAP, volume.path, key_file)
    service = f'encrypt,key-file={key_file}'
    assert not harness.run_relay(
        '--check', '--service', service, volume.url
    ).stderr


@pytest.mark.parametrize('action', [(), ('--check',), ('--erase',)])
def test_a_wrong_key_changes_nothing(
    formatted, key_file, encrypt, refusal, action
):
    before = formatted.path.read_bytes()
    key_file.write_text('another key')
    assert 'wrong key' in refusal(*action, *encrypt, formatted.url)
    assert formatted.path.read_bytes() == before


@pytest.mark.parametrize(
    ('offsets', 'cause'),
    [
        ([4200, 16384 + 4200], 'no copy of it passes its checksum'),
        ([0, 16384], 'no LUKS header'),
        ([40000], 'its slot is damaged'),
    ],
)
def test_a_damaged_header_changes_nothing(
    formatted, encrypt, refusal, offsets, cause
):
    for offset in offsets:
        overwrite(formatted.path, offset, b'\x7f\x7e\x7d\x7c')
    before = formatted.path.read_bytes()
    assert cause in refusal(*encrypt, formatted.url)
    assert formatted.path.read_bytes() == before


@pytest.mark.parametrize('offset', [0, 12, 4200, 16384 + 4200])
def test_one_damaged_copy_is_a_warning(formatted, encrypt, tmp_path, offset):
    overwrite(formatted.path, offset, b'\x7f\x7e\x7d\x7c')
    before = formatted.path.read_bytes()
    with harness.Relay(formatted.url, tmp_path, *encrypt) as relay:
        [event] = relay.events('header-damaged')
    assert (event['service'], event['severity']) == ('encrypt', 'warning')
    assert formatted.path.read_bytes() == before

    assert 'cryptsetup repair' in event['reason']
    cryptsetup.run('repair', formatted.path)
    assert harness.run_relay('--check', *encrypt, formatted.url).stderr == ''


def test_a_spare_copy_does_not_make_a_reused_volume_ours(
    formatted, encrypt, refusal
):
    partition = bytes([0, 0, 0, 0, 0x83, 0, 0, 0, 0, 8, 0, 0, 0, 8, 0, 0])
    table = (bytes(446) + partition).ljust(510, b'\0') + b'\x55\xaa'
    overwrite(formatted.path, 0, table)
    assert 'signature of dos' in refusal('--erase', *encrypt, formatted.url)


def test_opening_reads_the_header_once(formatted, tap, encrypt):
    harness.run_relay('--check', *encrypt, tap.url)
    blocks = sum(int.from_bytes(cdb[7:9]) for cdb in tap.commands(READ_10))
    marker, copies, slot = 4096, 2 * 16384, 258048
    assert blocks * 512 == marker + copies + slot


@pytest.mark.parametrize('version', ['luks1', 'luks2'])
def test_another_cipher_is_refused(
    volume, key_file, encrypt, refusal, version
):
    cipher = 'aes-cbc-essiv:sha256'
    cryptsetup.run(
        *('luksFormat', '--type', version, '--cipher', cipher, *CHEAP),
        *(volume.path, key_file),
    )
    assert f'uses {cipher}' in refusal(*encrypt, volume.url)


def test_an_unfinished_reencryption_is_refused(
    formatted, key_file, encrypt, refusal
):
    cryptsetup.run(
        *OFFLINE, '--init-only', *CHEAP, '-d', key_file, formatted.path
    )
    assert 're-encrypted' in refusal(*encrypt, formatted.url)


def test_a_truncated_volume_is_refused(tgtd, formatted, encrypt, refusal):
    os.truncate(formatted.path, 8 * MIB)
    tgtd.restart()
    assert 'smaller than its LUKS header' in refusal(*encrypt, formatted.url)


@pytest.mark.parametrize('discard', ['off', 'on'])
def test_discards_pass_only_when_asked(tgtd, key_file, tmp_path, discard):
    volume = tgtd.add_target('thin', lun_parameters={'thin_provisioning': 1})
    service = '--service', f'encrypt,key-file={key_file},discard={discard}'
    harness.run_relay('--format', *service, volume.url)
    with harness.Relay(volume.url, tmp_path, *service) as relay:
        commands = (
            'write -P 1 0 4M',
            'discard 1M 1M',
            'write -z -u 3M 1M',
            'read -P 1 0 1M',
            'read -P 1 2M 1M',
            'read -P 0 3M 1M',
        )
        harness.run(
            *('qemu-io', '-f', 'raw', '-d', 'unmap', relay.url),
            *(f'-c{command}' for command in commands),
        )
    stored = volume.path.read_bytes()[17 * MIB : 18 * MIB]
    assert (stored == bytes(MIB)) == (discard == 'on')


@pytest.mark.parametrize('discard', ['off', 'on'])
def test_unwritten_blocks_are_not_said_to_read_as_zeroes(
    tgtd, luks_header, key_file, tmp_path, discard
):
    volume = tgtd.add_target('thin', lun_parameters={'thin_provisioning': 1})
    overwrite(volume.path, 0, luks_header)
    service = f'encrypt,key-file={key_file},discard={discard}'
    with (
        harness.Relay(volume.url, tmp_path, '--service', service) as relay,
        Initiator(relay.url) as session,
    ):
        assert any(session.login().read(0, 1))
        capacity = session.run(cdb_16(0x9E, 0, 32, 0x10), 32).data
        provisioning = session.run(bytes([0x12, 1, 0xB2, 0, 8]), 8).data
    assert capacity[14] == (0x80 if discard == 'on' else 0)
    assert provisioning[1] == 0xB2 and not provisioning[5] & 0x1C


def test_the_header_settles_the_sizes_that_are_exported(
    formatted, key_file, tmp_path
):
    service = f'encrypt,key-file={key_file},sector-size=4096'
    with harness.Relay(formatted.url, tmp_path, '--service', service) as relay:
        [ready] = relay.events('ready')
    assert (ready['size'], ready['block_size']) == (48 * MIB, 512)


def test_without_a_key_nothing_is_served(formatted, tmp_path):
    with harness.Relay(
        *(formatted.url, tmp_path, '--service', 'encrypt', '--await-start'),
        ready=False,
    ) as relay:
        relay.control('start')
        assert relay.wait() == 1
        assert 'key-file is required' in relay.process.output
        assert not relay.events('ready')


def test_the_tweak_has_64_bits(tgtd, encrypt, tmp_path):
    volume = tgtd.add_target('large', 3 << 40)
    harness.run_relay('--format', *encrypt, volume.url)
    with (
        harness.Relay(volume.url, tmp_path, *encrypt) as relay,
        Initiator(relay.url) as session,
    ):
        session.login()
        for block in 0, 2**32:
            session.write(block, b'same' * 128)
            assert session.read(block, 1) == b'same' * 128
    with volume.path.open('rb') as file:
        low = os.pread(file.fileno(), 512, 16 * MIB)
        high = os.pread(file.fileno(), 512, 16 * MIB + 2**32 * 512)
    assert bytes(512) != high != low
