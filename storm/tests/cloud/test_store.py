"""A chain that deduplicates, encrypts, caches and disperses."""

import hashlib
import json

import pytest

import harness
from storm.tests.cloud import stores
from storm.tests.cloud import users
from storm.tests.cloud.cinder import hosts

SECRET = 'Nobody else may read this.'
PART = 'only a part of a store'
HANDLE = "clone's empty handle"


@pytest.fixture(scope='module')
def chain(alice, chain):
    """The shared chain, with a store for the length of the module."""
    *above, disperse = users.STORE
    with stores.running(alice, chain, [*above, {'name': 'cache'}, disperse]):
        yield chain


def test_a_store_from_its_first_write_to_storm_relay_alone(
    admin, alice, guest, store, tmp_path
):
    volume, binding_id = store.volume, store.binding['id']
    before = store.wait_healthy()
    assert len({admin.cinder.get_volume(v.id).host for v in before}) == 3

    with guest.mounted(volume, blank=True) as run:
        run('head -c 524288 /dev/urandom >noise; cp noise twin; sync')
        lost = next(each for each in before if each.id != volume.id)
        hosts.lose(lost)
        run(f'yes {SECRET} | head -c 65536 >diary; sync')
        after = store.wait_healthy(without=lost)
        run('echo 3 >/proc/sys/vm/drop_caches')
        written = run('cat noise twin diary | sha256sum').split()[0]
        report = alice.storm.bindings.insight(binding_id)
    cache = report['cache']
    assert (report['io']['coverage'], cache['disk']) == ('full', 'ok')
    assert any(each['hits'] for each in cache['classes'] if each['class'])
    users.wait_for(lambda: len(store.further()) == 2, 'the lost member to go')
    users.wait_for(
        lambda: (store.binding['store']['bytes_saved'] or 0) >= 524288,
        'the twin to count as saved',
    )
    for member in after:
        assert SECRET.encode() not in users.backing_file(member).read_bytes()

    leakage = alice.storm.dispersal.measure_leakage(binding_id)['result']
    assert (leakage['members'], leakage['files']) == (3, 3)
    assert leakage['encrypted']

    alice.cinder.create_snapshot(volume_id=volume.id)
    assert PART in hosts.refusal(alice, volume, 'snapshot')
    snapshot = store.snapshot()
    stores.write(alice, volume, 1)
    clone = store.clone(snapshot)
    with guest.mounted(clone) as run:
        assert run('cat noise twin diary | sha256sum').split()[0] == written
        run('rm diary')
    alice.cinder.delete_volume(volume.id, cascade=True)
    assert clone.id in hosts.refusal(alice, volume, 'delete')
    alice.delete_volume(clone)

    store.roll_back(snapshot)
    (tmp_path / 'key').write_bytes(alice.passphrase(volume))
    services = 'dedup', f'encrypt,key-file={tmp_path}/key', 'disperse'
    # Parity stands in for the original.
    _, *members = store.keep()
    image = tmp_path / 'image'
    image.write_bytes(stores.read_back(alice, members, services, tmp_path))
    digest = hashlib.sha256()
    for name in 'noise', 'twin', 'diary':
        harness.run('debugfs', '-R', f'dump {name} {tmp_path}/{name}', image)
        digest.update((tmp_path / name).read_bytes())
    assert digest.hexdigest() == written


@pytest.mark.thorough
def test_the_command_line(alice, store, cleanup, tmp_path):
    def storm(*words):
        return alice.cli('storm', *words).stdout

    def listed(*words):
        return json.loads(storm(*words, '--format', 'json'))

    volume, name = store.volume, users.unique('clone')
    monday = users.unique('monday')
    stores.write(alice, volume, 1)
    old = next(each for each in store.wait_healthy() if each.id != volume.id)
    storm('binding', 'member', 'replace', volume.id, old.id, '--wait')
    store.wait_healthy(without=old)
    assert len(listed('binding', 'member', 'list', volume.id)) == 3
    storm('binding', 'verify', volume.id)
    assert 'healthy' in storm('binding', 'show', volume.id)
    assert listed('binding', 'leakage', volume.id)

    storm('snapshot', 'create', volume.id, '--name', monday, '--wait')
    stores.write(alice, volume, 2)
    storm('snapshot', 'clone', monday, '--name', name, '--wait')
    clone = alice.cinder.find_volume(name)
    cleanup.callback(alice.delete_volume, clone)
    assert stores.holds(alice, clone, 1) and stores.holds(alice, volume, 2)
    tree = storm('snapshot', 'list', '--tree')
    assert monday in tree and name in tree
    storm('snapshot', 'rollback', monday, '--yes', '--wait')
    assert stores.holds(alice, volume, 1)
    users.wait_for(
        lambda: 'storm_receipt' in alice.cinder.get_volume(volume.id).metadata,
        "the rollback's receipt",
    )


@pytest.mark.thorough
def test_extend_grows_every_member_and_a_clone_grows_alone(
    alice, guest, store
):
    volume = store.volume
    store.wait_healthy()
    room = store.binding['store']['bytes_capacity']
    with guest.attached(volume) as device:
        size = guest.size(device)
        with guest.load(device):
            hosts.act(alice, volume, 'os-extend', new_size=2)
            users.wait_for(lambda: guest.size(device) > size, 'the new size')
        size = guest.size(device)
    assert {alice.wait_for_volume(v).size for v in store.wait_healthy()} == {2}
    assert store.binding['store']['bytes_capacity'] > room

    stores.write(alice, volume, 1)
    clone = store.clone(store.snapshot())
    with guest.attached(clone) as device:
        assert guest.size(device) == size
        hosts.act(alice, clone, 'os-extend', new_size=3)
        users.wait_for(lambda: guest.size(device) > size, "the clone's size")
    assert stores.holds(alice, clone, 1)
    assert store.binding['size'] == size


@pytest.mark.thorough
def test_a_lost_original_is_replaced_too(alice, store):
    store.wait_healthy()
    with hosts.Attachment(alice, store.volume) as disk:
        disk.write(1)
        hosts.lose(store.volume)
        assert disk.holds(1)
        disk.write(2)
        store.wait_healthy(without=store.volume)
    assert stores.holds(alice, store.volume, 2)


def assert_never_copied(user, volume, why, backup, cleanup):
    """Ask for everything that would read or write the volume's own bytes."""
    user.cinder.create_snapshot(volume_id=volume.id)
    assert why in hosts.refusal(user, volume, 'snapshot')
    copy = user.cinder.create_volume(size=1, source_volid=volume.id)
    cleanup.callback(user.delete_volume, copy)
    assert why in hosts.refusal(user, copy, 'create', 'error')
    hosts.restore(user, backup, volume)
    assert why in hosts.refusal(user, volume, 'restore')
    user.cinder.set_volume_metadata(volume.id, storm_allow_stale='true')
    failed = user.cinder.create_backup(volume_id=volume.id)
    cleanup.callback(user.cinder.delete_backup, failed)
    assert 'binding export' in hosts.refusal(user, volume, 'back up')


@pytest.mark.thorough
def test_cinder_breaks_up_no_store_even_while_storm_is_down(
    alice, store, new_volume, back_up, cleanup
):
    volume, backup = store.volume, back_up(new_volume('plain-small'))
    stores.write(alice, volume, 1)
    clone = store.clone(store.snapshot())
    member = store.further()[0]

    with pytest.raises(hosts.Refused, match='member of volume'):
        hosts.Attachment(alice, member)
    alice.cinder.delete_volume(member.id)
    assert 'member of volume' in hosts.refusal(alice, member, 'delete')
    with hosts.storm_down():
        assert_never_copied(alice, volume, PART, backup, cleanup)
        assert_never_copied(alice, member, 'member of volume', backup, cleanup)
        assert_never_copied(alice, clone, HANDLE, backup, cleanup)
        hosts.retype(alice, clone, 'plain-small')
        assert HANDLE in hosts.refusal(alice, clone, 'retype')
        alice.cinder.delete_volume(volume.id, cascade=True)
        assert clone.id in hosts.refusal(alice, volume, 'delete')
    assert stores.holds(alice, volume, 1) and stores.holds(alice, clone, 1)


@pytest.mark.thorough
def test_kept_parts_are_guarded_and_adopted_by_any_of_them(
    alice, chain, store, new_volume, back_up, cleanup
):
    backup = back_up(new_volume('plain-small'))
    stores.write(alice, store.volume, 1)
    store.snapshot('monday')
    stores.write(alice, store.volume, 2)
    original, member, _ = store.keep()

    for part in original, member:
        assert_never_copied(alice, part, 'storm_part_of', backup, cleanup)
    hosts.act(alice, member, 'os-volume_upload_image', image_name='part')
    assert PART in hosts.refusal(alice, member, 'upload')
    hosts.retype(alice, member, 'plain-small')
    assert PART in hosts.refusal(alice, member, 'retype')

    store.adopt(member)
    assert original.id in {each.id for each in store.wait_healthy()}
    with pytest.raises(hosts.Refused, match='member of volume'):
        hosts.Attachment(alice, original)
    assert stores.holds(alice, member, 2)
    store.roll_back(store.wait_for_snapshot('monday'))
    assert stores.holds(alice, member, 1)

    alice.unbind(member, 'destroy')
    users.wait_for(lambda: not store.further(), 'the members to go')
    left = alice.cinder.get_volume(member.id).metadata
    assert 'storm_part_of' not in left
    assert left['storm_receipt'].endswith('erased')


@pytest.mark.thorough
def test_backups_of_all_the_parts_bring_a_store_back(alice, store, back_up):
    stores.write(alice, store.volume, 1)
    backups = []
    for part in (parts := store.keep()):
        alice.cinder.set_volume_metadata(part.id, storm_allow_part='true')
        backups.append(back_up(part))
    for part in parts:
        alice.delete_volume(alice.wait_for_volume(part))

    restored = [
        alice.create_volume(users.STORE_TYPE, backup_id=each.id)
        for each in backups
    ]
    for part in restored:
        users.wait_for(
            lambda part=part: (
                'storm_part_of'
                not in alice.cinder.get_volume(part.id).metadata
            ),
            'the restore to end',
        )
        assert not alice.binding(part)
        alice.cinder.set_volume_metadata(part.id, storm_part_of=restored[0].id)
    store.adopt(restored[0])
    assert {v.id for v in store.wait_healthy()} == {v.id for v in restored}
    assert stores.holds(alice, restored[0], 1)


@pytest.mark.thorough
def test_a_group_is_deleted_with_all_its_clones_or_not_at_all(
    admin, alice, store, cleanup
):
    def update(**change):
        hosts.call(alice, 'PUT', f'/groups/{group.id}', {'group': change})
        hosts.wait_available(alice.cinder.get_group, group)

    snapshot = store.snapshot()
    inside, outside = store.clone(snapshot), store.clone(snapshot)
    kind = admin.cinder.create_group_type(name=users.unique('group'))
    cleanup.callback(admin.cinder.delete_group_type, kind)
    body = {'group_type': kind.id, 'volume_types': [users.STORE_TYPE]}
    answer = hosts.call(alice, 'POST', '/groups', {'group': body})
    group = alice.cinder.get_group(answer.json()['group']['id'])
    hosts.wait_available(alice.cinder.get_group, group)
    update(add_volumes=f'{store.volume.id},{inside.id}')

    alice.cinder.delete_group(group, delete_volumes=True)
    assert outside.id in hosts.refusal(alice, inside, 'delete')
    hosts.wait_available(alice.cinder.get_group, group)
    assert not alice.binding(inside)['deleting']

    alice.delete_volume(outside)
    alice.cinder.delete_group(group, delete_volumes=True)
    users.wait_for(lambda: not alice.cinder.find_group(group.id), 'no group')
    users.wait_for(lambda: not store.binding, 'the binding to go')
