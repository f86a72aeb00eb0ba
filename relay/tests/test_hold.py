"""What a hold and a freeze do to an initiator's requests."""

import concurrent.futures
import json
import struct

import incidents
import pytest
import rawiscsi
from rawiscsi import WRITE_10
from rawiscsi import Initiator
from rawiscsi import cdb_10

import harness

ID = '5f0c1d2e-3a4b-4c5d-8e6f-708192a3b4c5'
ABORT_TASK, ABORT_TASK_SET, LUN_RESET, WARM_RESET = 1, 2, 5, 6
BLOCK, ZEROES = b'x' * 512, bytes(512)
AT = 4096  # A block that the view has no reason to read.


@pytest.fixture
def state(tmp_path):
    return tmp_path / 'state'


@pytest.fixture
def relay(volume, state, tmp_path):
    service = f'monitor,state={state},held={ID}'
    with harness.Relay(volume.url, tmp_path, '--service', service) as running:
        yield running


@pytest.fixture
def flowing(relay):
    incidents.order(relay, 'dismiss', ID)
    return relay


def stored(volume, block=AT):
    with volume.path.open('rb') as file:
        file.seek(512 * block)
        return file.read(512)


def test_writes_wait_for_the_release_and_reads_do_not(relay, session, volume):
    write = session.start_write(AT, BLOCK)
    assert session.read(AT, 1) == stored(volume) == ZEROES
    assert session.run(cdb_10(rawiscsi.SYNCHRONIZE_CACHE, 0, 0)).sense == 0
    assert session.is_quiet()

    incidents.order(relay, 'release', ID)
    reply = session.receive()
    assert (reply.tag, reply.sense, stored(volume)) == (write.tag, 0, BLOCK)
    status = incidents.status(relay)
    assert (status['incident'], status['held']) == (ID, 0)


@pytest.mark.parametrize(
    ('cdb', 'data'),
    [
        (cdb_10(0x41, AT, 1), ZEROES),  # WRITE SAME
        (cdb_10(0x42, 0, 24), struct.pack('>HH4xQI4x', 22, 16, AT, 8)),
    ],
    ids=['zero', 'discard'],
)
def test_erasing_waits_too(tgtd, tmp_path, cdb, data):
    volume = tgtd.add_target('thin', lun_parameters={'thin_provisioning': 1})
    service = '--service', 'monitor,ransomware=off'
    with (
        harness.Relay(volume.url, tmp_path, *service) as relay,
        Initiator(relay.url) as session,
    ):
        session.login().write(AT, BLOCK)
        incidents.order(relay, 'freeze', 600)
        session.start(cdb, writes=len(data), immediate=data)
        assert session.read(AT, 1) == BLOCK and session.is_quiet()
        incidents.order(relay, 'thaw')
        assert (session.receive().sense, stored(volume)) == (0, ZEROES)


@pytest.mark.parametrize(
    'function', [ABORT_TASK, ABORT_TASK_SET, LUN_RESET, WARM_RESET]
)
def test_a_held_write_that_is_aborted_never_lands(
    relay, session, volume, function
):
    write = session.start_write(AT, BLOCK)
    assert session.is_quiet()
    session.manage(function, {20: write.tag, 32: write.word(24)})
    reply = session.receive()
    assert (reply.opcode, reply.header[2]) == (rawiscsi.TASK_RESPONSE, 0)
    session.attentions()
    assert session.read(AT, 1) == ZEROES

    incidents.order(relay, 'release', ID)
    session.write(AT + 1, BLOCK)
    assert stored(volume) == ZEROES
    assert not relay.events('io-error')


@pytest.mark.parametrize('how', ['logout', 'drop', 'replace'])
def test_a_held_write_ends_with_its_session(relay, volume, how):
    with Initiator(relay.url, isid=7) as first:
        first.login().start_write(AT, BLOCK)
        assert first.is_quiet()
        if how == 'logout':
            reply = first.ask(rawiscsi.LOGOUT | rawiscsi.IMMEDIATE, 0x80)
            assert reply.opcode == rawiscsi.LOGOUT_RESPONSE
        elif how == 'drop':
            first.close()
        with Initiator(relay.url, isid=7) as second:
            assert second.login().read(AT, 1) == ZEROES
            incidents.order(relay, 'release', ID)
            second.write(AT + 1, BLOCK)
    assert stored(volume) == ZEROES


def test_held_writes_take_bounded_room_and_leave_some_for_reads(
    relay, session, volume
):
    data = BLOCK * 4096
    writes = [
        session.start(cdb_10(WRITE_10, n * 4096, 4096), writes=len(data))
        for n in range(1, 7)
    ]
    asked = 0
    while asked < 8 * harness.MIB:
        r2t = session.receive()
        session.send_burst(r2t, data)
        asked += r2t.word(44)
    assert session.read(0, 2048) == ZEROES * 2048
    assert session.is_quiet()

    incidents.order(relay, 'release', ID)
    while writes:
        if (pdu := session.receive()).opcode == rawiscsi.R2T:
            session.send_burst(pdu, data)
        else:
            assert pdu.sense == 0
            writes.pop()
    assert stored(volume, 7 * 4096 - 1) == BLOCK


def test_the_relay_stops_under_a_hold_and_comes_back_with_it(
    relay, session, volume
):
    session.start_write(AT, BLOCK)
    assert session.is_quiet()
    assert relay.stop() == 0
    assert stored(volume) == ZEROES
    relay.start()
    assert incidents.status(relay)['held'] == 1


@pytest.mark.parametrize(
    ('action', 'incident'), [('release', ID), ('dismiss', '')]
)
def test_an_order_outlives_a_crash_and_may_be_repeated(
    relay, action, incident
):
    incidents.order(relay, action, ID)
    relay.kill()
    relay.start()
    status = incidents.status(relay)
    assert (status['incident'], status['held']) == (incident, 0)
    incidents.order(relay, action, ID)


@pytest.mark.parametrize(
    ('action', 'argument', 'error'),
    [
        ('release', '', 'no open incident'),
        ('dismiss', ID.replace('5', '6'), 'no open incident'),
        ('incident', '-1', 'the offset must be'),
        ('freeze', '', 'from 1 to 600'),
        ('freeze', '9' * 30, 'from 1 to 600'),
        ('thaw', '', 'not frozen'),
        ('melt', '', 'unknown action "melt"'),
    ],
)
def test_a_wrong_command_changes_nothing(relay, action, argument, error):
    assert error in incidents.ask(relay, action, argument)['error']
    assert incidents.status(relay)['held'] == 1


def test_a_freeze_waits_for_the_writes_in_flight(tap, volume, tmp_path):
    with (
        concurrent.futures.ThreadPoolExecutor() as pool,
        harness.Relay(tap.url, tmp_path, '--service', 'monitor') as relay,
        Initiator(relay.url) as session,
    ):
        session.login()
        tap.flowing.clear()
        session.start_write(AT, BLOCK)
        harness.wait_for(lambda: tap.commands(WRITE_10), 'the write goes down')
        both = [pool.submit(incidents.ask, relay, 'freeze', 600) for _ in 'ab']
        [refused], [waiting] = concurrent.futures.wait(
            both, return_when='FIRST_COMPLETED'
        )
        assert refused.result()['retry']
        session.start_write(AT + 1, BLOCK)
        assert session.is_quiet() and not waiting.done()

        tap.flowing.set()
        assert waiting.result()['ok']
        assert (stored(volume), stored(volume, AT + 1)) == (BLOCK, ZEROES)
        incidents.order(relay, 'thaw')
        assert [session.receive().sense for _ in 'ab'] == [0, 0]


def test_a_freeze_lapses_and_then_the_thaw_fails(flowing, session):
    incidents.order(flowing, 'freeze', 1)
    session.write(AT, BLOCK)
    assert 'lapsed' in incidents.ask(flowing, 'thaw')['error']


def test_a_hold_and_a_freeze_do_not_end_each_other(relay, session):
    session.start_write(AT, BLOCK)
    for action, argument in ('freeze', 600), ('thaw', ''), ('freeze', 600):
        incidents.order(relay, action, argument)
    incidents.order(relay, 'release', ID)
    assert session.read(AT, 1) == ZEROES and session.is_quiet()
    incidents.order(relay, 'thaw')
    assert session.receive().sense == 0


@pytest.mark.parametrize(
    ('text', 'error'),
    [
        ('', 'is damaged'),
        ('{"version": 1}', 'is damaged'),
        (json.dumps({'version': 2}), 'is of version 2'),
    ],
)
def test_a_state_that_cannot_be_read_is_refused_and_kept(
    volume, state, refusal, text, error
):
    state.write_text(text)
    line = refusal('--service', f'monitor,state={state}', volume.url)
    assert f'{state} {error}' in line
    assert state.read_text() == text


def test_held_must_name_an_incident(volume, refusal):
    assert 'held must be the UUID' in refusal(
        '--service', 'monitor,held=yes', volume.url
    )


def test_a_state_that_cannot_be_saved_is_reported(relay, session, state):
    harness.wait_for(state.exists, 'the first save')
    state.with_suffix('.new').mkdir()
    assert 'cannot write' in incidents.ask(relay, 'release', ID)['error']
    assert relay.events('state-error')
    session.write(AT, BLOCK)
