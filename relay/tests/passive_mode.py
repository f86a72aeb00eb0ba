"""What the tests of passive mode share."""

import hashlib
import os
import pathlib

from cryptography.hazmat.primitives import ciphers
import rawiscsi

import harness

KEY = 'a key for the stream cipher'


def cipher(directory):
    """The arguments that add the example stream cipher."""
    path = directory / 'cipher-key'
    path.write_text(KEY)
    build = pathlib.Path(os.environ['STORM_RELAY_BUILD'])
    return '--service', f'{build}/examples/stream-cipher.so,key-file={path}'


def ciphered(data, offset=0):
    """What the stream cipher makes of *data*, in either direction."""
    key = hashlib.sha256(KEY.encode()).digest()
    counter = ciphers.modes.CTR((offset // 16).to_bytes(16))
    aes = ciphers.Cipher(ciphers.algorithms.AES(key), counter)
    return aes.encryptor().update(data)


def stored(volume, offset, length):
    with volume.path.open('rb') as file:
        return os.pread(file.fileno(), length, offset)


def relay(url, directory, *arguments, **how):
    return harness.Relay(
        url, directory, '--mode', 'passive', *arguments, **how
    )


class Host(rawiscsi.Initiator):
    """An initiator that asks again when tgt stays in a stage of the login."""

    def receive(self):
        self._latest = super().receive()
        return self._latest

    def login_step(self, flags, data):
        keys = super().login_step(flags, data)
        if flags == 0x87 and not self._latest.header[1] & 0x80:
            super().login_step(flags, b'')
        return keys
