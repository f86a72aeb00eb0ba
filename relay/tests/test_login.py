"""Logging in to the relay: negotiation, CHAP, discovery and limits."""

import base64
import contextlib
import hashlib

import pytest
import rawiscsi
from rawiscsi import Initiator
from rawiscsi import encode_keys

import harness

ALICE = 'alice', 'a secret of hers'
RELAY = 'relay', 'the-relays-secret'


@pytest.fixture
def guarded(volume, tmp_path):
    """A relay whose accounts were saved by a Windows editor."""
    accounts = tmp_path / 'accounts'
    accounts.write_bytes(
        b'\xef\xbb\xbf# hosts\r\nalice\ta secret of hers \r\n'
        b'\r\nbob bobs-secret-12\r\n'
    )
    arguments = '--accounts-file', accounts
    with harness.Relay(volume.url, tmp_path, *arguments) as relay:
        yield relay


@contextlib.contextmanager
def refused(status):
    with pytest.raises(rawiscsi.LoginRefused) as refusal:
        yield
    assert refusal.value.args == (status,)


def test_keys_are_negotiated(relay):
    with Initiator(relay.url) as initiator:
        initiator.login(
            MaxBurstLength='0x4000',
            FirstBurstLength=16777215,
            InitialR2T='No',
            ImmediateData='No',
            HeaderDigest='CRC32C,None',
            DataDigest='CRC32C',
            MaxConnections=8,
            ErrorRecoveryLevel=2,
            DefaultTime2Wait='soon',
            Colour='blue',
        )
    assert initiator.agreed == {
        'AuthMethod': 'None',
        'TargetPortalGroupTag': '1',
        'MaxRecvDataSegmentLength': '262144',
        'MaxBurstLength': '16384',
        'FirstBurstLength': '16384',
        'InitialR2T': 'No',
        'ImmediateData': 'No',
        'HeaderDigest': 'CRC32C',
        'DataDigest': 'CRC32C',
        'MaxConnections': '1',
        'ErrorRecoveryLevel': '0',
        'DefaultTime2Wait': 'Reject',
        'Colour': 'NotUnderstood',
    }


def test_keys_may_span_pdus_and_security_may_be_skipped(relay):
    with Initiator(relay.url) as initiator:
        keys = encode_keys(initiator.introduction())
        assert initiator.login_step(0x44, keys[:21]) == {}
        initiator.login_step(0x87, keys[21:])
        initiator.greet()
        assert initiator.read(0, 1) == bytes(512)


@pytest.mark.parametrize(
    ('keys', 'status'),
    [
        (b'InitiatorName=iqn.a\0TargetName=iqn.other\0', 0x0203),
        (b'InitiatorName=iqn.a\0', 0x0207),
        (b'InitiatorName=a\nb\0SessionType=Discovery\0', 0x0200),
        (b'InitiatorName=iqn.a\0SessionType=Other\0', 0x0209),
        (b'no equals sign\0', 0x0200),
    ],
)
def test_a_bad_introduction_is_refused(relay, keys, status):
    with Initiator(relay.url) as initiator:
        with refused(status):
            initiator.login_step(0x87, keys)
        assert initiator.is_dropped()
    assert len(relay.events('login-refused')) == 1


def test_another_request_gets_a_refusal_once_a_login_has_begun(relay):
    with Initiator(relay.url) as initiator, pytest.raises(ConnectionError):
        initiator.ping()
    with Initiator(relay.url) as initiator:
        initiator.login_step(0x00, encode_keys(initiator.introduction()))
        reply = initiator.ping()
        assert reply.opcode == rawiscsi.LOGIN_RESPONSE
        assert reply.word(36) >> 16 == 0x020B
        assert initiator.is_dropped()


def test_a_discovery_login_is_told_the_portal_group(relay):
    with Initiator(relay.url) as initiator:
        keys = {'InitiatorName': 'iqn.a', 'SessionType': 'Discovery'}
        initiator.login_step(0x87, encode_keys(keys))
    assert initiator.agreed['TargetPortalGroupTag'] == '1'


def test_discovery_lists_the_relay_and_not_the_back_end(guarded, volume):
    listing = harness.run('iscsi-ls', 'iscsi://127.0.0.1:3260').stdout
    assert listing.split() == [
        f'Target:{volume.iqn}',
        'Portal:127.0.0.1:3260,1',
    ]


def test_a_discovery_session_cannot_read(guarded):
    with Initiator(guarded.url) as initiator:
        keys = {'InitiatorName': 'iqn.a', 'SessionType': 'Discovery'}
        initiator.login_step(0x87, encode_keys(keys))
        with pytest.raises(ConnectionError):
            initiator.read(0, 1)


@pytest.mark.parametrize(
    ('offer', 'chosen'),
    [('5', '5'), ('6', '6'), ('99,7,5', '7'), ('8,7,6,5', '8')],
)
def test_chap_takes_the_first_algorithm_it_knows(guarded, offer, chosen):
    with Initiator(guarded.url) as initiator:
        initiator.login(ALICE, offer)
        assert initiator.agreed['CHAP_A'] == chosen
        assert initiator.read(0, 1) == bytes(512)
        [session] = guarded.control('status')['sessions']
    assert session['account'] == 'alice'


def test_chap_with_libiscsi(guarded):
    url = guarded.url.replace('//', '//bob%bobs-secret-12@')
    assert 'Vendor:StorM' in harness.run('iscsi-inq', url).stdout


def test_a_chap_response_may_be_base64(guarded):
    with Initiator(guarded.url) as initiator:
        hello = initiator.introduction() | {'AuthMethod': 'CHAP'}
        initiator.login_step(0x00, encode_keys(hello))
        initiator.login_step(0x00, b'CHAP_A=5\0')
        keys = initiator.chap_response(*ALICE)
        digest = bytes.fromhex(keys['CHAP_R'][2:])
        keys['CHAP_R'] = '0b' + base64.b64encode(digest).decode()
        initiator.login_step(0x83, encode_keys(keys))
        initiator.greet()
        assert initiator.read(0, 1) == bytes(512)


@pytest.mark.parametrize('account', [('alice', 'wrong'), ('eve', ALICE[1])])
def test_a_wrong_account_is_refused(guarded, account):
    with Initiator(guarded.url) as initiator, refused(0x0201):
        initiator.login(account)
    [event] = guarded.events('login-refused')
    assert event['reason'] == 'wrong CHAP name or secret'
    assert ALICE[1] not in guarded.process.output + str(guarded.events())


@pytest.mark.parametrize(
    'steps',
    [
        [(0x87, {})],
        [(0x83, {})],
        [(0x81, {'AuthMethod': 'None'})],
        [(0x81, {'AuthMethod': 'CHAP'}), (0x87, {})],
        [(0x81, {'AuthMethod': 'CHAP'}), (0x81, {'CHAP_A': 5}), (0x83, {})],
    ],
)
def test_chap_cannot_be_skipped(guarded, steps):
    with Initiator(guarded.url) as initiator:
        with pytest.raises(rawiscsi.LoginRefused):
            for flags, keys in steps:
                keys = initiator.introduction() | keys
                initiator.login_step(flags, encode_keys(keys))
        assert initiator.is_dropped()
    assert not guarded.events('login')


@pytest.fixture
def mutual(volume, tmp_path):
    (tmp_path / 'accounts').write_text(f'alice {ALICE[1]}\ntwin {RELAY[1]}\n')
    (tmp_path / 'own').write_text(' '.join(RELAY))
    with harness.Relay(
        volume.url,
        tmp_path,
        *('--accounts-file', tmp_path / 'accounts'),
        *('--target-account-file', tmp_path / 'own'),
    ) as relay:
        yield relay


def challenge_back(url, account, challenge, algorithm=5):
    """Answer the relay's challenge and set one; None sends its own back."""
    with Initiator(url) as initiator:
        hello = initiator.introduction() | {'AuthMethod': 'CHAP'}
        initiator.login_step(0x00, encode_keys(hello))
        theirs = initiator.login_step(0x00, encode_keys({'CHAP_A': algorithm}))
        keys = initiator.chap_response(*account) | {
            'CHAP_I': 7,
            'CHAP_C': challenge or theirs['CHAP_C'],
        }
        return initiator.login_step(0x81, encode_keys(keys))


def test_the_relay_proves_itself_over_a_whole_long_challenge(mutual):
    challenge = bytes(range(256)) * 4
    for number, name in rawiscsi.HASHES.items():
        keys = challenge_back(
            mutual.url, ALICE, f'0x{challenge.hex()}', number
        )
        digest = hashlib.new(name, b'\x07' + RELAY[1].encode() + challenge)
        assert keys == {'CHAP_N': 'relay', 'CHAP_R': f'0x{digest.hexdigest()}'}
    with Initiator(mutual.url) as one_way:
        assert one_way.login(ALICE).read(0, 1) == bytes(512)


def test_mutual_chap_with_libiscsi(mutual):
    def inquire(secret):
        url = mutual.url.replace('//', f'//alice%{ALICE[1]}@')
        url += f'?target_user=relay&target_password={secret}'
        return harness.run('iscsi-inq', url, check=False).stdout

    assert 'Vendor:StorM' in inquire(RELAY[1])
    assert 'Vendor:StorM' not in inquire('another-secret')


def test_the_relay_is_no_oracle_for_its_secret(mutual):
    fresh = '0x' + 'ab' * 16
    for account, challenge, reason in [
        (ALICE, None, "the relay's own"),
        (ALICE, '0xzz', 'malformed'),
        (('alice', 'wrong'), fresh, 'wrong CHAP name or secret'),
        (('twin', RELAY[1]), fresh, 'the same secret as the target'),
    ]:
        with refused(0x0201):
            challenge_back(mutual.url, account, challenge)
        assert reason in mutual.events('login-refused')[-1]['reason']
    assert RELAY[1] not in mutual.process.output + str(mutual.events())


def test_a_missing_chap_key_is_told_from_a_wrong_secret(mutual):
    for missing in 'CHAP_A', 'CHAP_N', 'CHAP_R', 'CHAP_I', 'CHAP_C':
        with Initiator(mutual.url) as initiator, refused(0x0207):
            hello = initiator.introduction() | {'AuthMethod': 'CHAP'}
            initiator.login_step(0x00, encode_keys(hello))
            initiator.login_step(0x00, b'CHAP_A=5\0' * (missing != 'CHAP_A'))
            keys = initiator.chap_response(*ALICE)
            keys |= {'CHAP_I': 7, 'CHAP_C': '0x' + 'ab' * 16}
            del keys[missing]
            initiator.login_step(0x81, encode_keys(keys))
        assert missing in mutual.events('login-refused')[-1]['reason']


def test_mutual_chap_needs_an_account_for_the_relay(guarded):
    with refused(0x0201):
        challenge_back(guarded.url, ALICE, '0x' + 'ab' * 16)


def test_changing_accounts_drops_only_those_that_changed(guarded):
    with Initiator(guarded.url) as alice, Initiator(guarded.url) as bob:
        alice.login(ALICE)
        bob.login(('bob', 'bobs-secret-12'))
        accounts = [
            {'name': 'alice', 'secret': ALICE[1]},
            {'name': 'bob', 'secret': 'a new secret'},
        ]
        assert guarded.control('set-accounts', accounts=accounts)['ok']
        assert bob.is_dropped()
        assert alice.read(0, 1) == bytes(512)

        assert guarded.control('set-accounts', accounts=[])['ok']
        assert alice.is_dropped()
    with Initiator(guarded.url) as alice, refused(0x0201):
        alice.login(ALICE)


def test_sessions_are_limited_but_a_new_login_replaces_its_own(relay):
    with contextlib.ExitStack() as stack:

        def connect(isid):
            return stack.enter_context(Initiator(relay.url, isid)).login()

        first, *_ = [connect(isid) for isid in range(1, 17)]
        with refused(0x0302):
            connect(17)
        assert connect(1).read(0, 1) == bytes(512)
        assert first.is_dropped()


def test_idle_connections_cannot_lock_an_initiator_out(relay):
    with contextlib.ExitStack() as stack:
        idle = [stack.enter_context(Initiator(relay.url)) for _ in range(100)]
        assert idle[0].is_dropped()
        assert idle[-1].login().read(0, 1) == bytes(512)


def test_refusals_do_not_flood_the_events(relay):
    for _ in range(150):
        with Initiator(relay.url) as initiator, refused(0x0207):
            initiator.login_step(0x87, b'')
    # The window may have turned once along the way.
    throttled = relay.events('throttled')
    assert len(relay.events('login-refused')) == (100 if throttled else 150)
    assert all(e['dropped_type'] == 'login-refused' for e in throttled)


def test_logout_is_answered(session):
    reply = session.ask(rawiscsi.LOGOUT, rawiscsi.FINAL)
    assert (reply.opcode, reply.header[2]) == (rawiscsi.LOGOUT_RESPONSE, 0)
    assert session.is_dropped()


def test_a_logout_that_cannot_be_done_leaves_the_session(session):
    other_connection = {20: (9).to_bytes(2)}
    assert session.ask(rawiscsi.LOGOUT, 0x81, other_connection).header[2] == 1
    assert session.ask(rawiscsi.LOGOUT, 0x82).header[2] == 2
    assert session.read(0, 1) == bytes(512)


def test_text_may_span_pdus_and_declare_a_segment_length(session):
    keys = b'SendTargets=\0MaxRecvDataSegmentLength=512\0'
    first = session.ask(rawiscsi.TEXT, 0x40, {20: rawiscsi.NO_TAG}, keys[:7])
    assert (first.header[1], first.data) == (0, b'')
    rest = {16: first.tag, 20: first.word(20)}
    reply = session.ask(rawiscsi.TEXT, 0x80, rest, keys[7:])
    assert reply.keys['TargetName'] == session.target

    keys = b'MaxRecvDataSegmentLength=0\0'
    reply = session.ask(rawiscsi.TEXT, 0x80, {20: rawiscsi.NO_TAG}, keys)
    assert reply.keys == {'MaxRecvDataSegmentLength': 'Reject'}
    assert len(session.ping(bytes(600)).data) == 512


def test_text_takes_effect_only_if_its_exchange_ends_well(session):
    short = b'MaxRecvDataSegmentLength=512\0'
    new = {20: rawiscsi.NO_TAG}
    too_long = short + b'X-unknown=1\0' * 50
    reply = session.ask(rawiscsi.TEXT, 0x80, new, too_long)
    assert reply.opcode == rawiscsi.REJECT
    session.ask(rawiscsi.TEXT, 0x00, new, short)
    session.ask(rawiscsi.TEXT, 0x80, new)  # This abandons the one before.
    assert len(session.ping(bytes(600)).data) == 600

    first = session.ask(rawiscsi.TEXT, 0x00, new, short)
    assert first.header[8:10] == session.lun.to_bytes(2)
    assert len(session.ping(bytes(600)).data) == 600
    session.ask(rawiscsi.TEXT, 0x80, {16: first.tag, 20: first.word(20)})
    assert len(session.ping(bytes(600)).data) == 512


def test_an_alias_may_be_declared_after_the_login(session):
    keys = b'InitiatorAlias=web server\0Colour=blue\0'
    reply = session.ask(rawiscsi.TEXT, 0x80, {20: rawiscsi.NO_TAG}, keys)
    assert reply.keys == {'Colour': 'NotUnderstood'}


def test_discovery_and_data_over_ipv6(volume, tmp_path):
    with (
        harness.Relay(volume.url, tmp_path, listen='[::1]:3260') as relay,
        Initiator(relay.url) as session,
    ):
        listing = harness.run('iscsi-ls', 'iscsi://[::1]:3260').stdout
        assert 'Portal:[::1]:3260,1' in listing
        session.login().write(0, b'6' * 512)
        assert session.read(0, 1) == b'6' * 512
