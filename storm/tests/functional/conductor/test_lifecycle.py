"""What a tenant sees, when things work and when they do not."""

import dataclasses
import re
import threading

import pytest

from storm import db
from storm.conductor import reconciler
from storm.drivers import compute
from storm.rpc import box
from storm.tests.functional.conductor import simulation
from storm.tests.functional.conductor.faults import assert_error
from storm.tests.functional.conductor.faults import assert_online


@pytest.fixture
def binding(sim, chain, volume):
    made = sim.bind(chain, volume)
    sim.settle()
    return made


def test_a_splice_opens_the_entrance_to_its_host_only(
    sim, chain, volume, binding
):
    assert sim.gateways.built[chain].entrances[0].clients == ()
    splice_id = sim.attach(volume, address='192.0.2.7')
    sim.settle()
    splice, built = sim.get(db.splices, splice_id), sim.gateways.built[chain]
    (entrance,) = built.entrances
    assert entrance.clients == ('192.0.2.7',)
    assert splice.portal == f'{built.ingress.address}:{entrance.port}'
    assert splice.target_iqn == sim.volumes.disks[volume].connection.iqn
    assert_online(sim, db.bindings, binding)


def test_a_key_is_256_random_bits_and_stays_out_of_the_database(sim, binding):
    (key,) = sim.keys.passphrases.values()
    assert re.fullmatch(rb'[0-9a-f]{64}', key)
    with sim.database.read() as tx:
        dump = '\n'.join(tx.connection.driver_connection.iterdump())
    assert binding in dump
    assert key.decode() not in dump and key.hex() not in dump


def test_a_healthy_chain_is_only_looked_at(sim, binding):
    del sim.effects[:]
    sim.run_for(30)
    looks = {'lease', 'gateways.get_reports', 'boxes.status'}
    assert set(sim.effects) == looks
    sim.run_for(300)
    assert [name for name in sim.effects if name not in looks] == [
        'network.find_network',
        'network.find_port',
        'compute.find',
    ]


def test_a_chain_without_services_serves_data_as_it_is(sim):
    volume = sim.add_disk(simulation.FOREIGN)
    binding = sim.bind(sim.create_chain(services=()), volume)
    sim.settle()
    assert_online(sim, db.bindings, binding)
    assert not sim.keys.passphrases
    sim.remove_everything(None)
    sim.assert_nothing_left()
    assert sim.contents == {volume: simulation.FOREIGN}


def test_a_volume_with_data_is_refused_for_good(sim, chain):
    volume = sim.add_disk(simulation.FOREIGN)
    binding = sim.bind(chain, volume)
    assert_error(sim, db.bindings, binding, 'binding import')
    del sim.contents[volume]
    sim.restart()
    sim.run_for(100)
    assert_error(sim, db.bindings, binding, 'not blank')
    assert not sim.boxes.formats
    assert_online(sim, db.chains, chain)
    sim.remove_everything(None)
    assert not sim.keys.passphrases


def test_an_attached_volume_is_refused(sim, chain, volume):
    binding = sim.bind(chain, volume)
    sim.volumes.disks[volume].attached = True
    assert_error(sim, db.bindings, binding, 'in use')


def test_a_foreign_volume_is_adopted_with_its_passphrase_only(sim, chain):
    volume = sim.add_disk(simulation.Luks((b'right\n',)))
    binding = sim.bind(chain, volume, adopt=True, passphrase=b'wrong')
    assert_error(sim, db.bindings, binding, 'wrong key')
    sim.unbind(binding, 'destroy')
    sim.settle()
    assert volume in sim.contents and not sim.keys.passphrases
    binding = sim.bind(chain, volume, adopt=True, passphrase=b'right\n')
    sim.settle()
    assert_online(sim, db.bindings, binding)


def test_a_useless_kept_key_does_not_hide_the_right_one(
    sim, chain, volume, binding
):
    sim.unbind(binding, 'keep')
    sim.settle()
    mistake = sim.bind(chain, volume)
    while sim.get(db.bindings, mistake).format_state != 'formatting':
        sim.round()
    sim.unbind(mistake, 'keep')
    sim.settle()
    assert len(sim.all(db.kept_keys)) == 2
    adopted = sim.bind(chain, volume, adopt=True)
    sim.settle()
    assert_online(sim, db.bindings, adopted)


def test_a_failed_adoption_keeps_the_kept_key(sim, chain, volume, binding):
    sim.unbind(binding, 'keep')
    sim.settle()
    sim.contents[volume] = simulation.FOREIGN
    adopted = sim.bind(chain, volume, adopt=True)
    assert_error(sim, db.bindings, adopted, 'cannot adopt')
    sim.remove_everything('destroy')
    assert len(sim.keys.passphrases) == len(sim.all(db.kept_keys)) == 1


def test_destroying_an_adopted_volume_destroys_its_kept_key(
    sim, chain, volume, binding
):
    sim.unbind(binding, 'keep')
    sim.settle()
    sim.bind(chain, volume, adopt=True)
    sim.settle()
    sim.remove_everything('destroy')
    assert not (sim.contents or sim.keys.passphrases or sim.all(db.kept_keys))


@pytest.mark.parametrize('copies', [False, True])
def test_an_erase_destroys_every_key_of_its_volume_and_no_other(
    sim, chain, volume, binding, copies
):
    other = sim.add_disk()
    sim.bind(chain, other)
    sim.settle()
    for each in sim.all(db.bindings):
        sim.unbind(each.id, 'keep')
    sim.settle()
    sim.bind(chain, volume, adopt=True, passphrase=sim.contents[volume].key)
    sim.settle()
    if copies:
        sim.volumes.copied.add(volume)
    sim.remove_everything('destroy')
    sim.assert_nothing_left()
    assert len(sim.all(db.kept_keys, volume_id=volume)) == (2 if copies else 0)
    assert len(sim.all(db.kept_keys, volume_id=other)) == 1


def lose_key(sim, volume, key_ref):
    sim.key_lost.add(volume)
    return sim.keys.passphrases.pop((simulation.PROJECT, key_ref))


def test_the_last_copy_of_a_key_is_not_wiped_by_keeping_the_data(
    sim, volume, binding
):
    key_ref = sim.get(db.bindings, binding).key_ref
    key = lose_key(sim, volume, key_ref)
    assert not sim.unbind(binding, 'keep', check=False)
    splice = sim.attach(volume)
    sim.settle()
    assert sim.get(db.splices, splice).provisioning_status == 'ACTIVE'
    sim.keys.passphrases[simulation.PROJECT, key_ref] = key
    sim.remove_everything('keep')
    assert [kept.key_ref for kept in sim.all(db.kept_keys)] == [key_ref]


@pytest.mark.parametrize('disposition', ['abandon', 'destroy'])
def test_a_volume_whose_key_is_only_in_the_box_can_leave(
    sim, volume, binding, disposition
):
    lose_key(sim, volume, sim.get(db.bindings, binding).key_ref)
    sim.remove_everything(disposition)
    sim.assert_nothing_left()
    assert (volume in sim.contents) == (disposition == 'abandon')


def test_a_volume_whose_key_is_lost_for_good_can_be_abandoned(
    sim, chain, volume, binding, caplog
):
    sim.unbind(binding, 'keep')
    sim.settle()
    binding = sim.bind(chain, volume, adopt=True)
    sim.settle()
    lose_key(sim, volume, sim.get(db.bindings, binding).key_ref)
    sim.compute.delete(*sim.compute.servers)
    sim.unbind(binding, 'destroy')
    assert_error(sim, db.bindings, binding, '--abandon-data')
    sim.run_for(300)
    assert caplog.text.count('there is no key') == 1
    sim.remove_everything('abandon')
    sim.assert_nothing_left()
    assert volume in sim.contents and not sim.all(db.kept_keys)


def test_abandoning_destroys_no_key(sim, binding):
    sim.remove_everything('abandon')
    assert len(sim.keys.passphrases) == len(sim.all(db.kept_keys)) == 1


def test_adopting_passes_over_lost_keys(sim, chain, volume, binding):
    sim.unbind(binding, 'keep')
    sim.settle()
    key = sim.contents[volume].key
    binding = sim.bind(chain, volume, adopt=True, passphrase=key)
    sim.settle()
    for left in (1, 0):
        key_ref = sim.get(db.bindings, binding).key_ref
        assert_online(sim, db.bindings, binding)
        sim.unbind(binding, 'keep')
        sim.settle()
        lose_key(sim, volume, key_ref)
        assert len(sim.keys.passphrases) == left
        binding = sim.bind(chain, volume, adopt=True)
        sim.settle()
    assert_error(sim, db.bindings, binding, 'there is no key')
    assert sim.get(db.bindings, binding).format_state == 'refused'


def test_a_refused_erase_shows_what_the_driver_says(sim, volume, binding):
    sim.contents[volume] = simulation.FOREIGN
    sim.failing = {'volume.connect'}
    sim.unbind(binding, 'destroy')
    assert_error(sim, db.bindings, binding, 'volume.connect is broken')


@pytest.mark.parametrize(
    ('adopt', 'cause', 'advice'),
    [
        (False, 'the volume is too small', 'add it again'),
        (False, 'the volume is not blank', 'storm binding import"'),
        (True, 'the volume has no LUKS header', '--adopt, if it is blank'),
        (True, 'wrong key', 'add it again'),
    ],
)
def test_a_refusal_advises_what_will_work(
    sim, chain, volume, monkeypatch, adopt, cause, advice
):
    monkeypatch.setattr(
        sim.boxes,
        '_run',
        lambda *_: {'state': box.State.REFUSED, 'reason': cause},
    )
    binding = sim.bind(chain, volume, adopt, b'key' if adopt else None)
    assert_error(sim, db.bindings, binding, f'{cause}. To try again, remove')
    assert sim.get(db.bindings, binding).status_reason.endswith(advice)


def test_a_key_outlives_the_data_while_a_snapshot_needs_it(
    sim, volume, binding
):
    sim.volumes.copied.add(volume)
    sim.remove_everything('destroy')
    sim.assert_nothing_left()
    assert not sim.contents and len(sim.keys.passphrases) == 1


def test_keep_data_is_the_way_out_of_an_erase_that_cannot_finish(
    sim, volume, binding
):
    sim.boxes.storage_away = True
    sim.unbind(binding, 'destroy')
    assert_error(sim, db.bindings, binding, '--keep-data')
    sim.remove_everything('keep')
    sim.assert_nothing_left()
    assert volume in sim.contents and sim.keys.passphrases


@pytest.mark.parametrize(
    'call',
    [
        'network.find_network',
        'network.create_network',
        'network.create_port',
        'compute.create',
        'gateways.sync',
    ],
)
def test_a_failing_step_shows_why_backs_off_and_recovers(sim, call):
    sim.failing = {call}
    chain = sim.create_chain()
    sim.run_for(1)
    assert sim.get(db.chains, chain).provisioning_status == 'CREATING'
    assert_error(sim, db.chains, chain, f'{call} is broken')
    del sim.effects[:]
    sim.run_for(120)
    assert 1 <= sim.effects.count(call) <= (40 if 'find' in call else 6)
    sim.failing = set()
    sim.run_for(40)
    assert_online(sim, db.chains, chain)


@pytest.mark.parametrize(
    'call', ['network.create_network', 'compute.find', 'compute.create']
)
def test_a_chain_that_never_came_up_can_be_deleted(sim, volume, call):
    sim.failing = {call}
    chain = sim.create_chain()
    binding = sim.bind(chain, volume)
    assert_error(sim, db.bindings, binding, f'{call} is broken')
    sim.unbind(binding)
    sim.settle()
    sim.failing -= {'compute.find'}
    sim.delete_chain(chain)
    sim.settle()
    sim.assert_nothing_left()


def test_a_box_that_never_answers_ends_in_an_error(sim):
    sim.boxes.silent = True
    assert_error(sim, db.chains, sim.create_chain(), 'does not answer')


def test_a_box_that_fails_at_each_boot_is_booted_ever_more_slowly(sim):
    def break_boxes(name):
        for box_id in sim.compute.servers:
            sim.compute.set_state(box_id, compute.State.ERROR, 'no valid host')

    sim.hook = break_boxes
    assert_error(sim, db.chains, sim.create_chain(), 'no valid host')
    assert sim.now < 1100
    assert sim.effects.count('compute.create') < 12


@pytest.mark.parametrize(
    'harm', ['reboot', 'deleted', compute.State.STOPPED, compute.State.ERROR]
)
def test_a_lost_box_comes_back_behind_the_same_portal(
    sim, volume, binding, harm
):
    splice = sim.attach(volume)
    sim.settle()
    before = sim.get(db.splices, splice).portal, sim.boxes.volumes()
    (box_id,) = sim.compute.servers
    if harm in (compute.State.STOPPED, compute.State.ERROR):
        sim.compute.set_state(box_id, harm)
    else:
        sim.compute.delete(box_id)
    if harm == 'reboot':
        sim.gateways.built.clear()
        sim.restart()
    sim.settle()
    assert_online(sim, db.bindings, binding)
    assert (sim.get(db.splices, splice).portal, sim.boxes.volumes()) == before
    assert sim.boxes.formats == 1


def test_a_missing_key_stops_only_its_own_volume(sim, chain, binding):
    other = sim.bind(chain, sim.add_disk())
    sim.settle()
    lost = sim.get(db.bindings, binding)
    del sim.contents[lost.volume_id]
    sim.keys.delete(lost.project_id, lost.key_ref)
    sim.compute.delete(*sim.compute.servers)
    assert_error(sim, db.bindings, binding, 'there is no key')
    assert_online(sim, db.bindings, other)
    assert sim.get(db.chains, chain).operating_status == 'DEGRADED'
    assert len(sim.keys.passphrases) == 1


def test_an_attach_does_not_need_the_key_service(sim, volume, binding):
    sim.failing = {'keys.fetch'}
    splice = sim.attach(volume)
    sim.settle()
    assert sim.get(db.splices, splice).provisioning_status == 'ACTIVE'


def test_an_export_that_moved_is_followed(sim, chain, volume, binding):
    disk = sim.volumes.disks[volume]
    disk.connection = dataclasses.replace(disk.connection, port=3333)
    sim.boxes.storage_away = True
    sim.run_for(10)
    assert sim.gateways.built[chain].legs[0].target_port == 3333


def test_a_silent_box_is_cut_off_before_its_volume_is_released(
    sim, volume, binding
):
    sim.attach(volume)
    sim.settle()
    sim.boxes.silent = True
    sim.remove_everything('keep')
    sim.assert_nothing_left()


def test_a_box_that_ignores_its_orders_cannot_hold_a_volume(
    sim, volume, binding
):
    splice = sim.attach(volume)
    sim.settle()
    sim.failing = {'boxes.load'}
    sim.detach(splice)
    sim.unbind(binding, 'keep')
    sim.run_for(60)
    assert not sim.all(db.bindings)
    (built,) = sim.gateways.built.values()
    assert not built.legs and not built.entrances


def test_a_volume_is_held_until_the_gateway_has_closed_its_leg(
    sim, volume, binding
):
    sim.failing = {'gateways.sync'}
    sim.unbind(binding, 'keep')
    assert_error(sim, db.bindings, binding, 'gateways.sync is broken')
    assert sim.volumes.disks[volume].claimed_by == binding


def test_an_encrypted_volume_is_never_served_without_its_cipher(
    sim, chain, binding
):
    with sim.database.write() as tx:
        db.chains.bump(tx, chain, services=())
    assert_error(sim, db.bindings, binding, 'not in the format')
    assert not sim.boxes.volumes()


def test_a_database_restored_from_a_backup_catches_up(
    sim, chain, volume, binding
):
    with sim.database.write() as tx:
        db.chains.update(tx, chain, revision=1)
    splice = sim.attach(volume)
    sim.settle()
    assert sim.get(db.splices, splice).provisioning_status == 'ACTIVE'


def test_a_conductor_that_has_lost_its_lease_stops(sim):
    chain = sim.create_chain()

    def take_over(name):
        if name == 'compute.find':
            with sim.database.write() as tx:
                db.leases.release_all(tx, sim.conf.conductor.name)
                assert db.leases.acquire(tx, chain, 'another', 60)

    sim.hook = take_over
    worker = reconciler.Reconciler(sim.context, chain)
    for _ in range(2):
        assert not worker.run(threading.Event()).stable
    assert not sim.network.networks
