"""A chain's monitor: its rules, its coverage and its silence."""

import pytest

from storm import db
from storm.agent.middlebox import launch
from storm.rpc import box
from storm.tests.functional.conductor import faults

pytestmark = pytest.mark.usefixtures('types')


@pytest.fixture
def chain(sim, binding):
    made = sim.get(db.bindings, binding).chain_id
    sim.change(made, 'monitor,watch=/etc', 'encrypt')
    sim.settle()
    return made


def coverage(sim, binding):
    found = sim.get(db.bindings, binding)
    return found.coverage, found.coverage_reason


def alarms(sim):
    with sim.database.read() as tx:
        return db.events.list(tx, type='monitor-silent')


def test_the_binding_shows_what_its_monitor_sees(sim, chain, binding):
    faults.assert_serves(sim, binding, 'monitor', 'encrypt')
    assert coverage(sim, binding) == ('full', None)
    monitor = sim.boxes.monitor(binding)
    monitor.coverage, monitor.coverage_reason = box.Coverage.NONE, 'xfs'
    sim.boxes.tick()
    sim.settle()
    assert coverage(sim, binding) == ('none', 'xfs')
    sim.change(chain, 'encrypt')
    sim.settle()
    assert coverage(sim, binding) == (None, None)
    assert not alarms(sim)


@pytest.mark.parametrize('others', [['encrypt'], ['slow,box=own', 'encrypt']])
def test_new_rules_restart_no_relay(sim, chain, binding, others):
    sim.change(chain, 'monitor,watch=/etc', *others)
    sim.settle()
    relays = sorted(map(launch.digest, sim.boxes.volumes()))
    sim.change(chain, 'monitor,alert=/a,ransomware=snapshot', *others)
    while not sim.round():
        assert sorted(map(launch.digest, sim.boxes.volumes())) == relays
    assert sim.boxes.monitor(binding).rules == 'alert "/a"'
    assert not alarms(sim)


def test_a_format_passes_no_monitor(sim, chain, volume):
    other = sim.bind(chain, sim.add_disk())
    sim.run_until(lambda: len(sim.boxes.volumes()) == 2)
    (job,) = (v for v in sim.boxes.volumes() if v.binding_id == other)
    assert (job.task, job.services, job.monitor) == (
        'format',
        ('encrypt',),
        None,
    )


def test_each_silence_raises_one_alarm(sim, chain, binding):
    monitor = sim.boxes.monitor(binding)
    monitor.silence = 'its heartbeat has stopped'
    sim.boxes.tick()
    with faults.killed_everywhere(sim):
        sim.settle()
    sim.boxes.silent = True
    sim.run_for(30)
    (alarm,) = alarms(sim)
    assert alarm.severity == 'critical'
    assert alarm.details == {'reason': 'its heartbeat has stopped'}
    assert coverage(sim, binding) == (
        'none',
        'the monitor is silent: its middle-box does not answer',
    )

    sim.boxes.silent, monitor.silence = False, None
    sim.run_for(30)
    assert coverage(sim, binding) == ('full', None)
    sim.boxes.silent = True
    sim.run_for(30)
    assert len(alarms(sim)) == 2


def test_an_older_releases_box_is_replaced_for_a_monitor(sim, binding):
    (old,) = sim.boxes.live()
    sim.boxes.revisions[old.id] = 3
    chain = sim.get(db.bindings, binding).chain_id
    sim.change(chain, 'slow', 'encrypt')
    sim.settle()
    assert sim.boxes.live() == [old]
    sim.change(chain, 'monitor', 'encrypt')
    sim.settle()
    assert old.id not in sim.compute.servers
    faults.assert_serves(sim, binding, 'monitor', 'encrypt')


def test_an_older_releases_image_is_named_as_the_cause(sim, binding):
    sim.boxes.revision = 3
    chain = sim.get(db.bindings, binding).chain_id
    sim.change(chain, 'monitor', 'encrypt')
    faults.assert_error(sim, db.chains, chain, 'which has no monitor')
    assert sim.boxes.serving(binding) == ('encrypt',)
    new = sim.create_chain('new', ['monitor'])
    faults.assert_error(sim, db.chains, new, 'which has no monitor')

    sim.boxes.revisions = {each.id: 3 for each in sim.boxes.live()}
    sim.boxes.revision = box.REVISION
    for stack in ['encrypt'], ['monitor', 'encrypt']:
        sim.change(chain, *stack)
        sim.change(new, *stack[:-1])
        sim.settle()
    faults.assert_serves(sim, binding, 'monitor', 'encrypt')
