"""StorM's own volume driver, against Cinder."""

import contextlib
import logging
from unittest import mock
import uuid

import pytest

from storm import client
from storm.drivers import errors
from storm.drivers.caller import Caller
from storm.tests.cloud import users
from storm.tests.cloud.cinder import hosts

GIB = 1 << 30
INITIATOR = 'iqn.2026-01.test:relay'


def caller(user):
    return Caller(
        token=user.sdk.session.get_token(),
        project_id=user.project_id,
        user_id=user.sdk.current_user_id,
    )


def test_a_binding_is_found_by_its_volumes_present_name(alice, bound_volume):
    name = users.unique('renamed')
    alice.cinder.update_volume(bound_volume.id, name=name)
    find = alice.storm.bindings.find_by_volume
    with pytest.raises(client.errors.NotFound):
        find(bound_volume.name)
    assert find(name)['volume_id'] == bound_volume.id


def test_find(driver, alice, bob, new_volume):
    name = users.unique('twin')
    first, plain = new_volume(name=name), new_volume('plain-small')
    found = driver.find(alice.project_id, name)
    assert (found.id, found.size, found.attached) == (first.id, GIB, False)
    for unknown in name.upper(), '', '../volumes', str(uuid.uuid4()):
        with pytest.raises(errors.NotFound):
            driver.find(alice.project_id, unknown)
    for theirs in name, first.id:
        with pytest.raises(errors.NotFound):
            driver.find(bob.project_id, theirs)
    with pytest.raises(errors.Refused, match='not chainable'):
        driver.find(alice.project_id, plain.id)
    with pytest.raises(errors.Refused, match='not chainable'):
        driver.connect(plain.id, str(uuid.uuid4()), INITIATOR)
    assert driver.find(alice.project_id, plain.id, plain=True).id == plain.id
    new_volume(name=name)
    with pytest.raises(errors.Refused, match='several volumes'):
        driver.find(alice.project_id, name)


def test_copies_outlive_their_volume(driver, alice, new_volume, back_up):
    volume, project = new_volume('plain-small'), alice.project_id
    assert driver.exists(project, volume.id)
    assert not driver.has_copies(project, volume.id)
    taken = alice.cinder.create_snapshot(volume_id=volume.id)
    assert driver.has_copies(project, volume.id)
    hosts.wait_available(alice.cinder.get_snapshot, taken)
    back_up(volume)
    alice.delete_volume(volume)
    assert not driver.exists(project, volume.id)
    assert driver.has_copies(project, volume.id)
    driver.disconnect(volume.id, str(uuid.uuid4()))
    driver.detach_plain(volume.id, str(uuid.uuid4()))


def test_create(driver, alice, bob, new_volume):
    model, project = new_volume('plain-small'), alice.project_id
    hosts.act(alice, model, 'os-set_bootable', bootable=True)
    hosts.act(alice, model, 'os-set_image_metadata', metadata={'hw_x': 'y'})

    def create(volume_type, user=alice):
        return driver.create(
            project,
            'copy',
            GIB + 1,
            like=model.id,
            chainable=True,
            caller=caller(user),
            volume_type=volume_type,
        )

    for kind, reason in ('plain', 'not chainable'), ('odd', 'no volume type'):
        with pytest.raises(errors.Refused, match=reason):
            create(kind)
    with pytest.raises(errors.Refused, match="volume's project"):
        create('chainable-small', bob)
    made = create('chainable-small')
    try:
        seen = alice.wait_for_volume(made)
        assert (seen.size, seen.is_bootable) == (2, True)
        assert seen.volume_image_metadata == {'hw_x': 'y'}
    finally:
        driver.delete(project, made.id, caller(alice))
    users.wait_for(lambda: not driver.exists(project, made.id), 'the delete')


def test_a_plain_claim(driver, alice, new_volume, caplog):
    volume = new_volume('plain-small')
    claim, rival = str(uuid.uuid4()), str(uuid.uuid4())
    caplog.set_level(logging.DEBUG)
    try:
        connection = driver.attach_plain(volume.id, claim, INITIATOR)
        assert driver.attach_plain(volume.id, claim, INITIATOR) == connection
        assert (
            connection.secret == hosts.real_connection(volume)['auth_password']
        )
        assert connection.exclusive and connection.secret not in caplog.text
        with pytest.raises(errors.Refused, match='attached'):
            driver.attach_plain(volume.id, rival, INITIATOR)
        driver.detach_plain(volume.id, rival)
        assert driver.find(alice.project_id, volume.id, plain=True).attached
    finally:
        driver.detach_plain(volume.id, claim)
    assert alice.cinder.get_volume(volume.id).status == 'available'


def test_cinders_own_encryption(driver, admin, alice, cleanup):
    kind = admin.cinder.create_type(
        name=users.unique('luks'), extra_specs={'storm_splice': '<is> True'}
    )
    cleanup.callback(admin.cinder.delete_type, kind)
    admin.cinder.create_type_encryption(
        kind,
        provider='luks',
        cipher='aes-xts-plain64',
        key_size=256,
        control_location='front-end',
    )
    volume = alice.create_volume(kind.name)
    cleanup.callback(alice.delete_volume, volume)
    with pytest.raises(errors.Refused, match='would see only ciphertext'):
        driver.find(alice.project_id, volume.id)


def take_snapshot(driver, user, volume):
    """Return the driver's name for a new snapshot, once that is complete."""
    which = user.project_id, volume.id, str(uuid.uuid4())
    assert driver.find_snapshot(*which) is None
    begun = {
        driver.take_snapshot(*which, contextlib.nullcontext).id
        for _ in range(2)
    }
    users.wait_for(lambda: driver.find_snapshot(*which).ready, 'a snapshot')
    assert begun == {driver.find_snapshot(*which).id}
    return which


def test_a_snapshot_is_the_tenants(driver, alice, bob, secret, usage, kinds):
    before, count = usage(), f'snapshots_{kinds.chainable}'
    which = take_snapshot(driver, alice, secret)
    (theirs,) = alice.cinder.snapshots(volume_id=secret.id)
    assert usage()[count] == (before[count][0] + 1, 0)
    with pytest.raises(errors.Refused, match="volume's project"):
        driver.restore_snapshot(*which, 'stolen', caller(bob))

    made = driver.restore_snapshot(*which, 'restored', caller(alice))
    alice.wait_for_volume(made)
    with hosts.Attachment(alice, made) as disk:
        assert not disk.is_direct and disk.holds(0x5A)
    alice.delete_volume(made)

    look = driver._snapshot
    outdated = [look(*which[1:]), mock.DEFAULT]
    for _ in range(2):
        driver.delete_snapshot(*which)
    # As for a thread that looked just before another one deleted it.
    with mock.patch.object(
        driver, '_snapshot', wraps=look, side_effect=outdated
    ):
        driver.delete_snapshot(*which)
    users.wait_for(lambda: usage() == before, 'the quota to come back')
    assert not alice.cinder.find_snapshot(theirs.id)
    with pytest.raises(errors.NotFound):
        driver.restore_snapshot(*which, 'late', caller(alice))


def test_a_snapshot_keeps_to_the_tenants_quota(
    driver, admin, bob, kinds, cleanup
):
    volume = bob.create_volume(kinds.chainable)
    cleanup.callback(bob.delete_volume, volume)
    path = f'/os-quota-sets/{bob.project_id}'
    cleanup.callback(hosts.call, admin, 'DELETE', path)
    hosts.call(admin, 'PUT', path, {'quota_set': {'snapshots': 0}})
    which = bob.project_id, volume.id, str(uuid.uuid4())
    driver.take_snapshot(*which, contextlib.nullcontext)
    with pytest.raises(errors.Refused, match='quotas may be used up'):
        users.wait_for(lambda: driver.find_snapshot(*which).ready, 'an error')
    driver.delete_snapshot(*which)
    users.wait_for(
        lambda: not driver.has_copies(*which[:2]), 'the snapshot to go'
    )
