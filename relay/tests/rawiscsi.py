"""A bare iSCSI initiator, for what no well-behaved library would send."""

import dataclasses
import hashlib
import itertools
import socket
import struct
import urllib.parse

NOP_OUT, COMMAND, TASK, LOGIN, TEXT, DATA_OUT, LOGOUT = range(7)
NOP_IN, RESPONSE, TASK_RESPONSE, LOGIN_RESPONSE = range(0x20, 0x24)
TEXT_RESPONSE, DATA_IN, LOGOUT_RESPONSE = range(0x24, 0x27)
R2T, REJECT, IMMEDIATE = 0x31, 0x3F, 0x40
FINAL, READS, WRITES = 0x80, 0x40, 0x20
NO_TAG = 0xFFFFFFFF
READ_10, WRITE_10, SYNCHRONIZE_CACHE, FUA = 0x28, 0x2A, 0x35, 0x08
HASHES = {'5': 'md5', '6': 'sha1', '7': 'sha256', '8': 'sha3_256'}

TEST_UNIT_READY = bytes(6)
SIMPLE, ORDERED, HEAD_OF_QUEUE = 1, 2, 3
# What Result.sense is for the statuses that have no sense.
CONFLICT, ABORTED = 0x18 << 24, 0x40 << 24

_isids = itertools.count(1)


def _crc_of_byte(crc):
    for _ in range(8):
        crc = crc >> 1 ^ 0x82F63B78 * (crc & 1)
    return crc


_CRC_TABLE = list(map(_crc_of_byte, range(256)))


def crc32c(data):
    crc = NO_TAG
    for byte in data:
        crc = _CRC_TABLE[crc & 0xFF ^ byte] ^ crc >> 8
    return (crc ^ NO_TAG).to_bytes(4, 'little')


@dataclasses.dataclass
class Pdu:
    header: bytearray
    data: bytes = b''

    @classmethod
    def make(cls, opcode, flags, fields, data=b''):
        """*fields* maps offsets to 32-bit words, or to bytes."""
        header = bytearray([opcode, flags]).ljust(48, b'\0')
        for offset, value in fields.items():
            if isinstance(value, int):
                value = struct.pack('>I', value & NO_TAG)
            header[offset : offset + len(value)] = value
        return cls(header, data)

    @classmethod
    def read(cls, stream, digests=(False, False)):
        header = stream.read(48)
        if len(header) < 48:
            raise ConnectionResetError('the connection ended')
        length = int.from_bytes(header[5:8])
        if digests[0]:
            assert stream.read(4) == crc32c(header)
        padded = stream.read(length + -length % 4)
        if digests[1] and length:
            assert stream.read(4) == crc32c(padded)
        return cls(bytearray(header), padded[:length])

    def encode(self, digests=(False, False)):
        self.header[5:8] = len(self.data).to_bytes(3)
        parts = bytes(self.header), self.data + bytes(-len(self.data) % 4)
        return b''.join(
            part + crc32c(part) if part and has_digest else part
            for part, has_digest in zip(parts, digests, strict=True)
        )

    def __bytes__(self):
        return self.encode()

    def word(self, offset):
        return int.from_bytes(self.header[offset : offset + 4])

    def is_command(self, *opcodes):
        return self.opcode == COMMAND and self.cdb[0] in opcodes

    @property
    def opcode(self):
        return self.header[0] & 0x3F

    @property
    def tag(self):
        return self.word(16)

    @property
    def cdb(self):
        return bytes(self.header[32:])

    @property
    def sense(self):
        """Of a PDU with a status."""
        if self.header[3] != 0x02:
            return self.header[3] << 24
        return int.from_bytes(self.data[4:5] + self.data[14:16])

    @property
    def keys(self):
        entries = filter(None, self.data.decode().split('\0'))
        return dict(entry.split('=', 1) for entry in entries)


@dataclasses.dataclass
class Result:
    data: bytes
    sense: int  # Key, code and qualifier; 0 for success.
    residual: int  # Negative for an overflow.


class LoginRefused(Exception):
    """Its argument is the status, such as 0x0201."""


def encode_keys(keys):
    return b''.join(f'{key}={value}\0'.encode() for key, value in keys.items())


def cdb_10(opcode, first, count, flags=0):
    return struct.pack('>BBIxHx', opcode, flags, first, count)


def cdb_16(opcode, first, count, flags=0):
    return struct.pack('>BBQIxx', opcode, flags, first, count)


class Initiator:
    def __init__(self, url, isid=None, first_number=1):
        parts = urllib.parse.urlsplit(url)
        _, self.target, lun = parts.path.split('/')
        self.lun = int(lun)
        self.isid = (isid or next(_isids)).to_bytes(6)
        self.socket = socket.create_connection(
            (parts.hostname, parts.port), timeout=60
        )
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.stream = self.socket.makefile('rb')
        self.number = first_number
        self.max_number = None
        self.agreed = {}
        self.digests = False, False
        self._tags = itertools.count(1)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.close()

    def close(self):
        self.stream.close()
        self.socket.close()

    def request(self, opcode, flags, fields=None, data=b''):
        """Make the next request, without sending it."""
        fields = {
            8: self.lun.to_bytes(2),
            16: next(self._tags),
            24: self.number,
            **(fields or {}),
        }
        self.number += not opcode & IMMEDIATE
        return Pdu.make(opcode, flags, fields, data)

    def send(self, pdu):
        self.socket.sendall(pdu.encode(self.digests))
        return pdu

    def receive(self):
        pdu = Pdu.read(self.stream, self.digests)
        self.max_number = pdu.word(32)
        return pdu

    def ask(self, *request):
        self.send(self.request(*request))
        return self.receive()

    def login_step(self, flags, data):
        reply = self.ask(LOGIN | IMMEDIATE, flags, {8: self.isid}, data)
        if status := reply.word(36) >> 16:
            raise LoginRefused(status)
        self.agreed |= reply.keys
        return reply.keys

    def introduction(self):
        return {'InitiatorName': 'iqn.test:raw', 'TargetName': self.target}

    def login(self, chap=None, algorithms='5', **keys):
        """Log in, and take the unit attention that greets a session."""
        hello = self.introduction() | {'AuthMethod': 'CHAP,None'}
        if self.login_step(0x81, encode_keys(hello))['AuthMethod'] == 'CHAP':
            self.login_step(0x00, encode_keys({'CHAP_A': algorithms}))
            self.login_step(0x81, encode_keys(self.chap_response(*chap)))
        self.login_step(0x87, encode_keys(keys))
        self.digests = tuple(
            self.agreed.get(key) == 'CRC32C'
            for key in ('HeaderDigest', 'DataDigest')
        )
        self.greeting = self.greet()
        return self

    def greet(self):
        """Send TEST UNIT READY, which takes no command number this way."""
        return self.ask(COMMAND | IMMEDIATE, FINAL | SIMPLE).sense

    def chap_response(self, name, secret):
        digest = hashlib.new(
            HASHES[self.agreed['CHAP_A']],
            bytes([int(self.agreed['CHAP_I'])])
            + secret.encode()
            + bytes.fromhex(self.agreed['CHAP_C'][2:]),
        )
        return {'CHAP_N': name, 'CHAP_R': f'0x{digest.hexdigest()}'}

    def start(self, cdb, *, reads=0, writes=0, immediate=b'', flags=FINAL):
        flags |= (READS if reads else 0) | (WRITES if writes else 0)
        fields = {20: reads or writes, 32: cdb}
        return self.send(self.request(COMMAND, flags, fields, immediate))

    def start_write(self, first, data, **how):
        cdb = cdb_10(WRITE_10, first, len(data) // 512)
        return self.start(cdb, writes=len(data), immediate=data, **how)

    def run(self, cdb, reads=0, data=b'', immediate=0, segment=8192):
        """Run one command, with *immediate* bytes of its data sent along."""
        self.start(
            cdb, reads=reads, writes=len(data), immediate=data[:immediate]
        )
        returned = bytearray()
        while True:
            pdu = self.receive()
            if pdu.opcode == R2T:
                self.send_burst(pdu, data, segment)
                continue
            if pdu.opcode == DATA_IN:
                assert pdu.word(40) == len(returned)
                returned += pdu.data
            if pdu.opcode == RESPONSE or pdu.header[1] & 0x01:
                sign = -1 if pdu.header[1] & 0x04 else 1
                return Result(bytes(returned), pdu.sense, sign * pdu.word(44))

    def send_burst(self, r2t, data, segment=8192):
        start, end = r2t.word(40), r2t.word(40) + r2t.word(44)
        for number, offset in enumerate(range(start, end, segment)):
            stop = min(offset + segment, end)
            fields = {16: r2t.tag, 20: r2t.word(20), 36: number, 40: offset}
            flags = FINAL if stop == end else 0
            self.send(Pdu.make(DATA_OUT, flags, fields, data[offset:stop]))

    def read(self, first, count, block_size=512):
        result = self.run(cdb_16(0x88, first, count), count * block_size)
        assert (result.sense, result.residual) == (0, 0)
        return result.data

    def write(self, first, data, block_size=512, flags=0, **how):
        cdb = cdb_16(0x8A, first, len(data) // block_size, flags)
        assert self.run(cdb, data=data, **how) == Result(b'', 0, 0)

    def manage(self, function, fields=None):
        """Send a task management request, without waiting for its answer."""
        return self.send(
            self.request(TASK | IMMEDIATE, 0x80 | function, fields)
        )

    def attentions(self):
        """Take all the unit attentions that are pending."""
        return list(iter(lambda: self.run(TEST_UNIT_READY).sense, 0))

    def ping(self, data=b''):
        """Return the next PDU: the echo, unless another reply was due."""
        return self.ask(NOP_OUT | IMMEDIATE, FINAL, {20: NO_TAG}, data)

    def is_quiet(self):
        """Whether no reply is due. One echo could overtake it, but not two."""
        return all(self.ping().opcode == NOP_IN for _ in range(2))

    def is_dropped(self):
        """Read until the relay closes the connection."""
        try:
            while True:
                self.receive()
        except ConnectionError:
            return True
