"""An order to destroy data is not obeyed again from a restored database."""

import pytest

from storm import db
from storm.tests.functional.conductor import branched
from storm.tests.functional.conductor import faults
from storm.tests.functional.conductor import guarded
from storm.tests.functional.conductor import replicated
from storm.tests.functional.conductor import vaults
from storm.tests.functional.conductor.branched import SCATTER
from storm.tests.functional.conductor.branched import SQUEEZE

thorough = pytest.mark.thorough


@pytest.fixture
def store(sim):
    """Its volumes share a key, which a rollback does not change."""
    return branched.Branched(sim, SQUEEZE)


@pytest.fixture(params=['first', pytest.param('clone', marks=thorough)])
def binding(request, store):
    if request.param == 'first':
        return store.first
    return store.clone(store.snapshot(store.first))


def refuse_rollback(store, snapshot, monkeypatch):
    """Have a rollback refused, and give a backup from while it was pending."""
    refusal = vaults.refused('the catalogue cannot be read')
    binding = store.ask_rollback(snapshot).json['binding']['id']
    restore = store.sim.back_up()
    with monkeypatch.context() as patch:
        patch.setattr(store.sim.vaults, 'roll_back', lambda *args: refusal)
        store.rest(binding)
    return restore


def roll_back_after_a_host(store, binding):
    """Give the host's account, and a backup from while it was attached."""
    sim, snapshot = store.sim, store.snapshot(binding, 'old')
    splice = sim.attach(store.record(binding).volume_id)
    sim.settle()
    account = sim.get(db.splices, splice).chap_name
    restore = sim.back_up()
    sim.detach(splice)
    store.roll_back(snapshot)
    return account, restore


def accounts(sim):
    return {name for each in sim.boxes.volumes() for name, _ in each.accounts}


def test_a_refused_rollback_is_not_tried_again(
    sim, store, binding, monkeypatch
):
    snapshot = store.snapshot(binding, 'old')
    restore = refuse_rollback(store, snapshot, monkeypatch)
    store.write(binding, 'new')
    restore()
    store.rest(binding)
    assert store.read(binding) == 'new'
    assert 'is over' in store.record(binding).rollback_error
    store.roll_back(snapshot)
    assert store.read(binding) == 'old'


@thorough
def test_a_rollback_waits_for_the_volume_service_and_clones_do_not(
    sim, store, monkeypatch
):
    snapshot = store.snapshot(store.first, 'old')
    clone = store.clone(snapshot)
    restore = refuse_rollback(store, snapshot, monkeypatch)
    store.write(store.first, 'new')
    sim.failing.add('volume.find_receipt')
    restore()
    store.work()
    assert 'find_receipt' in store.record(store.first).status_reason
    assert (store.read(store.first), store.read(clone)) == ('new', 'old')
    assert not sim.attach(store.volume, check=False)
    sim.failing.clear()
    store.rest(store.first)
    assert store.read(store.first) == 'new'


@thorough
@pytest.mark.parametrize('times', [1, 2])
def test_a_rollback_that_was_done_stays_done(sim, store, binding, times):
    snapshot = store.snapshot(binding, 'old')
    store.ask_rollback(snapshot)
    restore = sim.back_up()
    store.rest(binding)
    if times == 2:
        store.roll_back(snapshot)
    store.write(binding, 'new')
    restore()
    store.rest(binding)
    assert store.read(binding) == 'new'
    assert store.record(binding).rollbacks == times
    assert len(store.told('rollback-done')) == (times == 1)


def test_a_new_rollback_is_not_taken_for_a_repeat(sim, store, binding):
    snapshot = store.snapshot(binding, 'old')
    restore = sim.back_up()
    store.roll_back(snapshot)
    store.write(binding, 'new')
    restore()
    store.roll_back(snapshot)
    assert store.read(binding) == 'old'
    assert store.record(binding).rollback_error is None


@pytest.mark.parametrize('reboot', [True, pytest.param(False, marks=thorough)])
def test_no_host_comes_back_from_before_a_rollback(
    sim, store, binding, reboot
):
    account, restore = roll_back_after_a_host(store, binding)
    restore()
    if reboot:
        sim.boxes.reboot()
    newer = sim.attach(store.record(binding).volume_id, 'another')
    admitted = set()
    sim.hook = lambda name: admitted.update(accounts(sim))
    store.work()
    assert account not in admitted
    assert [each.id for each in sim.all(db.splices)] == [newer]
    faults.assert_active(sim)


@thorough
def test_without_a_receipt_the_store_tells_of_a_rollback(sim, store, binding):
    account, restore = roll_back_after_a_host(store, binding)
    sim.failing.add('volume.find_receipt')
    restore()
    store.work()
    assert account not in accounts(sim) and not sim.all(db.splices)


@thorough
def test_an_adoption_sends_no_host_away(sim, store):
    store.roll_back(store.snapshot(store.first))
    store.remove(store.first, 'keep')
    sim.failing.add('boxes.versions')
    again = sim.bind(store.chain, store.volume, adopt=True)
    sim.settle()
    splice = sim.attach(store.volume)
    sim.settle()
    sim.failing.clear()
    sim.run_until(lambda: store.record(again).rollbacks)
    assert not sim.get(db.splices, splice).deleting


@pytest.mark.parametrize(
    'services',
    [
        SCATTER,
        pytest.param(SQUEEZE, marks=thorough),
        pytest.param(('encrypt',), marks=thorough),
        pytest.param(('encrypt', 'replicate'), marks=thorough),
    ],
    ids='+'.join,
)
def test_an_erase_that_was_called_off_stays_off(sim, services):
    store = branched.Branched(sim, services)
    store.write(store.first, 'yes')
    sim.unbind(store.first, 'destroy')
    restore = sim.back_up()
    store.remove(store.first, 'keep')
    sim.condemned.clear()
    sim.failing.add('volume.find_receipt')
    restore()
    faults.assert_error(sim, db.bindings, store.first, 'find_receipt')
    sim.failing.clear()
    sim.run_until(lambda: not store.record(store.first))
    assert len(store.told('erase-cancelled')) == 1
    # The database has missed which copy was current.
    body = {'chain_id': store.chain, 'force': 'replicate' in services}
    body |= {'volume': store.volume, 'adopt': True}
    again = sim.request('POST', 'bindings', binding=body)
    sim.settle()
    assert store.read(again) == 'yes'


def test_a_volume_is_not_erased_twice(sim):
    store = branched.Branched(sim, ('dedup',))
    sim.unbind(store.first, 'destroy')
    restore = sim.back_up()
    sim.settle()
    sim.contents[store.volume] = 'a file system'
    restore()
    sim.settle()
    assert sim.contents[store.volume] == 'a file system'
    assert not sim.all(db.bindings)
    assert not sim.volumes.disks[store.volume].claimed_by
    assert sim.bind(sim.create_chain('plain', ()), store.volume)


@thorough
def test_a_clone_that_was_spared_is_not_deleted(sim, store):
    clone = store.clone(store.snapshot(store.first), name='trial')
    store.write(clone, 'own')
    sim.unbind(clone, 'destroy')
    restore = sim.back_up()
    store.remove(clone, 'abandon')
    sim.condemned.clear()
    restore()
    store.work()
    (remains,) = sim.all(db.snapshots, name='trial')
    assert store.read(store.clone(remains.id)) == 'own'


@thorough
@pytest.mark.parametrize('order', [None, 'abandon', 'destroy'])
def test_no_member_of_a_store_that_was_adopted_since_is_deleted(
    sim, disperse, order
):
    volume = disperse('encrypt', 'disperse')
    earlier, everything = volume.binding, set(sim.volumes.disks)
    volume.detach()
    if order:
        sim.unbind(earlier, order, roles=['service', 'member'])
    restore = sim.back_up()
    volume.keep()
    sim.condemned.clear()
    volume.adopt()
    sim.settle()
    restore()
    # As once the operator has released the claim that nobody knows.
    volume.binding = sim.volumes.disks[volume.volume].claimed_by = earlier
    sim.run_for(2 * replicated.REPLACE_AFTER)
    if volume.record:
        volume.leave('keep')
    sim.sweep(60)
    assert everything <= set(sim.volumes.disks)


@thorough
def test_a_replacement_that_was_called_off_costs_no_data(sim, disperse):
    volume = disperse()
    member = volume.further[0]
    assert volume.order('replace', member)
    restore = sim.back_up()
    assert volume.order('rebuild', member)
    volume.assert_healthy()
    sim.stores.destroy(volume.further[-1].volume_id)
    restore()
    volume.assert_healthy()


@pytest.fixture
def unaware(sim, store):
    """Give a clone with data, which the database says is still to be made."""
    source = store.snapshot(store.first)
    clone = store.ask_clone(source)
    sim.run_until(lambda: store.record(clone).format_state == 'formatting')
    restore = sim.back_up()
    store.rest(clone)
    store.write(clone, 'own')
    store.delete(source)
    restore()
    return clone


@thorough
def test_a_clone_that_the_store_has_is_not_refused(sim, store, unaware):
    sim.boxes.reboot()
    store.rest(unaware)
    assert store.read(unaware) == 'own'


@thorough
def test_asking_to_keep_such_a_clone_does_not_destroy_it(sim, store, unaware):
    store.remove(unaware, 'keep')
    store.work()
    (remains,) = sim.all(db.snapshots, stray=unaware)
    assert store.read(store.clone(remains.id)) == 'own'


@thorough
def test_snapshots_that_are_gone_replace_no_older_one(sim, monkeypatch):
    volume = guarded.Guarded(sim, monkeypatch, below=('dedup',))
    store = branched.Branched(sim, first=volume.binding)
    volume.hours_pass(1)
    volume.later(hours=1)
    oldest, *others = volume.snapshots()
    restore = sim.back_up()
    for each in others:
        store.delete(each.id)
    restore()
    volume.later(minutes=2)
    assert len(others) == 2 and oldest.id in store.versions


@thorough
def test_a_receipt_that_was_edited_blocks_nothing_for_good(sim, store):
    snapshot = store.snapshot(store.first, 'old')
    store.write(store.first, 'new')
    sim.volumes.receipts[store.volume] = '2999-01-01T00:00:00+00:00 7 kept'
    for _ in range(2):
        store.roll_back(snapshot)
    assert store.read(store.first) == 'old'
    store.remove_everything()


@thorough
def test_a_refusal_stands_though_the_conductor_is_killed(
    sim, store, monkeypatch
):
    snapshot = store.snapshot(store.first, 'old')
    store.write(store.first, 'new')
    with faults.killed_everywhere(sim):
        refuse_rollback(store, snapshot, monkeypatch)
    assert store.read(store.first) == 'new'
    assert len(store.told('rollback-failed')) == 1
