"""The cryptsetup program, as the judge of what the relay does to a header."""

import hashlib
import json

import harness

CHEAP = '--pbkdf=pbkdf2', '--pbkdf-force-iterations=1000'
OFFLINE = 'reencrypt', '--force-offline-reencrypt'
COPY_SIZE = 16384


def run(*arguments, **options):
    """It runs beside the file, where it may leave temporary headers."""
    path, *_ = (word for word in arguments if str(word).endswith('.img'))
    return harness.run(
        *('cryptsetup', '--batch-mode', *arguments), cwd=path.parent, **options
    )


def metadata(path):
    return json.loads(run('luksDump', '--dump-json-metadata', path).stdout)


def opens(path, key):
    """Without locks, cryptsetup leaves a damaged copy as it is."""
    key_file = path.with_suffix('.tried')
    key_file.write_bytes(key)
    check = 'open', '--test-passphrase', '--disable-locks', '-d', key_file
    return run(*check, path, check=False).returncode == 0


def add_key(path, known_file, key, *options):
    key_file = path.with_suffix('.added')
    key_file.write_bytes(key)
    run('luksAddKey', *(options or CHEAP), '-d', known_file, path, key_file)


def overwrite(path, offset, data):
    with path.open('r+b') as file:
        file.seek(offset)
        file.write(data)


def inflate(path, slot):
    """Make an Argon2 slot ask for 2 TiB, which cryptsetup will not do."""
    fields = metadata(path)
    fields['keyslots'][str(slot)]['kdf']['memory'] = 2**31
    text = json.dumps(fields).encode()
    for offset in 0, COPY_SIZE:
        with path.open('rb') as file:
            file.seek(offset)
            copy = bytearray((file.read(4096) + text).ljust(COPY_SIZE, b'\0'))
        copy[448:512] = bytes(64)
        copy[448:480] = hashlib.sha256(copy).digest()
        overwrite(path, offset, copy)
