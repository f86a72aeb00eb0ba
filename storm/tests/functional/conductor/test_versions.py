"""A store's snapshots, clones and rollbacks, and the keys that they need.

After each round the simulation checks that every one of them can be opened.
"""

import base64
import dataclasses
import datetime

import pytest

from storm import db
from storm import model
from storm.conductor import exposure
from storm.conductor.planner import versions
from storm.rpc import box_client
from storm.tests.functional.conductor import branched
from storm.tests.functional.conductor import faults
from storm.tests.functional.conductor import guarded
from storm.tests.functional.conductor import store_relays
from storm.tests.functional.conductor.branched import SCATTER
from storm.tests.functional.conductor.branched import SQUEEZE


@pytest.fixture
def store(sim):
    return branched.Branched(sim)


@pytest.fixture
def lose_reply(sim, monkeypatch):
    """Have the store take snapshots, and the conductor never hear of it."""
    take = sim.boxes.take_snapshot

    def unheard(*args):
        take(*args)
        raise box_client.BoxError('the middle-box does not answer')

    monkeypatch.setattr(sim.boxes, 'take_snapshot', unheard)
    return lambda: monkeypatch.setattr(sim.boxes, 'take_snapshot', take)


def code(reply):
    return reply.json['errors'][0]['code']


@pytest.mark.parametrize(
    'services',
    [SCATTER, pytest.param(SQUEEZE, marks=pytest.mark.thorough)],
    ids='+'.join,
)
def test_a_tree_grows_and_is_cut_down_though_killed(sim, services):
    store = branched.Branched(sim, services)
    first = store.first
    with faults.killed_everywhere(sim) as taken:
        root = store.snapshot(first, 'aaa')
        store.write(first, 'bbb')
        clone = store.clone(root)
        assert store.read(clone) == 'aaa'
        twig = store.snapshot(clone, 'ccc')
        store.rotate(first)
        store.roll_back(root)
        store.work()
        assert store.taken(twig).parent_id == root
        assert store.record(clone).parent_snapshot_id == twig
        store.delete(root)
        store.work()
    assert {'TakeSnapshot', 'EndRollback', 'DeleteVersion'} <= taken
    assert (store.read(first), store.read(clone)) == ('aaa', 'ccc')
    assert store.versions == {clone, twig}
    assert store.taken(twig).parent_id is None
    assert len(store.told('rollback-done')) == 1

    above = services[:1] if services == SCATTER else ()
    assert bool(store.record(clone).key_ref) == bool(above)
    assert store.record(clone).port not in {
        leg.port for leg in sim.gateways.legs()
    }
    with faults.killed_everywhere(sim):
        store.remove(clone)
        store.work()
    assert not store.versions
    store.remove_everything()


def test_each_volume_ends_with_a_key_of_its_own(cloud):
    sim, store = cloud, branched.Branched(cloud)
    first = store.first
    exposed = sim.passphrase(first)
    old = store.snapshot(first, 'old')
    store.rotate(first)
    second = sim.passphrase(first)
    new = store.snapshot(first, 'new')
    sim.prune()
    clone = store.clone(old)
    store.roll_back(old)
    keys = [store.medium(each).key for each in (first, clone)]
    assert keys == [sim.passphrase(first), sim.passphrase(clone)]
    assert len({exposed, second, *keys}) == 4
    assert sim.header(first) == store.medium(first).slots

    sim.prune()
    assert store.read(store.clone(new)) == 'new'
    store.delete(old)
    sim.prune()
    assert exposed not in sim.keys.passphrases.values()
    store.remove_everything()


def test_a_rollback_under_the_same_key_rotates_nothing(sim, store):
    key = sim.passphrase(store.first)
    snapshot = store.snapshot(store.first, 'old')
    for count in 1, 2:
        store.write(store.first, 'new')
        store.roll_back(snapshot)
        assert store.read(store.first) == 'old'
        assert store.record(store.first).rollbacks == count
    assert list(sim.keys.passphrases.values()) == [key]


def test_what_descends_from_a_clone_outlives_it(sim, store):
    clone = store.clone(store.snapshot(store.first, 'aaa'))
    twig = store.snapshot(clone, 'bbb')
    # Neither has begun when their snapshot's volume is destroyed.
    younger = store.ask_clone(twig)
    assert store.ask_rollback(twig, binding_id=store.first).status_code == 202
    store.remove(clone)
    store.rest(younger)
    store.rest(store.first)
    assert store.read(younger) == store.read(store.first) == 'bbb'
    store.work()
    assert twig not in store.versions
    store.remove_everything()


def test_a_snapshot_and_a_rotation_wait_for_each_other(sim, store, lose_reply):
    first = store.first
    before = store.ask_snapshot(first).json['snapshot']['id']
    store.work()
    sim.rotate(first)
    after = store.ask_snapshot(first).json['snapshot']['id']
    sim.run_for(20)
    assert store.versions == {before}
    lose_reply()
    sim.run_until(lambda: store.taken(after).state == 'ready')
    for each in before, after:
        key = sim.keys.fetch(
            store.taken(each).project_id, store.taken(each).key_ref
        )
        assert store.vault.held[each][0].slots == (key,)
    assert store.taken(before).key_ref != store.taken(after).key_ref


def test_a_snapshot_that_was_given_up_is_not_deleted(
    sim, store, lose_reply, monkeypatch
):
    snapshot = store.ask_snapshot(store.first).json['snapshot']['id']
    store.work()
    assert 'does not answer' in store.taken(snapshot).status_reason
    monkeypatch.setattr(versions, 'PATIENCE', datetime.timedelta())
    store.work()
    assert store.told('snapshot-failed')
    assert store.taken(snapshot).state == 'ready'
    assert store.versions == {snapshot}


def test_a_full_store_refuses_and_still_lets_go(sim, store):
    snapshot = store.snapshot(store.first, 'old')
    store.write(store.first, 'new')
    store.vault.full = True
    late = store.ask_snapshot(store.first).json['snapshot']['id']
    clone = store.ask_clone(snapshot)
    faults.assert_error(sim, db.bindings, clone, 'the store is full')
    assert store.taken(late).state == 'failed'
    assert 'the store is full' in store.taken(late).status_reason
    store.remove(clone, None)
    store.ask_rollback(snapshot)
    store.work()
    store.delete(snapshot)
    store.delete(late)
    assert store.read(store.first) == 'old'
    assert not store.versions


def test_a_rollback_waits_for_the_last_host_and_keeps_the_next_out(sim, store):
    snapshot = store.snapshot(store.first, 'old')
    clone = store.clone(snapshot)
    sim.attach(store.record(clone).volume_id)
    splice = sim.attach(store.volume)
    sim.settle()
    store.write(store.first, 'new')
    assert code(store.ask_rollback(snapshot)) == 'storm.volume.attached'
    sim.detach(splice)
    assert store.ask_rollback(snapshot).status_code == 202
    while store.record(store.first).rollback_snapshot_id:
        assert store.ask_rollback(snapshot).status_code == 202
        assert not sim.attach(store.volume, 'racer', check=False)
        sim.round()
    store.rest(store.first)
    assert store.read(store.first) == 'old'
    assert store.record(store.first).rollbacks == 1
    faults.assert_online(sim, db.bindings, clone)


def test_a_refused_rollback_leaves_the_volume_and_says_why(sim, store):
    snapshot = store.snapshot(store.first, 'old')
    store.rotate(store.first)
    store.write(store.first, 'new')
    store.ask_rollback(snapshot)
    store.vault.change('main', generation=5)
    store.rest(store.first)
    assert 'next generation' in store.record(store.first).rollback_error
    assert store.read(store.first) == 'new'
    store.roll_back(snapshot)
    assert store.record(store.first).rollback_error is None
    assert store.read(store.first) == 'old'


@pytest.mark.thorough
def test_a_clone_grows_with_its_handle_and_is_exported(sim, store):
    clone = store.clone(store.snapshot(store.first, 'abc'))
    handle, size = store.record(clone).volume_id, store.record(clone).size
    disk = sim.volumes.disks[handle]
    disk.volume = dataclasses.replace(disk.volume, size=disk.volume.size * 2)
    sim.request('POST', f'bindings/{clone}/rescan')
    sim.run_until(lambda: store.record(clone).rescanned)
    assert store.record(clone).size == size + disk.volume.size // 2
    assert store.record(store.first).size == size
    larger = store.snapshot(clone)
    reply = store.ask_rollback(larger, binding_id=store.first)
    assert 'is larger than' in reply.text

    export = sim.convert(handle)
    assert not sim.convert(store.volume, check=False)
    sim.run_until(lambda: sim.get(db.conversions, export).finished)
    plain = sim.get(db.conversions, export).plain_volume_id
    assert sim.contents[plain] == 'abc'

    export = sim.convert(store.volume)
    assert not sim.attach(handle, check=False)
    sim.run_until(lambda: sim.get(db.conversions, export).finished)
    store.rest(clone)


@pytest.mark.thorough
def test_clones_follow_a_chain_through_its_changes(sim, types):
    store = branched.Branched(sim, ('dedup',))
    first = store.first
    snapshot = store.snapshot(first, 'old')
    clone = store.clone(snapshot)
    sim.attach(store.record(clone).volume_id)
    for stack in (
        ('spy,box=own', 'dedup', 'far'),
        ('slow', 'dedup', 'replicate'),
        ('far', 'dedup'),
    ):
        sim.change(store.chain, *stack)
        store.work()
        faults.assert_serves(sim, first, *stack)
        faults.assert_online(sim, db.bindings, clone)
        store.write(clone, 'own')
        store.write(first, 'new')
        store.roll_back(snapshot)
        assert (store.read(first), store.read(clone)) == ('old', 'own')
        assert not sim.all(db.members, binding_id=clone)
        above = [v for v in sim.boxes.volumes() if v.binding_id == clone]
        assert sum(len(store_relays.names(each)) for each in above) == 1
    store.remove_everything()


@pytest.mark.thorough
def test_an_abandoned_clone_needs_no_box_and_leaves_its_data(sim, store):
    clone = store.clone(store.snapshot(store.first), name='trial')
    twig = store.snapshot(clone, 'old')
    store.rotate(clone)
    store.write(clone, 'new')
    sim.boxes.silent, sim.boxes.prompt = True, False
    store.remove(clone, 'abandon')
    sim.prune()
    sim.boxes.silent = False
    (remains,) = sim.all(db.snapshots, name='trial')
    sim.run_until(lambda: store.taken(remains.id).state == 'ready')
    assert store.read(store.clone(remains.id)) == 'new'
    assert store.read(store.clone(twig)) == 'old'
    store.delete(remains.id)
    assert not {clone, remains.id} & store.versions
    store.remove_everything()


@pytest.mark.thorough
def test_a_clone_abandoned_in_a_rollback_leaves_the_key_it_may_have(
    sim, store
):
    clone = store.clone(store.snapshot(store.first), name='trial')
    twig = store.snapshot(clone, 'old')
    passphrase = sim.passphrase(clone)
    store.rotate(clone)
    store.ask_rollback(twig)
    sim.request('DELETE', f'snapshots/{twig}')
    sim.run_until(lambda: store.vault.versions[clone].generation)
    store.remove(clone, 'abandon')
    store.work()
    sim.prune()
    assert passphrase in sim.keys.passphrases.values()


def test_snapshots_leave_and_return_with_their_volume(sim, store):
    old = store.snapshot(store.first, 'old', name='monday')
    store.rotate(store.first)
    forgotten = store.snapshot(store.first, 'new')
    store.remove(store.first, 'keep')
    sim.prune()
    exposure.advance(sim.context, store.taken(old))
    assert store.ask_clone(old) is None
    assert 'in no chain' in store.taken(old).status_reason
    sim.request('DELETE', f'snapshots/{forgotten}')
    exposure.advance(sim.context, store.taken(forgotten))
    assert not store.taken(forgotten)

    chain = sim.create_chain('other', SCATTER)
    again = branched.Branched(sim, first=sim.bind(chain, store.volume, True))
    again.work()
    assert again.taken(old).name == 'monday'
    assert again.taken(forgotten).parent_id == old
    assert 'clone it instead' in again.ask_rollback(forgotten).text
    assert again.read(again.clone(forgotten)) == 'new'
    again.roll_back(old)
    assert again.read(again.first) == 'old'
    again.remove_everything()


@pytest.mark.thorough
def test_a_clone_whose_key_the_database_lacks_can_be_saved(sim, store):
    clone = store.clone(store.snapshot(store.first), name='trial')
    restore = sim.back_up()
    store.rotate(clone)
    store.write(clone, 'own')
    passphrase = base64.b64encode(sim.passphrase(clone)).decode()
    restore()
    sim.unbind(clone, 'abandon')
    store.work()
    (remains,) = sim.all(db.snapshots, name='trial', state='ready')
    reply = store.ask_rollback(remains.id)
    assert code(reply) == 'storm.binding.key_missing'
    assert store.read(store.clone(remains.id, passphrase=passphrase)) == 'own'


def test_an_older_database_destroys_nothing(sim):
    store = branched.Branched(sim, SQUEEZE)
    first = store.first
    gone, root = store.snapshot(first), store.snapshot(first, 'old')
    store.ask_rollback(root)
    restore = sim.back_up()
    store.rest(first)
    store.delete(gone)
    newer = store.snapshot(first, 'new')
    clone = store.clone(newer)
    store.write(clone, 'own')
    store.write(first, 'now')
    restore()
    store.work(6)
    assert store.read(first) == 'now'
    assert store.taken(gone) is None
    assert store.taken(newer).found and not store.taken(newer).clean
    (stray,) = sim.all(db.snapshots, stray=clone)
    assert store.versions == {root, newer, clone, stray.id}
    assert store.read(store.clone(stray.id)) == 'own'
    assert store.told('snapshots-found') == [{'count': 2}]
    assert store.told('snapshots-lost') == [{'count': 1}]


@pytest.fixture
def watched(sim, monkeypatch):
    volume = guarded.Guarded(sim, monkeypatch, below=SCATTER)
    return volume, branched.Branched(sim, first=volume.binding)


def test_a_schedule_uses_the_store_and_spares_the_tenants_own(sim, watched):
    volume, store = watched
    own = store.snapshot(store.first)
    volume.hours_pass(4)
    scheduled = {each.id for each in volume.snapshots(manual=False)}
    assert len(scheduled) == 2 and not volume.stored()
    assert store.versions == {own, *scheduled}

    sim.detach(volume.splice)
    store.roll_back(own)
    volume.work()
    assert volume.snapshots()[-1].parent_id == own


def test_an_incident_is_restored_as_a_clone_or_rolled_back(sim, watched):
    volume, store = watched
    store.write(store.first, 'yes')
    volume.hours_pass(1)
    store.rotate(store.first)
    clean = volume.snapshots()[-1].id
    started = guarded.milliseconds(model.now())
    too_late = store.snapshot(store.first, 'bad')
    incident = volume.attack(started_ms=started)
    volume.work()
    held = store.snapshot(store.first)
    (opening,) = volume.snapshots(incident_id=incident)
    for each in too_late, held, opening.id:
        assert store.taken(each).state == 'ready'
        assert not store.taken(each).clean
    assert volume.incident(incident)['clean_snapshot_id'] == clean

    reply = sim.call('POST', f'incidents/{incident}/restore', restore={})
    clone = reply.json['restore']['binding']['id']
    store.rest(clone)
    assert store.read(clone) == 'yes'
    assert not sim.boxes.monitor(clone).held and volume.monitor.held
    store.remove(clone)

    sim.detach(volume.splice)
    reply = sim.call('DELETE', f'bindings/{store.first}?disposition=destroy')
    assert code(reply) == 'storm.snapshot.needed'
    store.ask_rollback(clean)
    volume.work(12)
    assert store.read(store.first) == 'yes' and volume.monitor.held
    volume.decide(incident, 'dismiss')
    store.remove_everything()
