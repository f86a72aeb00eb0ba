"""Ways to interrupt the simulation's conductor, and checks on the outcome."""

import contextlib
import itertools
import re
from unittest import mock

from storm import db
from storm.conductor import actions


def changes_something(name):
    """To die before a look is the same as to die before the next change."""
    looks = 'find|get_reports|status|fetch|lease|has_copies|holds|header'
    return not re.search(looks, name)


def outside_a_transaction(name):
    """A commit holds the database's lock, so nothing can race with it."""
    return name not in ('commit', 'lease')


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


@contextlib.contextmanager
def killed_everywhere(sim):
    """Kill the conductor once before each change that each step makes.

    Changes of status are not spared either. Gives the names of the steps.
    """
    take, spared, names = actions.take, set(), set()
    doing, effects = None, 0

    def begin(what):
        nonlocal doing, effects
        doing, effects = what, 0

    def watched(step, job):
        names.add(type(step).__name__)
        begin(step)
        take(step, job)
        begin(('after', step))

    def hook(name):
        nonlocal effects
        if changes_something(name):
            effects += 1
            if (doing, effects) not in spared:
                spared.add((doing, effects))
                begin(None)
                sim.kill()

    sim.hook = hook
    with mock.patch.object(actions, 'take', watched):
        yield names
    sim.hook = None
    assert_active(sim)


def assert_active(sim):
    tables = db.chains, db.middleboxes, db.bindings, db.splices, db.conversions
    for table in tables:
        for resource in sim.all(table):
            assert resource.provisioning_status == 'ACTIVE', resource


def assert_error(sim, table, record_id, reason):
    sim.settle()
    resource = sim.get(table, record_id)
    assert resource.provisioning_status == 'ERROR'
    assert reason in resource.status_reason


def assert_online(sim, table, record_id):
    resource = sim.get(table, record_id)
    assert resource.provisioning_status == 'ACTIVE'
    assert resource.operating_status == 'ONLINE'
    assert resource.status_reason is None


def assert_serves(sim, binding_id, *services):
    """Check that all is done, and that hosts' I/O passes these services."""
    assert_active(sim)
    assert_online(sim, db.bindings, binding_id)
    names = tuple(each.partition(',')[0] for each in services)
    assert sim.boxes.serving(binding_id) == names
    boxes = sim.all(db.middleboxes)
    assert {box.id for box in boxes} == set(sim.compute.servers)
    assert not any(box.standby for box in boxes)
