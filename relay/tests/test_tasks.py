"""Task attributes and task management, within and across sessions."""

import concurrent.futures
import socket

import pytest
import rawiscsi
from rawiscsi import ABORTED
from rawiscsi import FINAL
from rawiscsi import READ_10
from rawiscsi import WRITE_10
from rawiscsi import Initiator
from rawiscsi import Pdu
from rawiscsi import cdb_10
from rawiscsi import cdb_16

import harness

ABORT_TASK, ABORT_TASK_SET, CLEAR_ACA, CLEAR_TASK_SET = 1, 2, 3, 4
LUN_RESET, WARM_RESET, COLD_RESET, REASSIGN = 5, 6, 7, 8
BLOCK = b'x' * 512
ORDERED = FINAL | rawiscsi.ORDERED


@pytest.fixture
def relay(tapped):
    return tapped()


@pytest.fixture
def other(relay):
    with Initiator(relay.url) as initiator:
        yield initiator.login()


def hold_write(tap, session, block=0, **how):
    tap.flowing.clear()
    write = session.start_write(block, BLOCK, **how)
    harness.wait_for(lambda: tap.commands(WRITE_10), 'the write goes down')
    return write


def result(session):
    reply = session.receive()
    assert reply.opcode == rawiscsi.TASK_RESPONSE
    return reply.header[2]


def blocks_written(tap):
    return [int.from_bytes(cdb[2:6]) for cdb in tap.commands(WRITE_10)]


@pytest.mark.parametrize(
    ('function', 'attentions'),
    [(CLEAR_TASK_SET, []), (LUN_RESET, [0x062903]), (WARM_RESET, [0x062902])],
)
def test_a_reset_reaches_every_session(
    tap, session, other, function, attentions
):
    running = hold_write(tap, other)
    collecting = other.start(cdb_10(WRITE_10, 1, 1), writes=512)
    r2t = other.receive()
    waiting = other.start_write(2, BLOCK, flags=ORDERED)
    assert other.is_quiet()

    session.manage(function)
    reply = other.receive()
    assert (reply.tag, reply.sense) == (waiting.tag, ABORTED)
    fields = {16: collecting.tag, 20: r2t.word(20)}
    other.send(Pdu.make(rawiscsi.DATA_OUT, FINAL, fields, BLOCK))
    reply = other.receive()
    assert (reply.tag, reply.sense) == (collecting.tag, ABORTED)
    assert session.is_quiet() and other.is_quiet()

    tap.flowing.set()
    reply = other.receive()
    assert (reply.tag, reply.sense) == (running.tag, ABORTED)
    assert result(session) == 0
    assert session.attentions() == other.attentions() == attentions
    assert blocks_written(tap) == [0]
    assert other.max_number == other.number + 63


def test_aborting_a_task_set_spares_other_sessions(tap, session, other):
    hold_write(tap, other)
    session.manage(ABORT_TASK_SET)
    assert result(session) == 0
    tap.flowing.set()
    assert other.receive().sense == 0
    assert other.attentions() == []


def test_a_cold_reset_is_answered_and_then_ends_every_session(
    tap, relay, session, other
):
    hold_write(tap, other)
    session.manage(COLD_RESET)
    assert session.is_quiet()
    tap.flowing.set()
    assert result(session) == 0
    assert session.is_dropped() and other.is_dropped()
    with Initiator(relay.url) as again:
        assert again.login().greeting == 0x062900


def test_what_cannot_be_done_says_why(tap, session):
    for function, expected in (CLEAR_ACA, 5), (REASSIGN, 4), (99, 5):
        session.manage(function)
        assert result(session) == expected
    session.manage(LUN_RESET, {8: (7).to_bytes(2)})
    assert result(session) == 2

    write = hold_write(tap, session)
    abort = session.manage(ABORT_TASK, {20: write.tag})
    session.manage(ABORT_TASK, {20: abort.tag})
    assert result(session) == 255


@pytest.mark.parametrize('function', [ABORT_TASK, ABORT_TASK_SET])
def test_an_abort_may_overtake_its_command(tap, session, function):
    first, second = (
        session.request(
            rawiscsi.COMMAND,
            0xA0,
            {20: 512, 32: cdb_10(WRITE_10, n, 1)},
            BLOCK,
        )
        for n in (1, 2)
    )
    session.manage(function, {20: second.tag, 32: second.word(24)})
    assert result(session) == 0
    session.send(first)
    session.send(second)
    if function == ABORT_TASK:
        assert session.receive().tag == first.tag
    assert session.read(2, 1) == bytes(512)
    assert blocks_written(tap) == [1] * (function == ABORT_TASK)
    assert session.max_number == session.number + 63


def test_attentions_queue_up_and_pass_inquiries(session, other):
    for function in LUN_RESET, WARM_RESET, LUN_RESET:
        other.manage(function)
        assert result(other) == 0
    assert session.run(bytes([0x12, 0, 0, 0, 36]), 36).sense == 0
    sense = session.run(bytes([0x03, 0, 0, 0, 18]), 18).data
    assert (sense[2], sense[12:14]) == (6, b'\x29\x02')
    assert session.attentions() == [0x062903]


def test_an_ordered_command_runs_between_its_neighbours(tap, session):
    first = session.start(cdb_10(WRITE_10, 1, 1), writes=512)
    r2t = session.receive()
    session.start_write(2, BLOCK, flags=ORDERED)
    session.start_write(3, BLOCK)
    ready = session.start(rawiscsi.TEST_UNIT_READY)
    assert session.is_quiet()

    urgent = session.start_write(
        4, BLOCK, flags=FINAL | rawiscsi.HEAD_OF_QUEUE
    )
    assert session.receive().tag == urgent.tag
    fields = {16: first.tag, 20: r2t.word(20)}
    session.send(Pdu.make(rawiscsi.DATA_OUT, FINAL, fields, BLOCK))
    tags = [session.receive().tag for _ in range(4)]
    assert tags[0] == first.tag and ready.tag in tags[2:]
    assert blocks_written(tap) == [4, 1, 2, 3]


def test_an_ordered_command_waits_for_other_sessions(tap, session, other):
    hold_write(tap, other)
    session.start(rawiscsi.TEST_UNIT_READY, flags=ORDERED)
    assert session.is_quiet()
    tap.flowing.set()
    assert session.receive().sense == 0


def test_an_aborted_command_that_was_blocked_never_runs(tap, session, other):
    hold_write(tap, other, flags=ORDERED)
    write = session.start_write(1, BLOCK)
    session.manage(ABORT_TASK, {20: write.tag})
    assert result(session) == 0
    tap.flowing.set()
    assert session.read(1, 1) == bytes(512)


def test_an_aborted_compare_and_write_stops_short(tap, session):
    tap.flowing.clear()
    data = bytes(512) + BLOCK
    command = session.start(cdb_16(0x89, 0, 1), writes=1024, immediate=data)
    session.manage(ABORT_TASK, {20: command.tag})
    assert session.is_quiet()
    tap.flowing.set()
    assert result(session) == 0
    assert session.read(0, 1) == bytes(512)


def test_aca_is_refused(session):
    session.start(rawiscsi.TEST_UNIT_READY, flags=FINAL | 4)
    assert session.receive().sense == 0x054900
    assert session.run(bytes([0, 0, 0, 0, 0, 0x04])).sense == 0x052400


def test_a_ping_is_answered_ahead_of_queued_data(relay, session):
    session.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 65536)
    for _ in range(2):
        session.start(cdb_10(READ_10, 0, 8192), reads=4 * harness.MIB)
    harness.wait_for(
        lambda: relay.control('status')['counters']['reads'] == 2, 'the reads'
    )
    opcode = rawiscsi.NOP_OUT | rawiscsi.IMMEDIATE
    session.send(session.request(opcode, FINAL, {20: rawiscsi.NO_TAG}))
    relay.control('status')  # By its answer, the relay has read the ping.

    numbered = []
    while len(numbered) < 3:
        pdu = session.receive()
        if pdu.opcode == rawiscsi.NOP_IN or pdu.header[1] & 0x01:
            numbered.append(pdu)
    assert numbered[-1].opcode == rawiscsi.DATA_IN
    assert [pdu.word(24) - numbered[0].word(24) for pdu in numbered] == [
        0,
        1,
        2,
    ]


def test_stopping_answers_what_runs_and_starts_nothing(
    tap, relay, session, other
):
    write = hold_write(tap, session)
    with concurrent.futures.ThreadPoolExecutor() as pool:
        stopped = pool.submit(relay.stop)
        assert other.is_dropped()
        session.start_write(1, BLOCK)
        assert session.is_quiet()
        tap.flowing.set()
        reply = session.receive()
        assert (reply.tag, reply.sense) == (write.tag, 0)
        assert session.is_dropped()
        assert stopped.result() == 0
    assert blocks_written(tap) == [0]
