"""A copy of an encrypted volume opens, in its source's chain and no other."""

import pytest

from cloudlab import layout
from storm.tests.cloud import users
from storm.tests.cloud.cinder import hosts


def assert_holds(user, volume, byte):
    with hosts.Attachment(user, volume) as disk:
        assert not disk.is_direct and disk.holds(byte)


def test_a_clone_gets_its_own_key(alice, kinds, secret, new_volume):
    with hosts.Attachment(alice, secret):
        clone = new_volume(kinds.chainable, source_volume_id=secret.id, size=2)
    assert_holds(alice, clone, 0x5A)
    source = alice.binding(secret)
    binding = alice.storm.bindings.wait_rotated(
        alice.binding(clone)['id'], layout.PATIENCE
    )
    assert binding['chain_id'] == source['chain_id']
    assert binding['key_ref'] != source['key_ref']
    assert binding['size'] > source['size']


@pytest.mark.thorough
def test_snapshots(alice, kinds, secret, snapshot, new_volume):
    with hosts.Attachment(alice, secret) as disk:
        taken = snapshot(secret)
        disk.write(1)
    copy = new_volume(kinds.chainable, snapshot_id=taken.id)
    hosts.act(alice, secret, 'revert', snapshot_id=taken.id)
    alice.wait_for_volume(secret)
    assert_holds(alice, copy, 0x5A)
    assert_holds(alice, secret, 0x5A)


@pytest.mark.thorough
def test_backups(alice, kinds, bound_volume, back_up, new_volume):
    volume = bound_volume
    with hosts.Attachment(alice, volume) as disk:
        disk.write(1)
        attached = back_up(volume, force=True)
        disk.write(2)
    real = hosts.real_connection(volume)
    detached = back_up(volume)
    assert hosts.real_connection(volume) == real

    hosts.restore(alice, attached, volume)
    alice.wait_for_volume(volume)
    assert_holds(alice, volume, 1)

    # Cinder makes this one of the default type, which is not chainable.
    stray = hosts.restore(alice, detached)
    reason = hosts.refusal(alice, stray, 'restore', 'error')
    alice.delete_volume(stray)
    assert 'needs a chainable type' in reason

    alice.delete_volume(volume)
    assert alice.binding(volume) is None
    assert not users.backing_file(volume).exists()
    assert not hosts.admits(real)
    made = new_volume(kinds.chainable, backup_id=detached.id)
    blank = new_volume(kinds.chainable)
    hosts.wait_available(alice.cinder.get_backup, attached)
    hosts.restore(alice, attached, blank)
    alice.wait_for_volume(blank)
    assert_holds(alice, made, 2)
    assert_holds(alice, blank, 1)


@pytest.mark.thorough
def test_plain_data_is_not_restored_into_a_chain(
    alice, secret, new_volume, back_up
):
    backup = back_up(new_volume('plain-small'))
    hosts.restore(alice, backup, secret)
    assert 'is not encrypted' in hosts.refusal(alice, secret, 'restore')
    hosts.wait_available(alice.cinder.get_backup, backup)
    assert_holds(alice, secret, 0x5A)


@pytest.mark.parametrize('source', ['volume', 'snapshot'])
@pytest.mark.thorough
def test_no_copy_into_another_type(
    alice, kinds, secret, snapshot, usage, source
):
    if source == 'volume':
        origin = {'source_volume_id': secret.id}
    else:
        origin = {'snapshot_id': snapshot(secret).id}
    before = usage()
    copy = alice.cinder.create_volume(
        size=1, volume_type=kinds.plain, **origin
    )
    reason = hosts.refusal(alice, copy, 'create', 'error')
    assert not users.backing_file(copy).exists()
    alice.delete_volume(copy)
    assert 'needs a chainable type' in reason
    users.wait_for(lambda: usage() == before, 'the quota to come back')


@pytest.mark.thorough
def test_groups(admin, alice, kinds, secret, cleanup):
    def create(path, action, **fields):
        answer = hosts.call(alice, 'POST', path, {action: fields})
        assert answer.ok, answer.text
        group = alice.cinder.get_group(answer.json()['group']['id'])
        hosts.wait_available(alice.cinder.get_group, group)
        return group

    def delete(group):
        alice.cinder.delete_group(group, delete_volumes=True)
        users.wait_for(
            lambda: not alice.cinder.find_group(group.id), 'no group'
        )

    def update(group, **change):
        hosts.call(alice, 'PUT', f'/groups/{group.id}', {'group': change})
        hosts.wait_available(alice.cinder.get_group, group)

    kind = admin.cinder.create_group_type(name=users.unique('group'))
    cleanup.callback(admin.cinder.delete_group_type, kind)
    group = create(
        '/groups', 'group', group_type=kind.id, volume_types=[kinds.chainable]
    )
    cleanup.callback(delete, group)
    update(group, add_volumes=secret.id)
    cleanup.callback(update, group, remove_volumes=secret.id)
    taken = alice.cinder.create_group_snapshot(group_id=group.id)
    hosts.wait_available(alice.cinder.get_group_snapshot, taken)
    cleanup.callback(
        users.wait_for,
        lambda: not alice.cinder.find_group_snapshot(taken.id),
        'the group snapshot to go',
    )
    cleanup.callback(alice.cinder.delete_group_snapshot, taken)

    copy = create(
        '/groups/action', 'create-from-src', group_snapshot_id=taken.id
    )
    try:
        (member,) = [
            v for v in alice.cinder.volumes() if v.group_id == copy.id
        ]
        assert_holds(alice, member, 0x5A)
    finally:
        delete(copy)
    assert alice.binding(member) is None
