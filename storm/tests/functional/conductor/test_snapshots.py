"""Snapshots on schedule: when they are taken, and when they may go."""

import dataclasses
import threading

import pytest

import harness
from storm import db
from storm import model
from storm.conductor import photographer
from storm.drivers import errors
from storm.drivers import loading
from storm.rpc import box
from storm.tests.functional.conductor import faults
from storm.tests.functional.conductor import guarded


@pytest.fixture
def volume(sim, monkeypatch):
    return guarded.Guarded(sim, monkeypatch)


@pytest.fixture
def taking(sim, monkeypatch):
    """Give a function that has the driver call another as it takes one."""
    take = sim.volumes.take_snapshot

    def meanwhile(action):
        def take_snapshot(project_id, volume_id, tag, still):
            action(still)
            return take(project_id, volume_id, tag, still)

        monkeypatch.setattr(sim.volumes, 'take_snapshot', take_snapshot)

    return meanwhile


def raising(error):
    def fail(*_):
        raise error

    return fail


def test_the_schedule_keeps_the_newest(sim, volume):
    (first,) = volume.stored()
    volume.later(minutes=55)
    assert volume.stored() == [first]
    with faults.killed_everywhere(sim):
        volume.later(minutes=5)
        volume.work(10)
    _, second = volume.stored()
    volume.later(hours=1)
    # The newest has yet to prove clean.
    *older, third = volume.stored()
    assert older == [first, second]
    volume.later(minutes=2)
    assert volume.stored() == [second, third]
    assert [each.id for each in volume.snapshots()] == [second, third]


@pytest.mark.parametrize(
    ('options', 'scheduled', 'in_all'),
    [
        ('ransomware=alert', 0, 0),
        ('ransomware=alert,snapshot-every=1d', 1, 1),
        ('ransomware=snapshot,snapshot-every=off', 0, 1),
        ('ransomware=snapshot', 1, 2),
    ],
)
def test_the_tenant_chooses_which_are_taken(
    sim, monkeypatch, options, scheduled, in_all
):
    volume = guarded.Guarded(sim, monkeypatch, f'monitor,{options}')
    assert len(volume.stored()) == scheduled
    volume.attack(held=False)
    volume.work()
    assert len(volume.stored()) == in_all


def test_a_detached_volume_is_taken_once_more(sim, volume):
    volume.hours_pass(1)
    sim.detach(volume.splice)
    sim.settle()
    before = volume.stored()
    volume.hours_pass(1)
    idle = volume.stored()
    assert idle[-1] not in before
    volume.hours_pass(2)
    assert volume.stored() == idle
    sim.attach(volume.volume)
    volume.work()
    assert volume.stored()[-1] not in idle


def test_nothing_is_taken_or_pruned_unless_all_is_well(volume):
    volume.later(hours=1)
    volume.later(hours=1)
    before = volume.stored()
    assert len(before) == 3
    volume.suspect()
    volume.hours_pass(3)
    assert volume.stored() == before
    (reason,) = volume.told()
    assert 'suspects ransomware' in reason

    volume.monitor.suspect_ms, volume.monitor.silence = 0, 'it hangs'
    volume.work()
    volume.hours_pass(1)
    assert volume.stored() == before

    volume.monitor.silence = None
    attack = volume.attack()
    volume.work()
    volume.decide(attack, 'release')
    volume.later(days=30)
    assert volume.stored()[:-1] == before

    volume.decide(attack, 'dismiss')
    volume.hours_pass(1)
    assert [each.clean for each in volume.snapshots()] == [True, True]
    assert not set(before) & set(volume.stored())


def test_a_slow_attack_does_not_age_the_clean_one_out(volume):
    (clean,) = volume.stored()
    first_damage = volume.suspect()
    for _ in range(5):
        volume.monitor.suspect_ms = 0
        volume.work()
        volume.hours_pass(1)
        volume.suspect()
    assert len(volume.stored()) == 3
    attack = volume.attack(started_ms=first_damage)
    volume.work()
    assert volume.incident(attack)['clean_snapshot_id'] == clean
    assert [each.id for each in volume.snapshots() if each.clean] == [clean]


@pytest.mark.parametrize('left', [box.Coverage.PARTIAL, box.Coverage.NONE])
def test_blinding_the_monitor_does_not_age_the_good_one_out(volume, left):
    (good,) = volume.stored()
    volume.monitor.coverage = left
    volume.work()
    volume.hours_pass(3)
    volume.later(days=30)
    volume.later(minutes=2)
    assert volume.stored()[0] == good
    assert [s.coverage for s in volume.snapshots()] == ['full', left, left]

    volume.monitor.coverage = box.Coverage.FULL
    volume.work()
    volume.hours_pass(1)
    assert good not in volume.stored()


def test_one_that_is_incomplete_at_the_first_damage_is_not_clean(
    sim, volume, monkeypatch
):
    def begin(project_id, volume_id, tag, still):
        slow = take(project_id, volume_id, tag, still)
        stored[volume_id, tag] = dataclasses.replace(slow, ready=False)
        return stored[volume_id, tag]

    (clean,), stored = volume.stored(), sim.volumes.snapshots
    take = sim.volumes.take_snapshot
    monkeypatch.setattr(sim.volumes, 'take_snapshot', begin)
    volume.later(hours=1)
    sim.failing.add('volume.find_snapshot')
    volume.later(minutes=1)
    sim.failing.clear()
    attack = volume.attack()
    volume.work()
    for name, each in stored.items():
        stored[name] = dataclasses.replace(each, ready=True)
    volume.later(minutes=1)
    states = [(each.state, each.clean) for each in volume.snapshots()]
    assert states == [('ready', True), ('ready', False), ('ready', False)]
    assert volume.incident(attack)['clean_snapshot_id'] == clean


def test_a_failure_is_told_once_and_costs_no_clean_snapshot(
    sim, volume, taking
):
    before = volume.stored()
    taking(raising(errors.Refused('no room')))
    volume.hours_pass(4)
    assert volume.stored() == before
    assert volume.told() == ['no room']
    assert [each.state for each in volume.snapshots()] == ['ready', 'failed']
    faults.assert_active(sim)

    attack = volume.attack()
    volume.work()
    taking(lambda still: None)
    volume.later(seconds=15)
    (retried,) = volume.snapshots(incident_id=attack)
    assert retried.state == 'ready'


def test_a_busy_volume_is_waited_for(volume, taking):
    taking(raising(errors.Busy('it is attaching')))
    volume.later(hours=1)
    assert volume.snapshots()[-1].status_reason == 'it is attaching'
    taking(lambda still: None)
    volume.later(seconds=5)
    assert [each.clean for each in volume.snapshots()] == [True, True]
    assert volume.told() == []


def test_a_copy_counts_only_if_the_volume_held_still(sim, volume, taking):
    def copy(still):
        with still():
            frozen.append(volume.monitor.frozen)

    frozen = []
    taking(copy)
    volume.hours_pass(1)
    before = volume.stored()
    assert frozen == [True] and len(before) == 2

    volume.monitor.lapses = True
    volume.later(hours=1)
    taking(lambda still: sim.rotate(volume.binding))
    volume.later(minutes=10)
    assert volume.told() == [
        'the freeze had lapsed',
        'the volume changed its key meanwhile',
    ]
    assert volume.stored() == before


def test_the_quota_stops_growth_but_not_renewal(sim, volume):
    sim.conf.set_override('snapshots', 1, 'quota')
    volume.hours_pass(1)
    assert len(volume.stored()) == 1
    assert 'quota of snapshots, which is 1' in volume.told()[0]
    sim.conf.set_override('snapshots', 2, 'quota')
    volume.hours_pass(1)
    before = volume.stored()
    volume.hours_pass(2)
    assert len(volume.stored()) == 2 and not set(before) & set(volume.stored())
    volume.attack()
    volume.work()
    assert len(volume.stored()) == 3


def test_one_that_will_not_go_is_tried_again(sim, volume):
    sim.failing.add('volume.delete_snapshot')
    sim.request('DELETE', f'snapshots/{volume.stored()[0]}')
    volume.work()
    volume.later(minutes=2)
    assert len(volume.told('snapshot-not-deleted')) == 1
    volume.leave('keep')
    sim.delete_chain(volume.chain)
    sim.settle()
    (stuck, _) = volume.snapshots()
    assert (stuck.state, 'broken' in stuck.status_reason) == ('deleting', True)
    sim.failing.clear()
    volume.later(minutes=2)
    assert not (volume.stored() or volume.snapshots())


@pytest.mark.parametrize('disposition', ['keep', 'destroy'])
def test_they_go_with_the_binding(sim, volume, disposition):
    volume.leave(disposition)
    assert not (volume.stored() or volume.snapshots())
    assert bool(sim.keys.passphrases) == (disposition == 'keep')


def test_an_incident_keeps_them_after_the_chain_has_gone(sim, volume):
    attack = volume.attack()
    volume.work()
    volume.leave('keep')
    sim.delete_chain(volume.chain)
    sim.settle()
    volume.later(days=30)
    assert len(volume.stored()) == 2
    volume.decide(attack, 'dismiss')
    assert not (volume.stored() or volume.snapshots())


@pytest.mark.parametrize(
    'options', ['ransomware=off', 'ransomware=hold,snapshot-every=off']
)
def test_they_stay_without_the_schedule(sim, monkeypatch, options):
    monitor = 'monitor,ransomware=hold,snapshot-keep=5'
    volume = guarded.Guarded(sim, monkeypatch, monitor)
    volume.hours_pass(4)
    taken = volume.stored()
    sim.change(volume.chain, f'monitor,{options}', 'encrypt')
    sim.settle()
    volume.hours_pass(1)
    assert len(taken) == 5 and volume.stored() == taken


def test_they_stay_without_the_monitor_until_deleted(sim, volume):
    (snapshot,) = volume.stored()
    sim.change(volume.chain, 'encrypt')
    sim.settle()
    volume.hours_pass(2)
    assert volume.stored() == [snapshot]
    sim.request('DELETE', f'snapshots/{snapshot}')
    volume.work()
    assert not (volume.stored() or volume.snapshots())


@pytest.mark.parametrize(
    'database_url',
    ['sqlite', pytest.param('mariadb', marks=pytest.mark.thorough)],
    indirect=True,
)
def test_two_conductors_share_the_work_and_slow_copies_stall_nothing(
    sim, database, monkeypatch
):
    def record(**fields):
        snapshot = model.Snapshot(
            project_id=binding.project_id,
            chain_id=binding.chain_id,
            binding_id=binding.id,
            volume_id=binding.volume_id,
            **fields,
        )
        with database.write() as tx:
            return db.snapshots.add(tx, snapshot).id

    def take_snapshot(project_id, volume_id, tag, still):
        begun.append(tag)
        assert tag not in slow or done.wait(60)
        return take(project_id, volume_id, tag, still)

    def states():
        for each in conductors:
            each.look()
        return {each.id: each.state for each in sim.all(db.snapshots)}

    chain = model.Chain(project_id='p', name='chain')
    binding = model.Binding(
        project_id='p',
        chain_id=chain.id,
        volume_id=sim.volumes.add('p', 'data').volume.id,
        format_state=model.FormatState.FORMATTED,
    )
    with database.write() as tx:
        db.chains.add(tx, chain)
        db.bindings.add(tx, binding)
    begun, done, take = [], threading.Event(), sim.volumes.take_snapshot
    monkeypatch.setattr(sim.volumes, 'take_snapshot', take_snapshot)
    drivers = loading.Drivers(
        compute=None, network=None, volume=sim.volumes, keys=None
    )
    ctx = dataclasses.replace(sim.context, database=database, drivers=drivers)
    conductors = [photographer.Photographer(ctx) for _ in range(2)]
    slow = [record() for _ in range(2 * photographer.THREADS + 1)]
    try:
        harness.wait_for(lambda: states() and len(begun) == 8, 'slow copies')
        with database.write() as tx:
            db.snapshots.discard(tx, slow[0])
        pressing = record(incident_id=model.new_id())
        harness.wait_for(lambda: states()[pressing] == 'ready', 'the urgent')
        assert slow[-1] not in begun
    finally:
        done.set()
    wanted = dict.fromkeys([*slow[1:], pressing], 'ready')
    harness.wait_for(lambda: states() == wanted, 'all the work')
    for each in conductors:
        each.finish()
    assert sorted(begun) == sorted([*slow, pressing])
    assert {tag for _, tag in sim.volumes.snapshots} == set(wanted)
