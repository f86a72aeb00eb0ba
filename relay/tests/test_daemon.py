"""The command line, the control socket and the events."""

import datetime
import json
import signal
import socket
import subprocess
import time

import pytest
from rawiscsi import Initiator
from rawiscsi import LoginRefused

import harness

URL = 'iscsi://127.0.0.1:3261/iqn.test:disk/1'


@pytest.mark.parametrize(
    ('arguments', 'status', 'cause'),
    [
        ([], 2, 'give one iscsi:// URL'),
        (['http://host/iqn/1'], 2, 'the URL must be iscsi://'),
        (['iscsi://host/iqn'], 2, 'the URL must be iscsi://'),
        (['iscsi://host/iqn/x'], 2, 'LUN must be a number'),
        (['iscsi://host:0/iqn/1'], 2, 'not from 1 to 65535'),
        (['iscsi://me%hush/hush@host/iqn/1'], 2, '--backend-secret-file'),
        (['--colour=hush', URL], 2, 'unknown option --colour'),
        ([URL, '--listen'], 2, '--listen needs a value'),
        (['--listen', '::1:3260', URL], 2, '--listen: "::1:3260" is not'),
        (['--listen', '3262', URL], 2, '"3262" is not HOST[:PORT]'),
        (['--mode', 'passive', '--serial', 'a', URL], 2, 'for active mode'),
        (['--mode', 'a\nb', URL], 2, 'unknown --mode "a?b"'),
        (['--force', URL], 2, '--force goes with --format'),
        (['--format', '--erase', URL], 2, 'only one of'),
        (['--import', URL, '--import', URL, URL], 2, 'only one of'),
        (['--export', URL, '--format', URL], 2, 'only one of'),
        (['--import', '/dev/sda', URL], 2, '--import: the URL must be'),
        (['--export', 'iscsi://me%hush@host/iqn/1', URL], 2, 'secret-file'),
        (['--resume-at', '4096', URL], 2, 'goes with --import or --export'),
        (['--import', URL, '--resume-at', '1G', URL], 2, 'number of bytes'),
        (['--import', URL, '--plain-secret-file', 'f', URL], 2, 'needs USER@'),
        (['--target-account-file', 'f', URL], 2, 'needs --accounts-file'),
        (['--await-start', URL], 2, 'needs --control'),
        (['--serial', 'a b', URL], 2, '--serial must be'),
        (['--backend-timeout', '-1', URL], 2, '1 to 86400'),
        (['--service', 'rot13', URL], 1, 'unknown service "rot13"'),
        (['--service', './none.so', URL], 1, 'cannot load the plugin'),
        (['--service', 'encrypt', URL], 1, 'key-file is required'),
        (['--service', 'encrypt,hush', URL], 1, 'is not KEY=VALUE'),
        (['--service', 'encrypt,key=hush', URL], 1, 'it takes key-file, '),
        (['--service', 'encrypt,discard=1', URL], 1, 'must be on|off'),
        (
            ['--service', 'encrypt,key-file=/a,,b', URL],
            1,
            'read /a,b: No such',
        ),
        (['--service', 'encrypt,key-file=/', URL], 1, 'Is a directory'),
        (['--service', 'encrypt,key-file=/dev/null', URL], 1, 'is empty'),
        (['--service', 'encrypt,key-file=/dev/zero', URL], 1, 'larger than'),
        (['--accounts-file', '/dev/null', URL], 1, 'holds no account'),
        (['--events', '/none/events', URL], 1, 'cannot open the events file'),
        (['--control', '/none/socket', URL], 1, 'cannot open the control'),
        (['--control', 'x' * 200, URL], 1, '1 to 107 bytes'),
    ],
)
def test_a_value_that_cannot_work(refusal, arguments, status, cause):
    with harness.private_network():
        line = refusal(*arguments, status=status)
    assert cause in line
    assert 'hush' not in line


def test_a_bad_account_is_named_by_its_line(refusal, tmp_path):
    accounts = tmp_path / 'accounts'
    accounts.write_text('alice hush\n\nbob\n')
    assert 'line 3: an account needs' in refusal(
        '--check', '--accounts-file', accounts, URL
    )


def test_a_second_relay_disturbs_the_first_in_nothing(relay, volume, refusal):
    assert 'Address already in use' in refusal(volume.url)
    assert 'Address already in use' in refusal(
        *('--listen', '127.0.0.1:3270', '--control', relay.control_path),
        volume.url,
    )
    harness.run_relay('--check', volume.url)
    assert relay.control('status')['legs'][0]['state'] == 'connected'
    assert not relay.events('backend-lost')


def test_a_dry_run_touches_nothing(relay, tap, encrypt, refusal, tmp_path):
    events = tmp_path / 'unwritten'
    same = '--dry-run', '--control', relay.control_path, '--events', events
    harness.run_relay(*same, *encrypt, tap.url)
    harness.run_relay(*same, *encrypt, '--format', tap.url)
    assert 'key-file is required' in refusal(
        *same, '--service', 'encrypt', tap.url
    )
    assert not tap.requests
    assert not events.exists()
    assert relay.control('status')['state'] == 'serving'


def test_a_dry_run_can_wait_for_its_keys(tmp_path):
    dry = '--dry-run', '--await-start', '--service', 'encrypt'
    with (
        harness.private_network(),
        harness.Relay(URL, tmp_path, *dry, ready=False) as relay,
    ):
        assert relay.control('start', keys={'encrypt': '00'})['ok']
        assert relay.wait() == 0


def test_the_control_socket_never_replaces_a_file(volume, refusal, key_file):
    before = key_file.read_bytes()
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(key_file.parent)
        assert 'in use' in refusal('--control', key_file.name, volume.url)
    assert key_file.read_bytes() == before


def test_secrets_can_come_over_the_control_socket(tgtd, key_file, tmp_path):
    volume = tgtd.add_target('disk', chap=('relay', 'back-end-secret'))
    secrets = {
        'backend_secret': 'back-end-secret',
        'keys': {'encrypt': key_file.read_bytes().hex()},
        'accounts': [{'name': 'host', 'secret': 'front-end-secret'}],
    }
    waiting = volume.url, tmp_path, '--await-start', '--service', 'encrypt'
    with harness.Relay(*waiting, '--format', ready=False) as relay:
        assert relay.control('start', **secrets) == {'ok': True}
        assert relay.wait() == 0

    with harness.Relay(*waiting, ready=False) as relay:
        assert relay.control_path.stat().st_mode & 0o777 == 0o600
        assert not relay.control('start', keys={'encrypt': 'xyz'})['ok']
        assert not relay.control('start', keys={'other': '00'})['ok']
        assert relay.control('status')['state'] == 'waiting'
        with pytest.raises(ConnectionRefusedError):
            Initiator(relay.url)

        assert relay.control('start', **secrets)['ok']
        relay.wait_ready()
        with Initiator(relay.url) as session:
            session.login(('host', 'front-end-secret')).write(0, b'x' * 512)
        assert 'already' in relay.control('start', **secrets)['error']
        shown = f'{relay.control("status")}{relay.events()}'
    shown += relay.process.output
    assert 'end-secret' not in shown
    assert key_file.read_text() not in shown


def test_status_counts_what_passed(relay, session, volume):
    began = time.monotonic()
    session.write(0, bytes(1024))
    session.read(0, 1)
    session.run(b'\x35')
    status = relay.control('status')
    assert (status['size'], status['block_size']) == (64 * harness.MIB, 512)
    assert status['legs'][0]['target'] == volume.iqn
    took = [status['counters'].pop(name) for name in ('read_us', 'write_us')]
    assert 0 < min(took) < sum(took) < (time.monotonic() - began) * 1e6
    assert status['counters'] == {
        'reads': 1,
        'writes': 1,
        'flushes': 1,
        'read_bytes': 512,
        'written_bytes': 1024,
        'errors': 0,
    }


@pytest.mark.parametrize(
    ('sent', 'errors'),
    [
        (b'{"command": "status"}\r\n{"command": "status"}', [None, None]),
        (b'{"command": "rescan"}\n{}', [None, 'unknown command ""']),
        (b'{"hush\n', ['the request is not a JSON object']),
        (b'[' * 9999 + b'\n', ['the request is not a JSON object']),
        (b'{"command": "x"}\n', ['unknown command "x"']),
        (b'{"command": "set-accounts"}\n', ['accounts must be a list']),
        (b' ' * 65537, ['the request is over 65536 bytes']),
    ],
    ids=range(7),
)
def test_every_request_gets_one_reply(relay, sent, errors):
    with socket.socket(socket.AF_UNIX) as client:
        client.connect(str(relay.control_path))
        client.sendall(sent)
        client.shutdown(socket.SHUT_WR)
        with client.makefile('rb') as lines:
            assert [json.loads(line).get('error') for line in lines] == errors


def test_events_are_numbered_and_can_be_rotated(relay):
    [ready] = relay.events()
    time = datetime.datetime.fromisoformat(ready.pop('time'))
    assert 0 <= time.timestamp() - ready.pop('epoch') / 1e6 < 600
    assert ready == {
        'sequence': 1,
        'service': 'relay',
        'type': 'ready',
        'severity': 'info',
        'size': 64 * harness.MIB,
        'block_size': 512,
    }
    relay.events_path.unlink()
    relay.process.signal(signal.SIGHUP)
    harness.wait_for(relay.events_path.exists, 'a new file')
    with Initiator(relay.url) as session:
        keys = f'InitiatorName="\xff\0TargetName={session.target}\0'
        session.login_step(0x87, keys.encode('latin-1'))
        [login] = relay.events()
    assert (login['sequence'], login['initiator']) == (2, '"\\xff')


def test_a_check_gives_the_size(formatted, encrypt, tmp_path):
    events = tmp_path / 'events'
    harness.run_relay('--check', '--events', events, *encrypt, formatted.url)
    event = json.loads(events.read_text())
    assert (event['type'], event['size']) == ('checked', 48 * harness.MIB)


def test_unread_standard_error_stalls_nothing(volume):
    url = volume.url.replace(volume.portal, '127.0.0.1:3260')
    command = harness.relay.program(), volume.url
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, pipesize=4096
    ) as relay:
        try:
            assert b'serving' in relay.stderr.readline()
            for _ in range(90):
                with Initiator(url) as mistaken, pytest.raises(LoginRefused):
                    mistaken.login_step(0x87, b'')
            with Initiator(url) as session:
                assert session.login().read(0, 1) == bytes(512)
        finally:
            relay.kill()


def test_ipv6(volume, tmp_path):
    with (
        harness.Relay(volume.url, tmp_path, listen='[::1]:3270') as first,
        harness.Relay(first.url, tmp_path) as second,
    ):
        assert harness.run_load(second.url, 0.2, verify=True).writes > 0
