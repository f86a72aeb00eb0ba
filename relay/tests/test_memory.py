"""However fast an initiator sends, the relay takes on only so much.

These tests count what the relay accepts. tools/bench measures its memory.
"""

import pytest
import rawiscsi
from rawiscsi import READ_10
from rawiscsi import WRITE_10
from rawiscsi import Initiator
from rawiscsi import cdb_10

import harness


def test_the_window_closes_while_storage_is_stalled(tap, tmp_path):
    with (
        harness.Relay(tap.url, tmp_path) as relay,
        Initiator(relay.url) as session,
    ):
        session.login()
        tap.flowing.clear()
        for block in range(200):
            session.start_write(block, b'x' * 512)
        session.ping()
        assert session.max_number == 64
        tap.flowing.set()
        for _ in range(64):
            assert session.receive().opcode == rawiscsi.RESPONSE
        assert session.max_number == 128
        assert relay.control('status')['counters']['writes'] == 64


def test_data_is_asked_for_only_within_the_budget(session):
    for _ in range(64):
        session.start(cdb_10(WRITE_10, 0, 8192), writes=4 * harness.MIB)
    assert session.receive().opcode == rawiscsi.R2T
    assert session.receive().opcode == rawiscsi.R2T
    assert session.is_quiet()


def test_reads_stop_while_their_data_is_left_unread(relay, session):
    def reads():
        return relay.control('status')['counters']['reads']

    for _ in range(64):
        session.start(cdb_10(READ_10, 0, 8192), reads=4 * harness.MIB)
    harness.wait_for(lambda: reads() >= 2, 'the first reads')
    # Another session is not held up, and its reads take their turn later.
    with Initiator(relay.url) as other:
        other.login()
        for _ in range(8):
            other.read(0, 8192)
    # Two fill the budget, and the sockets may have taken a few more.
    assert reads() - 8 <= 6


@pytest.mark.parametrize('size', [0, 8192])
def test_pings_stop_being_read_while_their_echoes_are(relay, session, size):
    opcode = rawiscsi.NOP_OUT | rawiscsi.IMMEDIATE
    ping = bytes(session.request(opcode, 0x80, {}, bytes(size)))
    batch = ping * (harness.MIB // len(ping))
    session.socket.settimeout(3)
    with pytest.raises(TimeoutError):
        for _ in range(100):
            session.socket.sendall(batch)
    assert relay.control('status')['state'] == 'serving'


def test_immediate_commands_are_limited(tap, tmp_path):
    with (
        harness.Relay(tap.url, tmp_path) as relay,
        Initiator(relay.url) as session,
    ):
        session.login()
        tap.flowing.clear()
        opcode = rawiscsi.COMMAND | rawiscsi.IMMEDIATE
        for _ in range(73):
            session.send(session.request(opcode, 0x80, {32: b'\x35'}))
        assert session.receive().opcode == rawiscsi.REJECT
        tap.flowing.set()


def test_an_oversized_pdu_ends_the_session_unread(session):
    header = session.request(rawiscsi.NOP_OUT, 0x80).header
    header[5:8] = b'\xff\xff\xff'
    session.socket.sendall(header)
    assert session.is_dropped()
