"""Copies and witnesses, made by the driver and guarded by the wrapper."""

import uuid

import pytest

from storm.drivers import errors
from storm.drivers.volume import MemberSpec
from storm.drivers.volume import MemberState
from storm.tests.cloud import users
from storm.tests.cloud.cinder import hosts

pytestmark = pytest.mark.thorough

INITIATOR = 'iqn.2026-01.test:relay'
GUARDED = 'copy or witness'


@pytest.fixture
def make(driver, alice, cleanup):
    """Make members for no binding, which go with the test."""

    def delete(tag):
        driver.delete_member(tag)
        users.wait_for(lambda: not driver.find_member(tag), 'a member to go')

    def create(original, **fields):
        spec = MemberSpec(
            tag=str(uuid.uuid4()),
            project_id=alice.project_id,
            original_id=original.id,
            role='copy',
            **fields,
        )

        def made():
            member = driver.make_member(spec)
            return member.state is not MemberState.CREATING and member

        cleanup.callback(delete, spec.tag)
        return users.wait_for(made, 'a member')

    return create


def info(connection):
    return {
        'target_portal': f'{connection.host}:{connection.port}',
        'target_iqn': connection.iqn,
        'target_lun': connection.lun,
        'auth_username': connection.username,
        'auth_password': connection.secret,
    }


def test_members_go_apart_or_beside_where_they_can(
    driver, alice, bob, new_volume, make
):
    original = new_volume()
    used = [driver.backend_of(original.id)]
    for _ in range(2):
        used.append(make(original, apart_from=used).backend)
    assert len(set(used)) == 3
    assert make(original, apart_from=used + used[::2]).backend == used[1]
    assert make(original, size=1, beside=used[2]).backend == used[2]
    assert len(driver.list_members(alice.project_id, original.id)) == 4
    assert not driver.list_members(bob.project_id, original.id)


def test_a_back_end_that_takes_no_member_is_passed_over(
    driver, new_volume, make, monkeypatch
):
    places = [('beside', ['no@such#pool']), ('anywhere', [])]
    monkeypatch.setattr(
        driver, '_placements', lambda _, __, tried: iter(places[bool(tried) :])
    )
    assert make(new_volume()).state is MemberState.READY


def test_a_member_is_charged_to_the_project(
    admin, alice, kinds, new_volume, make, usage, cleanup
):
    original, quota = new_volume(kinds.chainable), f'volumes_{kinds.chainable}'
    used, _ = usage()[quota]
    path = f'/os-quota-sets/{alice.project_id}'
    hosts.call(admin, 'PUT', path, {'quota_set': {quota: used + 1}})
    cleanup.callback(
        hosts.call, admin, 'PUT', path, {'quota_set': {quota: -1}}
    )

    assert alice.cinder.get_volume(make(original).id).status == 'available'
    refused = make(original)
    assert refused.state is MemberState.FAILED and quota in refused.reason
    assert usage()[quota] == (used + 1, 0)


def test_a_member_is_guarded_until_it_is_released(
    driver, admin, alice, kinds, new_volume, make, back_up, cleanup
):
    original = new_volume()
    member = make(original)
    way = driver.connect_member(member.tag, INITIATOR)
    with pytest.raises(errors.Refused, match=GUARDED):
        driver.find(alice.project_id, member.id)

    with hosts.storm_down(), hosts.session(info(way)) as reads:
        assert reads()
        assert driver.connect_member(member.tag, INITIATOR) == way
        with pytest.raises(hosts.Refused, match=GUARDED):
            hosts.Attachment(alice, member)
        hosts.act(alice, member, 'os-extend', new_size=2)
        assert GUARDED in hosts.refusal(alice, member, 'extend')
        hosts.act(
            alice,
            member,
            'os-retype',
            new_type=kinds.chainable,
            migration_policy='on-demand',
        )
        assert GUARDED in hosts.refusal(alice, member, 'retype')
        host = admin.cinder.get_volume(member.id).host
        other = 'wrapped' if '@wrapped-' in host else 'wrapped-2'
        hosts.act(
            admin, member, 'os-migrate_volume', host=f'host1@{other}#{other}'
        )
        assert GUARDED in hosts.refusal(alice, member, 'migrate')
        alice.cinder.delete_volume(member.id)
        assert 'cannot be reached' in hosts.refusal(alice, member, 'delete')
        alice.cinder.create_snapshot(volume_id=member.id)
        assert GUARDED in hosts.refusal(alice, member, 'snapshot')
        failed = alice.cinder.create_backup(volume_id=member.id)
        cleanup.callback(alice.cinder.delete_backup, failed)
        assert 'storm_allow_stale' in hosts.refusal(alice, member, 'back up')

        alice.cinder.set_volume_metadata(member.id, storm_allow_stale='true')
        backup = back_up(member)
        alice.wait_for_volume(member)
        hosts.restore(alice, backup, member)
        assert GUARDED in hosts.refusal(alice, member, 'restore')
        assert reads()

    # It gets the member's properties, and must not be taken for it.
    restored = new_volume()
    hosts.restore(alice, backup, restored)
    assert 'storm_tag' in alice.wait_for_volume(restored).metadata
    driver.mark_member(member.tag, 'chosen')
    assert driver.find_member(member.tag).mark == 'chosen'
    hosts.call(
        alice, 'PUT', f'/volumes/{member.id}/metadata', {'metadata': {}}
    )
    (listed,) = driver.list_members(alice.project_id, original.id)
    assert listed.id == member.id
    users.wait_for(lambda: driver.grow_member(member.tag, 2 << 30), 'growth')

    cleanup.callback(alice.delete_volume, member)
    for _ in range(2):
        driver.release_member(member.tag, 'A current copy.')
        driver.delete_member(member.tag)
    assert not hosts.admits(info(way))
    assert alice.cinder.get_volume(member.id).description == 'A current copy.'
    assert alice.cinder.get_volume(restored.id).status == 'available'
    with hosts.Attachment(alice, member) as disk:
        assert disk.is_direct and disk.size() == 128 << 20
