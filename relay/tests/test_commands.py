"""SCSI commands and their data, as an initiator sees them."""

import contextlib
import itertools
import random
import struct

import cryptsetup
import pytest
import rawiscsi
from rawiscsi import READ_10
from rawiscsi import WRITE_10
from rawiscsi import Initiator
from rawiscsi import Result
from rawiscsi import cdb_10
from rawiscsi import cdb_16

import harness

BLOCKS = 64 * harness.MIB // 512


def inquiry(session, page):
    return session.run(bytes([0x12, 1, page, 0, 255]), 255).data


@pytest.mark.parametrize('seed', range(4))
def test_any_segmentation_moves_the_same_bytes(relay, volume, seed):
    rng = random.Random(seed)
    model = bytearray(8 * harness.MIB)
    # The command numbers wrap along the way.
    with Initiator(relay.url, first_number=2**32 - 20) as session:
        session.login(
            MaxRecvDataSegmentLength=rng.choice([1001, 8192, 1 << 20]),
            MaxBurstLength=rng.choice([16384, 100_000, 1 << 22]),
            FirstBurstLength=16384,
        )
        for count in rng.sample([1, 7, 64, 513] * 7 + [8192] * 2, 30):
            first = rng.randrange(len(model) // 512 - count)
            span = slice(first * 512, (first + count) * 512)
            assert session.read(first, count) == model[span]
            model[span] = data = rng.randbytes(count * 512)
            session.write(
                first,
                data,
                immediate=rng.choice([0, 333, 16384]),
                segment=rng.choice([1021, 8192, 262144]),
            )
    assert volume.path.read_bytes()[: len(model)] == model


def send_unsolicited(session, write, data, offsets, numbers=None):
    """Send the pieces of *data* between neighbouring *offsets*."""
    for index, (start, end) in enumerate(itertools.pairwise(offsets)):
        number = numbers[index] if numbers else index
        fields = {16: write.tag, 20: rawiscsi.NO_TAG, 36: number, 40: start}
        flags = rawiscsi.FINAL if end == offsets[-1] else 0
        session.send(
            rawiscsi.Pdu.make(
                rawiscsi.DATA_OUT, flags, fields, data[start:end]
            )
        )


@pytest.fixture
def eager(relay):
    """A session that may send a first burst of 2048 bytes unasked."""
    with Initiator(relay.url) as initiator:
        yield initiator.login(InitialR2T='No', FirstBurstLength=2048)


@pytest.mark.parametrize(
    'offsets', [(0, 2048), (333, 1000, 2048), (512, 1024)]
)
def test_what_unsolicited_data_leaves_is_asked_for(eager, offsets):
    data = random.Random(0).randbytes(4096)
    write = eager.start(
        cdb_10(WRITE_10, 0, 8),
        writes=4096,
        immediate=data[: offsets[0]],
        flags=0,
    )
    send_unsolicited(eager, write, data, offsets)
    r2t = eager.receive()
    assert (r2t.word(40), r2t.word(44)) == (offsets[-1], 4096 - offsets[-1])
    eager.send_burst(r2t, data)
    assert eager.receive().sense == 0
    assert eager.read(0, 8) == data


def test_immediate_data_counts_in_the_first_burst(eager):
    data = bytes(4096)
    write = eager.start(
        cdb_10(WRITE_10, 0, 8), writes=4096, immediate=data[:512], flags=0
    )
    send_unsolicited(eager, write, data, (512, 2560))
    assert eager.is_dropped()


@pytest.mark.parametrize('numbers', [(0, 0), (1, 0), (0, 2)])
def test_data_out_of_sequence_fails_its_command(eager, numbers):
    write = eager.start(cdb_10(WRITE_10, 0, 2), writes=1024, flags=0)
    send_unsolicited(eager, write, b'x' * 1024, (0, 512, 1024), numbers)
    assert eager.receive().sense == 0x0B4705
    assert eager.read(0, 2) == bytes(1024)


def test_a_command_may_arrive_a_byte_at_a_time(session):
    fields = {20: 512, 32: cdb_10(WRITE_10, 3, 1)}
    pdu = session.request(rawiscsi.COMMAND, 0xA0, fields, b'x' * 512)
    for byte in bytes(pdu):
        session.socket.sendall(bytes([byte]))
    assert session.receive().header[3] == 0
    assert session.read(3, 1) == b'x' * 512


def test_every_size_of_cdb_reaches_the_same_block(session):
    session.write(0x1234, b'a' * 512)
    for cdb in (
        bytes([0x08, 0, 0x12, 0x34, 1, 0]),
        cdb_10(READ_10, 0x1234, 1),
        struct.pack('>BxII', 0xA8, 0x1234, 1),
    ):
        assert session.run(cdb, 512).data == b'a' * 512


@pytest.mark.parametrize(
    ('cdb', 'sense'),
    [
        (cdb_10(READ_10, BLOCKS - 1, 1), 0),
        (cdb_10(READ_10, BLOCKS, 1), 0x052100),
        (cdb_10(READ_10, BLOCKS - 1, 2), 0x052100),
        (cdb_16(0x88, 2**64 - 1, 1), 0x052100),
        (cdb_16(0x88, 2**55, 1), 0x052100),
        (cdb_16(0x88, 0, 8193), 0x052400),
        (cdb_10(READ_10, 0, 1, flags=0x20), 0x052400),
        (bytes([0x12, 1, 0x77, 0, 255]), 0x052400),
    ],
)
def test_bounds_are_exact(session, cdb, sense):
    assert session.run(cdb, 512).sense == sense


def test_residuals_are_exact(session):
    one_block = cdb_10(READ_10, 0, 1)
    assert session.run(one_block, 200) == Result(bytes(200), 0, -312)
    assert session.run(one_block, 600) == Result(bytes(512), 0, 88)
    assert session.run(cdb_10(READ_10, 0, 0), 512) == Result(b'', 0, 512)


def test_a_write_with_too_little_data_writes_only_whole_blocks(session):
    two_blocks = cdb_10(WRITE_10, 0, 2)
    assert session.run(two_blocks, data=b'x' * 700) == Result(
        b'', 0x050E03, -324
    )
    assert session.read(0, 2) == bytes(1024)
    assert session.run(two_blocks, data=b'x' * 512) == Result(b'', 0, -512)
    assert session.read(0, 2) == b'x' * 512 + bytes(512)


def test_a_write_that_is_flagged_as_a_read_reports_that_nothing_moved(session):
    assert session.run(cdb_10(WRITE_10, 0, 1), 512).residual == -512


def test_unknown_commands_never_reach_the_back_end(tap, tmp_path):
    # EXTENDED COPY, its results, READ LONG, FORMAT UNIT, a vendor's own.
    opcodes = 0x83, 0x84, 0x3E, 0x04, 0xF0
    with (
        harness.Relay(tap.url, tmp_path) as relay,
        Initiator(relay.url) as session,
    ):
        session.login()
        for opcode in opcodes:
            assert session.run(bytes([opcode])).sense == 0x052000
    assert not tap.commands(*opcodes)


def test_exactly_the_reported_commands_are_known(session):
    report = session.run(struct.pack('>BB4xI', 0xA3, 0x0C, 4096), 4096).data
    reported = {opcode for (opcode,) in struct.iter_unpack('B7x', report[4:])}
    for opcode in range(256):
        is_known = session.run(bytes([opcode])).sense != 0x052000
        assert is_known == (opcode in reported)
    # Nor does INQUIRY offer copy offload, by its bit or its page.
    assert not session.run(bytes([0x12, 0, 0, 0, 36]), 36).data[5] & 0x08
    assert 0x8F not in inquiry(session, 0)[4:]


def test_write_protection_is_shared_and_ends_with_a_reset(relay, session):
    def select(page):
        data = bytes(4) + page
        return session.run(
            bytes([0x15, 0x10, 0, 0, len(data)]), data=data
        ).sense

    def page(code):
        return bytearray(
            session.run(bytes([0x1A, 8, code, 0, 99]), 99).data[4:]
        )

    control, caching = page(0x0A), page(0x08)
    control[4] |= 0x08
    assert caching[2] & 0x04  # Writes may be cached, and that cannot change.
    caching[2] = 0
    with Initiator(relay.url) as other:
        other.login()
        assert select(control + caching) == 0x052600
        assert select(control[:-1]) == 0x051A00
        other.write(0, b'x' * 512)
        assert select(control) == 0
        assert other.attentions() == [0x062A01]
        assert (
            other.run(cdb_10(WRITE_10, 0, 1), data=bytes(512)).sense
            == 0x072702
        )
        other.manage(5)
        other.receive()
        other.attentions()
        other.write(0, b'y' * 512)


def test_unmap_frees_its_ranges_or_none(tgtd, tmp_path):
    def unmap(*ranges):
        body = b''.join(struct.pack('>QI4x', *each) for each in ranges)
        data = struct.pack('>HH4x', len(body) + 6, len(body)) + body
        return session.run(cdb_10(0x42, 0, len(data)), data=data).sense

    volume = tgtd.add_target('thin', lun_parameters={'thin_provisioning': 1})
    with (
        harness.Relay(volume.url, tmp_path) as relay,
        Initiator(relay.url) as session,
    ):
        session.login().write(0, b'x' * 4096 * 4)
        assert unmap((0, 8), (BLOCKS, 1)) == 0x052100
        assert unmap(*[(0, 8)] * 65) == 0x052600
        assert unmap((24, 8), (0, 0), (8, 8)) == 0
    assert (
        volume.path.read_bytes()[: 4096 * 4] == (b'x' * 4096 + bytes(4096)) * 2
    )


def test_promised_zeroes_read_as_zeroes_through_a_cipher(
    tgtd, luks_header, key_file, tmp_path
):
    volume = tgtd.add_target('thin', lun_parameters={'thin_provisioning': 1})
    cryptsetup.overwrite(volume.path, 0, luks_header)
    service = '--service', f'encrypt,key-file={key_file},discard=on'
    with (
        harness.Relay(volume.url, tmp_path, *service) as relay,
        Initiator(relay.url) as session,
    ):
        session.login()
        # Plain, with the UNMAP bit, and with that and no data.
        for flags, data in (0, bytes(512)), (8, bytes(512)), (9, b''):
            session.write(0, b'x' * 512 * 18)
            assert (
                session.run(cdb_16(0x93, 1, 16, flags), data=data).sense == 0
            )
            assert session.read(0, 18) == b'x' * 512 + bytes(8192) + b'x' * 512


def test_other_luns_are_absent(session):
    session.lun = 0
    assert session.run(bytes([0x12, 0, 0, 0, 36]), 36).data[0] == 0x7F
    assert session.run(cdb_10(READ_10, 0, 1), 512).sense == 0x052500
    luns = session.run(struct.pack('>B5xI', 0xA0, 256), 256).data
    assert luns == struct.pack('>I4xH6x', 8, 1)


@pytest.mark.parametrize('pattern', [bytes(512), b'ab' * 256])
def test_write_same_fills_exactly_its_range(session, pattern):
    session.write(0, b'x' * 512 * 5002)
    assert session.run(cdb_16(0x93, 1, 5000), data=pattern).sense == 0
    assert session.read(0, 5002) == b'x' * 512 + pattern * 5000 + b'x' * 512


def test_identity_is_stable_and_not_the_back_ends(tgtd, relay, volume):
    def identity(url):
        with Initiator(url) as session:
            session.login()
            return inquiry(session, 0x80), inquiry(session, 0x83)

    first = identity(relay.url)
    assert relay.stop() == 0
    relay.start()
    assert identity(relay.url) == first

    other = tgtd.add_target('other')
    listen = '127.0.0.1:3270'
    with harness.Relay(other.url, tgtd.directory, listen=listen) as second:
        assert not set(identity(second.url)) & set(first)
    assert not set(identity(volume.url)) & set(first)


def test_the_identity_of_a_serial_never_changes(volume, tmp_path):
    with (
        harness.Relay(volume.url, tmp_path, '--serial', 'abc') as relay,
        Initiator(relay.url) as session,
    ):
        assert inquiry(session.login(), 0x83)[4:] == (
            bytes.fromhex('01030008 3a7816bf8f01cfea 0201000b')
            + b'StorM   abc'
        )


def test_a_large_volume_with_large_blocks(tgtd, tmp_path):
    size = 3 << 40
    volume = tgtd.add_target('large', size, block_size=4096)
    with (
        harness.Relay(volume.url, tmp_path) as relay,
        Initiator(relay.url) as session,
    ):
        session.login().write(size // 4096 - 1, b'z' * 4096, 4096)
        last = size // 4096 - 1
        capacity = session.run(cdb_16(0x9E, 0, 32, 0x10), 32).data
        assert struct.unpack_from('>QI', capacity) == (last, 4096)
        assert session.run(cdb_16(0x88, last, 2), 8192).sense == 0x052100
        # A count of 0 means to the end.
        assert (
            session.run(cdb_16(0x93, last - 1, 0), data=b'y' * 4096).sense == 0
        )
        swap = b'y' * 4096 + b'z' * 4096
        assert session.run(cdb_16(0x89, last, 1), data=swap).sense == 0
    with volume.path.open('rb') as file:
        file.seek(size - 4096)
        assert file.read() == b'z' * 4096


def test_blocks_past_32_bits(tgtd, tmp_path):
    volume = tgtd.add_target('large', 3 << 40)
    with (
        harness.Relay(volume.url, tmp_path) as relay,
        Initiator(relay.url) as session,
    ):
        session.login().write(2**32 + 5, b'z' * 512)
        assert session.read(5, 1) == bytes(512)
        assert session.read(2**32 + 5, 1) == b'z' * 512
        assert session.run(bytes([0x25]), 8).data[:4] == b'\xff' * 4


def test_a_read_only_back_end_shows_as_such(tgtd, tmp_path):
    volume = tgtd.add_target('rom', lun_parameters={'readonly': 1})
    with (
        harness.Relay(volume.url, tmp_path) as relay,
        Initiator(relay.url) as session,
    ):
        modes = session.login().run(bytes([0x1A, 8, 0x3F, 0, 255]), 255)
        assert modes.data[2] & 0x80
        result = session.run(cdb_10(WRITE_10, 0, 1), data=bytes(512))
        assert result.sense == 0x072700


def test_a_ping_is_echoed(session):
    reply = session.ping(b'hello')
    assert (reply.opcode, reply.data) == (rawiscsi.NOP_IN, b'hello')


def test_a_command_outside_the_window_is_ignored(session):
    session.number += 64
    session.start_write(0, b'x' * 512)
    session.number -= 65
    assert session.read(0, 1) == bytes(512)


def test_a_burst_that_ends_early_fails_only_its_command(session):
    session.start(cdb_10(WRITE_10, 0, 2), writes=1024)
    r2t = session.receive()
    tags = {16: r2t.tag, 20: r2t.word(20)}
    session.send(rawiscsi.Pdu.make(rawiscsi.DATA_OUT, 0x80, tags, b'x' * 512))
    assert session.receive().sense == 0x0B0C0D
    assert session.read(0, 2) == bytes(1024)


def test_a_full_burst_waits_for_its_final_bit(session):
    session.start(cdb_10(WRITE_10, 0, 1), writes=512)
    r2t = session.receive()
    tags = {16: r2t.tag, 20: r2t.word(20)}
    session.send(rawiscsi.Pdu.make(rawiscsi.DATA_OUT, 0, tags, b'x' * 512))
    assert session.read(0, 1) == bytes(512)
    end = tags | {36: 1, 40: 512}
    session.send(rawiscsi.Pdu.make(rawiscsi.DATA_OUT, 0x80, end))
    assert session.receive().sense == 0
    assert session.read(0, 1) == b'x' * 512


def test_a_response_does_not_count_r2ts_as_data_in(session):
    session.start(cdb_10(WRITE_10, 0, 1), writes=512)
    session.send_burst(session.receive(), bytes(512))
    response = session.receive()
    assert (response.sense, response.word(36)) == (0, 0)


@pytest.mark.parametrize(('offset', 'length'), [(512, 512), (0, 1536)])
def test_data_that_was_not_asked_for_ends_the_session(
    session, volume, offset, length
):
    session.start(cdb_10(WRITE_10, 0, 2), writes=1024)
    r2t = session.receive()
    fields = {16: r2t.tag, 20: r2t.word(20), 40: offset}
    session.send(
        rawiscsi.Pdu.make(rawiscsi.DATA_OUT, 0x80, fields, b'x' * length)
    )
    assert session.is_dropped()
    assert b'x' not in volume.path.read_bytes()[:4096]


@pytest.mark.parametrize('seed', range(3))
def test_mangled_requests_harm_only_their_own_session(relay, session, seed):
    rng = random.Random(seed)
    opcodes = bytes.fromhex('03 08 12 1a 28 2a 2e 2f 41 42 5a 5e 89 8b 9e a3')
    for _ in range(150):
        with Initiator(relay.url) as rogue, contextlib.suppress(OSError):
            if rng.random() < 0.9:
                rogue.login()
            for _ in range(20):
                cdb = bytes([rng.choice(opcodes)]) + bytes(
                    rng.choice([0, 0, 0, 1, 8, 255]) for _ in range(15)
                )
                pdu = rogue.request(
                    rng.choice([0, 1, 1, 1, 1, 1, 1, 2, 3, 4, 5, 0x41, 0x10]),
                    rng.choice([0x80, 0x81, 0xA0, 0xA0, 0xC0, 0xE0]),
                    {20: rng.choice([0, 24, 512, 1 << 22, 2**31]), 32: cdb},
                    rng.randbytes(rng.choice([0, 0, 0, 0, 24, 512])),
                )
                if rng.random() < 0.1:
                    pdu.header[rng.randrange(48)] = rng.randrange(256)
                rogue.send(pdu)
            rogue.socket.shutdown(1)
            rogue.is_dropped()
    session.attentions()  # Some of the requests were resets.
    session.write(9, b'k' * 512)
    assert session.read(9, 1) == b'k' * 512
