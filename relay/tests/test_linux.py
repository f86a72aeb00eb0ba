"""The Linux initiator uses digests, mutual CHAP and reservations."""

import concurrent.futures
import pathlib

import pytest

import harness
from harness import guest

JOB = pathlib.Path(__file__).with_name('linux_job.py')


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
