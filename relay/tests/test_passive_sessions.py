"""Passive mode: starting, logging in, and either side going away."""

import contextlib
import signal
import socket
import time

import passive_mode
from passive_mode import Host
import pytest
import rawiscsi
from rawiscsi import FINAL
from rawiscsi import NO_TAG
from rawiscsi import LoginRefused
from rawiscsi import Pdu
from rawiscsi import encode_keys

import harness

ACCOUNT = 'host', 'the-storage-secret'
BLOCK = b'x' * 512


@pytest.fixture
def relay(volume, cipher, tmp_path):
    with passive_mode.relay(volume.url, tmp_path, *cipher) as running:
        yield running


def refused(url, **keys):
    """The status that a login with these keys ends in."""
    with Host(url) as host, pytest.raises(LoginRefused) as refusal:
        host.login_step(0x87, encode_keys(host.introduction() | keys))
    return refusal.value.args[0]


def test_encrypt_cannot_serve_but_can_act(formatted, encrypt, refusal):
    arguments = '--mode', 'passive', *encrypt, formatted.url
    assert 'encrypt cannot run in passive mode' in refusal(*arguments)
    assert 'passive mode' in refusal('--dry-run', *arguments)
    harness.run_relay('--check', *arguments)


def test_the_actions_of_a_passive_stack(volume, cipher, refusal, tmp_path):
    arguments = '--mode', 'passive', *cipher, volume.url
    harness.run_relay('--format', *arguments)
    with (
        passive_mode.relay(volume.url, tmp_path, *cipher) as relay,
        Host(relay.url) as host,
    ):
        host.login().write(0, BLOCK)
    harness.run_relay('--check', *arguments)
    assert 'not blank' in refusal('--format', *arguments)
    harness.run_relay('--erase', *arguments)
    assert not any(passive_mode.stored(volume, 0, 4096))


def test_chap_is_between_the_two_ends(tgtd, tmp_path):
    volume = tgtd.add_target('disk', chap=ACCOUNT)
    waiting = volume.url, tmp_path, '--await-start'
    with passive_mode.relay(*waiting, ready=False) as relay:
        assert 'no accounts' in relay.control('start', accounts=[])['error']
        assert relay.control('start', backend_secret=ACCOUNT[1])['ok']
        relay.wait_ready()
        assert not relay.control('set-accounts', accounts=[])['ok']
        assert refused(relay.url) == 0x0201
        with Host(relay.url) as host, pytest.raises(LoginRefused):
            host.login(('host', 'a-wrong-secret'))
        with Host(relay.url) as host:
            host.login(ACCOUNT).write(0, BLOCK)
            [session] = relay.control('status')['sessions']
        harness.wait_for(lambda: relay.events('logout'), 'the session ends')
        assert len(relay.events('login-refused')) == 2
        [login] = relay.events('login')
    assert login['initiator'] == session['initiator'] == 'iqn.test:raw'
    assert login['account'] == session['account'] == 'host'


def test_terms_are_kept_to_what_the_relay_can_follow(tap, tmp_path):
    wishes = {
        'ErrorRecoveryLevel': '2',
        'MaxConnections': '16',
        'OFMarker': 'Yes',
        'MaxRecvDataSegmentLength': '0xffffff',
        'MaxBurstLength': '65536',
        'X-org.example.colour': 'red',
    }
    with (
        passive_mode.relay(tap.url, tmp_path) as relay,
        Host(relay.url) as host,
    ):
        tap.requests.clear()
        host.login(**wishes)
    assert tap.requests[1].keys == wishes | {
        'ErrorRecoveryLevel': '0',
        'MaxConnections': '1',
        'OFMarker': 'No',
        'MaxRecvDataSegmentLength': '262144',
    }


def test_logins_that_the_relay_refuses(tgtd, relay):
    other = tgtd.add_target('other')
    assert refused(relay.url, TargetName=other.iqn) == 0x0203
    assert refused(relay.url, targetname=other.iqn) == 0x0203
    assert refused(relay.url, InitiatorName='') == 0x0207
    assert refused(relay.url, MaxConnections='') == 0x0200
    for flags, keys in (0x44, b'InitiatorName=a'), (0x87, b'nonsense\0'):
        with Host(relay.url) as host, pytest.raises(LoginRefused):
            host.login_step(flags, keys)
    with Host(relay.url) as host:
        host.login_step(0x04, encode_keys(host.introduction()))
        with pytest.raises(LoginRefused):
            host.login_step(0x87, b'SessionType=Discovery\0')
    with Host(relay.url) as host:
        host.start_write(0, BLOCK)
        assert host.is_dropped()


def test_a_login_may_come_slowly(relay):
    with Host(relay.url) as host:
        keys = encode_keys(host.introduction())
        flags = rawiscsi.LOGIN | rawiscsi.IMMEDIATE, 0x87
        login = bytes(host.request(*flags, {8: host.isid}, keys))
        for at in range(0, len(login), 20):
            host.socket.sendall(login[at : at + 20])
            time.sleep(0.01)
        assert host.receive().word(36) == 0


def test_discovery_shows_the_relay_alone(tgtd, volume, relay):
    tgtd.add_target('other')
    listing = harness.run('iscsi-ls', 'iscsi://127.0.0.1:3260').stdout
    assert listing.split() == [
        f'Target:{volume.iqn}',
        'Portal:127.0.0.1:3260,1',
    ]


def test_discovery_never_becomes_a_session(relay):
    with Host(relay.url) as host:
        keys = host.introduction() | {'SessionType': 'Discovery'}
        host.login_step(0x04, encode_keys(keys))
        with contextlib.suppress(LoginRefused, ConnectionError):
            host.login_step(0x87, b'SessionType=Normal\0')
            host.start_write(0, BLOCK)
            assert host.receive().opcode == rawiscsi.REJECT
    assert not relay.events('login')


def test_a_sessions_own_discovery_shows_no_address(tap, volume, tmp_path):
    listing = (
        f'TargetName={volume.iqn}\0TargetAddress={volume.portal},1\0'
        f'TargetName=iqn.test:other\0TargetAddress={volume.portal},1\0'
    )

    def as_ping(pdu):
        """tgt takes no text in a normal session, but echoes a ping."""
        if pdu.opcode == rawiscsi.TEXT:
            pdu.header[0] = rawiscsi.NOP_OUT

    def as_text(pdu):
        if pdu.opcode == rawiscsi.NOP_IN:
            pdu.header[0] = rawiscsi.TEXT_RESPONSE
            return Pdu(pdu.header, listing.encode())

    with (
        passive_mode.relay(tap.url, tmp_path) as relay,
        Host(relay.url) as host,
    ):
        host.login()
        tap.on_request, tap.on_reply = as_ping, as_text
        reply = host.ask(rawiscsi.TEXT, FINAL, {20: NO_TAG}, b'SendTargets=\0')
        tap.on_reply = lambda pdu: None
        assert reply.data == f'TargetName={volume.iqn}\0'.encode()
        host.write(0, BLOCK)


def test_a_redirect_moves_the_relay_not_the_initiator(
    tgtd, volume, cipher, tmp_path
):
    (tmp_path / 'new').mkdir()
    (tmp_path / 'new' / 'disk.img').symlink_to(volume.path)
    allow = '--allow-redirect', '127.0.0.0/8'
    with (
        harness.Tgtd(tmp_path / 'new', '127.0.0.2:3263') as moved,
        passive_mode.relay(volume.url, tmp_path, *cipher, *allow) as relay,
    ):
        moved.add_target('disk', None)
        for name, value in [
            ('RedirectAddress', '127.0.0.2'),
            ('RedirectPort', 3263),
            ('RedirectReason', 'Temporary'),
        ]:
            tgtd.admin('target', 'update', tid=1, name=name, value=value)
        with Host(relay.url) as host:
            flags = rawiscsi.LOGIN | rawiscsi.IMMEDIATE, 0x87
            keys = encode_keys(host.introduction())
            reply = host.ask(*flags, {8: host.isid}, keys)
        assert (reply.word(36) >> 16, reply.data) == (0x0301, b'')
        harness.wait_for(
            lambda: relay.events('backend-restored'), 'the relay follows'
        )
        with Host(relay.url) as host:
            host.login().write(0, BLOCK)
    assert passive_mode.stored(volume, 0, 512) == passive_mode.ciphered(BLOCK)


def test_sessions_are_limited_and_idle_connections_give_way(relay):
    with contextlib.ExitStack() as stack:
        for _ in range(40):
            stack.enter_context(socket.create_connection(('127.0.0.1', 3260)))
        hosts = [stack.enter_context(Host(relay.url)).login()]
        hosts += [stack.enter_context(Host(relay.url)) for _ in range(15)]
        for number, host in enumerate(hosts[1:]):
            host.login().write(number, bytes([number]) * 512)
        assert hosts[1].read(14, 1) == bytes([14]) * 512
        assert refused(relay.url) == 0x0302

        isid = int.from_bytes(hosts[0].isid)
        stack.enter_context(Host(relay.url, isid)).login()
        assert hosts[0].is_dropped()
        assert len(relay.control('status')['sessions']) == 16


def test_a_logout_is_answered(relay):
    with Host(relay.url) as host:
        reply = host.login().ask(rawiscsi.LOGOUT | rawiscsi.IMMEDIATE, FINAL)
        assert reply.opcode == rawiscsi.LOGOUT_RESPONSE
        assert host.is_dropped()


def test_a_reservation_keeps_nobody_from_logging_in(relay):
    with Host(relay.url) as holder, Host(relay.url) as other:
        assert holder.login().run(b'\x16').sense == 0
        other.login().start_write(0, BLOCK)
        assert other.receive().header[3] == 0x18


def test_the_storage_goes_and_comes_back(tgtd, relay):
    with Host(relay.url) as host:
        host.login().write(0, BLOCK)
        tgtd.kill()
        assert host.is_dropped()
    assert refused(relay.url) == 0x0301
    tgtd.start()
    with Host(relay.url) as host:
        assert host.login().read(0, 1) == BLOCK


def test_another_volume_gets_no_command(tgtd, tap, volume, tmp_path):
    with (
        passive_mode.relay(tap.url, tmp_path) as relay,
        Host(relay.url) as host,
    ):
        tgtd.admin('logicalunit', 'update', tid=1, lun=1, params='scsi_sn=new')
        host.login_step(0x87, encode_keys(host.introduction()))
        host.start_write(0, BLOCK)
        harness.wait_for(
            lambda: 'different volume' in str(relay.events('backend-lost')),
            'the relay notices',
        )
        assert not tap.commands(rawiscsi.WRITE_10)
        relay.kill()


def test_another_volume_ends_the_open_sessions(tgtd, relay):
    with Host(relay.url) as host, Host(relay.url) as newcomer:
        host.login().write(0, BLOCK)
        tgtd.admin('logicalunit', 'update', tid=1, lun=1, params='scsi_sn=new')
        with contextlib.suppress(ConnectionError, LoginRefused):
            newcomer.login()
        assert host.is_dropped()
        relay.kill()


@pytest.mark.parametrize(('function', 'lun'), [(5, 2), (6, 1), (7, 1)])
def test_no_reset_reaches_other_luns(tap, tmp_path, function, lun):
    with (
        passive_mode.relay(tap.url, tmp_path) as relay,
        Host(relay.url) as host,
    ):
        task = rawiscsi.TASK | rawiscsi.IMMEDIATE
        own = host.login().ask(task, FINAL | 5, {20: NO_TAG})
        assert own.opcode == rawiscsi.TASK_RESPONSE
        host.lun = lun
        with pytest.raises(ConnectionError):
            host.ask(task, FINAL | function, {20: NO_TAG})
        assert 'other LUNs' in str(relay.events('logout'))


def test_a_stop_finishes_what_has_begun(relay, volume):
    with Host(relay.url) as host:
        cdb = rawiscsi.cdb_10(rawiscsi.WRITE_10, 0, 1)
        host.login().start(cdb, writes=512)
        r2t = host.receive()
        relay.process.signal(signal.SIGTERM)
        harness.wait_for(
            lambda: relay.control('status')['state'] == 'stopping', 'it stops'
        )
        host.start_write(1, BLOCK)
        fields = {16: r2t.tag, 20: r2t.word(20)}
        host.send(Pdu.make(rawiscsi.DATA_OUT, FINAL, fields, BLOCK))
        reply = host.receive()
        assert (reply.tag, reply.sense) == (r2t.tag, 0)
        with pytest.raises(ConnectionError):
            host.receive()
    assert relay.wait() == 0
    expected = passive_mode.ciphered(BLOCK) + bytes(512)
    assert passive_mode.stored(volume, 0, 1024) == expected


@pytest.mark.parametrize('fault', ['kill', 'stop', 'storage'])
def test_no_write_is_lost_or_overtaken(tgtd, relay, fault):
    with harness.Load(
        relay.url,
        verify=True,
        reconnect=True,
        depth=32,
        size='512:256k',
        span='8m',
    ) as load:
        for _ in range(2):
            load.wait_for_writes(100)
            if fault == 'storage':
                tgtd.restart()
                continue
            if fault == 'kill':
                relay.kill()
            else:
                assert relay.stop() == 0
                assert relay.events()[-1]['type'] == 'stopped'
            relay.start()
        load.wait_for_writes(100)
        report = load.finish()
    assert (report.errors, report.reconnects >= 2) == (0, True)


@pytest.mark.parametrize('fault', ['relay', 'initiator'])
def test_an_old_write_ends_before_a_new_session_writes(built, tmp_path, fault):
    with contextlib.ExitStack() as stack:
        stack.enter_context(harness.private_network())
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv('LD_PRELOAD', str(built / 'slow_storage.so'))
            tgtd = stack.enter_context(harness.Tgtd(tmp_path))
            volume = tgtd.add_target('disk')
        relay = stack.enter_context(passive_mode.relay(volume.url, tmp_path))
        old = stack.enter_context(Host(relay.url)).login()
        old.start_write(0, b'slow' * 128)
        harness.wait_for(
            lambda: any(passive_mode.stored(volume, 0, 512)),
            'the write begins',
        )
        if fault == 'relay':
            relay.kill()
            relay.start()
        else:
            old.close()
        # With another ISID, which does not tell the target to drop anything.
        stack.enter_context(Host(relay.url)).login().write(0, b'new!' * 128)
        assert passive_mode.stored(volume, 0, 517) == b'new!' * 128 + b'ended'
