"""No lock-in: a chain and cryptsetup read each other's volumes."""

import hashlib
import os
import random
import shutil

import pytest

import harness
from storm.tests.system import instance

DATA = random.Random(2).randbytes(8 * harness.MIB)
CHEAP_KEY = ['--pbkdf=pbkdf2', '--pbkdf-force-iterations=1000']


def digest(data):
    """Compared in place of the data, which would swamp a failure's report."""
    return hashlib.sha256(data).hexdigest()


def test_cryptsetup_decrypts_what_the_relay_wrote(storm, tmp_path):
    storm.create_volume('ours', '24M')
    url = storm.bind('vault', 'ours')
    source, copy = tmp_path / 'source', tmp_path / 'copy'
    source.write_bytes(DATA)
    harness.run('qemu-img', 'convert', '-n', '-fraw', '-Oraw', source, url)
    storm.standalone('detach', 'ours')
    shutil.copyfile(storm.stored_file('ours'), copy)
    instance.assert_encrypted(copy, DATA[:32])

    harness.run(
        *('cryptsetup', 'reencrypt', '--batch-mode', '--decrypt'),
        *('--force-offline-reencrypt', f'--header={tmp_path}/header'),
        *(f'--key-file={storm.key_file("ours")}', copy),
    )

    assert digest(copy.read_bytes()[: len(DATA)]) == digest(DATA)


@pytest.mark.parametrize(
    ('version', 'sector_size'),
    [('luks2', 512), ('luks2', 4096), ('luks1', 512)],
)
def test_the_relay_reads_what_cryptsetup_encrypted(
    storm, tmp_path, version, sector_size
):
    volume = f'{version}-{sector_size}'
    storm.create_volume(volume, '16M')
    stored, key = storm.stored_file(volume), tmp_path / 'key'
    key.write_text('a passphrase that a person chose')
    stored.write_bytes(DATA)
    os.truncate(stored, 16 * harness.MIB)
    harness.run(
        *('cryptsetup', 'reencrypt', '--batch-mode', '--encrypt', *CHEAP_KEY),
        *('--force-offline-reencrypt', '--reduce-device-size=8M'),
        *('--type=luks2', f'--sector-size={sector_size}'),
        *(f'--key-file={key}', stored),
        cwd=tmp_path,
    )
    if version == 'luks1':  # Encrypting to it directly needs device-mapper.
        harness.run('cryptsetup', 'convert', '-q', '--type=luks1', stored)
    assert stored.read_bytes().find(DATA[-32:]) == -1

    url = storm.bind('vault', volume, adopt=True, passphrase=key.read_bytes())
    copy = tmp_path / 'copy'
    harness.run('qemu-img', 'convert', '-fraw', '-Oraw', url, copy)

    assert digest(copy.read_bytes()[: len(DATA)]) == digest(DATA)
