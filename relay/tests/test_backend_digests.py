"""Digests between the relay and tgt."""

import random

import pytest
import rawiscsi
from rawiscsi import WRITE_10
from rawiscsi import Initiator

import harness

BOTH = {'HeaderDigest', 'DataDigest'}
DATA = random.Random(1).randbytes(4096)


@pytest.fixture
def volume(tgtd):
    return tgtd.add_target('disk', parameters=dict.fromkeys(BOTH, 'CRC32C'))


@pytest.fixture
def relay(tapped):
    return tapped('--backend-digests', 'both')


def test_a_load_with_both(volume, tmp_path):
    how = {'size': '512:1024k', 'ledger': tmp_path / 'ledger'}
    with (
        harness.Relay(volume.url, tmp_path, '--backend-digests=both') as relay,
        harness.Load(relay.url, depth=16, **how) as load,
    ):
        load.wait_for_writes(50)
        load.finish()
        assert not relay.events('backend-lost')
    assert harness.run_load(volume.url, seconds=0, **how).verified > 0


@pytest.mark.parametrize(
    ('options', 'used'),
    [
        ((), BOTH),  # tgt requires what it is set to, if that is offered.
        (('--backend-digests=none',), set()),
    ],
)
def test_what_is_agreed(tap, options, used):
    # The probe's replies have odd lengths, and sense data.
    harness.run_relay('--check', *options, tap.url)
    assert tap.digests == used


@pytest.mark.parametrize('which', ['header', 'data'])
def test_one_that_is_insisted_on(tgtd, refusal, which):
    key = f'{which.title()}Digest'
    [other] = BOTH - {key}
    able = tgtd.add_target('able', parameters={key: 'CRC32C'})
    unable = tgtd.add_target('unable', parameters={other: 'CRC32C'})
    check = '--check', f'--backend-digests={which}'
    harness.run_relay(*check, able.url)
    assert f'does not agree to {key}=CRC32C' in refusal(*check, unable.url)


def test_an_unknown_choice(volume, refusal):
    assert 'none, header, data or both' in refusal(
        '--backend-digests=all', volume.url, status=2
    )


def damage_once(is_wanted, part):
    def hook(pdu):
        if is_wanted(pdu) and not damaged:
            damaged.append(pdu)
            if part == 'header':
                pdu.header[36] ^= 0x08  # In a write, 2048 blocks further on.
            else:
                pdu.data = pdu.data[:-1] + bytes([pdu.data[-1] ^ 1])

    damaged = []
    return hook


@pytest.mark.parametrize('part', ['header', 'data'])
def test_a_damaged_read_is_read_again(tap, relay, session, part):
    session.write(0, DATA)
    tap.on_reply = damage_once(lambda pdu: pdu.data == DATA, part)
    assert session.read(0, 8) == DATA
    [lost] = relay.events('backend-lost')
    assert lost['reason'] == f"a PDU's {part} failed its digest"


@pytest.mark.parametrize('part', ['header', 'data'])
def test_a_damaged_write_is_written_again(volume, tap, session, part):
    tap.on_request = damage_once(lambda pdu: pdu.data == DATA, part)
    session.write(0, DATA)
    assert len(tap.commands(WRITE_10)) == 2
    assert volume.path.read_bytes().rstrip(b'\0') == DATA


def test_data_that_is_always_damaged_is_an_error(volume, tap, tmp_path):
    def damage(reply):
        if len(reply.data) == len(DATA):
            reply.data = DATA

    tap.on_reply = damage
    with (
        harness.Relay(tap.url, tmp_path, '--backend-timeout=1') as relay,
        Initiator(relay.url) as session,
    ):
        read = rawiscsi.cdb_10(rawiscsi.READ_10, 0, 8)
        result = session.login().run(read, len(DATA))
    assert (result.sense, result.data) == (0x0B0800, b'')
