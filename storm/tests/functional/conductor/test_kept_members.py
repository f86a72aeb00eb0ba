"""A store outlasts its binding, an older database, and any run of faults."""

import itertools
import random

import pytest

from storm import db
from storm.drivers import errors
from storm.tests.functional.conductor import faults
from storm.tests.functional.conductor import replicated


def resume(volume):
    volume.sim.run_until(lambda: volume.record.provisioning_status == 'ACTIVE')
    volume.attach()
    volume.assert_healthy()


def test_killed_while_a_store_is_kept_and_adopted(sim, disperse):
    volume = disperse('encrypt', 'disperse')
    volume.detach()
    with faults.killed_everywhere(sim):
        kept = volume.keep()
        sim.settle()
    assert [sorted(e['members']) for e in volume.events('members-kept')] == [
        sorted(kept)
    ]
    for each in kept:
        assert not sim.volumes.disks[each].claimed_by
        assert sim.all(db.kept_keys, volume_id=each)
    volume.adopt()
    with faults.killed_everywhere(sim) as taken:
        sim.settle()
    assert 'ReclaimMember' in taken and 'MakeMember' not in taken
    resume(volume)
    assert sorted(each.volume_id for each in volume.further) == sorted(kept)
    assert {key.volume_id for key in sim.all(db.kept_keys)} == {volume.volume}

    volume.leave('destroy')
    assert list(sim.volumes.disks) == [volume.volume]
    assert not (sim.keys.passphrases or sim.all(db.kept_keys))


@pytest.mark.parametrize('gone', [True, False], ids=['lost', 'left alone'])
def test_any_member_brings_the_store_back_without_its_original(
    sim, disperse, gone
):
    volume = disperse('encrypt', 'disperse')
    kept = volume.keep()
    if gone:
        sim.stores.destroy(volume.volume)
    volume.adopt(kept[0])
    resume(volume)
    assert len(sim.volumes.disks) == 3 and sim.boxes.formats == 1


def test_a_kept_member_in_other_use_is_never_overwritten_or_deleted(
    sim, disperse
):
    volume = disperse()
    reused, _ = volume.keep()
    del sim.vaults.labels[reused]
    sim.contents[reused] = 'a file system'
    sim.stores.down.add(reused)
    volume.adopt()
    volume.until(lambda: volume.record.provisioning_status == 'ACTIVE')
    volume.attach()
    volume.assert_healthy()
    assert sim.contents[reused] == 'a file system'
    assert not sim.volumes.disks[reused].claimed_by


def test_an_adoption_waits_for_a_member_that_is_attached(sim, disperse):
    volume = disperse()
    busy = sim.volumes.disks[volume.keep()[0]]
    busy.attached = True
    volume.adopt()
    faults.assert_error(sim, db.bindings, volume.binding, 'is in use')
    busy.attached = False
    resume(volume)
    assert len(sim.volumes.disks) == 3


@pytest.mark.parametrize(
    'fate', ['destroy', pytest.param('abandon', marks=pytest.mark.thorough)]
)
def test_an_adoption_that_fails_gives_the_members_back(sim, disperse, fate):
    volume = disperse('encrypt', 'disperse')
    kept = volume.keep()
    volume.binding = sim.bind(volume.chain, volume.volume, True, b'wrong')
    faults.assert_error(sim, db.bindings, volume.binding, 'cannot adopt')
    volume.leave(fate)
    assert set(sim.volumes.disks) == {volume.volume, *kept}
    volume.adopt()
    resume(volume)


def test_deleting_the_volume_deletes_its_members_unless_it_had_failed(
    sim, disperse
):
    volume = disperse()
    volume.leave('abandon')
    assert list(sim.volumes.disks) == [volume.volume]

    volume.volume = sim.add_disk()
    volume.binding = sim.bind(volume.chain, volume.volume)
    resume(volume)
    volume.cut(volume.volume)
    volume.leave('abandon')
    assert len(volume.events('members-kept')) == 1


def test_the_disposition_is_fixed_once_the_members_have_gone(sim, disperse):
    volume = disperse()
    volume.detach()
    sim.failing.add('volume.disconnect')
    sim.unbind(volume.binding, 'keep')
    sim.run_until(lambda: not volume.further)
    reply = sim.call(
        'DELETE', f'bindings/{volume.binding}?disposition=destroy'
    )
    assert 'have already become volumes of your own' in reply.text
    sim.unbind(volume.binding)
    assert volume.record.disposition == 'keep'


@pytest.mark.thorough
def test_members_that_wait_to_be_released_hold_up_no_removal(sim, disperse):
    volume = disperse()
    volume.detach()
    sim.failing = {'volume.disconnect', 'volume.release_member'}
    sim.unbind(volume.binding, 'keep')
    sim.run_until(lambda: not volume.further)
    sim.restart()
    sim.failing.clear()
    sim.run_until(lambda: not volume.record)
    sim.sweep(60)
    assert len(sim.volumes.disks) == 3 and not sim.volumes.members()


def test_a_store_that_cannot_be_opened_is_erased_all_the_same(sim, disperse):
    volume = disperse('disperse,members=4')
    for each in volume.further[:2]:
        sim.stores.destroy(each.volume_id)
    volume.leave('destroy')
    assert list(sim.volumes.disks) == [volume.volume]
    assert not sim.vaults.labels


def test_an_older_database_finds_the_members_made_since(sim, disperse):
    volume = disperse()
    restore = sim.back_up()
    for each in volume.further:
        assert volume.order('replace', each)
    volume.assert_healthy()
    newer = set(sim.volumes.disks)
    sim.failing.add('volume.list_members')
    restore()
    volume.work(5)
    sim.failing.clear()
    volume.assert_healthy()
    assert set(sim.volumes.disks) == newer


@pytest.mark.parametrize('services', [['encrypt', 'disperse'], ['disperse']])
@pytest.mark.parametrize(
    'stride', [5, pytest.param(1, marks=pytest.mark.thorough)]
)
def test_a_database_from_before_the_format_destroys_no_member(
    sim, disperse, services, stride
):
    volume = disperse(*services, start=False)
    backups = []

    def back_up(name):
        if name == 'volume.connect' or 'member' in name or 'load' in name:
            if not volume.record.opened:
                backups.append(sim.back_up())

    sim.hook = back_up
    sim.settle()
    sim.hook = None
    resume(volume)
    volume.detach()
    everything = set(sim.volumes.disks)
    for restore in backups[::stride]:
        restore()
        sim.settle()
        assert everything <= set(sim.volumes.disks) and sim.boxes.formats == 1
    volume.leave('keep' if volume.record.claimed else None)
    assert everything <= set(sim.volumes.disks)
    volume.adopt()
    resume(volume)


@pytest.mark.thorough
@pytest.mark.parametrize('fate', ['keep', 'destroy'])
def test_a_volume_can_leave_after_a_kill_anywhere(sim, disperse, fate):
    chain = sim.create_chain(services=('encrypt', 'disperse'))
    sim.settle()
    for number in itertools.count():
        binding = sim.bind(chain, sim.add_disk())
        killed = faults.at_effect(sim, number, sim.kill)
        while not (sim.round() or killed):
            pass
        sim.hook = None
        sim.unbind(binding, fate)
        sim.settle()
        assert not (sim.all(db.bindings) or sim.volumes.members())
        if not killed:
            return


@pytest.mark.parametrize(
    'seed',
    [0, *(pytest.param(n, marks=pytest.mark.thorough) for n in range(1, 20))],
)
def test_random_faults_and_orders_cost_no_member_its_data(sim, disperse, seed):
    dice = random.Random(seed)
    volume = disperse('encrypt', 'disperse,members=5,parity=2')
    vault = sim.vaults.of(volume.volume)
    backups = [sim.back_up()]

    def fault(name):
        if dice.random() < 0.01:
            sim.kill()
        if 'volume.' in name and dice.random() < 0.05:
            raise errors.DriverError('a passing fault')

    def destroy():
        there = [name for name in vault.members if name in sim.volumes.disks]
        whole = [name for name in there if not vault.members[name]]
        if len(vault.members) - len(whole) < vault.parity:
            sim.stores.destroy(dice.choice(there))

    def change():
        service = f'disperse,members={dice.randint(5, 7)},parity=2'
        sim.change(volume.chain, 'encrypt', service)

    def restore():
        del backups[dice.randint(1, len(backups)) :]
        backups[-1]()

    def order(action):
        return lambda: volume.order(action, dice.choice(volume.members()))

    moves = [
        destroy,
        change,
        order('replace'),
        order('rebuild'),
        volume.mend,
        volume.mend,
        sim.boxes.reboot,
        lambda: sim.stores.down.add(dice.choice(list(vault.members))),
        lambda: sim.run_for(replicated.REPLACE_AFTER),
        lambda: backups.append(sim.back_up()),
        restore,
    ]
    sim.hook = fault
    for _ in range(20):
        dice.choice(moves)()
        volume.work(dice.randint(1, 3))
    sim.hook = None
    sim.sweep(60)
    volume.mend()
    volume.assert_healthy()
