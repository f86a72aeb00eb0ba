"""What the resources do with data, in mishaps that are dear in a cloud."""

import random

import pytest
import requests

from storm import db
from storm.tests.cloud.heat.templates import COPIES
from storm.tests.cloud.heat.templates import ENCRYPT
from storm.tests.cloud.heat.templates import FAILURE
from storm.tests.cloud.heat.templates import MONITOR
from storm.tests.cloud.heat.templates import assert_leaves_nothing
from storm.tests.cloud.heat.templates import attachment
from storm.tests.cloud.heat.templates import binding
from storm.tests.cloud.heat.templates import chain
from storm.tests.cloud.heat.templates import names
from storm.tests.cloud.heat.templates import on_own_volume
from storm.tests.cloud.heat.templates import only
from storm.tests.cloud.heat.templates import ref
from storm.tests.cloud.heat.templates import refusal
from storm.tests.cloud.heat.templates import stack
from storm.tests.cloud.heat.templates import succeeds
from storm.tests.cloud.heat.templates import volume
from storm.tests.functional.conductor import simulation


def test_a_stack_is_created_changed_in_place_and_leaves_nothing(heat, sim):
    succeeds(heat.create(stack()))
    before = only(sim, db.bindings)
    options = {'ransomware': False, 'watch': ['/a', 7], 'alert': []}
    monitor = MONITOR | {'options': options}
    renamed = chain(monitor, ENCRYPT, COPIES, name='new')
    succeeds(heat.update(stack(chain=renamed)))

    shown = heat.attributes('chain')
    assert shown['name'] == 'new'
    assert [each['options'] for each in shown['running_services']] == [
        {'ransomware': ['off'], 'watch': ['/a', '7']},
        {},
        {'copies': ['3']},
    ]
    shown = heat.attributes('binding', 'replication')
    assert shown['key_ref'] == before.key_ref
    assert shown['replication']['copies'] == 3
    succeeds(heat.check())
    assert_leaves_nothing(heat)


@pytest.mark.parametrize(
    'resources, words',
    [
        (stack({'name': 'zip'}), "no service type 'zip'"),
        (stack(ENCRYPT, MONITOR), 'must come before encrypt'),
        (
            stack(ENCRYPT, COPIES | {'options': {'copies': 4}}),
            'resources.chain.properties.services[1].options.copies: ',
        ),
        (stack(MONITOR | {'options': {'rules': '\nwtach /'}}), 'line 2'),
        (stack(MONITOR | {'options': {'watch': {'a': 1}}}), 'options.watch'),
        (stack(chain=chain(name=' ')), 'chain.properties.name: '),
        (stack(binding=binding('lost')), 'The Chain (lost) could not be'),
        (stack(binding=binding(volume='lost')), 'The Volume (lost) could not'),
        (stack(again=binding()), 'properties.volume: '),
        ({n: chain(name='one') for n in 'ab'}, 'has the same one'),
        (
            stack(binding=binding() | {'deletion_policy': 'Retain'}),
            'give chain the deletion policy Retain too',
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else '',
)
def test_a_mistake_is_named_before_anything_is_built(
    heat, sim, resources, words
):
    assert words in refusal(heat.create, resources)
    assert not sim.all(db.chains) and not sim.volumes.disks


def test_names_that_are_not_yet_known_are_not_taken_for_one(heat):
    resources = {}
    for name in 'ab':
        parts = ['chain', {'get_attr': [f'random_{name}', 'value']}]
        resources[name] = chain(name={'list_join': ['-', parts]})
        resources[f'random_{name}'] = {'type': 'OS::Heat::RandomString'}
    succeeds(heat.create(resources))


def server(volume_id):
    mapping = [{'volume_id': volume_id}]
    given = {'flavor': 'any', 'block_device_mapping_v2': mapping}
    return {'type': 'OS::Nova::Server', 'properties': given}


def test_what_attaches_a_volume_waits_for_its_binding_alone(heat, sim):
    outside = sim.volumes.add(simulation.PROJECT, 'outside').volume.id
    unknown = {'get_attr': ['other', 'show', 'id']}
    unreadable = {'digest': ['no such sum', unknown]}
    requires = heat.requirements(
        stack(
            chain=chain(name='vault'),
            volume=volume(name='data'),
            binding=binding('vault', 'data'),
            second=binding(volume='outside'),
            other=volume(),
            boots=server(ref('volume')),
            by_id=attachment(outside),
            unrelated=server(ref('other')),
            unknown=attachment(unknown),
            unreadable=server(unreadable),
        )
    )
    assert requires['volume'] == requires['second'] == {'chain'}
    assert requires['binding'] == {'chain', 'volume'}
    assert requires['boots'] == requires['attachment'] == {'volume', 'binding'}
    assert requires['by_id'] == {'second'}
    assert requires['unrelated'] == {'other'}
    for name in 'unknown', 'unreadable':
        assert requires[name] == {'other', 'binding', 'second'}


def test_no_dependency_that_is_added_makes_a_circle(heat):
    late = binding() | {'depends_on': 'attachment'}
    assert heat.requirements(stack(binding=late))['attachment'] == {'volume'}


def test_a_plugin_gets_its_own_words_for_a_boolean(heat, sim):
    option = {'name': 'loud', 'choices': ['true', 'false']}
    option |= {'required': False, 'repeatable': False}
    sim.add_type('siren', options=[option])
    sim.settle()
    siren = {'name': 'siren', 'options': {'loud': True}}
    succeeds(heat.create({'chain': chain(siren)}))
    assert str(*only(sim, db.chains).services) == 'siren,loud=true'


def test_no_update_takes_a_volume_from_the_services_it_needs(heat, sim):
    succeeds(heat.create(stack()))
    before = only(sim, db.bindings)
    assert 'would become unreadable' in refusal(heat.update, stack(MONITOR))

    other = stack(other=chain(), binding=binding(ref('other')))
    assert f'stays in chain {before.chain_id}' in heat.update(other)
    succeeds(heat.update(stack()))

    renamed = stack(without=['binding'], new_name=binding())
    succeeds(heat.update(renamed, rollback=True), 'ROLLBACK')
    assert only(sim, db.bindings).id == before.id
    assert_leaves_nothing(heat)


@pytest.mark.thorough
def test_a_volume_moves_to_another_chain_in_two_updates(heat, sim):
    succeeds(heat.create(stack()))
    before = only(sim, db.bindings)
    succeeds(heat.update({'volume': volume()}))
    new = {'new': chain(MONITOR, ENCRYPT), 'binding': binding(ref('new'))}
    succeeds(heat.update(stack(without=['chain'], **new)))
    after = only(sim, db.bindings)
    assert after.adopt and after.key_ref == before.key_ref
    assert after.chain_id != before.chain_id


def test_the_volume_of_a_replaced_binding_keeps_its_data(heat, sim):
    first, second = sim.add_disk(), sim.add_disk()
    name = sim.volumes.disks[first].volume.name
    succeeds(heat.create(on_own_volume(first, name)))
    before = only(sim, db.bindings)
    succeeds(heat.update(on_own_volume(first)))
    assert only(sim, db.bindings).id == before.id

    failing = on_own_volume(second) | FAILURE
    succeeds(heat.update(failing, rollback=True), 'ROLLBACK')
    assert only(sim, db.bindings).id == before.id
    assert 'bound to fail' in heat.update(failing)
    succeeds(heat.update(on_own_volume(first)))
    assert only(sim, db.bindings).id == before.id
    succeeds(heat.update(on_own_volume(second)))
    assert only(sim, db.bindings).volume_id == second
    succeeds(heat.update(on_own_volume(first)))
    assert only(sim, db.bindings).key_ref == before.key_ref

    succeeds(heat.delete())
    assert len(sim.contents) == len(sim.keys.passphrases) == 2


@pytest.mark.parametrize('stays', ['volume', 'backup', 'key'])
def test_a_key_stays_while_it_is_needed_or_unless_asked(heat, sim, stays):
    succeeds(
        heat.create(
            stack(
                chain=chain(ENCRYPT, prune_keys=stays != 'key'),
                volume=volume('Retain' if stays == 'volume' else 'Delete'),
            )
        )
    )
    before = only(sim, db.bindings)
    if stays == 'backup':
        sim.snapshot(before.volume_id)
    succeeds(heat.delete())
    assert sim.keys.fetch(simulation.PROJECT, before.key_ref)
    if stays == 'volume':
        succeeds(heat.create(on_own_volume(before.volume_id)))
        assert only(sim, db.bindings).key_ref == before.key_ref


@pytest.mark.thorough
def test_a_failed_update_that_was_to_keep_the_keys_does(heat, sim):
    succeeds(heat.create(stack()))
    sim.volumes.refusal = 'the quota is used up'
    keeping = stack(chain=chain(ENCRYPT, COPIES, prune_keys=False))
    assert sim.volumes.refusal in heat.update(keeping)
    succeeds(heat.delete())
    assert sim.keys.passphrases


def test_a_failed_check_does_not_cost_the_volume(heat, sim):
    succeeds(heat.create(stack()))
    before = only(sim, db.bindings)
    disk = sim.volumes.disks[before.volume_id]
    disk.busy = 'backing-up'
    assert heat.check().startswith('CHECK_FAILED')
    disk.busy = None
    assert 'put a blank volume' in refusal(heat.update, stack())
    succeeds(heat.check())
    succeeds(heat.update(stack()))
    assert only(sim, db.bindings).id == before.id


def assert_spared(heat, before, outcome, reason):
    """It is refused each time, until the volume's owner does as it says."""
    sim = heat.sim
    assert reason in outcome and before.volume_id in outcome
    assert reason in heat.delete()
    assert before.volume_id in sim.contents
    sim.snapshot(before.volume_id)
    sim.unbind(before.id, 'keep')
    sim.settle()
    succeeds(heat.delete())
    assert sim.keys.fetch(simulation.PROJECT, before.key_ref)


@pytest.mark.parametrize('policy', ['Retain', 'Snapshot'])
def test_a_policy_that_a_failed_update_left_out_spares_the_volume(
    heat, sim, policy
):
    succeeds(heat.create(stack()))
    before = only(sim, db.bindings)
    sim.volumes.refusal = 'the quota is used up'
    keeping = stack(ENCRYPT, COPIES, volume=volume(policy))
    assert sim.volumes.refusal in heat.update(keeping)
    assert_spared(heat, before, heat.delete(), f'deletion policy {policy}')


@pytest.mark.thorough
def test_a_policy_that_comes_with_a_replacement_spares_the_volume(heat, sim):
    succeeds(heat.create(stack()))
    before = only(sim, db.bindings)
    outcome = heat.update(stack(volume=volume('Retain', name='another')))
    assert_spared(heat, before, outcome, 'deletion policy Retain')


def test_a_backup_that_heat_would_skip_spares_the_volume(heat, sim):
    succeeds(heat.create(stack(volume=volume('Snapshot'))))
    before = only(sim, db.bindings)
    assert 'resized' in heat.update(stack(volume=volume('Snapshot', size=2)))
    assert_spared(heat, before, heat.delete(), 'after a failed update')


@pytest.mark.thorough
def test_a_rollback_that_replaces_a_failed_volume_spares_it(heat, sim):
    succeeds(heat.create(stack()))
    before = only(sim, db.bindings)
    sim.volumes.disks[before.volume_id].busy = 'error'
    outcome = heat.update(stack(volume=volume(size=2)), rollback=True)
    sim.volumes.disks[before.volume_id].busy = None
    assert_spared(heat, before, outcome, 'failed and been replaced')


@pytest.mark.parametrize('policy', ['Delete', 'Retain'])
@pytest.mark.thorough
def test_a_replacement_that_was_asked_for_follows_the_policy(
    heat, sim, policy
):
    succeeds(heat.create(stack(volume=volume(policy))))
    before = only(sim, db.bindings)
    succeeds(heat.update(stack(volume=volume(policy, name='another'))))
    assert only(sim, db.bindings).volume_id != before.volume_id
    succeeds(heat.delete())
    kept = (simulation.PROJECT, before.key_ref) in sim.keys.passphrases
    assert kept == (before.volume_id in sim.contents) == (policy == 'Retain')


def test_what_is_retained_goes_on_working_in_another_stack(heat, sim):
    kept = {
        name: each | {'deletion_policy': 'Retain'}
        for name, each in stack(without=['attachment']).items()
    }
    succeeds(heat.create(kept))
    before = only(sim, db.bindings)
    succeeds(heat.delete())
    external = {
        name: {'type': kept[name]['type'], 'external_id': item_id}
        for name, item_id in (
            ('chain', before.chain_id),
            ('binding', before.id),
        )
    }
    succeeds(heat.create(external))
    succeeds(heat.delete())
    assert only(sim, db.bindings) == before


@pytest.mark.thorough
def test_a_creation_that_is_rolled_back_leaves_only_what_is_not_its_own(
    heat, sim
):
    succeeds(heat.create(stack() | FAILURE, rollback=True), 'ROLLBACK')
    assert not sim.volumes.disks and not sim.keys.passphrases
    own = sim.add_disk()
    failing = on_own_volume(own) | FAILURE
    succeeds(heat.create(failing, rollback=True), 'ROLLBACK')
    sim.assert_nothing_left()
    key_ref = only(sim, db.kept_keys).key_ref
    succeeds(heat.create(on_own_volume(own)))
    assert only(sim, db.bindings).key_ref == key_ref


@pytest.mark.parametrize(
    'seed',
    [*(pytest.param(n, marks=pytest.mark.thorough) for n in range(11)), 11],
)
def test_no_series_of_mishaps_touches_a_volume_that_is_to_stay(
    heat, sim, seed
):
    """The simulation itself checks, in each round, that no key is lost."""
    dice = random.Random(seed)
    disks = [sim.add_disk(), sim.add_disk()]
    succeeds(heat.create(on_own_volume(disks[0])))
    first, data = only(sim, db.bindings), sim.contents[disks[0]]

    def cancel_or_not():
        if dice.random() < 0.2 and heat.outcome().startswith('UPDATE_IN'):
            heat.meanwhile = lambda: None
            heat.cancel()

    for _ in range(5):
        wanted = on_own_volume(dice.choice(disks))
        wanted['chain'] = chain(*dice.choice([[], [MONITOR]]), ENCRYPT)
        wanted = dice.choice([wanted, wanted, wanted | FAILURE, {}])
        heat.meanwhile = dice.choice([cancel_or_not, lambda: None])
        heat.update(wanted, rollback=dice.random() < 0.5)
        heat.meanwhile = lambda: None
    succeeds(heat.update(on_own_volume(disks[0])))
    assert only(sim, db.bindings).key_ref == first.key_ref
    succeeds(heat.delete())
    sim.assert_nothing_left()
    assert sim.contents[disks[0]] is data


def test_a_volume_with_data_is_refused_and_another_chain_takes_it(heat, sim):
    full = sim.add_disk(simulation.FOREIGN)
    outcome = heat.create(on_own_volume(full))
    assert outcome.startswith('CREATE_FAILED') and 'not blank' in outcome
    plain = on_own_volume(full, chain=ref('plain')) | {'plain': chain()}
    succeeds(heat.update(plain))
    succeeds(heat.delete())
    assert sim.contents == {full: simulation.FOREIGN}
    assert not sim.keys.passphrases


@pytest.mark.thorough
def test_the_binding_that_cinder_gives_a_clone_is_taken_over(heat, sim):
    succeeds(heat.create(stack()))
    cloned = stack(
        clone=volume(source_volid=ref('volume')),
        second=binding(volume=ref('clone')),
    )
    succeeds(heat.update(cloned))
    assert heat.attributes('second')['provisioning_status'] == 'ACTIVE'
    assert_leaves_nothing(heat)


def test_what_is_anothers_is_neither_taken_nor_deleted(heat, sim):
    theirs, disk = sim.create_chain('taken'), sim.add_disk()
    bound = sim.bind(theirs, disk)
    sim.settle()
    taken = {'chain': chain(name='taken')}
    assert 'already has a chain' in refusal(heat.create, taken)
    outcome = heat.create({'binding': binding('taken', disk)})
    assert 'already in a chain' in outcome
    succeeds(heat.delete())
    assert not sim.get(db.bindings, bound).deleting


@pytest.mark.parametrize('how', ['failure', 'cancel'])
def test_a_rollback_puts_the_services_back(heat, sim, how):
    def cancel():
        if len(only(sim, db.chains).services) == 2:
            heat.meanwhile = lambda: None
            heat.cancel()

    succeeds(heat.create(stack()))
    if how == 'cancel':
        heat.meanwhile = cancel
    else:
        sim.volumes.refusal = 'the quota is used up'
    succeeds(heat.update(stack(ENCRYPT, COPIES), rollback=True), 'ROLLBACK')
    assert names(sim) == ['encrypt']
    assert_leaves_nothing(heat)


@pytest.mark.thorough
def test_a_failed_chain_gives_its_reason_and_is_kept(heat, sim):
    sim.failing.add('compute.create')
    assert 'compute.create is broken' in heat.create(stack())
    before = only(sim, db.chains)
    assert 'compute.create is broken' in heat.update(stack())
    sim.failing.clear()
    sim.run_until(lambda: only(sim, db.chains).provisioning_status == 'ACTIVE')
    succeeds(heat.update(stack()))
    assert only(sim, db.chains).id == before.id


@pytest.mark.thorough
def test_a_check_finds_changes_and_an_update_mends_them(heat, sim):
    detached = stack(without=['attachment'])
    succeeds(heat.create(detached))
    before = only(sim, db.bindings)
    for repair in {'converge': True}, {}:
        sim.change(before.chain_id, 'monitor', 'encrypt')
        sim.settle()
        if not repair:
            assert 'differs from the template in its services' in heat.check()
        succeeds(heat.update(detached, **repair))
        assert names(sim) == ['encrypt']
    assert only(sim, db.bindings).id == before.id

    sim.remove_everything('keep')
    assert 'could not be found' in heat.check()
    succeeds(heat.update(detached))
    assert only(sim, db.bindings).key_ref == before.key_ref


@pytest.mark.parametrize('services', [[ENCRYPT], [ENCRYPT, COPIES]], ids=len)
def test_a_stack_is_deleted_without_its_middlebox(heat, sim, services):
    succeeds(heat.create(stack(*services)))
    sim.failing.add('compute.create')
    sim.compute.delete(only(sim, db.middleboxes).id)
    sim.run_until(lambda: only(sim, db.chains).provisioning_status == 'ERROR')
    assert 'it is in ERROR' in heat.check()
    succeeds(heat.delete())
    sim.assert_nothing_left()
    told = any('copies stay' in each for each in heat.events())
    assert told == bool(sim.volumes.disks) == bool(sim.keys.passphrases)


@pytest.mark.thorough
def test_what_is_in_use_is_a_conflict_until_it_is_not(heat, sim):
    succeeds(heat.create(stack(without=['attachment'])))
    ours = only(sim, db.bindings)
    splice = sim.attach(ours.volume_id)
    guest = sim.bind(ours.chain_id, sim.add_disk())
    assert 'is attached; detach it first' in heat.delete()
    sim.detach(splice)
    assert 'carries a volume' in heat.delete()
    sim.unbind(guest, 'keep')
    sim.settle()
    succeeds(heat.delete())


@pytest.mark.parametrize('kind', ['chains', 'bindings'])
@pytest.mark.thorough
def test_what_was_made_unheard_of_is_deleted(heat, sim, kind):
    def break_down(method, path, done):
        if sim.all(getattr(db, kind)):
            raise requests.ConnectionError('no answer')

    heat.wire.hook, whole = break_down, heat.wire.hook
    assert 'cannot reach StorM' in heat.create(stack())
    heat.wire.hook = whole
    assert_leaves_nothing(heat)


def test_lost_answers_make_nothing_twice(heat):
    made = []

    def lose(method, path, done):
        if done and method == 'POST' and 'dry_run' not in path:
            made.append(path)
            raise requests.ConnectionError('no answer')

    heat.wire.hook = lose
    succeeds(heat.create(stack(chain=chain(ENCRYPT, name='named'))))
    assert made == ['chains', 'bindings']
    assert_leaves_nothing(heat)


@pytest.mark.parametrize('seed', range(2))
@pytest.mark.thorough
def test_a_deletion_outlasts_lost_requests_and_answers(heat, seed):
    dice = random.Random(seed)

    def lose(method, path, done):
        if dice.random() < 0.2:
            raise requests.ConnectionError('no answer')

    succeeds(heat.create(stack()))
    heat.wire.hook = lose
    assert_leaves_nothing(heat)
