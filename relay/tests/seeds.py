"""First inputs for the programs in fuzz/, which explain their formats."""

import hashlib
import json
import struct

import rawiscsi
from rawiscsi import FINAL
from rawiscsi import IMMEDIATE
from rawiscsi import NO_TAG
from rawiscsi import Pdu
from rawiscsi import cdb_10
from rawiscsi import cdb_16
from rawiscsi import crc32c
from rawiscsi import encode_keys

DIGESTS = {'HeaderDigest': 'CRC32C', 'DataDigest': 'CRC32C'}
OFFERS = {
    'InitialR2T': 'No',
    'ImmediateData': 'Yes',
    'MaxRecvDataSegmentLength': 512,
    'FirstBurstLength': 512,
    'MaxBurstLength': '0x400',
    'ErrorRecoveryLevel': 0,
    'TaskReporting': 'RFC3720',
    'X-unknown': 1,
}
#: Under the fuzzer, the relay's challenges are all zeroes.
CHALLENGE = bytes(16)


def proof(name):
    digest = hashlib.md5(b'\0' + f'{name}-secret'.encode() + CHALLENGE)
    return {'CHAP_N': name, 'CHAP_R': f'0x{digest.hexdigest()}'}


def step(opcode, flags, fields=None, data=b'', hints=0):
    pdu = Pdu.make(opcode, flags, fields or {}, data)
    return bytes([hints]) + bytes(pdu)[: 48 + len(data)]


def pdu():
    for options in range(8):
        stream = b''
        for words, length in (0, 0), (2, 5), (0, 64), (1, 0):
            header = bytes([1, FINAL, 0, 0, words]) + length.to_bytes(3)
            header = header.ljust(48 + 4 * words, b'h')
            data = b'd' * length + bytes(-length % 4)
            stream += header + crc32c(header) * (options & 1)
            stream += data + crc32c(data) * bool(data and options & 2)
        yield bytes([options, 3 * options]) + stream


def login(flags, keys, peer=0):
    fields = {8: bytes([0x80, peer])}
    opcode = rawiscsi.LOGIN | IMMEDIATE
    return step(opcode, flags, fields, encode_keys(keys), peer)


def command(cdb, reads=0, data=b'', writes=0, final=FINAL, hints=0):
    writes = writes or len(data)
    flags = final | 1 | (rawiscsi.WRITES if writes else rawiscsi.READS)
    fields = {8: b'\0\1', 16: 7, 20: reads or writes, 32: bytes(cdb)}
    return step(rawiscsi.COMMAND, flags, fields, data, hints)


def data_out(transfer_tag, offset):
    fields = {8: b'\0\1', 16: 7, 20: transfer_tag, 40: offset}
    return step(rawiscsi.DATA_OUT, FINAL, fields, bytes(512))


def reserve(action, key, new_key, kind=0, hints=0):
    keys = struct.pack('>QQ8x', key, new_key)
    cdb = [0x5F, action, kind, 0, 0, 0, 0, 0, len(keys)]
    return command(cdb, data=keys, hints=hints)


def conversations():
    """What an initiator may say once it has logged in."""
    write = cdb_10(rawiscsi.WRITE_10, 1, 2)
    block = bytes(512)
    unmap = struct.pack('>HH4xQI4x', 22, 16, 8, 8)
    pages = 0, 0x80, 0x83, 0xB0, 0xB2
    yield [command([0x12, 1, page, 0, 255], 255) for page in pages]
    yield [command([0x12, 0, 0, 0, 96], 96), command([0x03, 0, 0, 0, 18], 18)]
    yield [command([0x1A, 0, 0x3F, 0, 255], 255), command([0x25], 8)]
    yield [
        command([0x15, 0x10, 0, 0, 16], data=b'\0\0\0\0\x0a\x0a' + bytes(10))
    ]
    yield [command(cdb_16(0x9E, 0, 32, action), 32) for action in (0x10, 0x12)]
    yield [command([0xA0, *bytes(8), 16], 16), command([0x1B])]
    yield [
        command([0xA3, 0x0C, how, 0x28, *bytes(4), 4], 1024) for how in (0, 1)
    ]
    yield [
        command(cdb_10(rawiscsi.WRITE_10, 0, 1), data=block, hints=4),
        command(cdb_16(0x89, 0, 1), data=2 * block, hints=5),
        command(cdb_16(0x8B, 0, 1), data=block, hints=5),
        command([0x00]),
    ]
    yield [command(cdb_16(0x88, 0, 4), 2048), command([0x35])]
    yield [command(write, data=block, writes=1024), data_out(0, 512)]
    yield [
        command(write, writes=1024, final=0),
        data_out(NO_TAG, 0),
        data_out(0, 512),
    ]
    yield [command(cdb_10(0x42, 0, len(unmap)), data=unmap)]
    yield [command(cdb_16(0x93, 0, 8, 8), data=block)]
    yield [
        command(cdb_10(opcode, 0, 1, 2), data=block) for opcode in b'\x2e\x2f'
    ]
    yield [
        command(cdb_16(0x89, 0, 1), data=block, writes=1024),
        data_out(0, 512),
    ]
    yield [command([0x16]), command([0x00], hints=1), command([0x17])]
    yield [
        reserve(0, 0, 1),
        reserve(0, 0, 2, hints=1),
        reserve(1, 1, 0, kind=1),
        reserve(5, 2, 1, kind=3, hints=1),
        command([0x00]),
        *(command(cdb_10(0x5E, 0, 255, action), 255) for action in range(4)),
        command(cdb_10(rawiscsi.READ_10, 0, 1), 512),
        reserve(2, 2, 0, kind=3, hints=1),
    ]
    for function in 1, 2, 4, 5, 6, 7:
        fields = {8: b'\0\1', 16: 8, 20: 7}
        yield [
            command(cdb_10(rawiscsi.WRITE_10, 0, 1), data=block, hints=4),
            step(rawiscsi.TASK | IMMEDIATE, FINAL | function, fields, hints=4),
        ]
    yield [
        command([0x12, 0, 0, 0, 96], 96, hints=0x10),
        command(cdb_10(rawiscsi.READ_10, 0, 4), 2048, hints=0x10),
        step(rawiscsi.NOP_OUT | IMMEDIATE, FINAL, {16: 9, 20: NO_TAG}, b'abc'),
        step(rawiscsi.LOGOUT, FINAL, {16: 10}),
    ]


def target():
    names = {'InitiatorName': 'iqn.host', 'TargetName': 'iqn.target'}
    clear_attention = command([0x00]), command([0x00], hints=1)
    for number, steps in enumerate(conversations()):
        offers = OFFERS | (DIGESTS if number % 4 == 0 else {})
        logins = login(0x87, names | offers), login(0x87, names, peer=1)
        yield b''.join([b'\4', *logins, *clear_attention, *steps])
    for back in {}, {'CHAP_I': 1, 'CHAP_C': '0bAAECAwQFBgcICQoLDA0ODw=='}:
        yield b''.join(
            [
                b'\1',
                login(0x40, names),
                login(0x00, {'AuthMethod': 'CHAP,None'}),
                login(0x00, {'CHAP_A': '5,7'}),
                login(0x81, proof('host') | back),
                login(0x87, OFFERS),
            ]
        )
    yield b''.join(
        [
            b'\0',
            login(
                0x87, {'InitiatorName': 'iqn.host', 'SessionType': 'Discovery'}
            ),
            step(rawiscsi.TEXT, FINAL, {20: NO_TAG}, b'SendTargets=All\0'),
        ]
    )


def login_reply(flags, keys, status=0):
    fields = {36: status.to_bytes(2)}
    return step(rawiscsi.LOGIN_RESPONSE, flags, fields, encode_keys(keys))


def data_in(data, hints=0):
    return step(rawiscsi.DATA_IN, FINAL | 1, {}, data, hints)


def response(sense=0, hints=0):
    data = (
        bytes([0, 8, 0x72, *sense.to_bytes(3), 0, 0, 0, 0]) if sense else b''
    )
    return step(
        rawiscsi.RESPONSE, FINAL, {3: bytes([2 * bool(sense)])}, data, hints
    )


def initiator():
    read, write, flush, discard, fua = 1, 2, 3, 5, 8
    probe = [
        response(),
        data_in(bytes(36)),
        data_in(struct.pack('>II', 99, 512)),
        data_in(struct.pack('>QI2xB', 99, 512, 0x80)),
        data_in(b'\0\x80\0\2sn'),
        data_in(b'\0\x83\0\x0c\2\1\0\x08IET     '),
        data_in(struct.pack('>8xI8xI', 8, 1)),
        data_in(bytes(4)),
    ]
    luns = data_in(struct.pack('>I4x8xH6x', 16, 1)), data_in(b'\x0c')
    plain = login_reply(0x81, {'AuthMethod': 'None'})
    chap = (
        login_reply(0x00, {'AuthMethod': 'CHAP'}),
        login_reply(0x00, {'CHAP_A': 5, 'CHAP_I': 1, 'CHAP_C': '0x0102'}),
        login_reply(0x81, proof('target')),
    )
    agreed = login_reply(0x87, OFFERS)
    r2t = step(rawiscsi.R2T, FINAL, {40: 512, 44: 512}, hints=write | fua)
    for steps in (
        [data_in(bytes(1024), read), response(hints=flush)],
        [r2t, response(), response()],
        [response(hints=discard), response()],
        [response(0x062900, read), *probe, data_in(bytes(1024))],
        [response(0x020401, write), response(0x072707, hints=0x40)],
        [
            step(rawiscsi.NOP_IN, FINAL, {20: 1}, hints=write),
            step(0x32, FINAL),
        ],
        [response(hints=read | 0x20), b'\x40' + plain[1:], agreed, *probe],
    ):
        yield b''.join([b'\0', plain, agreed, *probe, *steps])
    digests = login_reply(0x87, DIGESTS)
    yield b''.join(
        [b'\x0f', *chap, digests, *probe, *luns, response(hints=write)]
    )
    for portal in '[::1]:3260,1', 'name:1', '127.0.0.1':
        yield b'\0' + login_reply(0, {'TargetAddress': portal}, 0x0102)


def luks():
    def copy(magic, offset, sequence):
        fields = struct.pack(
            '>6sHQQ48x32s', magic, 2, 16384, sequence, b'sha256'
        )
        fields = fields.ljust(256, b'\0') + offset.to_bytes(8)
        return (
            fields.ljust(512, b'\0') + json.dumps(metadata).encode() + b'\xff'
        )

    def slot(offset, **fields):
        return {'area': {'offset': str(offset), 'size': '4096'}, **fields}

    segment = {'offset': '65536', 'size': 'dynamic', 'iv_tweak': '0'}
    segment |= {'encryption': 'aes-xts-plain64', 'sector_size': 512}
    metadata = {
        'keyslots': {
            '0': slot(32768, kdf={'iterations': 1000}),
            '1': slot(40960, kdf={'memory': 32}, priority=0),
        },
        'segments': {'0': segment},
        'digests': {'0': {'keyslots': ['0', '1'], 'segments': ['0']}},
        'config': {
            'keyslots_size': '32768',
            'requirements': {'mandatory': []},
        },
    }
    for options, sequence in (0, 1), (2, 1), (0xFC, 2):
        first = copy(b'LUKS\xba\xbe', 0, 1)
        yield bytes([options]) + first + copy(b'SKUL\xba\xbe', 16384, sequence)

    names = b'LUKS\xba\xbe', 1, b'aes', b'xts-plain64', b'sha256'
    header = struct.pack('>6sH32s32s32sII96x', *names, 4096, 64)
    for number in range(8):
        state = 0xAC71F3 if number < 2 else 0xDEAD
        header += struct.pack('>II32xII', state, 1000, 8 + 504 * number, 4000)
    yield b'\xfd' + header


def passive():
    def answer(opcode, flags, fields=None, data=b''):
        return step(opcode, flags, {16: 7, **(fields or {})}, data, hints=1)

    def data_in(data, flags=FINAL | 1):
        return answer(rawiscsi.DATA_IN, flags, {}, data)

    names = {'InitiatorName': 'iqn.test:host', 'TargetName': 'iqn.test:disk'}
    sense = b'\0\x12\x70\0\x05' + bytes(9) + b'\x20' + bytes(5)
    listing = encode_keys(names | {'TargetAddress': '192.0.2.1,1'})
    exchanges = [
        command(cdb_10(0x2A, 1, 1), data=b'w' * 99, writes=512)
        + step(rawiscsi.DATA_OUT, FINAL, {16: 7, 40: 99}, b'w' * 413)
        + answer(rawiscsi.RESPONSE, FINAL),
        command(cdb_16(0x88, 2047, 1), 512) + data_in(b'r' * 512),
        command(cdb_10(0x41, 0, 1), data=b'w' * 8)
        + answer(rawiscsi.RESPONSE, FINAL, {3: b'\2'}, sense),
        command(b'\x25', 8) + data_in(struct.pack('>II', 4095, 512)),
        command(b'\x9e\x10', 32) + data_in(struct.pack('>QI20x', 4095, 512)),
        command(b'\x12\1', 8) + data_in(b'\0\0\0\3\0\x8f\xb0'),
        command(b'\xa0', 24) + data_in(struct.pack('>I4xQQ', 16, 0, 1 << 48)),
        step(rawiscsi.TEXT, FINAL, {}, b'SendTargets=\0')
        + answer(rawiscsi.TEXT_RESPONSE, FINAL, {}, listing),
    ]
    for keys in OFFERS, DIGESTS:
        accepted = answer(rawiscsi.LOGIN_RESPONSE, 0x87, {}, encode_keys(keys))
        for exchange in exchanges:
            yield login(0x87, names | keys) + accepted + exchange
