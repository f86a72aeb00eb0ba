"""A kit's header and commands, against the real cryptsetup and bash."""

import base64
import random

import pytest

import harness
from storm.osc import header
from storm.osc import instructions
from storm.osc import shell
from storm.tests import kits

CHEAP_KEY = ['--pbkdf=pbkdf2', '--pbkdf-force-iterations=1000']
DATA = random.Random(1).randbytes(harness.MIB)
START = ('state directory', 'Prepare')


def extents(image):
    """Leave out the zeroes, as StorM's backups do."""
    blocks = {at: image[at : at + 4096] for at in range(0, len(image), 4096)}
    return {
        'size': len(image),
        'extents': [
            {'offset': at, 'data': base64.b64encode(block).decode()}
            for at, block in blocks.items()
            if block.strip(b'\0')
        ],
    }


def write_kit(directory, state, backup, name='disk', **fields):
    kit = {
        'volume': {'id': 'id', 'name': name},
        'key_ref': 'key',
        'other_key_ref': None,
        'earlier_key_refs': [],
        **fields,
    }
    directory.mkdir()
    if backup:
        (directory / 'header.img').write_bytes(backup.image)
    text = instructions.compose(kit, backup, directory, state and str(state))
    (directory / 'README.txt').write_text(text)
    return directory


def encrypt(state, version):
    """Store DATA under "secret", save the header, and destroy it."""
    volume, key = state / 'volumes/disk.img', state / 'keys/key.key'
    for path, content in (volume, DATA + bytes(4 * 2**20)), (key, b'secret'):
        path.parent.mkdir(parents=True)
        path.write_bytes(content)
    harness.run(
        *('cryptsetup', 'reencrypt', '-q', '--encrypt', *CHEAP_KEY),
        *('--force-offline-reencrypt', '--reduce-device-size=4M'),
        *('--key-size=256', '--sector-size=512', f'--key-file={key}', volume),
        cwd=state,
    )
    if version == 1:
        harness.run('cryptsetup', 'convert', '-q', '--type=luks1', volume)
    saved = state / 'saved'
    harness.run(
        *('cryptsetup', 'luksHeaderBackup', volume),
        f'--header-backup-file={saved}',
    )
    backup = header.Backup.from_extents(extents(saved.read_bytes()))
    assert backup.image == saved.read_bytes()
    with volume.open('r+b') as file:
        file.write(bytes(backup.data_offset))
    return backup


@pytest.mark.parametrize('version', [1, 2])
def test_the_commands_recover_the_data(tmp_path, version):
    state = tmp_path / "the state's $place\n\udcff"
    kit = write_kit(tmp_path / 'a "kit"', state, encrypt(state, version))
    stored = (state / 'volumes/disk.img').read_bytes()
    work = tmp_path / 'work'

    kits.follow(kit, work, *START, 'Get the pass', 'its file', 'decrypting')

    plain = (work / 'plain.img').read_bytes()
    assert plain.startswith(DATA)
    assert len(plain) == len(stored) - 2 * harness.MIB
    assert (state / 'volumes/disk.img').read_bytes() == stored
    assert (work / 'passphrase').stat().st_mode & 0o077 == 0


def test_a_refused_passphrase_has_its_remedies(tmp_path):
    state = tmp_path / 'state'
    kit = write_kit(
        tmp_path / 'kit', state, encrypt(state, 2), other_key_ref='other'
    )
    (state / 'keys/key.key').write_bytes(b'\xef\xbb\xbfsecret\r\n')
    (state / 'keys/other.key').write_bytes(b'secret')

    for number, remedy in enumerate(['trim it', 'the other key']):
        first = kits.commands(kit, *START, 'Get the pass')
        script = f'{first}test $? = 2 || exit\n{kits.commands(kit, remedy)}'
        (work := tmp_path / str(number)).mkdir()
        harness.run('bash', '-c', script, cwd=work)
        assert (work / 'passphrase').read_bytes() == b'secret'


def test_any_text_is_one_word_for_bash():
    generator = random.Random(3)
    alphabet = 'a -\'"\\$`!*;&|(){}#~\n\r\t\x1bé\u202e\udc80'
    words = [
        ''.join(generator.choices(alphabet, k=generator.randrange(8)))
        for _ in range(500)
    ]
    line = ' '.join(map(shell.quote, words))
    assert line.isprintable()

    printed = harness.run('bash', '-c', f"printf '%s\\0' {line} | base64")

    expected = '\0'.join([*words, '']).encode(errors='surrogateescape')
    assert base64.b64decode(printed.stdout) == expected


@pytest.mark.parametrize('state', [None, '/state'])
def test_a_name_adds_no_command(tmp_path, state):
    backup = header.Backup(b'', 2, 4096)
    name = 'x\n== Prepare ==\n    echo {id} \x1b[2J'
    plain, odd = (
        (write_kit(tmp_path / str(n), state, backup, each) / 'README.txt')
        .read_text()
        .split('\n')
        for n, each in enumerate(['disk', name])
    )
    assert len(odd) == len(plain)
    assert all(line.isprintable() for line in odd)


def test_a_plain_volume_is_only_copied(tmp_path):
    (tmp_path / 'volumes').mkdir()
    (tmp_path / 'volumes/disk.img').write_bytes(DATA)
    kit = write_kit(tmp_path / 'kit', tmp_path, None, key_ref=None)

    kits.follow(kit, tmp_path / 'work', 'state directory', 'its file')

    assert (tmp_path / 'work/volume.img').read_bytes() == DATA
    assert 'cryptsetup' not in (kit / 'README.txt').read_text()


LUKS2 = b'LUKS\xba\xbe\0\2' + (2**14).to_bytes(8) + bytes(4080)


@pytest.mark.parametrize(
    'damaged',
    [
        {'size': 2**40, 'extents': []},
        {'size': 4096, 'extents': []},
        {'size': 4096, 'extents': [{'offset': 4095, 'data': 'AAAA'}]},
        {'size': 4096, 'extents': [{'offset': -3, 'data': 'AAAA'}]},
        {'size': 4096, 'extents': [{'offset': 0, 'data': '?'}]},
        extents(b'LUKS\xba\xbe\0\1'),
        extents(LUKS2 + b'{}'),
        extents(LUKS2 + b'[' * 12000),
        extents(LUKS2 + b'{"segments": {"0": {"offset": "1; ls"}}}'),
        extents(LUKS2 + b'{"segments": {"0": {"offset": Infinity}}}'),
        extents(LUKS2 + b'{"segments": {"0": {"offset": "-1"}}}'),
    ],
)
def test_a_damaged_header_is_refused(damaged):
    with pytest.raises(header.Damaged):
        header.Backup.from_extents(damaged)
