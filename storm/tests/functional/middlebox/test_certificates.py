"""Certificates are replaced while the box runs, and I/O never notices."""

import contextlib
import datetime
import shutil

import pytest

import harness
from storm.pki import authority
from storm.rpc import box_client
from storm.tests.functional.middlebox import support


def issuer(middlebox, **lifetime):
    directory = middlebox.directory / 'pki'
    return authority.Authority(directory, datetime.timedelta(**lifetime))


def renew(middlebox, pki):
    middlebox.client.renew(middlebox.endpoint, pki.issue_box('box'))


def days_left(middlebox):
    now = datetime.datetime.now(datetime.UTC)
    left = middlebox.status().certificate_expiry - now
    return round(left / datetime.timedelta(days=1))


def has_expired(middlebox):
    try:
        middlebox.status()
    except box_client.CertificateExpired:
        return True
    return False


def test_io_goes_on_through_expiry_and_renewal(middlebox, served, target):
    relays = middlebox.relays()
    brief = issuer(middlebox, seconds=2)
    # Its own certificate lapses as soon, and it must renew that by itself.
    conductor = box_client.BoxClient(brief)
    with harness.Load(support.url(target), verify=True, rate=2000) as load:
        renew(middlebox, brief)
        harness.wait_for(lambda: has_expired(middlebox), 'the expiry')
        load.wait_for_writes()
        identity = middlebox.authority.issue_box('box')

        def renewed():
            # On a busy machine, even a new one may lapse during the call.
            with contextlib.suppress(box_client.BoxError):
                conductor.renew(middlebox.endpoint, identity)
                return True

        harness.wait_for(renewed, 'the renewal')
        assert days_left(middlebox) == 30
        load.wait_for_writes()
        assert load.finish().reconnects == 0
    assert middlebox.relays() == relays


def test_a_renewed_identity_outlives_a_reboot_but_not_new_boot_data(middlebox):
    renew(middlebox, issuer(middlebox, days=7))
    middlebox.reboot()
    assert days_left(middlebox) == 7
    middlebox.provision(issuer(middlebox, days=3).issue_box('box'))
    middlebox.reboot()
    assert days_left(middlebox) == 3


def test_a_box_that_was_off_past_its_expiry_enrols_again(middlebox):
    middlebox.provision(issuer(middlebox, hours=-1).issue_box('box'))
    middlebox.reboot()
    assert has_expired(middlebox)
    renew(middlebox, middlebox.authority)
    assert days_left(middlebox) == 30


def test_a_conductor_with_a_copy_of_the_authority_and_a_later_clock_is_heard(
    middlebox, tmp_path, monkeypatch
):
    copy = shutil.copytree(middlebox.directory / 'pki', tmp_path / 'copy')
    later = authority._now() + datetime.timedelta(days=90)
    monkeypatch.setattr(authority, '_now', lambda: later)
    client = box_client.BoxClient(authority.Authority(copy))
    assert client.status(middlebox.endpoint).generation == 0


def test_an_identity_that_would_lock_conductors_out_is_refused(
    middlebox, tmp_path
):
    good = middlebox.authority.issue_box('box')
    for identity in (
        middlebox.authority.issue_box('another'),
        authority.Authority(tmp_path / 'other').issue_box('box'),
        good[: good.index('-----BEGIN PRIVATE')],
        '',
    ):
        with pytest.raises(box_client.BoxError, match="not this box's"):
            middlebox.client.renew(middlebox.endpoint, identity)
    middlebox.reboot()
    assert days_left(middlebox) == 30
