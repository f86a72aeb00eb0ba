"""What an operator is told about stores, and that the advice works."""

import types

import pytest

from storm import db
from storm.admin import cloud
from storm.admin import orphans
from storm.admin import removal
from storm.admin import repairs
from storm.admin.site import Site
from storm.cinder import protocol
from storm.drivers.openstack import cinder
from storm.tests.functional.conductor.branched import Branched
from storm.tests.functional.conductor.dispersed import Dispersed
from storm.tests.functional.conductor.simulation import PROJECT


@pytest.fixture
def site(sim):
    made = Site(sim.conf)
    made.database, made.drivers = sim.database, sim.context.drivers
    made.cloud = types.SimpleNamespace(volumes={})
    return made


def findings(module, name, site):
    [check] = (each for each in module.CHECKS if each.name == name)
    return list(check.look(site))


def listed(volume_id, **metadata):
    return {
        'id': volume_id,
        cinder.PROJECT: PROJECT,
        'metadata': metadata,
        'attachments': [],
    }


def test_the_way_out_begins_with_the_clones(sim, site):
    family = Branched(sim)
    clone = family.record(family.clone(family.snapshot(family.first)))
    of_clone, of_first = findings(removal, 'Bindings', site)
    assert of_clone.remedy.endswith(f'{clone.volume_id} --destroy-data')
    assert 'its 1 snapshots' in of_first.remedy
    assert 'remove its clones; then' in of_first.remedy
    assert of_first.remedy.endswith(f'{family.volume} --keep-data')
    members = findings(removal, 'Copies, witnesses and members', site)
    assert [each.remedy[:6] for each in members] == ['export'] * 2

    family.remove(clone.id, 'destroy')
    family.remove(family.first, 'keep')
    assert not findings(removal, 'Bindings', site)
    assert not findings(removal, 'Copies, witnesses and members', site)


def test_a_lost_handle_costs_no_data(sim, site):
    family = Branched(sim)
    clone = family.clone(family.snapshot(family.first))
    family.write(clone, 'new')
    sim.stores.destroy(family.record(clone).volume_id)
    [finding] = findings(orphans, 'Lost volumes', site)
    assert '--abandon-data' in finding.remedy

    family.remove(clone, 'abandon')
    sim.run_until(lambda: sim.all(db.snapshots, stray=clone, state='ready'))
    [left] = sim.all(db.snapshots, stray=clone)
    assert family.read(family.clone(left.id)) == 'new'


def test_a_store_lives_on_in_its_kept_members(sim, site):
    volume = Dispersed(sim)
    kept = volume.keep()
    sim.stores.destroy(volume.volume)
    assert site.has_data(PROJECT, volume.volume)
    site.cloud.volumes = {
        each: listed(each, **{protocol.PART_OF: volume.volume})
        for each in kept
    } | {'plain': listed('plain')}
    [finding] = findings(removal, 'Kept parts of stores', site)
    assert all(each in finding.text for each in kept)

    for each in kept:
        sim.stores.destroy(each)
    assert not site.has_data(PROJECT, volume.volume)


def test_a_released_member_is_not_taken_for_a_stale_copy(sim, site):
    volume = Dispersed(sim, start=False)
    sim.settle()
    member = volume.further[0]
    with sim.database.write() as tx:
        db.members.delete_all(tx, binding_id=volume.binding)
        db.bindings.delete(tx, volume.binding)
    part = protocol.StoreRole.PART
    site.cloud.holder = lambda _: cloud.Holder(
        None, member.id, volume.volume, part
    )
    site.cloud.cinder = types.SimpleNamespace(
        get=lambda path: {'volume': listed(member.volume_id)}
    )
    said = ' '.join(repairs.release_claim(site, member.volume_id))
    assert 'only a part' in said and not sim.all(db.stale_volumes)
    assert member.id not in sim.volumes.members()
