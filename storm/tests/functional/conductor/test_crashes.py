"""The conductor may die, or be told to delete, at any point."""

import functools
import itertools
import random

import pytest

from storm import db
from storm.drivers import compute
from storm.drivers import errors
from storm.tests.functional.conductor import faults
from storm.tests.functional.conductor import simulation


def test_killed_while_a_chain_is_created_and_deleted(sim):
    with faults.killed_everywhere(sim) as taken:
        chain = sim.create_chain()
        sim.settle()
        assert len(sim.compute.servers) == len(sim.all(db.middleboxes)) == 1
        faults.assert_active(sim)
        sim.delete_chain(chain)
        sim.settle()
    assert {'BootBox', 'RemoveChain'} <= taken
    assert sim.kills > len(taken)
    sim.assert_nothing_left()


@pytest.mark.parametrize('disposition', ['keep', 'destroy'])
def test_killed_while_a_volume_is_formatted_and_removed(either, disposition):
    sim, kept = either, disposition == 'keep'
    chain, volume = sim.create_chain(), sim.add_disk()
    sim.settle()
    with faults.killed_everywhere(sim):
        binding = sim.bind(chain, volume)
        sim.settle()
    assert sim.get(db.bindings, binding).format_state == 'formatted'
    assert list(sim.keys.passphrases.values()) == [sim.contents[volume].key]
    assert sim.header(binding) == sim.contents[volume].slots
    assert sim.boxes.formats == 1

    with faults.killed_everywhere(sim):
        sim.unbind(binding, disposition)
        sim.settle()
    assert not sim.all(db.bindings)
    assert sim.volumes.disks[volume].claimed_by is None
    assert (volume in sim.contents) == kept
    spent = [key.spent for key in sim.all(db.kept_keys, volume_id=volume)]
    assert spent == ([not kept] if kept or sim.keys.tenant_owned else [])
    assert len(sim.keys.passphrases) == len(spent)


def test_killed_while_a_volume_is_adopted(sim):
    chain, volume = sim.create_chain(), sim.add_disk()
    binding = sim.bind(chain, volume)
    sim.settle()
    sim.unbind(binding, 'keep')
    sim.settle()
    with faults.killed_everywhere(sim) as taken:
        sim.bind(chain, volume, adopt=True)
        sim.settle()
    assert 'UseKeptKey' in taken
    assert sim.boxes.formats == len(sim.keys.passphrases) == 1


def test_killed_while_a_host_attaches_or_detaches(sim):
    chain, volume = sim.create_chain(), sim.add_disk()
    sim.bind(chain, volume)
    sim.settle()
    old = sim.attach(volume, 'old')
    sim.settle()
    with faults.killed_everywhere(sim):
        sim.attach(volume, 'new')
        sim.detach(old)
        sim.settle()
    (splice,) = sim.all(db.splices)
    (served,) = sim.boxes.volumes()
    assert served.accounts == ((splice.chap_name, splice.chap_secret),)


def test_a_chain_can_be_deleted_after_a_kill_anywhere(sim):
    for number in itertools.count():
        sim.bind(sim.create_chain(), sim.add_disk())
        killed = faults.at_effect(sim, number, sim.kill)
        sim.round()
        sim.hook = None
        sim.remove_everything('destroy')
        sim.assert_nothing_left()
        assert not sim.contents
        if not killed or killed == ['boxes.load']:
            return


@pytest.mark.parametrize('disposition', ['keep', 'destroy'])
@pytest.mark.parametrize('content', [None, simulation.FOREIGN])
def test_a_volume_can_leave_after_a_kill_anywhere(sim, disposition, content):
    chain = sim.create_chain()
    sim.settle()
    for number in itertools.count():
        volume = sim.add_disk(content)
        binding = sim.bind(chain, volume)
        killed = faults.at_effect(sim, number, sim.kill)
        while not (sim.round() or killed):
            pass
        sim.hook = None
        sim.unbind(binding, disposition)
        sim.settle()
        assert not sim.all(db.bindings)
        if content or disposition == 'destroy':
            assert sim.contents.get(volume) == content
        if not killed:
            break
    sim.remove_everything(None)
    sim.assert_nothing_left()


def test_an_unbind_that_races_with_the_format_never_strands_a_header(sim):
    chain = sim.create_chain()
    sim.settle()
    for number in itertools.count():
        volume = sim.add_disk()
        binding = sim.bind(chain, volume)
        unbind = functools.partial(sim.unbind, binding, check=False)
        raced = faults.at_effect(
            sim, number, unbind, faults.outside_a_transaction
        )
        sim.settle()
        sim.hook = None
        if sim.get(db.bindings, binding):
            sim.unbind(binding, 'destroy')
            sim.settle()
        assert not sim.contents and not sim.keys.passphrases
        if not raced:
            return


@pytest.mark.parametrize('seed', range(3))
def test_random_use_and_faults_lose_nothing_and_leave_nothing(either, seed):
    sim = either
    dice = random.Random(2 * seed + sim.keys.tenant_owned)
    volumes = [sim.add_disk() for _ in range(3)]
    volumes.append(foreign := sim.add_disk(simulation.FOREIGN))

    def fault(name):
        if dice.random() < 0.01:
            sim.kill()
        if '.' in name and 'boxes' not in name and dice.random() < 0.03:
            raise errors.DriverError('a passing fault')

    def with_one(table, action):
        if found := sim.all(table):
            action(dice.choice(found))

    def bind(chain):
        adopt = dice.random() < 0.4
        sim.bind(chain.id, dice.choice(volumes), adopt, check=False)

    def unbind(binding):
        choice = dice.choice([None, 'keep', 'keep', 'destroy'])
        sim.unbind(binding.id, choice, check=False)

    def harm(box):
        state = dice.choice([compute.State.STOPPED, compute.State.ERROR, None])
        if state and box.id in sim.compute.servers:
            sim.compute.set_state(box.id, state)
        else:
            sim.compute.delete(box.id)

    def snapshot(binding):
        if binding.opened and binding.size and not binding.deleting:
            sim.snapshot(binding.volume_id)

    def restore():
        if sim.snapshots:
            taken = dice.choice(sim.snapshots)
            target = dice.choice([taken[0], sim.add_disk()])
            sim.restore(taken, target, check=False)

    def on(table, method, field='id'):
        return lambda: with_one(
            table, lambda found: method(getattr(found, field), check=False)
        )

    moves = [
        lambda: sim.create_chain(dice.choice('ab'), check=False),
        on(db.chains, sim.delete_chain),
        *[lambda: with_one(db.chains, bind)] * 3,
        lambda: with_one(db.bindings, unbind),
        on(db.bindings, sim.attach, 'volume_id'),
        *[on(db.splices, sim.detach)] * 2,
        lambda: with_one(db.middleboxes, harm),
        lambda: sim.gateways.built.clear(),
        sim.boxes.reboot,
        *[on(db.bindings, sim.rotate)] * 2,
        on(db.chains, functools.partial(sim.convert, foreign)),
        on(db.bindings, sim.convert, 'volume_id'),
        on(db.conversions, sim.cancel),
        lambda: with_one(db.bindings, snapshot),
        restore,
        sim.prune,
    ]
    sim.bind(sim.create_chain('a'), volumes[0])
    sim.hook, sim.boxes.prompt = fault, False
    for _ in range(60):
        dice.choice(moves)()
        for _ in range(dice.randrange(3)):
            sim.round()
    sim.hook = None
    sim.run_for(60)
    sim.run_until(lambda: all(c.finished for c in sim.all(db.conversions)))
    for binding in sim.all(db.bindings):
        good = binding.format_state == 'formatted'
        assert binding.provisioning_status == ('ACTIVE' if good else 'ERROR')
        assert good or binding.format_state == 'refused'
        assert not (good and binding.rotation)
    sim.remove_everything('keep')
    sim.assert_nothing_left()
    assert sim.contents[foreign] == simulation.FOREIGN
