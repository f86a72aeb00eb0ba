"""The relay as an initiator: what it agrees to, and what it rides out."""

import os
import random
import select
import threading

import pytest
import rawiscsi
from rawiscsi import READ_10
from rawiscsi import WRITE_10
from rawiscsi import Initiator
from rawiscsi import cdb_10
import tap as tapping

import harness

CHAP = 'relay', 'back-end-secret'


@pytest.fixture
def tapped(tap, tmp_path):
    """A session through a relay that gives storage two seconds."""
    with (
        harness.Relay(tap.url, tmp_path, '--backend-timeout', 2) as relay,
        Initiator(relay.url) as session,
    ):
        yield session.login()
        tap.flowing.set()


def fail_next(tap, status, sense=0):
    def once(reply):
        tap.on_reply = lambda pdu: None
        return tap.fail_reply(reply, status, sense)

    tap.on_reply = once


@pytest.mark.parametrize(
    'parameters',
    [
        {},
        {'ImmediateData': 'No'},
        {'InitialR2T': 'No'},
        {'InitialR2T': 'No', 'ImmediateData': 'No'},
        {'MaxBurstLength': 16384, 'FirstBurstLength': 4096},
        {
            'InitialR2T': 'No',
            'FirstBurstLength': 262144,
            'MaxRecvDataSegmentLength': 262144,
            'MaxXmitDataSegmentLength': 262144,
        },
        {'MaxQueueCmd': 2},
    ],
    ids=str,
)
def test_any_settings_of_the_target_work(tgtd, tmp_path, parameters):
    volume = tgtd.add_target('disk', parameters=parameters)
    ledger = tmp_path / 'ledger'
    how = {'size': '512:2048k', 'ledger': ledger}
    with (
        harness.Relay(volume.url, tmp_path) as relay,
        harness.Load(relay.url, depth=16, flush=5, **how) as load,
    ):
        load.wait_for_writes(50)
        load.finish()
        assert not relay.events('backend-lost')
    assert harness.run_load(volume.url, seconds=0, **how).verified > 0


def test_data_is_cut_up_anew_for_the_target(tgtd, tmp_path):
    limits = {
        'InitialR2T': 'No',
        'MaxRecvDataSegmentLength': 2048,
        'FirstBurstLength': 5120,
        'MaxBurstLength': 16384,
    }
    data = random.Random(1).randbytes(65536)
    with (
        tapping.Tap(tgtd.add_target('disk', parameters=limits)) as tap,
        harness.Relay(tap.url, tmp_path) as relay,
        Initiator(relay.url) as session,
    ):
        session.login()
        tap.requests.clear()
        session.write(0, data, immediate=30000, segment=30000)
        assert session.read(0, 128) == data
    pieces = [pdu for pdu in tap.requests if pdu.data]
    assert b''.join(pdu.data for pdu in pieces) == data
    assert max(len(pdu.data) for pdu in pieces) == 2048
    # The immediate data counts towards the first burst.
    assert [len(pdu.data) for pdu in pieces[:3]] == [2048, 2048, 1024]
    assert [pdu.word(20) == rawiscsi.NO_TAG for pdu in pieces[1:4]] == [
        True,
        True,
        False,
    ]


@pytest.mark.parametrize('block_size', [512, 4096])
def test_blocks_around_2_tib_and_at_the_end(tgtd, tmp_path, block_size):
    volume = tgtd.add_target('large', 3 << 40, block_size=block_size)
    blocks = volume.path.stat().st_size // block_size
    edge = (2 << 40) // block_size
    with (
        harness.Relay(volume.url, tmp_path) as relay,
        Initiator(relay.url) as session,
        volume.path.open('rb') as file,
    ):
        assert relay.control('status')['size'] == blocks * block_size
        session.login()
        for first in 0, edge - 3, edge - 2, edge - 1, edge, blocks - 2:
            data = random.Random(first).randbytes(2 * block_size)
            session.write(first, data, block_size)
            assert session.read(first, 2, block_size) == data
            assert (
                os.pread(file.fileno(), len(data), first * block_size) == data
            )


@pytest.mark.parametrize('saved', ['{}', '{}\n', '\ufeff{}\r\n'])
def test_chap_to_the_back_end(tgtd, tmp_path, saved):
    volume = tgtd.add_target('disk', chap=CHAP)
    secret = tmp_path / 'secret'
    secret.write_bytes(saved.format(CHAP[1]).encode())
    with harness.Relay(
        volume.url, tmp_path, '--backend-secret-file', secret
    ) as relay:
        assert harness.run_load(relay.url, 0.2, verify=True).writes > 0


def test_failures_at_the_start_name_their_cause(tgtd, tmp_path, refusal):
    guarded = tgtd.add_target('guarded', chap=CHAP).url
    plain = tgtd.add_target('plain').url
    secret = tmp_path / 'secret'
    secret.write_text('not-the-secret')
    assert 'wrong CHAP user or secret' in refusal(
        '--backend-secret-file', secret, guarded
    )
    assert 'needs a secret' in refusal(guarded)
    assert 'needs a CHAP user' in refusal(guarded.replace('relay@', ''))
    assert 'does not exist' in refusal(plain.replace(':plain', ':other'))
    assert 'has no LUN 5' in refusal(plain[:-1] + '5')
    assert 'LUN 0 is not a disk' in refusal(plain[:-1] + '0')
    tgtd.kill()
    assert '127.0.0.1:3261: cannot connect' in refusal(plain, status=75)


def test_a_load_rides_out_restarts_of_the_target(tgtd, relay):
    with harness.Load(
        relay.url, verify=True, depth=16, size='4k:1024k'
    ) as load:
        for _ in range(3):
            load.wait_for_writes(50)
            tgtd.restart()
        load.wait_for_writes(50)
        report = load.finish()
    assert (report.errors, report.reconnects) == (0, 0)
    assert len(relay.events('backend-restored')) == 3


def test_a_write_lost_with_its_connection_is_sent_again(tap, tapped, volume):
    tap.flowing.clear()
    tapped.start_write(0, b'x' * 512)
    harness.wait_for(lambda: tap.commands(WRITE_10), 'the write goes down')
    tap.cut()
    assert tapped.receive().header[3] == 0
    assert len(tap.commands(WRITE_10)) == 2
    assert volume.path.read_bytes()[:512] == b'x' * 512


def test_a_long_absence_gives_a_retryable_error(tgtd, volume, tmp_path):
    with (
        harness.Relay(volume.url, tmp_path, '--backend-timeout', 2) as relay,
        Initiator(relay.url) as session,
    ):
        session.login()
        tgtd.kill()
        assert session.run(cdb_10(READ_10, 0, 1), 512).sense == 0x0B0800
        assert relay.control('status')['legs'][0]['state'] == 'connecting'
        tgtd.start()
        harness.wait_for(lambda: relay.events('backend-restored'), 'a login')
        assert session.read(0, 1) == bytes(512)
        assert relay.events('io-error')[0]['operation'] == 'read'


def test_a_stuck_command_fails_only_with_its_connection(tap, tapped):
    tap.flowing.clear()
    assert tapped.run(cdb_10(READ_10, 0, 1), 512).sense == 0x0B0800
    harness.wait_for(
        lambda: tap.requests[-1].opcode == rawiscsi.LOGIN, 'a new login'
    )


def test_a_silent_target_is_pinged_and_then_given_up(
    tap, tmp_path, built, monkeypatch
):
    hurry = tmp_path / 'hurry'
    monkeypatch.setenv('HURRY_FILE', str(hurry))
    monkeypatch.setenv('LD_PRELOAD', str(built / 'fast_clock.so'))
    monkeypatch.setenv('ASAN_OPTIONS', 'verify_asan_link_order=0')
    with harness.Relay(tap.url, tmp_path) as relay:
        tap.flowing.clear()
        hurry.touch()
        [lost] = harness.wait_for(
            lambda: relay.events('backend-lost'), 'the relay gives up'
        )
        hurry.unlink()
        tap.flowing.set()
    assert lost['reason'] == 'the target does not answer'
    assert rawiscsi.NOP_OUT in [pdu.opcode for pdu in tap.requests]


def test_the_targets_pings_are_answered(tgtd, volume, tap, tmp_path):
    tgtd.admin('target', 'update', tid=1, name='nop_interval', value=1)
    tgtd.admin('target', 'update', tid=1, name='nop_count', value=30)
    with harness.Relay(tap.url, tmp_path):
        assert harness.wait_for(
            lambda: [
                pdu
                for pdu in tap.requests
                if (pdu.opcode, pdu.tag) == (rawiscsi.NOP_OUT, rawiscsi.NO_TAG)
            ],
            'an answer to a ping',
        )


def test_a_ping_is_answered_ahead_of_queued_writes(tgtd, tmp_path):
    def stop_reading(pdu):
        if pdu.is_command(WRITE_10):
            resume.wait()

    size, count, resume = 256 << 10, 32, threading.Event()
    eager = {'FirstBurstLength': size, 'MaxRecvDataSegmentLength': size}
    with (
        tapping.Tap(tgtd.add_target('disk', parameters=eager)) as tap,
        harness.Relay(tap.url, tmp_path) as relay,
        Initiator(relay.url) as session,
    ):
        session.login(FirstBurstLength=size)
        tap.on_request = stop_reading
        for number in range(count):
            session.start_write(number * 512, bytes([number]) * size)
        session.ping()
        fields = {16: rawiscsi.NO_TAG, 20: 7}
        tap.inject(rawiscsi.Pdu.make(rawiscsi.NOP_IN, 0x80, fields))
        session.ping()
        tap.on_request = lambda pdu: None
        resume.set()
        assert [session.receive().header[3] for _ in range(count)] == [
            0
        ] * count
        assert not relay.events('backend-lost')
    [at] = [i for i, pdu in enumerate(tap.requests) if pdu.word(20) == 7]
    answer, overtaken = tap.requests[at : at + 2]
    assert overtaken.is_command(WRITE_10)
    assert answer.word(24) == overtaken.word(24)


def abort(session, command):
    fields = {20: command.tag, 32: command.word(24)}
    session.send(
        session.request(rawiscsi.TASK | rawiscsi.IMMEDIATE, 0x81, fields)
    )


@pytest.mark.parametrize('is_encrypted', [False, True])
def test_an_abort_does_not_wait_for_storage_that_never_had_the_write(
    tgtd, formatted, encrypt, tmp_path, is_encrypted
):
    before = formatted.path.read_bytes()
    with (
        harness.Relay(
            formatted.url, tmp_path, *encrypt * is_encrypted
        ) as relay,
        Initiator(relay.url) as session,
    ):
        session.login()
        tgtd.kill()
        harness.wait_for(lambda: relay.events('backend-lost'), 'the loss')
        abort(session, session.start_write(0, b'x' * 512))
        reply = session.receive()
        assert (reply.opcode, reply.header[2]) == (rawiscsi.TASK_RESPONSE, 0)
        tgtd.start()
        session.read(0, 1)
        assert not relay.events('io-error')
    assert formatted.path.read_bytes() == before


def test_an_abort_waits_for_a_write_that_storage_may_have(tap, tmp_path):
    def hold_logins(reply):
        if reply.opcode == rawiscsi.LOGIN_RESPONSE:
            resume.wait()

    resume = threading.Event()
    with (
        harness.Relay(tap.url, tmp_path) as relay,
        Initiator(relay.url) as session,
    ):
        session.login()
        tap.flowing.clear()
        write = session.start_write(0, b'x' * 512)
        harness.wait_for(lambda: tap.commands(WRITE_10), 'the write goes down')
        tap.on_reply = hold_logins
        tap.cut()
        abort(session, write)
        assert not select.select([session.socket], [], [], 0.5)[0]
        resume.set()
        assert session.receive().opcode == rawiscsi.TASK_RESPONSE
    assert len(tap.commands(WRITE_10)) == 1


@pytest.mark.parametrize(
    ('status', 'sense', 'seen'),
    [
        (0x08, 0, 0),  # Busy, not ready and unit attention are retried.
        (0x02, 0x020401, 0),
        (0x02, 0x062900, 0),
        (0x02, 0x030C00, 0x030C00),
        (0x02, 0x072707, 0x072707),
        (0x18, 0, 0x030C00),
    ],
)
def test_the_targets_errors_are_retried_or_passed_up(
    tap, tapped, status, sense, seen
):
    fail_next(tap, status, sense)
    assert tapped.run(cdb_10(WRITE_10, 0, 1), data=bytes(512)).sense == seen


def test_a_read_that_brings_no_data_is_an_error(tap, tapped):
    fail_next(tap, status=0)
    result = tapped.run(cdb_10(READ_10, 0, 1), 512)
    assert (result.sense, result.data) == (0x031100, b'')


def test_another_volume_at_the_address_is_never_touched(
    tgtd, volume, tap, tmp_path
):
    def set_serial(serial):
        tgtd.admin(
            'logicalunit', 'update', tid=1, lun=1, params=f'scsi_sn={serial}'
        )

    set_serial('first')
    with (
        harness.Relay(tap.url, tmp_path) as relay,
        Initiator(relay.url) as session,
    ):
        session.login()
        set_serial('second')
        tap.cut()
        session.start_write(0, b'x' * 512)
        harness.wait_for(
            lambda: 'different volume' in str(relay.events('backend-lost')),
            'the relay notices',
        )
        assert b'x' not in volume.path.read_bytes()[:512]
        set_serial('first')
        assert session.receive().header[3] == 0


def test_a_lun_that_goes_is_waited_for_and_checked(
    tgtd, volume, relay, session
):
    def create_lun(path):
        tgtd.admin('logicalunit', 'new', tid=1, lun=1, backing_store=path)

    def wait_for_loss(reason):
        harness.wait_for(lambda: reason in str(relay.events()), reason)

    tgtd.admin('logicalunit', 'delete', tid=1, lun=1)
    session.start_write(0, b'x' * 512)
    wait_for_loss('has no LUN 1')
    smaller = tgtd.directory / 'smaller'
    smaller.write_bytes(bytes(harness.MIB))
    create_lun(smaller)
    wait_for_loss('it is smaller')
    tgtd.admin('logicalunit', 'delete', tid=1, lun=1)
    create_lun(volume.path)
    assert session.receive().header[3] == 0
    assert not any(smaller.read_bytes())


def test_a_lun_that_never_describes_itself(tap, refusal):
    def ignore(pdu):
        if pdu.opcode == rawiscsi.COMMAND:
            tap.flowing.clear()
            tap.flowing.wait()

    tap.on_request = ignore
    assert 'in time' in refusal('--backend-timeout', 1, tap.url, status=75)


def test_a_peer_that_speaks_something_else(tap, refusal):
    tap.on_reply = lambda pdu: b'HTTP/1.1 400 Bad Request\r\n'.ljust(400)
    assert 'not an iSCSI target' in refusal(tap.url)


def test_a_sole_lun_may_share_its_target_with_a_controller(
    tgtd, volume, refusal
):
    harness.run_relay('--check', '--sole-lun', volume.url)
    other = tgtd.add_target('other').path
    tgtd.admin('logicalunit', 'new', tid=1, lun=300, backing_store=other)
    line = refusal('--check', '--sole-lun', volume.url)
    assert 'other disks, such as LUN 300' in line
    harness.run_relay('--check', volume.url)


def test_a_disk_at_lun_0_is_another_disk(tap, refusal):
    def make_it_a_disk(reply):
        if reply.opcode == rawiscsi.DATA_IN and reply.data[0] == 0x0C:
            reply.data = bytes(1) + reply.data[1:]

    tap.on_reply = make_it_a_disk
    assert 'such as LUN 0' in refusal('--check', '--sole-lun', tap.url)


def test_a_lun_that_comes_later_stalls_nothing(tgtd, volume, tap, tmp_path):
    other = tgtd.add_target('other').path
    with (
        harness.Relay(tap.url, tmp_path, '--sole-lun') as relay,
        Initiator(relay.url) as session,
    ):
        tgtd.admin('logicalunit', 'new', tid=1, lun=2, backing_store=other)
        tap.cut()
        assert session.login().read(0, 1) == bytes(512)


@pytest.mark.parametrize('flag', [0x02, 0x04], ids=['underflow', 'overflow'])
def test_a_write_with_a_residual_is_not_acknowledged(tap, tmp_path, flag):
    def leave_a_residual(pdu):
        if pdu.opcode == rawiscsi.RESPONSE:
            pdu.header[1] |= flag
            pdu.header[44:48] = (512).to_bytes(4)

    with (
        harness.Relay(tap.url, tmp_path) as relay,
        rawiscsi.Initiator(relay.url) as host,
    ):
        host.login().write(0, bytes(1024))
        tap.on_reply = leave_a_residual
        cdb = rawiscsi.cdb_10(rawiscsi.WRITE_10, 0, 2)
        assert host.run(cdb, data=bytes(1024)).sense
