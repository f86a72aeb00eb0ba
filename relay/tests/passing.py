"""What the tests of passive mode share."""

import hashlib
import os
import pathlib

from cryptography.hazmat.primitives import ciphers
import rawiscsi

import harness

TEST_UNIT_READY = bytes(6)
UNIT_ATTENTION = 0x06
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


def log_in(initiator, *arguments, **keys):
    """Log in, and take the unit attention that tgt has for a new session."""
    initiator.login(*arguments, **keys)
    assert initiator.run(TEST_UNIT_READY).sense >> 16 == UNIT_ATTENTION
    return initiator


def _crc32c_table():
    for value in range(256):
        for _ in range(8):
            value = value >> 1 ^ 0x82F63B78 * (value & 1)
        yield value


_TABLE = list(_crc32c_table())


def crc32c(data):
    value = 0xFFFFFFFF
    for byte in data:
        value = _TABLE[value & 0xFF ^ byte] ^ value >> 8
    return (value ^ 0xFFFFFFFF).to_bytes(4, 'little')


class Host(rawiscsi.Initiator):
    """An initiator that uses the digests that it agreed on."""

    sums = frozenset()

    def login(self, *arguments, **keys):
        super().login(*arguments, **keys)
        if not self.is_in:  # tgt has made offers of its own.
            offers = {
                key: value.split(',')[0]
                for key, value in self.answers.items()
                if key not in keys
            }
            self.login_step(0x87, rawiscsi.encode_keys(offers))
        self.sums = {k for k, v in self.agreed.items() if v == 'CRC32C'}
        return self

    def encode(self, pdu):
        header, data = bytes(pdu)[:48], bytes(pdu)[48:]
        if 'HeaderDigest' in self.sums:
            header += crc32c(header)
        if 'DataDigest' in self.sums and data:
            data += crc32c(data)
        return header + data

    def send(self, pdu):
        self.socket.sendall(self.encode(pdu))
        return pdu

    def receive(self):
        header = self._take(48, 'HeaderDigest')
        length = int.from_bytes(header[5:8])
        data = self._take(length + -length % 4, 'DataDigest')
        pdu = rawiscsi.Pdu(bytearray(header), data[:length])
        if pdu.opcode == rawiscsi.LOGIN_RESPONSE:
            self.is_in, self.answers = header[1] & 0x83 == 0x83, pdu.keys
        return pdu

    def _take(self, length, digest):
        data = self.stream.read(length)
        if len(data) < length:
            raise ConnectionResetError('the connection ended')
        if data and digest in self.sums:
            assert self.stream.read(4) == crc32c(data)
        return data
