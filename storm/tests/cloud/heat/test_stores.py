"""What the resources do with a store's members, snapshots and clones."""

import pytest
import yaml

from storm import db
from storm.tests.cloud.heat.templates import ENCRYPT
from storm.tests.cloud.heat.templates import FAILURE
from storm.tests.cloud.heat.templates import assert_leaves_nothing
from storm.tests.cloud.heat.templates import binding
from storm.tests.cloud.heat.templates import chain
from storm.tests.cloud.heat.templates import on_own_volume
from storm.tests.cloud.heat.templates import only
from storm.tests.cloud.heat.templates import refusal
from storm.tests.cloud.heat.templates import stack
from storm.tests.cloud.heat.templates import succeeds
from storm.tests.cloud.heat.templates import volume

DEDUP = {'name': 'dedup'}


def disperse(**options):
    return {'name': 'disperse', 'options': options}


def take_snapshot(heat, name):
    first = only(heat.sim, db.bindings)
    made = heat.storm.snapshots.create(first.id, name)
    heat.sim.settle()
    return made['id']


@pytest.mark.parametrize(
    'shares',
    ['25:50:25', pytest.param('100:0:0', marks=pytest.mark.thorough)],
)
def test_a_cache_is_taken_as_yaml_reads_it(heat, sim, shares):
    services = yaml.safe_load(f"""
        - name: insight
          options: {{source: off, class: [0:/var/log]}}
        - name: cache
          options: {{shares: {shares}, prefetch: 0}}
    """)
    succeeds(heat.create({'chain': chain(*services)}))
    assert [str(each) for each in only(sim, db.chains).services] == [
        'insight,class=0:/var/log,source=off',
        f'cache,prefetch=0,shares={shares}',
    ]


def test_a_store_changes_in_place_and_leaves_nothing(heat, sim):
    succeeds(heat.create(stack(DEDUP, ENCRYPT, disperse())))
    before = only(sim, db.bindings)
    succeeds(heat.update(stack(DEDUP, ENCRYPT, disperse(members=5))))
    sim.settle()
    shown = heat.attributes('binding', 'store', 'dispersal')
    assert shown['store']['services'] == ['dedup', 'disperse']
    assert len(shown['dispersal']['members']) == 5
    assert only(sim, db.bindings).id == before.id

    for services in (
        [DEDUP, ENCRYPT, disperse(members=5, parity=2)],
        [ENCRYPT, disperse(members=5)],
    ):
        assert 'unreadable' in refusal(heat.update, stack(*services))
    assert_leaves_nothing(heat)


@pytest.mark.parametrize(
    'resources, words',
    [
        (stack(disperse(parity=2)), 'services[0].options.members: '),
        (stack(ENCRYPT, DEDUP), 'must come before encrypt'),
        (stack(disperse(), volume=volume('Snapshot')), 'so use Retain'),
    ],
    ids=['parity', 'order', 'backup'],
)
def test_a_mistake_is_named_before_anything_is_built(
    heat, sim, resources, words
):
    assert words in refusal(heat.create, resources)
    assert not sim.all(db.chains) and not sim.volumes.disks


@pytest.mark.parametrize(
    'services, volumes',
    [
        ([disperse()], 3),
        pytest.param([DEDUP], 1, marks=pytest.mark.thorough),
        pytest.param([ENCRYPT, disperse()], 3, marks=pytest.mark.thorough),
    ],
)
def test_a_retained_store_stays_whole_and_is_adopted(
    heat, sim, services, volumes
):
    succeeds(heat.create(stack(*services, volume=volume('Retain'))))
    volume_id = only(sim, db.bindings).volume_id
    take_snapshot(heat, 'monday')
    succeeds(heat.delete())
    kept = set(sim.volumes.disks)
    assert len(kept) == volumes
    told = ''.join(each for each in heat.events() if 'members stay' in each)
    assert all(each in told for each in kept - {volume_id})

    again = on_own_volume(volume_id) | {'chain': chain(*services)}
    succeeds(heat.create(again))
    sim.settle()
    assert only(sim, db.bindings).adopt and set(sim.volumes.disks) == kept
    assert [each['name'] for each in heat.storm.snapshots.list()] == ['monday']


@pytest.mark.parametrize(
    'service', [disperse(), pytest.param(DEDUP, marks=pytest.mark.thorough)]
)
def test_clones_and_snapshots_stop_the_deletion_of_their_store(
    heat, sim, service
):
    succeeds(heat.create(stack(service)))
    snapshot = take_snapshot(heat, 'monday')
    clone = heat.storm.snapshots.restore(snapshot)['binding']
    sim.settle()
    outcome = heat.delete()
    assert f'the clone {clone["volume_id"]}, the snapshot monday' in outcome

    sim.unbind(clone['id'], 'destroy')
    sim.settle()
    sim.volumes.delete(clone['project_id'], clone['volume_id'])
    assert 'also holds the snapshot monday' in heat.delete()
    heat.storm.snapshots.delete(snapshot)
    assert_leaves_nothing(heat)


@pytest.mark.thorough
def test_no_member_is_taken_for_a_backup_of_the_whole(heat, sim):
    sim.create_chain('outside', ['disperse'])
    sim.settle()
    resources = {'volume': volume('Snapshot'), 'binding': binding('outside')}
    succeeds(heat.create(resources))
    assert 'only one of its members. Export it' in heat.delete()
    assert not only(sim, db.bindings).deleting


@pytest.mark.thorough
def test_a_clone_is_not_taken_over(heat, sim):
    succeeds(heat.create(stack(DEDUP)))
    clone = heat.storm.snapshots.restore(take_snapshot(heat, 'a'))['binding']
    sim.settle()
    greedy = stack(DEDUP, second=binding(volume=clone['volume_id']))
    assert 'already in a chain' in heat.update(greedy)
    succeeds(heat.update(stack(DEDUP)))
    assert not sim.get(db.bindings, clone['id']).deleting


@pytest.mark.thorough
def test_a_rollback_and_a_replacement_leave_no_member_behind(heat, sim):
    failing = stack(disperse()) | FAILURE
    succeeds(heat.create(failing, rollback=True), 'ROLLBACK')
    assert not sim.volumes.disks

    succeeds(heat.create(stack(disperse())))
    before = set(sim.volumes.disks)
    succeeds(heat.update(stack(disperse(), volume=volume(name='another'))))
    sim.settle()
    assert len(sim.volumes.disks) == 3 and before.isdisjoint(sim.volumes.disks)
    assert_leaves_nothing(heat)


@pytest.mark.thorough
def test_a_binding_that_is_taken_out_and_put_back_keeps_the_store(heat, sim):
    succeeds(heat.create(stack(disperse())))
    before = set(sim.volumes.disks)
    succeeds(heat.update(stack(disperse(), without=['binding', 'attachment'])))
    assert not sim.all(db.bindings) and set(sim.volumes.disks) == before
    succeeds(heat.update(stack(disperse())))
    assert only(sim, db.bindings).adopt and set(sim.volumes.disks) == before
    assert_leaves_nothing(heat)


@pytest.mark.thorough
def test_a_store_is_deleted_without_its_middlebox(heat, sim):
    succeeds(heat.create(stack(ENCRYPT, disperse())))
    sim.failing.add('compute.create')
    sim.compute.delete(only(sim, db.middleboxes).id)
    sim.run_until(lambda: only(sim, db.chains).provisioning_status == 'ERROR')
    assert_leaves_nothing(heat)
