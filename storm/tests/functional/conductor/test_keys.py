"""Rotation, header backups, and the copies that inherit keys."""

import itertools

import pytest

from storm import db
from storm.tests.functional.conductor import faults
from storm.tests.functional.conductor import simulation


@pytest.fixture
def sim(cloud):
    return cloud


def rotated(sim):
    return lambda: not any(each.rotation for each in sim.all(db.bindings))


def run_to(sim, binding, rotation):
    sim.run_until(lambda: sim.get(db.bindings, binding).rotation == rotation)


def lose_other_key(sim, binding):
    key_ref = sim.get(db.bindings, binding).other_key_ref
    del sim.keys.passphrases[simulation.PROJECT, key_ref]


def test_killed_while_an_attached_volume_changes_its_key(sim, volume, binding):
    sim.attach(volume)
    sim.settle()
    old = sim.get(db.bindings, binding)
    old_key = sim.passphrase(binding)

    def done():
        assert sim.passphrase(binding) in sim.header(binding)
        assert sim.get(db.bindings, binding).provisioning_status == 'ACTIVE'
        return rotated(sim)()

    with faults.killed_everywhere(sim) as taken:
        sim.rotate(binding)
        sim.run_until(done)
    assert {'BackUpHeader', 'SwapKeys', 'RetireKey'} <= taken
    assert sim.contents[volume].key == sim.passphrase(binding) != old_key
    assert sim.header(binding) == sim.contents[volume].slots
    (kept,) = sim.all(db.kept_keys)
    assert (kept.key_ref, kept.chain_id) == (old.key_ref, old.chain_id)
    assert kept.spent and old_key in sim.keys.passphrases.values()


def test_the_box_is_lost_at_any_point_of_a_rotation(sim, volume, binding):
    for number in itertools.count():
        old_key = sim.passphrase(binding)
        sim.rotate(binding)
        for _ in range(number):
            sim.round()
        finished = rotated(sim)()
        sim.boxes.reboot()
        sim.run_until(rotated(sim))
        assert sim.contents[volume].key == sim.passphrase(binding) != old_key
        if finished:
            return


@pytest.mark.parametrize('stage', ['adding', 'removing'])
def test_a_volume_that_leaves_in_a_rotation_can_be_adopted(
    sim, volume, binding, stage
):
    chain = sim.get(db.bindings, binding).chain_id
    sim.rotate(binding)
    sim.round()
    run_to(sim, binding, stage)
    sim.unbind(binding, 'keep')
    sim.settle()
    assert [key.spent for key in sim.all(db.kept_keys)] == [False, False]
    adopted = sim.bind(chain, volume, adopt=True)
    sim.settle()
    faults.assert_online(sim, db.bindings, adopted)


@pytest.mark.parametrize('rounds', [0, 1])
def test_a_new_key_that_is_lost_never_replaces_the_old(
    sim, volume, binding, rounds
):
    old_key = sim.passphrase(binding)
    sim.rotate(binding)
    for _ in range(rounds):
        sim.round()
    lose_other_key(sim, binding)
    sim.run_until(rotated(sim))
    assert sim.passphrase(binding) == old_key
    (event,) = sim.all(db.events, type='rotation-abandoned')
    assert 'was not changed' in event.details['reason']


def test_an_old_key_that_is_lost_does_not_stop_the_volume(sim, binding):
    sim.rotate(binding)
    sim.round()
    sim.boxes.key_error = 'not now'
    run_to(sim, binding, 'removing')
    lose_other_key(sim, binding)
    sim.boxes.reboot()
    sim.run_until(rotated(sim))
    sim.settle()
    faults.assert_online(sim, db.bindings, binding)
    (event,) = sim.all(db.events, type='rotation-abandoned')
    assert 'may still open' in event.details['reason']


@pytest.mark.parametrize(
    'cause', ['no free slot', 'keys.fetch', 'boxes.header', 'older release']
)
def test_a_rotation_that_is_held_up_says_why_and_stops_no_attach(
    sim, volume, binding, cause
):
    sim.rotate(binding)
    sim.failing = {cause}
    sim.boxes.key_error = cause if 'slot' in cause else None
    sim.boxes.revision = 1 if 'older' in cause else 2
    sim.run_for(30)
    splice = sim.attach(volume)
    sim.settle()
    assert sim.get(db.splices, splice).provisioning_status == 'ACTIVE'
    reason = sim.get(db.bindings, binding).status_reason
    assert (
        reason.startswith('cannot change the passphrase') and cause in reason
    )
    sim.failing, sim.boxes.key_error, sim.boxes.revision = set(), None, 2
    sim.run_until(rotated(sim))
    assert sim.contents[volume].key == sim.passphrase(binding)


def test_killed_while_a_copy_is_adopted_and_given_its_own_key(
    sim, volume, binding
):
    snapshot = sim.snapshot(volume)
    sim.rotate(binding)
    sim.run_until(rotated(sim))
    copy = sim.add_disk()
    with faults.killed_everywhere(sim):
        sim.restore(snapshot, copy)
        sim.run_until(rotated(sim))
        sim.settle()
    own = sim.contents[copy].key
    assert own not in (snapshot[1].key, sim.contents[volume].key)

    # It outlives its source, and every key of that.
    sim.unbind(binding, 'destroy')
    sim.settle()
    sim.snapshots.clear()
    sim.volumes.copied.clear()
    sim.prune()
    assert list(sim.keys.passphrases.values()) == [own]
    sim.boxes.reboot()
    sim.settle()
    faults.assert_online(sim, db.bindings, sim.all(db.bindings)[0].id)


def test_killed_while_a_bound_volume_is_reverted(sim, volume, binding):
    snapshot = sim.snapshot(volume)
    sim.rotate(binding)
    sim.run_until(rotated(sim))
    port = sim.get(db.bindings, binding).port
    with faults.killed_everywhere(sim) as taken:
        sim.restore(snapshot, volume)
        assert sim.header(binding) is None
        sim.run_until(rotated(sim))
        sim.settle()
    assert 'Reopen' in taken and sim.boxes.formats == 1
    assert sim.header(binding) == (sim.passphrase(binding),)
    assert sim.get(db.bindings, binding).port == port


def test_a_revert_that_never_writes_leaves_the_volume_usable(
    sim, volume, binding
):
    snapshot = sim.snapshot(volume)
    sim.rotate(binding)
    sim.round()
    run_to(sim, binding, 'removing')
    assert sim.begin_restore(snapshot, volume)
    sim.run_until(rotated(sim))
    sim.settle()
    faults.assert_online(sim, db.bindings, binding)


def test_a_copy_that_is_refused_keeps_what_it_inherited(sim, volume, binding):
    copy = sim.add_disk(simulation.FOREIGN)
    assert sim.begin_restore(sim.snapshot(volume), copy)
    (adopting,) = sim.all(db.bindings, volume_id=copy)
    faults.assert_error(sim, db.bindings, adopting.id, 'cannot adopt')
    sim.unbind(adopting.id)
    sim.settle()
    kept = sim.all(db.kept_keys, volume_id=copy)
    assert {key.key_ref: key.used for key in kept} == {
        sim.get(db.bindings, binding).key_ref: True,
        adopting.other_key_ref: False,
    }


def test_erasing_a_copy_spares_the_key_of_its_source(sim, volume, binding):
    sim.keys.tenant_owned = False
    copy = sim.add_disk()
    sim.restore(sim.snapshot(volume), copy)
    sim.run_until(rotated(sim))
    sim.unbind(sim.all(db.bindings, volume_id=copy)[0].id, 'destroy')
    sim.settle()
    assert list(sim.keys.passphrases.values()) == [sim.contents[volume].key]
    assert not sim.all(db.kept_keys)
