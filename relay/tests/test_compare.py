"""COMPARE AND WRITE, ORWRITE, and the commands that verify."""

import concurrent.futures
import struct

import pytest
import rawiscsi
from rawiscsi import FUA
from rawiscsi import READ_10
from rawiscsi import SYNCHRONIZE_CACHE
from rawiscsi import WRITE_10
from rawiscsi import Initiator
from rawiscsi import cdb_10
from rawiscsi import cdb_16

import harness

COMPARE_AND_WRITE, ORWRITE, WRITE_AND_VERIFY, VERIFY = 0x89, 0x8B, 0x8E, 0x8F
UNMAP, WRITE_SAME = 0x42, 0x93
MISCOMPARE = 0x0E1D00
A, B = b'a' * 512, b'b' * 512


@pytest.fixture
def volume(tgtd):
    return tgtd.add_target('disk', lun_parameters={'thin_provisioning': 1})


@pytest.fixture
def relay(tapped):
    return tapped()


def start(session, cdb, data):
    session.start(cdb, writes=len(data), immediate=data)
    assert session.is_quiet()


def sent(tap):
    """The opcode and first block of what reached the back end."""
    commands = tap.commands(READ_10, WRITE_10, UNMAP, SYNCHRONIZE_CACHE)
    return [(cdb[0], int.from_bytes(cdb[2:6])) for cdb in commands]


@pytest.mark.parametrize(
    ('cdb', 'data', 'arrives_as'),
    [
        (cdb_10(WRITE_10, 10, 2), B * 2, (WRITE_10, 10)),
        (cdb_10(READ_10, 12, 1), b'', (READ_10, 12)),
        (cdb_16(WRITE_SAME, 0, 12), B, (WRITE_10, 0)),
        (cdb_16(ORWRITE, 12, 1), B, (READ_10, 12)),
        (
            cdb_10(UNMAP, 0, 24),
            struct.pack('>HH4xQI4x', 22, 16, 12, 1),
            (UNMAP, 0),
        ),
    ],
    ids=['write', 'read', 'write same', 'orwrite', 'unmap'],
)
def test_nothing_comes_between_the_compare_and_the_write(
    tap, relay, session, cdb, data, arrives_as
):
    with Initiator(relay.url) as other:
        other.login()
        tap.flowing.clear()
        start(session, cdb_16(COMPARE_AND_WRITE, 11, 2), bytes(1024) + A * 2)
        start(other, cdb, data)
        start(other, cdb_10(WRITE_10, 13, 1), B)  # A neighbour need not wait.
        tap.flowing.set()
        assert session.receive().sense == 0
        assert [other.receive().sense for _ in range(2)] == [0, 0]
    assert sent(tap)[:4] == [
        (READ_10, 11),
        (WRITE_10, 13),
        (WRITE_10, 11),
        arrives_as,
    ]


def test_the_compare_waits_for_an_earlier_write(tap, relay, session):
    def note(reply):
        if reply.opcode == rawiscsi.RESPONSE:
            seen_by_each_reply.append(len(sent(tap)))

    seen_by_each_reply = []
    tap.on_reply = note
    with Initiator(relay.url) as other:
        other.login()
        tap.flowing.clear()
        start(other, cdb_10(WRITE_10, 5, 1), A)
        start(session, cdb_16(COMPARE_AND_WRITE, 5, 1), A + B)
        tap.flowing.set()
        assert session.receive().sense == 0
    assert seen_by_each_reply[0] == 1
    assert session.read(5, 1) == B


def test_sessions_that_race_lose_no_update(formatted, encrypt, tmp_path):
    def count(bit):
        with Initiator(relay.url) as session:
            session.login()
            mask = (1 << bit).to_bytes(512)
            assert session.run(cdb_16(ORWRITE, 1, 1), data=mask).sense == 0
            wins = 0
            while wins < 25:
                old = session.read(0, 1)
                new = (int.from_bytes(old) + 1).to_bytes(512)
                cdb = cdb_16(COMPARE_AND_WRITE, 0, 1)
                sense = session.run(cdb, data=old + new).sense
                assert sense in (0, MISCOMPARE)
                wins += not sense

    with (
        harness.Relay(formatted.url, tmp_path, *encrypt) as relay,
        Initiator(relay.url) as judge,
        concurrent.futures.ThreadPoolExecutor(4) as pool,
    ):
        judge.login().write(0, bytes(1024))
        list(pool.map(count, range(4)))
        assert judge.read(0, 2) == (100).to_bytes(512) + (15).to_bytes(512)


def test_a_miscompare_says_where_and_writes_nothing(session):
    session.write(0, A * 2)
    data = bytearray(A * 2 + B * 2)
    data[700] = 0
    session.start(cdb_16(COMPARE_AND_WRITE, 0, 2), writes=2048, immediate=data)
    reply = session.receive()
    assert reply.sense == MISCOMPARE
    assert (reply.data[2], int.from_bytes(reply.data[5:9])) == (0xF0, 700)
    for wrong_size in A * 2, A * 6:
        cdb = cdb_16(COMPARE_AND_WRITE, 0, 2)
        assert session.run(cdb, data=wrong_size).sense == 0x052400
    assert session.read(0, 2) == A * 2


def test_verify_compares_all_blocks_or_each_with_one(session):
    def verify(count, byte_check, data=b''):
        cdb = cdb_16(VERIFY, 0, count, byte_check << 1)
        return session.run(cdb, data=data).sense

    session.write(0, A + A + B)
    assert verify(3, 0) == verify(3, 1, A + A + B) == verify(2, 3, A) == 0
    assert verify(3, 1, A * 3) == verify(3, 3, A) == MISCOMPARE
    assert verify(3, 1, A) == 0x050E03
    assert verify(3, 2) == 0x052400


def test_write_and_verify_reads_back_from_the_storage(tap, session):
    def spoil(reply):
        if reply.opcode == rawiscsi.DATA_IN:
            reply.data = B

    cdb = cdb_16(WRITE_AND_VERIFY, 0, 1, 0x02)
    assert session.run(cdb, data=A).sense == 0
    tap.on_reply = spoil
    assert session.run(cdb, data=A).sense == MISCOMPARE


@pytest.mark.parametrize(
    ('cdb', 'data'),
    [
        (cdb_16(COMPARE_AND_WRITE, 0, 1, FUA), bytes(512) + A),
        (cdb_16(ORWRITE, 0, 1, FUA), A),
        (cdb_16(WRITE_AND_VERIFY, 0, 1), A),
        (cdb_16(VERIFY, 0, 1), b''),
        (cdb_10(READ_10, 0, 1, FUA), b''),
        (bytes([0x1B]), b''),
    ],
    ids=['compare', 'or', 'write and verify', 'verify', 'read', 'stop'],
)
def test_what_promises_the_medium_gets_past_caches(tap, session, cdb, data):
    assert session.run(cdb, data=data).sense == 0
    assert tap.commands(SYNCHRONIZE_CACHE) or any(
        write[1] & FUA for write in tap.commands(WRITE_10)
    )
