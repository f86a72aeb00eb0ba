"""A volume that grows while it is served."""

import concurrent.futures
import os
import socket

import pytest
from rawiscsi import Initiator

import harness
from harness import MIB

TEST_UNIT_READY = bytes(6)
CAPACITY_CHANGED = 0x062A09
READ_CAPACITY_16 = 0x9E


def grow_as_cinder_does(tgtd, volume, size):
    """Its driver for tgt deletes the target by force, and makes it again."""
    tid = volume.tid
    os.truncate(volume.path, size)
    tgtd.admin('target', 'unbind', tid=tid, initiator_address='ALL')
    for line in tgtd.admin('connection', 'show', tid=tid).splitlines():
        if line.startswith('Session: '):
            tgtd.admin('connection', 'delete', tid=tid, sid=line[9:], cid=0)
    harness.wait_for(
        lambda: not tgtd.admin('connection', 'show', tid=tid), 'sessions end'
    )
    tgtd.admin('target', 'delete', tid=tid)
    tgtd.admin('target', 'new', tid=tid, targetname=volume.iqn)
    tgtd.admin('logicalunit', 'new', tid=tid, lun=1, backing_store=volume.path)
    tgtd.admin('target', 'bind', tid=tid, initiator_address='ALL')


def test_a_rescan_tells_every_initiator(tgtd, formatted, encrypt, tmp_path):
    with (
        harness.Relay(formatted.url, tmp_path, *encrypt) as relay,
        Initiator(relay.url) as first,
        Initiator(relay.url) as second,
    ):
        sessions = first.login(), second.login()
        assert relay.control('rescan')['size'] == 48 * MIB
        assert first.run(TEST_UNIT_READY).sense == 0

        tgtd.grow(formatted, 80 * MIB)
        assert relay.control('rescan') == {
            'ok': True,
            'size': 64 * MIB,
            'backend_size': 80 * MIB,
        }
        for session in sessions:
            assert session.run(TEST_UNIT_READY).sense == CAPACITY_CHANGED
        last = 64 * MIB // 512 - 1
        first.write(last, b'x' * 512)
        assert second.read(last, 1) == b'x' * 512
        assert [e['size'] for e in relay.events('resized')] == [64 * MIB]


def test_a_new_login_finds_growth_unasked(tgtd, volume, relay, session):
    os.truncate(volume.path, 80 * MIB)
    tgtd.restart()
    harness.wait_for(lambda: relay.events('resized'), 'the export grows')
    assert session.run(TEST_UNIT_READY).sense == CAPACITY_CHANGED


def test_a_load_rides_out_growth(tgtd, formatted, encrypt, tmp_path):
    with (
        harness.Relay(formatted.url, tmp_path, *encrypt) as relay,
        harness.Load(relay.url, verify=True, depth=16) as load,
    ):
        for size in 80, 96:
            load.wait_for_writes(50)
            assert relay.control('rescan')['size'] == (size - 32) * MIB
            grow_as_cinder_does(tgtd, formatted, size * MIB)
            assert relay.control('rescan')['size'] == (size - 16) * MIB
        load.wait_for_writes(50)
        report = load.finish()
    assert (report.errors, report.reconnects) == (0, 0)


def test_a_rescan_waits_for_every_leg_and_service(
    tgtd, formatted, encrypt, built, tmp_path
):
    copy = tgtd.add_target('copy')
    mirror = '--service', f'{built / "exercise.so"},copy={copy.url}'
    with harness.Relay(formatted.url, tmp_path, *encrypt, *mirror) as relay:
        tgtd.grow(formatted, 96 * MIB)
        assert relay.control('rescan')['size'] == 48 * MIB
        tgtd.grow(copy, 80 * MIB)
        assert relay.control('rescan')['size'] == 64 * MIB


def test_a_service_that_cannot_grow_is_named(tgtd, volume, built, tmp_path):
    service = '--service', built / 'minimal.so'
    with harness.Relay(volume.url, tmp_path, *service) as relay:
        assert relay.control('rescan')['ok']
        tgtd.grow(volume, 80 * MIB)
        assert relay.control('rescan') == {
            'ok': False,
            'error': 'minimal cannot grow while serving; restart the relay',
        }


def test_a_rescan_does_not_trust_a_size_read_before_it(tap, tmp_path):
    with (
        harness.Relay(tap.url, tmp_path) as relay,
        concurrent.futures.ThreadPoolExecutor() as pool,
    ):
        tap.hold_at(READ_CAPACITY_16)
        first = pool.submit(relay.control, 'rescan')
        tap.wait_until_held()
        with socket.socket(socket.AF_UNIX) as impatient:
            impatient.connect(str(relay.control_path))
            impatient.sendall(b'{"command": "rescan"}\n')
            assert relay.control('status')['ok']
        tap.flowing.set()
        assert first.result()['ok']
        assert len(tap.commands(READ_CAPACITY_16)) == 3


@pytest.mark.parametrize('away', [True, False])
def test_a_rescan_that_cannot_be_answered_now(tgtd, volume, tmp_path, away):
    options = ('--backend-timeout', 1) if away else ('--await-start',)
    with harness.Relay(volume.url, tmp_path, *options, ready=away) as relay:
        tgtd.kill()
        reply = relay.control('rescan')
        relay.kill()
    assert (reply['ok'], reply['retry']) == (False, True)
    assert ('cannot connect' if away else 'not serving') in reply['error']
