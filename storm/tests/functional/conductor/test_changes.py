"""Changing the services of a chain whose volumes are in use."""

import itertools
import random

import pytest

from storm import db
from storm.rpc import box
from storm.tests.functional.conductor import faults

pytestmark = pytest.mark.usefixtures('types')

STACKS = [
    ('encrypt',),
    ('slow', 'encrypt'),
    ('slow,box=own', 'encrypt'),
    ('spy', 'encrypt,box=own', 'slow'),
    ('encrypt', 'far'),
    ('far', 'slow', 'encrypt'),
]
TWO_BOXES = STACKS[2]


@pytest.fixture
def chain(sim, binding, volume):
    sim.attach(volume)
    sim.settle()
    return sim.get(db.bindings, binding).chain_id


def paused(sim):
    line = {each.id for each in sim.all(db.middleboxes, standby=False)}
    return {
        volume.binding_id
        for agent in sim.boxes.live()
        for volume in agent.wanted.volumes
        if agent.id in line and volume.task is box.Task.PAUSE
    }


def test_killed_during_each_kind_of_change(sim, chain, binding):
    portal = sim.all(db.splices)[0].portal
    steps = set()
    for stack in (*STACKS[1:], STACKS[0]):
        with faults.killed_everywhere(sim) as taken:
            sim.change(chain, *stack)
            sim.settle()
        steps |= taken
        faults.assert_serves(sim, binding, *stack)
        assert sim.get(db.chains, chain).outgoing_services is None
    assert {'AddBox', 'SendKey', 'Switch', 'RemoveBox'} <= steps
    assert sim.all(db.splices)[0].portal == portal
    sim.remove_everything('destroy')
    sim.assert_nothing_left()


def test_a_box_that_stays_alone_needs_one_order_and_nothing_else(
    sim, chain, binding
):
    sim.failing = {'gateways.sync', 'compute.create', 'keys.fetch'}
    sim.change(chain, 'slow', 'encrypt')
    while not sim.round():
        assert sim.boxes.serving(binding)
    faults.assert_serves(sim, binding, 'slow', 'encrypt')


def test_a_second_change_may_come_at_any_point_of_the_first(
    sim, chain, binding
):
    seconds = itertools.cycle([STACKS[0], STACKS[3], STACKS[4]])
    for number in itertools.count():
        second = next(seconds)
        sim.change(chain, *TWO_BOXES)
        raced = faults.at_effect(
            sim,
            number,
            lambda second=second: sim.change(chain, *second),
            lambda name: name in ('boxes.load', 'gateways.sync'),
        )
        sim.settle()
        sim.hook = None
        faults.assert_serves(sim, binding, *(second if raced else TWO_BOXES))
        if not raced:
            return
        sim.change(chain, 'encrypt')
        sim.settle()


@pytest.mark.parametrize(
    ('stack', 'failing', 'reason'),
    [
        (('spy', 'encrypt'), None, 'spy objects'),
        (('spy,box=own', 'encrypt'), None, 'spy objects'),
        (TWO_BOXES, 'compute.create', 'compute.create is broken'),
        (('far', 'encrypt'), 'keys.fetch', 'lacks a key'),
    ],
)
def test_the_old_stack_serves_if_the_new_one_cannot(
    sim, chain, binding, stack, failing, reason
):
    sim.boxes.unfit, sim.failing = {'spy'}, {failing}
    sim.change(chain, *stack)
    while not sim.round():
        assert sim.boxes.serving(binding) == ('encrypt',)
    faults.assert_error(sim, db.chains, chain, reason)
    assert sim.get(db.chains, chain).operating_status == 'ONLINE'
    splice = sim.attach(sim.get(db.bindings, binding).volume_id, 'another')
    sim.settle()
    assert sim.get(db.splices, splice).provisioning_status == 'ACTIVE'
    with faults.killed_everywhere(sim):
        sim.change(chain, 'encrypt')
        sim.settle()
    faults.assert_serves(sim, binding, 'encrypt')


def test_the_old_stack_resumes_if_a_new_box_fails_in_the_pause(
    sim, chain, binding
):
    sim.change(chain, *TWO_BOXES)
    sim.run_until(lambda: paused(sim))
    sim.boxes.mute = {
        each.id for each in sim.all(db.middleboxes, standby=True)
    }
    sim.round()
    assert sim.boxes.serving(binding) == ('encrypt',)


def test_no_pause_begins_while_the_gateways_cannot_be_changed(
    sim, chain, binding
):
    sim.change(chain, *TWO_BOXES)
    sim.round()
    sim.gateways.error = 'the switch is away'
    while not sim.round():
        assert sim.boxes.serving(binding) == ('encrypt',)


def test_a_pause_needs_neither_nova_nor_the_key_store(sim, chain, binding):
    sim.change(chain, 'far', 'encrypt')
    sim.run_until(lambda: paused(sim))
    del sim.effects[:]
    sim.run_until(lambda: sim.boxes.serving(binding))
    assert not [e for e in sim.effects if e.startswith(('compute', 'keys'))]


def test_a_relay_in_trouble_is_stopped_before_the_others(sim, chain, binding):
    sim.change(chain, 'slow', 'encrypt')
    sick = sim.bind(chain, sim.add_disk())
    sim.settle()
    sim.boxes.crashing = {sim.get(db.bindings, sick).volume_id: 'slow'}
    sim.change(chain, 'spy,box=own', 'encrypt')
    sim.run_until(lambda: paused(sim))
    assert paused(sim) == {sick}
    sim.settle()
    faults.assert_serves(sim, sick, 'spy', 'encrypt')


def test_a_silent_box_is_taken_out_and_never_joined(sim, volume):
    """Its relay runs on, and a passive one has no secret to keep it out."""
    services = 'far', 'slow', 'cipher'
    chain = sim.create_chain(services=services, mode='passive')
    binding = sim.bind(chain, volume)
    sim.settle()
    (first,) = sim.all(db.middleboxes, position=0)
    sim.boxes.mute, sim.boxes.prompt = {first.id}, False
    sim.change(chain, 'cipher')
    sim.failing = {'gateways.sync'}
    sim.run_for(60)
    assert paused(sim) == {binding}
    sim.failing = set()
    sim.run_for(40)
    faults.assert_serves(sim, binding, 'cipher')


def test_a_box_that_ran_a_plugin_alone_never_gets_the_key(sim, chain, binding):
    sim.change(chain, 'far,box=own', 'encrypt')
    sim.settle()
    before = set(sim.compute.servers)
    sim.change(chain, 'far', 'encrypt')
    sim.settle()
    assert not before & set(sim.compute.servers)
    faults.assert_serves(sim, binding, 'far', 'encrypt')


def test_a_box_of_an_empty_chain_neither_gains_nor_loses_keys(sim, volume):
    chain = sim.create_chain(services=('spy',))
    sim.settle()
    for stack, kept in ((), True), (('encrypt',), False), (('spy',), False):
        before = set(sim.compute.servers)
        sim.change(chain, *stack)
        sim.settle()
        assert (set(sim.compute.servers) == before) == kept
    binding = sim.bind(chain, volume)
    sim.settle()
    faults.assert_serves(sim, binding, 'spy')


def test_boxes_do_not_pile_up_behind_a_relay_that_never_starts(
    sim, chain, binding, monkeypatch
):
    hung = {'state': box.State.PENDING}
    monkeypatch.setattr(sim.boxes, '_run', lambda *args: hung)
    sim.boxes.prompt = False
    for stack in [('far', 'encrypt'), ('slow', 'encrypt')] * 3:
        sim.change(chain, *stack)
        for _ in range(6):
            sim.round()
            assert len(sim.compute.servers) <= 2
        assert sim.get(db.chains, chain).outgoing_services is None


def test_a_volume_is_never_served_by_what_an_empty_chain_used_to_run(
    sim, volume
):
    chain = sim.create_chain(services=())
    sim.settle()
    sim.stacks.clear()
    sim.change(chain, *TWO_BOXES)
    binding = sim.bind(chain, volume)
    sim.settle()
    faults.assert_serves(sim, binding, *TWO_BOXES)


def test_an_older_releases_box_is_replaced_for_a_plugin(sim, chain, binding):
    (old,) = sim.boxes.live()
    sim.boxes.revisions[old.id] = 2
    sim.change(chain, 'encrypt,discard=on')
    sim.settle()
    assert sim.boxes.live() == [old]
    sim.change(chain, 'slow', 'encrypt')
    sim.settle()
    assert old.id not in sim.compute.servers
    faults.assert_serves(sim, binding, 'slow', 'encrypt')


def test_random_changes_and_faults_end_as_last_asked(sim, chain, binding):
    dice, stack = random.Random(0), STACKS[0]
    sim.boxes.prompt = False
    sim.hook = lambda name: dice.random() < 0.01 and sim.kill()
    for _ in range(25):
        some = dice.choice(sim.all(db.middleboxes)).id
        match dice.randrange(8):
            case 0:
                sim.compute.delete(some)
            case 1:
                sim.boxes.mute = {some}
                sim.now += 20
            case 2:
                sim.rotate(binding, check=False)
            case 3:
                sim.bind(chain, sim.add_disk())
            case 4:
                sim.boxes.mute = set()
            case _:
                sim.change(chain, *(stack := dice.choice(STACKS)))
        for _ in range(dice.randrange(5)):
            sim.round()
    sim.hook, sim.boxes.mute = None, set()
    sim.run_for(60)
    sim.settle()
    for each in sim.all(db.bindings):
        faults.assert_serves(sim, each.id, *stack)
    sim.remove_everything('destroy')
    sim.assert_nothing_left()
