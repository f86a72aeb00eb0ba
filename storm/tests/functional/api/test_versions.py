"""What the API takes, and refuses, of a store's snapshots and clones."""

import pytest

from storm import db
from storm import model
from storm.client import errors
from storm.rpc import box


@pytest.fixture
def storm(api):
    return api.client()


@pytest.fixture
def change(database):
    """Give a function that sets fields of a record, as a conductor does."""

    def update(record, **fields):
        snapshot = isinstance(record, model.Snapshot)
        with database.write() as tx:
            table = db.snapshots if snapshot else db.bindings
            table.update(tx, record.id, **fields)

    return update


def refusal(call, *args, **options):
    with pytest.raises(errors.ClientError) as caught:
        call(*args, **options)
    return caught.value.code.removeprefix('storm.')


def leave(api, binding, disposition, token='member'):
    query = f'?disposition={disposition}' if disposition else ''
    answer = api.ask(token, 'DELETE', f'/v1/bindings/{binding.id}{query}')
    if answer.ok:
        return answer.json()['binding']['disposition']
    (error,) = answer.json()['errors']
    return error['code'].removeprefix('storm.'), error['detail']


def test_a_snapshot_is_recorded_for_the_conductor(api, storm, scattered):
    made = storm.snapshots.create(scattered.clone.id, 'monday')
    assert (made['state'], made['kind']) == ('creating', 'store')
    assert (made['manual'], made['created_by']) == (True, 'member')
    assert api.hints == [scattered.chain.id]
    listed = storm.snapshots.list(store_binding_id=scattered.binding.id)
    assert [each['volume_name'] for each in listed] == ['spread', 'trial']
    old = api.ask('reader', 'GET', f'/v1/snapshots/{made["id"]}', at='1.5')
    assert not {'name', 'kind'} & old.json()['snapshot'].keys()


def test_snapshots_are_bounded(
    conf, storm, world, scattered, change, monkeypatch
):
    create, first = storm.snapshots.create, scattered.binding.id
    assert refusal(create, world.idle.id) == 'invalid'
    assert refusal(create, first, 'monday') == 'duplicate'
    change(scattered.snapshot, state=model.SnapshotState.FAILED)
    again = create(first, 'monday')
    assert storm.snapshots.list(name='monday') == [again]

    conf.set_override('snapshots', 1, 'quota')
    assert refusal(create, first) == 'limit_reached'
    conf.clear_override('snapshots', 'quota')
    monkeypatch.setattr(box, 'MAX_VERSIONS', 4)
    create(first)
    assert refusal(create, first) == 'limit_reached'


def test_a_clone_gets_a_handle_and_a_key_of_its_own(api, storm, scattered):
    source = scattered.snapshot
    clone = storm.snapshots.restore(source.id, volume_type='thin')['binding']
    assert clone['store_binding_id'] == scattered.binding.id
    assert clone['source_snapshot_id'] == source.id
    assert (clone['key_ref'], clone['rotation']) == ('spread-key', 'adding')
    assert list(api.keys) == [clone['other_key_ref']]
    handle = api.volumes.made['spread-restored-id']
    assert (handle['size'], handle['volume_type']) == (source.size, 'thin')


def test_a_clone_that_is_refused_makes_nothing(
    api, conf, storm, world, attack, scattered, monkeypatch
):
    clone, source = storm.snapshots.restore, scattered.snapshot.id
    assert refusal(clone, source, chain_id=world.chain.id) == 'invalid'
    assert refusal(clone, attack.clean.id, passphrase=b'key') == 'invalid'
    with monkeypatch.context() as patch:
        patch.setattr(box, 'MAX_CLONES', 1)
        assert refusal(clone, source) == 'limit_reached'
    conf.set_override('bindings', 4, 'quota')
    assert refusal(clone, source) == 'limit_reached'
    conf.clear_override('bindings', 'quota')
    api.keys.lost = ['spread-key']
    assert refusal(clone, source) == 'binding.key_missing'
    assert refusal(storm.snapshots.rollback, source) == 'binding.key_missing'
    assert not (api.volumes.made or api.keys)

    made = clone(source, passphrase=b'remembered')['binding']
    assert api.keys[made['key_ref']] == b'remembered'


def test_a_rollback_overlaps_with_nothing(
    api, storm, world, attack, scattered, change
):
    roll_back, first = storm.snapshots.rollback, scattered.binding
    target = scattered.snapshot.id
    assert refusal(roll_back, attack.clean.id) == 'invalid'
    assert refusal(roll_back, target, world.idle.id) == 'invalid'
    api.volumes.reading[first.volume_id] = 'a backup'
    assert refusal(roll_back, target) == 'not_ready'
    api.volumes.reading.clear()
    change(first, rotation=model.Rotation.REMOVING)
    assert refusal(roll_back, target) == 'not_ready'
    change(first, rotation=None)
    newer = storm.snapshots.create(first.id)['id']
    assert refusal(roll_back, target) == 'not_ready'
    storm.snapshots.delete(newer)

    assert roll_back(target)['rollback_snapshot_id'] == target
    assert roll_back(target) == storm.bindings.get(first.id)
    assert refusal(storm.snapshots.create, first.id) == 'not_ready'
    assert refusal(storm.bindings.rotate, first.id) == 'not_ready'
    (event,) = storm.events.list(type='rollback-ordered')
    assert event['details'] == {'snapshot': target, 'user': 'member'}
    # Its clones go on.
    assert roll_back(target, scattered.clone.id)['rotation'] == 'adding'


def test_the_first_volume_leaves_last(api, scattered):
    for disposition in 'keep', 'destroy', 'abandon':
        code, detail = leave(api, scattered.binding, disposition)
        assert code == 'volume.has_clones' and "'trial'" in detail
    code, _ = leave(api, scattered.binding, 'abandon', 'cinder')
    assert code == 'volume.has_clones'


def test_a_clone_has_nothing_to_keep(api, storm, scattered):
    clone = scattered.clone
    own = storm.snapshots.create(clone.id)['id']
    assert leave(api, clone, None)[0] == 'binding.disposition_required'
    assert 'export it' in leave(api, clone, 'keep')[1]
    assert leave(api, clone, 'abandon') == 'abandon'
    assert storm.snapshots.get(own)['state'] == 'creating'
    assert leave(api, clone, 'abandon', 'cinder') == 'destroy'
    assert storm.snapshots.get(own)['state'] == 'deleting'


def test_a_key_that_a_snapshot_may_need_stays(
    api, database, storm, scattered, change
):
    key = model.KeptKey(
        project_id='ours', volume_id='spread-id', key_ref='old', spent=True
    )
    with database.write() as tx:
        db.kept_keys.add(tx, key)
    needed = f'snapshot {scattered.snapshot.id}'
    assert storm.keys.get(key.id)['needed_by'] is None
    change(scattered.snapshot, found=True)
    assert storm.keys.get(key.id)['needed_by'] == needed
    change(scattered.snapshot, found=False, key_ref='old')
    assert refusal(storm.keys.delete, key.id) == 'key.needed'
