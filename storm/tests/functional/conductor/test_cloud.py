"""Services that are slow, away or mistaken, and a second conductor."""

import dataclasses
import datetime
import itertools
import threading

import pytest

from storm import db
from storm import model
from storm.conductor import reconciler
from storm.drivers import compute
from storm.tests.functional.conductor import agents
from storm.tests.functional.conductor import faults
from storm.tests.functional.conductor import simulation

PLATFORM = {'network.find_network', 'network.find_port', 'compute.find'}


@pytest.fixture
def sim(cloud):
    return cloud


def boot_slowly(sim, seconds, then, reason=None):
    """Have servers build for a while, and Nova take time to answer."""
    create, born = sim.compute.create, []

    def begin(spec):
        create(spec)
        sim.compute.set_state(spec.box_id, compute.State.BUILDING)
        born.append(sim.now)

    def advance(name):
        sim.now += 0.2 * (name in PLATFORM)
        for box_id in sim.compute.servers:
            if sim.now >= born[-1] + seconds:
                sim.compute.set_state(box_id, then, reason)

    sim.compute.create, sim.hook = begin, advance
    return born


def test_the_guard_and_the_relay_are_told_what_to_admit(sim, volume, binding):
    (leg,), (orders,) = sim.gateways.legs(), sim.boxes.volumes()
    storage = sim.volumes.disks[volume].connection
    assert (leg.target_iqn, leg.lun) == (storage.iqn, storage.lun)
    assert leg.initiator_name == orders.initiator_name
    assert binding in leg.initiator_name and orders.sole_lun


def test_a_busy_volume_is_waited_for_without_an_error(sim, volume):
    sim.volumes.disks[volume].busy = 'being restored'
    binding = sim.bind(sim.create_chain(), volume)
    for _ in range(10):
        sim.round()
        sim.now += 600
    waiting = sim.get(db.bindings, binding)
    assert waiting.provisioning_status == 'CREATING'
    assert 'being restored' in waiting.status_reason
    sim.volumes.disks[volume].busy = None
    sim.run_for(10)
    faults.assert_online(sim, db.bindings, binding)


def test_a_rescan_is_confirmed_together_with_the_new_size(
    sim, volume, binding
):
    disk = sim.volumes.disks[volume]
    disk.volume = dataclasses.replace(disk.volume, size=2 << 30)
    sim.request('POST', f'bindings/{binding}/rescan')
    with faults.killed_everywhere(sim):
        sim.run_until(lambda: sim.get(db.bindings, binding).rescanned == 1)
    size = sim.get(db.bindings, binding).size
    assert size == (2 << 30) - agents.HEADER_BYTES


def test_a_slow_boot_is_polled_sparingly(sim):
    boot_slowly(sim, 60, compute.State.RUNNING)
    chain = sim.create_chain()
    sim.settle()
    faults.assert_online(sim, db.chains, chain)
    assert sim.now < 1070
    assert sim.effects.count('compute.create') == 1
    assert sim.effects.count('compute.find') < 20


def test_a_box_that_is_slow_to_fail_is_booted_ever_more_slowly(sim):
    born = boot_slowly(sim, 60, compute.State.ERROR, 'No valid host')
    chain = sim.create_chain()
    sim.run_until(lambda: len(born) == 4)
    gaps = [b - a for a, b in itertools.pairwise(born)]
    assert gaps[2] > 1.9 * gaps[1]
    assert sim.effects.count('compute.find') < (sim.now - 1000) / 6
    faults.assert_error(sim, db.chains, chain, 'No valid host')


def test_hosts_come_and_go_while_nova_and_neutron_are_away(
    sim, volume, binding
):
    sim.failing = PLATFORM
    sim.now += 600
    sim.restart()
    splice = sim.attach(volume)
    sim.settle()
    sim.now += 600
    sim.settle()
    faults.assert_active(sim)
    sim.detach(splice)
    sim.unbind(binding, 'keep')
    sim.settle()
    assert not sim.all(db.bindings) and 'network.find_network' in sim.effects


@pytest.mark.parametrize(
    'nova', ['away', 'error', 'stopped', 'no server', 'no port']
)
def test_a_box_that_answers_is_left_alone_whatever_is_said_of_it(
    sim, binding, nova
):
    (box_id,) = sim.compute.servers
    sim.boxes.alive_in = set(compute.State)
    if nova == 'away':
        sim.failing = PLATFORM
    elif nova == 'no server':
        sim.compute.find = lambda box_id: None
    elif nova == 'no port':
        sim.network.ports[sim.all(db.chains)[0].id].clear()
    else:
        sim.compute.set_state(box_id, compute.State(nova))
    del sim.effects[:]
    for _ in range(3):
        # As after a restart of the steering agent: the box cannot be called.
        if nova == 'error':
            sim.gateways.built.clear()
        sim.now += 600
        sim.settle()
    assert PLATFORM & set(sim.effects)
    assert not [e for e in sim.effects if 'create' in e or 'delete' in e]
    assert 'compute.start' not in sim.effects
    faults.assert_online(sim, db.bindings, binding)


def test_a_silent_box_is_not_replaced_while_nova_is_away(sim, binding):
    sim.boxes.silent, sim.failing = True, {'compute.find'}
    del sim.effects[:]
    faults.assert_error(sim, db.bindings, binding, 'compute.find is broken')
    assert 'compute.delete' not in sim.effects
    sim.boxes.silent = False
    sim.settle()
    faults.assert_online(sim, db.bindings, binding)


def test_a_box_that_nova_stopped_is_started_and_loaded_again(sim, binding):
    before = dict(sim.compute.servers), sim.boxes.volumes()
    sim.compute.set_state(*sim.compute.servers, compute.State.STOPPED)
    sim.boxes.reboot()
    sim.settle()
    assert (sim.compute.servers, sim.boxes.volumes()) == before
    faults.assert_online(sim, db.bindings, binding)


def test_a_box_whose_port_was_deleted_is_replaced(sim, binding):
    (old,) = sim.all(db.middleboxes)
    sim.network.delete_port(old.chain_id, old.id)
    sim.boxes.silent = True
    sim.round()
    sim.boxes.silent = False
    sim.settle()
    (new,) = sim.all(db.middleboxes)
    assert new.address != old.address and new.compute_id != old.compute_id
    faults.assert_online(sim, db.bindings, binding)


def test_without_a_box_a_volume_is_held_until_the_gateway_host_has_heard(
    sim, volume, binding
):
    sim.compute.delete(*sim.compute.servers)
    sim.failing = {'compute.create', 'gateways.sync'}
    sim.unbind(binding, 'keep')
    sim.settle()
    assert sim.volumes.disks[volume].claimed_by == binding
    sim.failing, sim.gateways.error = {'compute.create'}, 'no such port'
    sim.run_until(lambda: not sim.all(db.bindings))


@pytest.mark.parametrize('days_left', [5, -5, 3650])
def test_a_certificate_is_renewed_once(sim, binding, days_left):
    (agent,) = sim.boxes.live()
    agent.expiry = model.now() + datetime.timedelta(days=days_left)
    del sim.effects[:]
    sim.run_for(20)
    assert sim.effects.count('boxes.renew') == 1
    assert 'boxes.load' not in sim.effects
    faults.assert_online(sim, db.bindings, binding)


def test_a_renewal_that_fails_is_shown_and_stops_nothing(sim, binding):
    (agent,) = sim.boxes.live()
    agent.expiry = model.now() + datetime.timedelta(days=5)
    sim.failing = {'boxes.renew'}
    sim.run_for(30)
    assert 'boxes.renew is broken' in sim.all(db.chains)[0].status_reason
    faults.assert_active(sim)


def test_what_lands_after_a_delete_is_swept_away(sim):
    chain, source = sim.create_chain(), sim.add_disk('abc')
    conversion = sim.convert(source, chain)
    sim.round()
    (spec,) = sim.compute.specs.values()
    sim.remove_everything(None)
    sim.sweep(60)

    sim.network.create_network(chain, simulation.PROJECT, 'host')
    sim.compute.create(spec)
    sim.volumes.attach_plain(source, conversion, 'initiator')
    sim.failing = {'compute.delete'}
    sim.sweep(4000)
    assert [each.kind for each in sim.all(db.tombstones)] == ['server']
    sim.failing = set()
    sim.sweep(8000)
    sim.assert_nothing_left()
    assert not sim.all(db.tombstones)


def test_a_sweep_calls_ever_less_often(sim, binding):
    sim.remove_everything('keep')
    del sim.effects[:]
    for seconds in range(0, 7500, 100):
        sim.sweep(seconds)
    assert not sim.all(db.tombstones)
    assert sim.effects.count('compute.delete') < 10


def test_a_sweep_takes_nothing_unknown_and_nothing_in_use(sim, binding):
    # Neither another database's chain, nor one that was restored by hand.
    sim.network.create_network('unknown', simulation.PROJECT, 'host')
    (box,) = sim.all(db.middleboxes)
    with sim.database.write() as tx:
        for kind, owner in ('server', box.id), ('network', box.chain_id):
            tombstone = model.Tombstone(
                project_id=box.project_id, kind=kind, owner_id=owner
            )
            db.tombstones.add(tx, tombstone)
    sim.sweep(4000)
    assert len(sim.network.networks) == 2 and sim.compute.servers


def test_a_second_conductor_steps_in_for_a_tenant_or_for_the_dead(
    sim, binding, monkeypatch
):
    chain = sim.all(db.chains)[0].id
    first, second = (reconciler.Reconciler(sim.context, chain) for _ in 'ab')

    def works(worker, name, urgent=False):
        sim.conf.set_override('name', name, 'conductor')
        return not worker.run(threading.Event(), urgent).turned_away

    assert works(first, 'first', urgent=True) and works(first, 'first')
    assert not works(second, 'second')
    assert works(second, 'second', urgent=True) and second.endpoints
    assert not works(first, 'first') and not first.endpoints
    later = model.now() + datetime.timedelta(seconds=20)
    monkeypatch.setattr(model, 'now', lambda: later)
    assert works(first, 'first')


def test_a_lease_that_could_not_be_released_is_not_waited_for(sim, binding):
    def database_goes(name):
        if name == 'boxes.status':
            sim.failing = {'lease'}

    worker = reconciler.Reconciler(sim.context, sim.all(db.chains)[0].id)
    sim.hook = database_goes
    with pytest.raises(Exception, match='lease is broken'):
        worker.run(threading.Event())
    sim.hook, sim.failing = None, set()
    assert worker.run(threading.Event()).stable
