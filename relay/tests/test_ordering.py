"""Nothing is acknowledged early, and no old write lands on a newer one."""

import contextlib

import pytest
import rawiscsi
from rawiscsi import FUA
from rawiscsi import SYNCHRONIZE_CACHE
from rawiscsi import WRITE_10
from rawiscsi import Initiator
from rawiscsi import cdb_10
from tap import Tap

import harness


@pytest.fixture(params=['bare', 'encrypt'])
def relay(request, tap, tapped, encrypt):
    services = encrypt if request.param == 'encrypt' else ()
    harness.run_relay('--format', *services, tap.url)
    return tapped(*services)


def hold(tap, start, opcode):
    """Start a command, and keep it between the relay and tgt."""
    tap.flowing.clear()
    command = start()
    harness.wait_for(lambda: tap.commands(opcode), 'the command goes down')
    return command


def test_a_write_waits_for_the_back_end(tap, session):
    hold(tap, lambda: session.start_write(0, b'x' * 512), WRITE_10)
    assert session.is_quiet()
    tap.flowing.set()
    assert session.receive().opcode == rawiscsi.RESPONSE


def test_a_flush_waits_for_the_back_ends_flush(tap, session):
    flush = bytes([SYNCHRONIZE_CACHE])
    hold(tap, lambda: session.start(flush), SYNCHRONIZE_CACHE)
    assert session.is_quiet()
    tap.flowing.set()
    assert session.receive().opcode == rawiscsi.RESPONSE


@pytest.mark.parametrize('supported', [True, False])
def test_fua_is_passed_on_or_replaced_by_a_flush(
    tap, relay, session, supported
):
    def advertise(reply):
        if (
            reply.opcode == rawiscsi.DATA_IN
            and tap.requests[-1].cdb[0] == 0x1A
        ):
            data = bytearray(reply.data)
            data[2] = 0x10 if supported else 0
            reply.data = bytes(data)

    tap.on_reply = advertise
    tap.cut()
    harness.wait_for(lambda: relay.events('backend-restored'), 'a new login')

    session.write(0, bytes(2 * harness.MIB), flags=FUA)
    sent = [cdb[:2] for cdb in tap.commands(WRITE_10, SYNCHRONIZE_CACHE)]
    assert sent == (
        [bytes([WRITE_10, FUA])] * 2
        if supported
        else [bytes([WRITE_10, 0])] * 2 + [bytes([SYNCHRONIZE_CACHE, 0])]
    )


@pytest.mark.parametrize('function', [1, 2, 5])
def test_an_abort_is_confirmed_only_after_the_write(tap, session, function):
    write = hold(tap, lambda: session.start_write(0, b'x' * 512), WRITE_10)
    opcode = rawiscsi.TASK | rawiscsi.IMMEDIATE
    session.send(session.request(opcode, 0x80 | function, {20: write.tag}))
    assert session.is_quiet()
    tap.flowing.set()
    reply = session.receive()
    assert (reply.opcode, reply.header[2]) == (rawiscsi.TASK_RESPONSE, 0)
    assert session.is_quiet()
    assert session.max_number == session.number + 63


def test_an_aborted_write_that_lacks_data_never_runs(tap, session):
    write = session.start(cdb_10(WRITE_10, 0, 1), writes=512)
    r2t = session.receive()
    opcode = rawiscsi.TASK | rawiscsi.IMMEDIATE
    assert session.ask(opcode, 0x81, {20: write.tag}).header[2] == 0
    fields = {16: write.tag, 20: r2t.word(20)}
    session.send(
        rawiscsi.Pdu.make(rawiscsi.DATA_OUT, 0x80, fields, bytes(512))
    )
    assert session.ask(opcode, 0x81, {20: write.tag}).header[2] == 1
    assert not tap.commands(WRITE_10)


def test_a_new_session_waits_for_the_writes_of_the_old(tap, relay):
    with Initiator(relay.url, isid=7) as old, Initiator(relay.url, 7) as new:
        old.login()
        hold(tap, lambda: old.start_write(0, b'old!' * 128), WRITE_10)
        new.login()
        assert old.is_dropped()
        new.start(cdb_10(WRITE_10, 0, 1), writes=512)
        assert new.is_quiet()
        assert new.run(bytes(6)).sense == 0  # TEST UNIT READY does not wait.
        tap.flowing.set()
        assert new.receive().opcode == rawiscsi.R2T


def test_a_restarted_relay_takes_over_its_session(tap, relay):
    def isid_of_next_login():
        relay.kill()
        tap.requests.clear()
        relay.start()
        return tap.requests[0].header[8:14]

    assert isid_of_next_login() == isid_of_next_login()


@pytest.mark.parametrize('fault', ['connection', 'relay'])
def test_a_slow_write_cannot_land_on_a_newer_one(built, tmp_path, fault):
    def stored(block=0):
        with volume.path.open('rb') as file:
            file.seek(512 * block)
            return file.read(512)

    with contextlib.ExitStack() as stack:
        stack.enter_context(harness.private_network())
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv('LD_PRELOAD', str(built / 'slow_storage.so'))
            volume = stack.enter_context(harness.Tgtd(tmp_path)).add_target(
                'a'
            )
        tap = stack.enter_context(Tap(volume))
        relay = stack.enter_context(harness.Relay(tap.url, tmp_path))
        old = stack.enter_context(Initiator(relay.url)).login()
        old.start_write(0, b'slow' * 128)
        harness.wait_for(lambda: any(stored()), 'the write begins')

        # What the relay or the initiator sends again is quick this time.
        tap.on_request = lambda pdu: rawiscsi.Pdu(
            pdu.header, pdu.data.replace(b'slow', b'fast')
        )
        if fault == 'connection':
            tap.cut()
            old.receive()
        else:
            relay.kill()
            relay.start()
        new = stack.enter_context(Initiator(relay.url)).login()
        new.write(0, b'new!' * 128)
        harness.wait_for(lambda: any(stored(1)), 'the slow write ends')
        assert stored() == b'new!' * 128


def test_stopping_flushes(tap, relay, session):
    session.write(0, b'x' * 512)
    assert relay.stop() == 0
    assert tap.commands(WRITE_10, SYNCHRONIZE_CACHE)[-1][0] == 0x35
    assert relay.events()[-1]['type'] == 'stopped'


def test_a_killed_relay_loses_no_acknowledged_write(
    formatted, encrypt, tmp_path
):
    with (
        harness.Relay(formatted.url, tmp_path, *encrypt) as relay,
        harness.Load(
            relay.url, verify=True, reconnect=True, depth=16, size='512:256k'
        ) as load,
    ):
        for _ in range(3):
            load.wait_for_writes()
            relay.kill()
            relay.start()
        load.wait_for_writes()
        report = load.finish()
    assert report.reconnects >= 3
    assert (report.errors, report.mismatches) == (0, 0)
