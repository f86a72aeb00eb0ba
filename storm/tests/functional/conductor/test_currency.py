"""Whatever goes wrong, no stale copy is served and no current one deleted.

The simulation's stores assert both at every step.
"""

import random

import pytest

from storm import db
from storm.drivers import errors
from storm.tests.functional.conductor import faults
from storm.tests.functional.conductor import mirrors
from storm.tests.functional.conductor import replicated


def strand(volume):
    """Lose the only current copy, so that only the stale original is left."""
    volume.cut('a')
    volume.mend()
    volume.sim.stores.down.add('b')
    volume.crash()
    assert not volume.write()


def stale(sim):
    return {each.volume_id: each.reason for each in sim.all(db.stale_volumes)}


def test_an_unproven_volume_stops_and_nothing_is_replaced(sim, replicate):
    volume = replicate()
    before = {each.id for each in volume.members()}
    strand(volume)
    sim.run_for(2 * replicated.REPLACE_AFTER)
    faults.assert_error(sim, db.bindings, volume.binding, 'binding choose')
    assert volume.health == 'unproven'
    assert volume.record.operating_status == 'OFFLINE'
    assert {each.id for each in volume.members()} == before
    volume.mend()
    volume.assert_healthy(2)


def test_killed_while_a_copy_is_chosen(sim, replicate):
    volume = replicate('encrypt,box=own', 'replicate')
    (newer,) = volume.copies
    assert not volume.order('choose', volume.original)
    strand(volume)
    assert volume.order('choose', volume.original)
    with faults.killed_everywhere(sim) as taken:
        volume.until(volume.write)
        volume.mend()
        volume.assert_healthy(2)
    assert {'Exclude', 'RecordChoice'} <= taken
    assert sim.volumes.disks[newer.volume_id].claimed_by is None
    assert sim.stores.data[newer.volume_id] > 0
    assert list(stale(sim)) == [newer.volume_id]
    assert sim.all(db.kept_keys, volume_id=newer.volume_id)


def test_a_choice_makes_a_witness_and_spares_an_absent_original(
    sim, replicate
):
    volume = replicate()
    (copy,) = volume.copies
    volume.cut(copy.volume_id)
    newest = sim.stores.data[volume.volume]
    sim.stores.down = {volume.volume, *(w.volume_id for w in volume.witnesses)}
    volume.crash()
    assert volume.order('choose', copy)
    volume.until(volume.write)
    volume.mend()
    volume.heal()
    assert volume.original.stage == 'aside'
    assert sim.stores.data[volume.volume] == newest
    assert volume.order('rebuild', volume.original)
    volume.until(lambda: len(volume.copies) == 1)
    volume.assert_healthy(2)


def test_a_restart_makes_no_blank_copy_fit_to_be_chosen(sim, replicate):
    volume = replicate()
    sim.failing.add('volume.connect_member')
    assert volume.order('replace', volume.copies[0])
    volume.until(lambda: len(sim.volumes.members()) == 5)
    strand(volume)
    sim.restart()
    volume.work()
    blank = volume.copies[-1]
    assert volume.health == 'unproven' and blank.stage == 'new'
    assert not volume.order('choose', blank)


def test_a_choice_of_an_absent_copy_gives_nothing_up(sim, replicate):
    volume = replicate()
    before = {each.id for each in volume.members()}
    strand(volume)
    assert volume.order('choose', volume.copies[0])
    volume.until(lambda: volume.events('choice-dropped'))
    assert {each.id for each in volume.members()} == before


def test_a_choice_is_dropped_if_the_relay_recovers_first(sim, replicate):
    volume = replicate()
    strand(volume)
    assert volume.order('choose', volume.original)
    sim.stores.agreed.clear()
    volume.mend()
    sim.boxes.tick()
    volume.assert_healthy(2)
    assert volume.events('choice-dropped')


def test_an_old_key_outlasts_a_copy_that_missed_its_rotation(sim, replicate):
    volume = replicate('encrypt', 'replicate')
    old = volume.rotate_without('a')
    sim.prune()
    assert sim.all(db.kept_keys, key_ref=old, spent=True)

    strand(volume)
    assert volume.order('choose', volume.original)
    volume.until(volume.write)
    volume.leave('keep')
    sim.prune()
    assert sim.all(db.kept_keys, key_ref=old, volume_id=volume.volume)


@pytest.mark.parametrize('in_time', [True, False])
def test_an_original_that_is_being_rebuilt_is_waited_for(
    sim, replicate, monkeypatch, in_time
):
    volume = replicate()
    (copy,) = volume.copies
    volume.cut(volume.volume)
    volume.detach()
    monkeypatch.setattr(mirrors, 'REBUILD', 10 if in_time else 10_000)
    sim.conf.set_override('boot_timeout', 30, 'conductor')
    volume.mend()
    volume.work(1)
    began = sim.now
    volume.leave('keep')
    assert (sim.now - began < sim.conf.conductor.boot_timeout) == in_time
    assert (copy.volume_id not in sim.volumes.disks) == in_time
    assert list(stale(sim)) == ([] if in_time else [volume.volume])


def test_a_stale_original_leaves_only_as_the_tenant_says(sim, replicate):
    volume = replicate('replicate,copies=3')
    volume.detach()
    # The report is late, so the API lets this pass.
    sim.stores.down.add(volume.volume)
    assert sim.boxes.write(volume.binding)
    sim.unbind(volume.binding)
    faults.assert_error(sim, db.bindings, volume.binding, '--keep-data')
    kept = [each.volume_id for each in volume.copies]
    with faults.killed_everywhere(sim):
        volume.leave('keep')
        sim.settle()
    assert set(sim.volumes.disks) == {volume.volume, *kept}
    assert list(stale(sim)) == [volume.volume]
    assert all(name in stale(sim)[volume.volume] for name in kept)
    assert volume.events('copies-kept') == [
        {'current': kept, 'stale': [volume.volume]}
    ]


def test_unproven_copies_are_all_kept_and_none_called_current(sim, replicate):
    volume = replicate('encrypt', 'replicate')
    (copy,) = volume.copies
    strand(volume)
    volume.leave('keep')
    assert set(stale(sim)) == {volume.volume, copy.volume_id}
    assert set(sim.volumes.disks) == set(stale(sim))
    assert {key.volume_id for key in sim.all(db.kept_keys)} == set(stale(sim))


@pytest.mark.parametrize('disposition', ['destroy', 'abandon'])
@pytest.mark.parametrize('state', ['healthy', 'unproven', 'no box'])
def test_a_volume_can_be_given_up_in_any_state(
    sim, replicate, state, disposition
):
    volume = replicate('encrypt', 'replicate')
    if state == 'unproven':
        strand(volume)
    elif state == 'no box':
        sim.compute.delete(sim.all(db.middleboxes)[0].id)
    volume.leave(disposition)
    assert list(sim.volumes.disks) == [volume.volume]
    assert (volume.volume in sim.contents) == (disposition == 'abandon')
    doubtful = (state, disposition) == ('unproven', 'abandon')
    assert bool(stale(sim)) == doubtful


def test_a_member_that_will_not_go_is_left_to_the_sweeper(sim, replicate):
    volume = replicate()
    sim.failing.add('volume.delete_member')
    volume.leave()
    assert len(sim.volumes.members()) == 3
    sim.failing.clear()
    sim.sweep(20)
    assert not sim.volumes.members()


def test_a_reverted_original_is_copied_anew(sim, replicate):
    volume = replicate('encrypt', 'replicate')
    volume.detach()
    with faults.killed_everywhere(sim):
        sim.restore(sim.snapshot(volume.volume), volume.volume)
        sim.run_until(lambda: volume.health == 'healthy')
        sim.settle()
    volume.attach()
    volume.assert_healthy(2)


def test_a_clone_gets_copies_of_its_own(sim, replicate):
    volume = replicate('encrypt', 'replicate')
    before = {each.id for each in volume.members()}
    clone = sim.add_disk()
    sim.restore(sim.snapshot(volume.volume), clone)
    (binding,) = sim.all(db.bindings, volume_id=clone)
    sim.run_until(lambda: len(sim.all(db.replica_sets, health='healthy')) == 2)
    theirs = sim.all(db.members, binding_id=binding.id)
    assert len({each.volume_id for each in theirs}) == 4
    assert {each.id for each in volume.members()} == before


def test_a_revert_onto_a_stale_original_ends_in_a_choice(sim, replicate):
    volume = replicate('encrypt', 'replicate')
    volume.detach()
    snapshot = sim.snapshot(volume.volume)
    sim.stores.down.add(volume.volume)
    assert sim.boxes.write(volume.binding)
    # Cinder is let go on, and then fails to write.
    assert sim.begin_restore(snapshot, volume.volume)
    sim.run_until(lambda: not volume.record.reopening)
    volume.mend()
    faults.assert_error(sim, db.bindings, volume.binding, 'binding choose')
    assert volume.order('choose', volume.copies[0])
    sim.run_until(lambda: volume.health == 'healthy')
    volume.attach()
    volume.assert_healthy(2)


def test_a_database_from_any_moment_serves_no_stale_copy(sim, replicate):
    volume = replicate('monitor')
    backups = [sim.back_up()]
    sim.change(volume.chain, 'replicate')
    while volume.health != 'healthy':
        volume.work(1)
        backups.append(sim.back_up())
    assert volume.order('replace', volume.copies[0])
    while not volume.is_settled():
        backups.append(sim.back_up())
    sim.volumes.backends = ['c']
    volume.cut(volume.volume)
    (current,) = volume.copies
    for restore in backups[::2]:
        restore()
        volume.work(2)
        volume.until(volume.write)
        assert current.id in sim.volumes.members()


def test_an_older_database_serves_nothing_that_it_cannot_check(sim, replicate):
    volume = replicate('monitor')
    restore = sim.back_up()
    sim.change(volume.chain, 'replicate')
    volume.assert_healthy(2)
    volume.cut(volume.volume)
    sim.failing.add('volume.list_members')
    restore()
    volume.mend()
    sim.stores.shunned[volume.volume] = 'it is full'
    volume.work(10)
    sim.failing.clear()
    volume.until(volume.write)


def test_an_older_database_and_a_lost_box_together(sim, replicate):
    volume = replicate('monitor')
    restore = sim.back_up()
    sim.change(volume.chain, 'replicate')
    volume.assert_healthy(2)
    volume.cut(volume.volume)
    restore()
    sim.boxes.reboot()
    volume.mend()
    volume.until(volume.write)
    volume.until(lambda: volume.replicas is None)


def test_copies_that_missed_writes_unawares_are_not_trusted(sim, replicate):
    volume = replicate('monitor')
    restore = sim.back_up()
    sim.change(volume.chain, 'replicate')
    volume.assert_healthy(2)
    restore()
    sim.boxes.reboot()
    sim.failing.add('volume.list_members')
    volume.until(volume.write)
    sim.failing.clear()
    sim.change(volume.chain, 'replicate')
    volume.until(lambda: volume.health == 'unproven')
    assert volume.order('choose', volume.original)
    volume.assert_healthy(2)


def test_an_older_database_repeats_no_choice(sim, replicate):
    volume = replicate()
    strand(volume)
    assert volume.order('choose', volume.original)
    restore = sim.back_up()
    volume.until(volume.write)
    volume.mend()
    volume.assert_healthy(2)
    volume.cut(volume.volume)
    restore()
    sim.stores.shunned[volume.volume] = 'it is full'
    volume.mend()
    volume.work()
    volume.until(volume.write)


@pytest.mark.parametrize(
    'seed',
    [
        *range(3),
        *(pytest.param(n, marks=pytest.mark.thorough) for n in range(3, 100)),
    ],
)
def test_a_random_history(sim, replicate, seed):
    dice = random.Random(seed)
    above = dice.choice([(), ('encrypt',), ('encrypt,box=own',)])
    volume = replicate(*above, 'replicate')
    backups = []

    def fault(name):
        if dice.random() < 0.01:
            sim.kill()
        if '.' in name and 'boxes' not in name and dice.random() < 0.03:
            raise errors.DriverError('a passing fault')

    def with_member(action):
        if members := [each for each in volume.members() if each.volume_id]:
            action(dice.choice(members))

    def destroy(member):
        if member.role != 'original' and member.volume_id in sim.volumes.disks:
            sim.stores.destroy(member.volume_id)

    def change():
        last = dice.choice([(), ('replicate',), ('replicate,copies=3',)])
        sim.change(volume.chain, *above, *last)

    def order(action):
        return lambda: with_member(lambda each: volume.order(action, each))

    def restore():
        if backups:
            dice.choice(backups)()
            # With the volume service away, the manual promises nothing.
            hook, sim.hook = sim.hook, None
            volume.work(3)
            sim.hook = hook

    def back_up():
        backups.append(sim.back_up())

    moves = [
        lambda: sim.stores.down.add(dice.choice('abc')),
        lambda: with_member(lambda m: sim.stores.down.add(m.volume_id)),
        *[volume.mend] * 3,
        lambda: with_member(destroy),
        *[change] * 2,
        *map(order, ['choose', 'choose', 'rebuild', 'replace']),
        sim.boxes.reboot,
        lambda: sim.compute.delete(dice.choice(sim.all(db.middleboxes)).id),
        lambda: setattr(sim, 'now', sim.now + replicated.REPLACE_AFTER),
        *(
            [back_up, restore]
            if seed % 2 and 'encrypt,box=own' not in above
            else []
        ),
    ]
    sim.hook, sim.boxes.prompt = fault, False
    for _ in range(30):
        dice.choice(moves)()
        volume.write()
        volume.work(dice.randrange(4))
    sim.hook = None
    sim.sweep(20)
    volume.mend()
    sim.change(volume.chain, *above, 'replicate')

    def served():
        if volume.health in ('unproven', 'stalled'):
            if not volume.replicas.choice:
                offered = volume.original, *volume.copies
                assert any(volume.order('choose', each) for each in offered)
        return volume.health in ('healthy', 'degraded') and volume.write()

    volume.work(5)
    volume.until(served)
    volume.heal()
    volume.leave('keep')
    sim.remove_everything(None)
    sim.sweep(20)
    sim.assert_nothing_left()
