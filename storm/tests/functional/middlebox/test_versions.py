"""Snapshots, clones and rollbacks, with a real agent and real relays."""

import dataclasses

import pytest

import harness
from storm.rpc import box
from storm.rpc import box_client
from storm.tests.functional.middlebox import stored
from storm.tests.functional.middlebox import support

replace = dataclasses.replace
thorough = pytest.mark.thorough

DISPERSE = 'disperse,parity=1'


def with_snapshot(store, *services):
    """Leave 1 in the snapshot "old", and 2 in the volume."""
    store.stack(*services).start()
    stored.write(store.first, 1)
    store.call('take_snapshot', 'old')
    stored.write(store.first, 2)


def roll_back(store, snapshot, generation, *clones, **changes):
    order = box.Rollback(snapshot=snapshot, generation=generation)
    job = replace(
        store.first, task=box.Task.ROLLBACK, rollback=order, **changes
    )
    store.box.load(job, *clones)
    return store.box.wait(job, box.State.DONE, box.State.REFUSED)


@pytest.mark.parametrize(
    'services',
    [
        (DISPERSE,),
        pytest.param(('encrypt', DISPERSE), marks=thorough),
        pytest.param(('dedup', 'encrypt', DISPERSE), marks=thorough),
    ],
    ids='+'.join,
)
def test_a_clone_is_made_served_grown_rolled_back_and_deleted(store, services):
    with_snapshot(store, *services)
    relay = store.relay_of(store.first)
    clone = store.clone('old')
    name = clone.binding_id
    assert store.serve(clone, until=lambda s: s.store.exports == (name,))
    stored.expect(clone, 1)
    stored.write(clone, 3)
    stored.expect(store.first, 2)

    made = store.call('take_snapshot', 'new', on=clone)
    assert store.call('take_snapshot', 'new', name).origin == made.origin
    assert store.tree() == {
        'old': None,
        'main': 'old',
        'new': 'old',
        name: 'new',
    }
    status = store.box.status().volume(store.first.binding_id)
    assert status.store.revision == store.call('versions').revision
    for version in name, 'main':
        with pytest.raises(box_client.Refused):
            store.call('delete_version', version)

    size = store.box.wait(clone, 'serving').size
    larger = replace(clone.clone, size=made.size + harness.MIB)
    clone = replace(clone, clone=larger, rescans=1)
    store.serve(clone)
    status = store.box.until(clone, lambda s: s.rescanned)
    assert status.size == size + harness.MIB

    def rolled_back(snapshot):
        order = box.Rollback(snapshot=snapshot, generation=1)
        return store.job(clone, box.Task.ROLLBACK, rollback=order).state

    assert (rolled_back('none'), rolled_back('old')) == ('refused', 'done')
    store.serve(clone)
    stored.expect(clone, 1)

    # Leaving it out deletes nothing.
    store.serve(until=lambda s: not s.store.exports)
    assert name in store.tree()
    assert store.job(clone, box.Task.ERASE).state == 'done'
    for _ in range(2):
        store.call('delete_version', 'new')
    assert store.tree() == {'old': None, 'main': 'old'}
    assert store.relay_of(store.first) == relay


@thorough
def test_a_clone_loses_no_write_when_a_relay_or_the_agent_dies(store):
    with_snapshot(store, 'encrypt', DISPERSE)
    clone = store.clone('old')
    store.serve(clone)
    own = store.relay_of(clone)
    how = {'verify': True, 'reconnect': True, 'rate': 500, 'span': '4m'}
    with harness.Load(stored.url(clone), **how) as load:
        load.wait_for_writes(30)
        store.relay_of(store.first).kill()
        load.wait_for_writes(30)

        store.box.agent.kill()
        store.box.start()
        store.box.wait(clone, 'serving')
        load.wait_for_writes(30)

        store.box.agent.kill()
        store.relay_of(store.first).kill()
        store.box.start()
        load.wait_for_writes(30)

        # The first volume's relay starts three times for this.
        assert roll_back(store, 'old', 1, clone).state == 'done'
        load.wait_for_writes(30)
        store.serve(clone)
        load.wait_for_writes(30)
        assert store.relay_of(clone) == own
        assert load.finish().verified
    stored.expect(store.first, 1)


@thorough
def test_a_clone_waits_for_its_store_and_stops_before_it(store):
    with_snapshot(store, 'dedup')
    clone = store.clone('old')
    store.box.reboot()
    store.box.load(clone)
    status = store.box.wait(clone, 'failing')
    assert status.reason.endswith('is not being served')
    assert not store.box.relays()
    store.serve(clone)
    stored.write(clone, 3)

    paused = [replace(v, task=box.Task.PAUSE) for v in (store.first, clone)]
    store.box.load(*paused)
    for each in paused:
        store.box.wait(each, 'done')
    assert not any('lost' in line for line in store.box.log(clone))
    store.serve(clone)
    stored.expect(clone, 3)


@thorough
def test_bad_orders_for_one_clone_hold_up_no_other(store):
    with_snapshot(store, 'dedup')
    good, far, gone = (store.clone('old') for _ in range(3))
    store.job(gone, box.Task.ERASE)
    far = replace(far, url=far.url.replace(box.EXPORT_HOST, '127.0.0.9'))
    store.box.load(store.first, far, gone, good)
    store.box.wait(good, 'serving')
    assert 'a clone needs a URL' in store.box.wait(far, 'failing').reason
    assert 'has no version' in store.box.wait(gone, 'failing').reason
    stored.expect(good, 1)

    orphan = replace(gone, clone=replace(gone.clone, snapshot='none'))
    assert store.job(orphan, box.Task.FORMAT).state == 'refused'
    store.call('delete_version', 'old')
    assert store.job(good, box.Task.FORMAT).state == 'done'


def test_a_rollback_needs_no_key_is_no_crash_and_happens_once(store):
    with_snapshot(store, 'encrypt', DISPERSE)
    keyless = {'key_ref': None, 'key': None}
    assert 'no version' in roll_back(store, 'none', 1, **keyless).reason
    status = roll_back(store, 'old', 1, **keyless)
    assert (status.state, status.store.generation) == ('done', 1)
    assert not support.admits(store.targets['a'], support.ACCOUNT)
    assert store.tree()['main'] == 'old'
    assert not any('ended' in line for line in store.box.log(store.first))

    assert store.serve().crashing is None
    stored.expect(store.first, 1)
    stored.write(store.first, 3)
    assert roll_back(store, 'old', 1).state == 'done'
    store.serve()
    stored.expect(store.first, 3)


@thorough
def test_a_rollback_of_dedup_uses_the_key_below(store):
    with_snapshot(store, 'dedup', 'encrypt')
    assert roll_back(store, 'old', 2).state == 'refused'
    assert roll_back(store, 'old', 1).state == 'done'
    store.serve()
    stored.expect(store.first, 1)


@thorough
def test_a_tree_of_several_pages_comes_whole(store):
    store.stack('dedup').start()
    names = [f'snapshot-{number}' for number in range(140)]
    for name in names:
        store.call('take_snapshot', name)
    assert list(store.tree()) == [*names, 'main']
