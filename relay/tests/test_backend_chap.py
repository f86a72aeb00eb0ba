"""Mutual CHAP towards storage, and the secrets of further legs."""

import pytest
import rawiscsi
from rawiscsi import Initiator
import tap as tapping

import harness

OURS = 'relay', 'back-end-secret'
THEIRS = 'array', 'the-arrays-secret'


@pytest.fixture
def volume(tgtd):
    return tgtd.add_target('disk', chap=OURS, own_chap=THEIRS)


@pytest.fixture
def secret(tmp_path):
    path = tmp_path / 'secret'
    path.write_text(OURS[1])
    return '--backend-secret-file', path


@pytest.fixture
def expecting(secret, tmp_path):
    """The arguments that check a volume which must prove an account."""

    def arguments(name, theirs):
        path = tmp_path / 'account'
        path.write_text(f'{name} {theirs}\n')
        return '--check', *secret, '--backend-account-file', path

    return arguments


def test_the_target_must_prove_its_account(volume, expecting, refusal):
    harness.run_relay(*expecting(*THEIRS), volume.url)
    for wrong in ('other', THEIRS[1]), (THEIRS[0], 'not-its-secret'):
        line = refusal(*expecting(*wrong), volume.url)
        assert 'the target has the wrong name or secret' in line
        assert wrong[1] not in line


def test_what_cannot_be_mutual_is_refused(tgtd, volume, expecting, refusal):
    one_way = tgtd.add_target('one-way', chap=OURS).url
    anonymous = tgtd.add_target('open').url
    named = anonymous.replace('//', '//relay@')
    assert 'not set up for mutual' in refusal(*expecting(*THEIRS), one_way)
    assert 'mutual CHAP' in refusal(*expecting(*THEIRS), named)
    assert 'a different secret' in refusal(*expecting(*OURS), volume.url)
    assert 'needs USER@' in refusal(*expecting(*THEIRS)[3:], anonymous)


@pytest.mark.parametrize('trick', ['skip', 'omit', 'reflect'])
def test_an_impostor_gets_no_command(tap, expecting, refusal, trick):
    def cheat(reply):
        asked = tap.requests[-1].keys
        if trick == 'skip':
            reply.header[1], reply.data = 0x81, b'AuthMethod=None\0'
        elif 'CHAP_R' in reply.keys:
            mirrored = {key: asked[key] for key in ('CHAP_I', 'CHAP_C')}
            keys = {'CHAP_A': 5, **mirrored} if trick == 'reflect' else {}
            reply.data = rawiscsi.encode_keys(keys)

    tap.on_reply = cheat
    assert 'mutual CHAP failed' in refusal(*expecting(*THEIRS), tap.url)
    assert {pdu.opcode for pdu in tap.requests} == {rawiscsi.LOGIN}
    assert sum('CHAP_R' in pdu.keys for pdu in tap.requests) <= 1


def test_secrets_over_the_control_socket(tgtd, volume, built, tmp_path):
    copy = tgtd.add_target('copy', chap=('mirror', 'the-mirrors-secret'))
    mirror = '--service', f'{built / "exercise.so"},copy={copy.url}'
    with (
        tapping.Tap(volume) as tap,
        harness.Relay(
            tap.url, tmp_path, *mirror, '--await-start', ready=False
        ) as relay,
    ):
        assert relay.control(
            'start',
            backend_secret=OURS[1],
            backend_account={'name': THEIRS[0], 'secret': THEIRS[1]},
            leg_secrets=[{'name': 'mirror', 'secret': copy.chap[1]}],
        )['ok']
        relay.wait_ready()
        with Initiator(relay.url) as session:
            session.login().write(0, b'x' * 512)
    assert 'CHAP_C' in tap.requests[2].keys
    assert copy.path.read_bytes()[:512] == b'x' * 512


def test_a_further_legs_secret(tgtd, volume, built, secret, refusal, tmp_path):
    def mirror(target):
        service = f'{built / "exercise.so"},copy={target.url}'
        return '--check', *secret, '--service', service, volume.url

    alike = tgtd.add_target('alike', chap=OURS)
    other = tgtd.add_target('other', chap=('mirror', 'the-mirrors-secret'))
    listed = '--leg-secrets-file', tmp_path / 'legs'
    listed[1].write_text(' '.join(other.chap))
    harness.run_relay(*listed, *mirror(other))
    harness.run_relay(*mirror(alike))
    assert 'that of relay in --leg-secrets' in refusal(*listed, *mirror(alike))
