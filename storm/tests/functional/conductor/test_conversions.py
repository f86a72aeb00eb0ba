"""Imports and exports."""

import itertools

import pytest

from storm import db
from storm.tests.functional.conductor import agents
from storm.tests.functional.conductor import faults

DATA = 'abc'


@pytest.fixture
def sim(cloud):
    return cloud


@pytest.fixture
def source(sim):
    return sim.add_disk(DATA)


def finish(sim, conversion_id):
    sim.run_until(lambda: sim.get(db.conversions, conversion_id).finished)
    return sim.get(db.conversions, conversion_id)


def run_to_checkpoint(sim, conversion_id):
    sim.run_until(lambda: sim.get(db.conversions, conversion_id).checkpoint)
    return sim.get(db.conversions, conversion_id)


def test_killed_while_a_volume_goes_in_and_comes_out(sim, chain, source):
    with faults.killed_everywhere(sim) as taken:
        imported = finish(sim, sim.convert(source, chain))
        faults.assert_online(sim, db.bindings, imported.binding_id)
        assert sim.header(imported.binding_id)
        exported = finish(sim, sim.convert(imported.volume_id))
    assert {'AttachPlain', 'RecordVerified', 'FinishConversion'} <= taken
    assert sim.contents[imported.volume_id].data == DATA
    assert sim.contents[exported.plain_volume_id] == DATA
    assert sim.contents[source] == DATA
    assert sim.boxes.pieces_copied == 2 * agents.PIECES
    for conversion in imported, exported:
        assert conversion.bytes_done == conversion.bytes_total == agents.PIECES
        assert not sim.volumes.disks[conversion.plain_volume_id].claimed_by

    sim.cancel(imported.id)
    sim.run_until(lambda: not sim.get(db.conversions, imported.id))
    faults.assert_online(sim, db.bindings, imported.binding_id)
    sim.remove_everything('keep')
    sim.assert_nothing_left()


def test_a_new_box_resumes_at_the_checkpoint(sim, chain, source):
    conversion = run_to_checkpoint(sim, sim.convert(source, chain))
    assert conversion.phase == 'copying'
    assert 0 < conversion.bytes_done < conversion.bytes_total
    sim.compute.delete(*sim.compute.servers)
    sim.boxes.pieces_copied = 0
    finish(sim, conversion.id)
    assert sim.boxes.pieces_copied == agents.PIECES - conversion.checkpoint
    assert sim.contents[conversion.volume_id].data == DATA


def test_a_long_copy_is_no_error_and_takes_no_attach(sim, chain, source):
    conversion = run_to_checkpoint(sim, sim.convert(source, chain))
    sim.boxes.tick = lambda: None
    for _ in range(3):
        sim.now += 3600
        assert sim.round()
    assert sim.get(db.conversions, conversion.id).status_reason is None
    assert sim.all(db.bindings)[0].provisioning_status == 'CREATING'
    assert not sim.attach(conversion.volume_id, check=False)


@pytest.mark.parametrize('direction', ['import', 'export'])
def test_a_conversion_is_cancelled_at_any_point(sim, chain, source, direction):
    bound = None
    if direction == 'export':
        bound = finish(sim, sim.convert(source, chain)).volume_id
    before = len(sim.all(db.bindings))
    for number in itertools.count():
        made = sim.convert(bound) if bound else sim.convert(source, chain)
        killed = faults.at_effect(
            sim, number, sim.kill, lambda name: name == 'commit'
        )
        while not (killed or sim.get(db.conversions, made).finished):
            sim.round()
        sim.hook = None
        if not killed:
            return
        conversion = sim.get(db.conversions, made)
        sim.cancel(made)
        sim.settle()
        assert not sim.get(db.conversions, made)
        assert not sim.volumes.disks[conversion.plain_volume_id].claimed_by
        if conversion.finished:
            return
        assert len(sim.all(db.bindings)) == before
        if not bound and conversion.volume_id in sim.contents:
            assert sim.contents[conversion.volume_id].data == DATA
        faults.assert_active(sim)


def test_killed_while_an_import_is_cancelled(sim, chain, source):
    conversion = run_to_checkpoint(sim, sim.convert(source, chain))
    with faults.killed_everywhere(sim):
        sim.cancel(conversion.id)
        sim.settle()
    assert sim.contents == {source: DATA} and not sim.all(db.bindings)
    assert [key.spent for key in sim.all(db.kept_keys)] == [True]


def test_half_an_import_that_cannot_be_erased_can_be_abandoned(
    sim, chain, source
):
    conversion = run_to_checkpoint(sim, sim.convert(source, chain))
    sim.boxes.storage_away = True
    sim.cancel(conversion.id)
    faults.assert_error(sim, db.conversions, conversion.id, '--abandon-data')
    assert not sim.volumes.disks[source].claimed_by
    sim.unbind(conversion.binding_id, 'abandon')
    sim.settle()
    assert not sim.all(db.conversions)
    assert [key.spent for key in sim.all(db.kept_keys)] == [True]


def test_a_copy_that_differs_is_never_served(sim, chain, source):
    conversion = run_to_checkpoint(sim, sim.convert(source, chain))
    sim.contents[source] = 'xyz'
    sim.run_for(30)
    faults.assert_error(sim, db.conversions, conversion.id, 'they differ')
    assert sim.get(db.conversions, conversion.id).checkpoint == 0
    assert not sim.contents[conversion.volume_id].used
    sim.remove_everything(None)
    sim.assert_nothing_left()


def test_an_import_waits_for_a_source_that_is_in_use(sim, chain, source):
    made = sim.convert(source, chain)
    sim.volumes.disks[source].attached = True
    faults.assert_error(sim, db.conversions, made, 'in use')
    sim.volumes.disks[source].attached = False
    assert sim.contents[finish(sim, made).volume_id].data == DATA


def test_the_plain_volume_is_held_until_its_leg_is_closed(sim, chain, source):
    conversion = run_to_checkpoint(sim, sim.convert(source, chain))
    sim.failing = {'gateways.sync'}
    sim.run_for(60)
    assert sim.get(db.conversions, conversion.id).verified
    assert sim.volumes.disks[source].claimed_by == conversion.id
    sim.failing = set()
    finish(sim, conversion.id)
    faults.assert_active(sim)


def test_an_agent_of_an_older_release_is_asked_for_no_copy(sim, chain, source):
    sim.boxes.revision = 1
    made = sim.convert(source, chain)
    faults.assert_error(sim, db.conversions, made, 'older release')
    sim.boxes.revision = 2
    finish(sim, made)


@pytest.mark.parametrize('direction', ['import', 'export'])
def test_no_restored_database_repeats_a_copy(sim, chain, source, direction):
    made = sim.convert(source, chain)
    if direction == 'export':
        made = sim.convert(finish(sim, made).volume_id)
    backups = []
    while not sim.get(db.conversions, made).finished:
        backups.append(sim.back_up())
        sim.round()
    sim.boxes.pieces_copied = 0
    for restore in backups:
        restore()
        sim.compute.delete(*sim.compute.servers)
        binding = finish(sim, made).binding_id
        sim.settle()
        faults.assert_online(sim, db.bindings, binding)
    assert not sim.boxes.pieces_copied


@pytest.mark.parametrize('ending', ['cancel', 'late cancel', 'lost note'])
def test_a_restored_import_spares_what_its_target_holds_now(
    sim, chain, source, ending
):
    made = sim.convert(source, chain)
    target = run_to_checkpoint(sim, made).volume_id
    restore = sim.back_up()
    if ending == 'cancel':
        sim.cancel(made)
        sim.run_until(lambda: not sim.all(db.bindings))
        sim.contents[target] = 'newer data'
    else:
        finish(sim, made)
    before = sim.contents[target]
    restore()
    sim.boxes.reboot()
    sim.boxes.pieces_copied = 0
    if ending == 'late cancel':
        sim.cancel(made)
    elif ending == 'lost note':
        sim.volumes.outcomes.clear()
    sim.run_until(lambda: not sim.all(db.bindings))
    assert sim.contents[target] == before and not sim.boxes.pieces_copied
    assert [key.spent for key in sim.all(db.kept_keys)] == [False]
    assert [event.type for event in sim.all(db.events)] == ['import-cancelled']


def test_a_copy_goes_on_but_does_not_begin_while_cinder_is_away(
    sim, chain, source
):
    made = run_to_checkpoint(sim, sim.convert(source, chain)).id
    sim.failing = {'volume.find_outcome'}
    sim.round()
    assert sim.boxes.pieces_copied == agents.PIECES
    sim.boxes.reboot()
    sim.run_for(60)
    faults.assert_error(sim, db.conversions, made, 'find_outcome is broken')
    assert not sim.boxes.volumes()
    sim.failing = set()
    finish(sim, made)
