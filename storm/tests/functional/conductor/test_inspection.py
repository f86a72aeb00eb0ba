"""Asking a tenant's plugin for its declaration."""

import itertools

import pytest

from storm import db
from storm.tests.functional.conductor import faults


def finish(sim):
    sim.run_until(lambda: not sim.all(db.chains))
    sim.assert_nothing_left()


def test_killed_while_a_plugin_is_inspected(sim):
    with faults.killed_everywhere(sim) as taken:
        plugin = sim.add_type('cipher', image='theirs', transforms=True)
        sim.run_until(lambda: sim.compute.specs)
        images = [spec.image for spec in sim.compute.specs.values()]
        finish(sim)
    assert 'EndInspection' in taken and images == ['id-of-theirs']
    plugin = sim.get(db.plugins, plugin)
    assert plugin.provisioning_status == 'ACTIVE'
    assert plugin.declaration.transforms and not plugin.declaration.formats


@pytest.mark.parametrize(
    'reason', ['cannot load', 'of version 2', 'is broken', 'does not answer']
)
def test_a_plugin_that_cannot_be_inspected_shows_why(sim, reason):
    plugin = sim.add_type('odd', version=2)
    if reason == 'cannot load':
        sim.boxes.plugins.clear()
    sim.failing = {'compute.create'} if reason == 'is broken' else set()
    sim.boxes.silent = reason == 'does not answer'
    finish(sim)
    faults.assert_error(sim, db.plugins, plugin, reason)


def test_a_type_can_be_deleted_at_any_point_of_its_inspection(sim):
    for number in itertools.count():
        sim.add_type(f'type{number}')
        raced = faults.at_effect(
            sim,
            number,
            lambda n=number: sim.call('DELETE', f'service-types/type{n}'),
            lambda name: '.' in name and faults.changes_something(name),
        )
        finish(sim)
        assert len(sim.all(db.plugins)) == (0 if raced else 1)
        if not raced:
            return
