"""What the tests of the agent's relays share."""

import secrets

import harness

BACKEND = ('backend', 'backend-secret')
ACCOUNT = ('host', 'front-end-secret')


def new_key():
    return secrets.token_hex(32).encode().hex()


def url(target, account=ACCOUNT):
    return f'iscsi://{"%".join(account)}@127.0.0.1:3260/{target.iqn}/1'


def admits(target, account):
    read = ('qemu-io', '-f', 'raw', '-c', 'read 0 4k', url(target, account))
    return harness.run(*read, check=False).returncode == 0


def opens(path, key):
    """Tell whether cryptsetup takes a key for a volume or a header."""
    command = 'cryptsetup', 'open', '--test-passphrase', '--key-file=-', path
    passphrase = bytes.fromhex(key).decode()
    return not harness.run(*command, input=passphrase, check=False).returncode
