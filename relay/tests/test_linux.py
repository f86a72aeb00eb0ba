"""The Linux initiator, with digests, CHAP, reservations and a hold."""

import concurrent.futures
import json
import pathlib
import socket
import time

import incidents
import pytest

import harness
from harness import guest

JOB = pathlib.Path(__file__).with_name('linux_job.py')
HOLD_JOB = JOB.with_name('linux_hold_job.py')


@pytest.fixture(scope='session', autouse=True)
def image():
    """Built first, since a private network has no way to Debian's archive."""
    guest.image()


def test_two_linux_sessions_share_a_disk_across_a_restart(
    formatted, encrypt, tmp_path
):
    (tmp_path / 'accounts').write_text('host the-hosts-secret\n')
    (tmp_path / 'own').write_text('relay the-relays-secret\n')
    with (
        concurrent.futures.ThreadPoolExecutor() as pool,
        harness.Relay(
            formatted.url,
            tmp_path,
            *encrypt,
            *('--accounts-file', tmp_path / 'accounts'),
            *('--target-account-file', tmp_path / 'own'),
            *('--reservations-file', tmp_path / 'reservations'),
        ) as relay,
    ):
        files = {'portal': guest.HOST_LOOPBACK, 'target': formatted.iqn}
        job = pool.submit(harness.run_in_guest, JOB.read_text(), files)
        # The guest flushes once it has reserved the disk.
        while not relay.control('status')['counters']['flushes']:
            assert not concurrent.futures.wait([job], 0.2).done, job.result()
        relay.kill()
        relay.start()
        assert 'All is as it should be.' in job.result()
    assert not relay.events('digest-error') + relay.events('io-error')


def attack(volume, directory, timeout, meanwhile=None):
    """Have a guest scramble its files under a hold. Return what it saw."""
    service = '--service', 'monitor,ransomware=hold'
    with (
        concurrent.futures.ThreadPoolExecutor() as pool,
        harness.Relay(volume.url, directory, *service) as relay,
        socket.create_server(('127.0.0.1', 0)) as server,
    ):
        files = {
            'portal': guest.HOST_LOOPBACK,
            'target': volume.iqn,
            'port': str(server.getsockname()[1]),
            'timeout': str(timeout),
        }
        job = pool.submit(harness.run_in_guest, HOLD_JOB.read_text(), files)
        while not (incident := incidents.status(relay)['incident']):
            assert not concurrent.futures.wait([job], 0.2).done, job.result()
        if meanwhile:
            meanwhile(relay, incident)
        server.settimeout(600)
        with server.accept()[0]:
            incidents.order(relay, 'release', incident)
        return json.loads(job.result().splitlines()[-1])


@pytest.mark.thorough
def test_a_hold_that_outlasts_one_time_out_is_only_a_pause(volume, tmp_path):
    def release_late(relay, incident):
        time.sleep(100)
        incidents.order(relay, 'release', incident)

    assert attack(volume, tmp_path, 30, release_late) == {
        'stored': True,
        'state': 'running',
        'writable': True,
        'damaged': 100,
    }


@pytest.mark.thorough
def test_a_hold_that_outlasts_the_retries_fails_the_writes(volume, tmp_path):
    seen = attack(volume, tmp_path, timeout=1)
    assert seen.pop('damaged') <= 30
    assert seen == {'stored': False, 'state': 'running', 'writable': False}
