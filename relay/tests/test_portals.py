"""Finding storage: the forms of a portal, and redirects."""

import contextlib
import dataclasses
import os

import pytest
import rawiscsi
from rawiscsi import Initiator

import harness
from harness import MIB

ALLOW = '--allow-redirect', '127.0.0.8/30'


@pytest.fixture
def host(tgtd, volume, tmp_path):
    """Start another tgtd, whose target has the name and file of *volume*."""

    def start(portal, is_shared=True):
        directory = tmp_path / portal
        directory.mkdir()
        if is_shared:
            os.link(volume.path, directory / volume.path.name)
        daemon = stack.enter_context(harness.Tgtd(directory, portal))
        daemon.add_target('disk')
        return daemon

    with contextlib.ExitStack() as stack:
        yield start


def redirect(daemon, address, reason='Temporary'):
    settings = {'Address': address, 'Port': 3261, 'Reason': reason}
    for name, value in settings.items():
        daemon.admin(
            'target', 'update', tid=1, name=f'Redirect{name}', value=value
        )


def has_session(daemon):
    return 'Initiator:' in daemon.admin('target', 'show')


@pytest.mark.parametrize(
    ('portal', 'spellings'),
    [
        ('[::1]:3260', ['[::1]', '[::1],1', '[0:0::1]:3260,1']),
        ('127.0.0.1:3260', ['127.0.0.1,1', 'localhost', 'LocalHost:3260,1']),
    ],
)
def test_each_form_reaches_the_target(host, portal, spellings):
    [target] = host(portal).targets
    for spelling in spellings:
        url = dataclasses.replace(target, portal=spelling).url
        harness.run_relay('--check', url)


@pytest.mark.parametrize(
    ('address', 'allowed'),
    [('127.0.0.9', '127.0.0.8/30'), ('[::1]', '::1')],
)
def test_initiators_never_learn_where_a_redirect_led(
    tgtd, volume, host, tmp_path, address, allowed
):
    real = host(f'{address}:3261')
    redirect(tgtd, address)
    options = '--allow-redirect=10.0.0.0/8', f'--allow-redirect={allowed}'
    with (
        harness.Relay(volume.url, tmp_path, *options) as relay,
        Initiator(relay.url) as session,
    ):
        session.login().write(0, b'x' * 512)
        assert has_session(real) and not has_session(tgtd)
        listed = harness.run('iscsi-ls', 'iscsi://127.0.0.1').stdout
    assert listed == f'Target:{volume.iqn} Portal:127.0.0.1:3260,1\n'
    assert 'TargetAddress' not in session.agreed


@pytest.mark.parametrize('reason', ['Temporary', 'Permanent'])
def test_only_a_permanent_redirect_is_remembered(
    tgtd, tap, host, tmp_path, reason
):
    def log_in_again():
        count = len(relay.events('backend-restored'))
        real.admin('connection', 'delete', tid=1, sid=1, cid=0)
        harness.wait_for(
            lambda: relay.events('backend-restored')[count:], 'a new login'
        )

    real = host('127.0.0.9:3261')
    redirect(tgtd, '127.0.0.9', reason)
    with harness.Relay(tap.url, tmp_path, *ALLOW) as relay:
        log_in_again()
        assert len(tap.requests) == (1 if reason == 'Permanent' else 2)


@pytest.mark.parametrize('reason', ['Temporary', 'Permanent'])
def test_a_load_follows_a_failover(tgtd, volume, host, tmp_path, reason):
    first, second = host('127.0.0.9:3261'), host('127.0.0.10:3261')
    redirect(tgtd, '127.0.0.9', reason)
    with (
        harness.Relay(volume.url, tmp_path, *ALLOW) as relay,
        harness.Load(relay.url, verify=True) as load,
    ):
        load.wait_for_writes(20)
        first.kill()
        redirect(tgtd, '127.0.0.10', reason)
        load.wait_for_writes(20)
        report = load.finish()
        assert has_session(second)
    assert (report.errors, report.reconnects) == (0, 0)


def test_a_redirect_outside_the_list_is_refused(tgtd, volume, refusal):
    redirect(tgtd, '127.0.0.12')
    for options in (), ALLOW, ('--allow-redirect', '::/0'):
        assert '127.0.0.12:3261, which no --allow-redirect covers' in refusal(
            *options, volume.url
        )


def test_redirects_in_a_circle_end(tgtd, tap, refusal):
    def send_back(reply):
        reply.data = b'TargetAddress=localhost:3262,1\0'

    redirect(tgtd, '127.0.0.9')
    tap.on_reply = send_back
    line = refusal('--allow-redirect', '127.0.0.1', tap.url)
    assert 'redirected more than 4 times' in line
    assert len(tap.requests) == 5


@pytest.mark.parametrize(
    ('keys', 'cause'),
    [({}, 'to no address'), ({'TargetAddress': 'a b'}, 'is not HOST')],
)
def test_a_malformed_redirect(tgtd, tap, refusal, keys, cause):
    redirect(tgtd, '127.0.0.9')
    data = rawiscsi.encode_keys(keys)
    tap.on_reply = lambda reply: rawiscsi.Pdu(reply.header, data)
    assert cause in refusal(*ALLOW, tap.url)


@pytest.mark.parametrize('network', ['localhost', '127.0.0.1/33', '::1/', ''])
def test_a_malformed_network(refusal, network):
    line = refusal(
        '--allow-redirect', network, 'iscsi://127.0.0.1/iqn.a/1', status=2
    )
    assert 'is not ADDRESS[/PREFIX]' in line


def test_two_hosts_with_the_same_made_up_identifiers(volume, host, refusal):
    [twin] = host('127.0.0.9:3261', is_shared=False).targets
    assert 'the same LUN' in refusal('--import', twin.url, volume.url)
    with twin.path.open('r+b') as file:
        file.write(b'data' * MIB)
    harness.run_relay('--import', twin.url, volume.url)
    assert volume.path.read_bytes() == twin.path.read_bytes()


def test_other_names_tell_two_hosts_apart(volume, tmp_path):
    with harness.Tgtd(tmp_path, '127.0.0.9:3261') as daemon:
        other = daemon.add_target('other')
        harness.run_relay('--import', other.url, volume.url)
