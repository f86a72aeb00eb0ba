"""The conductor may die, or be told to delete, at any point."""

import functools
import itertools
import random
import re

import pytest

from storm import db
from storm.drivers import compute
from storm.drivers import errors
from storm.tests.functional.conductor import simulation


def changes_something(name):
    """To die before a look is the same as to die before the next change."""
    return not re.search('find|get_reports|status|fetch', name)


def at_effect(sim, number, action, counts=changes_something):
    """Run an action at an effect to come; return a list that tells if so."""
    happened = []
    count = itertools.count()

    def hook(name):
        if counts(name) and next(count) == number:
            sim.hook = None
            happened.append(name)
            action()

    sim.hook = hook
    return happened


def assert_active(sim):
    for table in db.chains, db.middleboxes, db.bindings, db.splices:
        for resource in sim.all(table):
            assert resource.provisioning_status == 'ACTIVE', resource


def survive_each_kill(sim, operation, prepare, check):
    for number in itertools.count():
        prepared = prepare()
        sim.settle()
        operation(prepared)
        killed = at_effect(sim, number, sim.kill)
        sim.settle()
        sim.hook = None
        assert_active(sim)
        check(prepared)
        if not killed:
            assert number > 5
            return


def test_killed_while_a_chain_is_created(sim):
    def check(_):
        assert len(sim.compute.servers) == len(sim.all(db.middleboxes)) == 1
        sim.remove_everything('keep')
        sim.assert_nothing_left()

    survive_each_kill(sim, lambda _: sim.create_chain(), lambda: None, check)


def test_killed_while_a_chain_is_deleted(sim):
    survive_each_kill(
        sim,
        sim.delete_chain,
        sim.create_chain,
        lambda _: sim.assert_nothing_left(),
    )


def test_killed_while_a_volume_is_formatted(sim):
    chain = sim.create_chain()

    def check(volume):
        (binding,) = sim.all(db.bindings)
        assert binding.format_state == 'formatted'
        assert list(sim.keys.passphrases.values()) == [
            sim.contents[volume].key
        ]
        assert sim.boxes.formats == len(sim.volumes.disks)
        sim.unbind(binding.id, 'destroy')
        sim.settle()

    survive_each_kill(sim, lambda v: sim.bind(chain, v), sim.add_disk, check)


@pytest.mark.parametrize('disposition', ['keep', 'destroy'])
def test_killed_while_a_volume_is_removed(sim, disposition):
    chain = sim.create_chain()

    def prepare():
        volume = sim.add_disk()
        return volume, sim.bind(chain, volume)

    def check(prepared):
        volume, _ = prepared
        kept = disposition == 'keep'
        assert not sim.all(db.bindings)
        assert sim.volumes.disks[volume].claimed_by is None
        assert (volume in sim.contents) == kept
        assert len(sim.all(db.kept_keys, volume_id=volume)) == kept
        assert len(sim.keys.passphrases) == len(sim.contents)

    survive_each_kill(
        sim, lambda p: sim.unbind(p[1], disposition), prepare, check
    )


def test_killed_while_a_volume_is_adopted(sim):
    chain, volume = sim.create_chain(), sim.add_disk()
    sim.bind(chain, volume)
    sim.settle()

    def check(_):
        assert sim.boxes.formats == len(sim.keys.passphrases) == 1

    survive_each_kill(
        sim,
        lambda _: sim.bind(chain, volume, adopt=True),
        lambda: sim.unbind(sim.all(db.bindings)[0].id, 'keep'),
        check,
    )


def test_killed_while_a_host_attaches_or_detaches(sim):
    chain, volume = sim.create_chain(), sim.add_disk()
    sim.bind(chain, volume)
    sim.settle()
    hosts = (f'host-{n}' for n in itertools.count())

    def move(old):
        sim.attach(volume, next(hosts))
        sim.detach(old)

    def check(_):
        (splice,) = sim.all(db.splices)
        (served,) = sim.boxes.volumes()
        assert served.accounts == ((splice.chap_name, splice.chap_secret),)
        sim.detach(splice.id)

    survive_each_kill(
        sim, move, lambda: sim.attach(volume, next(hosts)), check
    )


@pytest.mark.parametrize('disposition', ['keep', 'destroy'])
@pytest.mark.parametrize('content', [None, simulation.FOREIGN])
def test_all_can_be_deleted_after_a_kill_anywhere(sim, disposition, content):
    # Every other one: each step begins by renewing the lease.
    for number in itertools.count(0, 2):
        volume = sim.add_disk(content)
        sim.bind(sim.create_chain(), volume)
        killed = at_effect(sim, number, sim.kill)
        while not (sim.round() or killed):
            pass
        sim.hook = None
        sim.remove_everything(disposition)
        sim.assert_nothing_left()
        if content or disposition == 'destroy':
            assert sim.contents.get(volume) == content
        if not killed:
            return


def test_an_unbind_that_races_with_the_format_never_strands_a_header(sim):
    chain = sim.create_chain()
    sim.settle()
    for number in itertools.count():
        volume = sim.add_disk()
        binding = sim.bind(chain, volume)
        unbind = functools.partial(sim.unbind, binding, check=False)
        # A commit holds the database's lock, so nothing can race with it.
        raced = at_effect(sim, number, unbind, lambda name: name != 'commit')
        sim.settle()
        sim.hook = None
        if sim.get(db.bindings, binding):
            sim.unbind(binding, 'destroy')
            sim.settle()
        assert not sim.contents and not sim.keys.passphrases
        if not raced:
            return


@pytest.mark.parametrize('seed', range(6))
def test_random_use_and_faults_lose_nothing_and_leave_nothing(sim, seed):
    dice = random.Random(seed)
    volumes = [sim.add_disk() for _ in range(3)]
    volumes.append(foreign := sim.add_disk(simulation.FOREIGN))

    def fault(name):
        if dice.random() < 0.01:
            sim.kill()
        if name != 'commit' and 'boxes' not in name and dice.random() < 0.03:
            raise errors.DriverError('a passing fault')

    def with_one(table, action):
        if found := sim.all(table):
            action(dice.choice(found).id)

    def bind(chain):
        adopt = dice.random() < 0.4
        sim.bind(chain, dice.choice(volumes), adopt, check=False)

    def unbind(binding):
        choice = dice.choice([None, 'keep', 'keep', 'destroy'])
        sim.unbind(binding, choice, check=False)

    def harm(box_id):
        state = dice.choice([compute.State.STOPPED, compute.State.ERROR, None])
        if state and box_id in sim.compute.servers:
            sim.compute.set_state(box_id, state)
        else:
            sim.compute.delete(box_id)

    moves = [
        lambda: sim.create_chain(dice.choice('ab'), check=False),
        lambda: with_one(
            db.chains, lambda c: sim.delete_chain(c, check=False)
        ),
        *[lambda: with_one(db.chains, bind)] * 3,
        lambda: with_one(db.bindings, unbind),
        lambda: sim.attach(dice.choice(volumes), check=False),
        lambda: with_one(db.splices, sim.detach),
        lambda: with_one(db.middleboxes, harm),
        lambda: sim.gateways.built.clear(),
    ]
    sim.create_chain('a')
    sim.hook, sim.boxes.prompt = fault, False
    for _ in range(60):
        dice.choice(moves)()
        for _ in range(dice.randrange(3)):
            sim.round()
    sim.hook = None
    sim.run_for(60)
    for binding in sim.all(db.bindings):
        good = binding.format_state == 'formatted'
        assert binding.provisioning_status == ('ACTIVE' if good else 'ERROR')
        assert good or binding.format_state == 'refused'
    sim.remove_everything('keep')
    sim.assert_nothing_left()
    assert sim.contents[foreign] == simulation.FOREIGN
