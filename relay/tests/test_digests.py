"""Header and data digests between an initiator and the relay."""

import random

import pytest
import rawiscsi
from rawiscsi import WRITE_10
from rawiscsi import Initiator
from rawiscsi import Pdu
from rawiscsi import cdb_10

import harness

BOTH = {'HeaderDigest': 'CRC32C', 'DataDigest': 'CRC32C'}
PROTOCOL_SERVICE_CRC_ERROR = 0x0B4705


@pytest.fixture
def session(relay):
    with Initiator(relay.url) as initiator:
        yield initiator.login(**BOTH)


def send_damaged(session, pdu, at):
    encoded = bytearray(pdu.encode(session.digests))
    encoded[at] ^= 0x10
    session.socket.sendall(encoded)


def assert_rejected(session, pdu):
    reject = session.receive()
    assert (reject.opcode, reject.header[2]) == (rawiscsi.REJECT, 0x02)
    assert reject.data == pdu.header


def test_the_tests_own_sum_is_that_of_rfc_7143():
    assert rawiscsi.crc32c(bytes(32)).hex() == 'aa36918a'


@pytest.mark.parametrize(
    ('header', 'data'),
    [('CRC32C,None', 'None,CRC32C'), ('None', 'CRC32C'), ('MD5,CRC32C',) * 2],
)
def test_odd_lengths_sense_and_ciphered_data(
    formatted, encrypt, tmp_path, header, data
):
    blocks = random.Random(0).randbytes(4096)
    with (
        harness.Relay(formatted.url, tmp_path, *encrypt) as relay,
        Initiator(relay.url) as session,
    ):
        session.login(
            HeaderDigest=header, DataDigest=data, MaxRecvDataSegmentLength=1001
        )
        assert session.digests == (header != 'None', data != 'None,CRC32C')
        session.write(1, blocks, immediate=333, segment=1021)
        assert session.read(1, 8) == blocks
        assert session.run(bytes([0xF0])).sense == 0x052000
        assert session.ping(b'odd').data == b'odd'


def test_libiscsi_agrees_about_header_digests(relay):
    url = f'{relay.url}?header_digest=crc32c'
    assert 'Vendor:StorM' in harness.run('iscsi-inq', url).stdout


def test_a_damaged_header_ends_the_session(session, volume):
    fields = {20: 512, 32: cdb_10(WRITE_10, 0, 1)}
    write = session.request(rawiscsi.COMMAND, 0xA0, fields, b'x' * 512)
    send_damaged(session, write, at=37)  # It would name another block.
    assert session.is_dropped()
    assert b'x' not in volume.path.read_bytes()[: harness.MIB]


def test_damaged_immediate_data_ends_the_session(session, relay, volume):
    fields = {20: 512, 32: cdb_10(WRITE_10, 0, 1)}
    write = session.request(rawiscsi.COMMAND, 0xA0, fields, b'x' * 512)
    send_damaged(session, write, at=100)
    assert_rejected(session, write)
    assert session.is_dropped()
    assert not any(volume.path.read_bytes()[:512])
    [logout] = relay.events('logout')
    assert 'data digest' in logout['reason']


def test_damaged_data_fails_its_command_after_the_burst(session, relay):
    write = session.start(cdb_10(WRITE_10, 0, 2), writes=1024)
    tags = {16: write.tag, 20: session.receive().word(20)}
    first = Pdu.make(rawiscsi.DATA_OUT, 0, tags, b'x' * 512)
    send_damaged(session, first, at=100)
    assert_rejected(session, first)
    assert session.is_quiet()

    fields = tags | {36: 1, 40: 512}
    session.send(Pdu.make(rawiscsi.DATA_OUT, 0x80, fields, b'x' * 512))
    assert session.receive().sense == PROTOCOL_SERVICE_CRC_ERROR
    assert session.read(0, 2) == bytes(1024)
    assert len(relay.events('digest-error')) == 1


def test_damaged_padding_in_a_ping_costs_only_the_ping(session):
    opcode = rawiscsi.NOP_OUT | rawiscsi.IMMEDIATE
    ping = session.request(opcode, 0x80, {20: rawiscsi.NO_TAG}, b'odd')
    send_damaged(session, ping, at=48 + 4 + 3)
    assert_rejected(session, ping)
    assert session.ping(b'odd').data == b'odd'
