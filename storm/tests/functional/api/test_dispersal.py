"""A dispersed volume's members, and what a store lets a chain become."""

import dataclasses

import pytest

from storm import db
from storm import model
from storm.client import errors
from storm.tests.functional.api.test_replication import refusal


def services(*texts):
    return [model.Service.parse(text).to_dict() for text in texts]


@pytest.fixture
def alone(database, scattered):
    """The dispersed volume, without its clone."""
    with database.write() as tx:
        db.bindings.delete(tx, scattered.clone.id)
    return scattered.binding


def test_the_store_and_its_members_are_shown_from_1_6(api, scattered):
    path = f'/v1/bindings/{scattered.binding.id}'
    binding = api.ask('member', 'GET', path).json()['binding']
    assert binding['store']['bytes_used'] == 2**29
    older = api.ask('member', 'GET', path, at='1.5').json()['binding']
    assert 'store' not in older

    answer = api.ask('member', 'GET', f'{path}/dispersal')
    shown = answer.json()['dispersal']
    assert (shown['members_wanted'], shown['parity']) == (3, 1)
    assert [each['role'] for each in shown['members']] == [
        'original',
        'member',
        'member',
    ]
    assert 'storage-secret' not in answer.text
    assert api.client().dispersal.get(scattered.clone.id) is None


@pytest.mark.parametrize('verb', ['rebuild', 'replace'])
def test_an_order_is_recorded_once(api, database, scattered, verb):
    order = getattr(api.client().dispersal, verb)
    original = scattered.members[0]

    answer = order(scattered.binding.id, original.id)
    with database.read() as tx:
        recorded = db.members.get(tx, original.id)
    order(scattered.binding.id, original.id)

    ordered = [m['id'] for m in answer['members'] if m[f'{verb}_ordered']]
    assert ordered == [original.id]
    with database.read() as tx:
        assert db.members.get(tx, original.id) == recorded


def test_orders_that_cannot_be_carried_out_are_refused(
    api, database, scattered
):
    orders, binding = api.client().dispersal, scattered.binding
    _, lost, leaving = scattered.members
    stalled = dataclasses.replace(
        binding.store, health=model.StoreHealth.STALLED, reason='too few'
    )
    with database.write() as tx:
        db.members.update(tx, lost.id, lost=True)
        db.members.update(tx, leaving.id, stage=model.Stage.RETIRING)
    assert 'is lost' in refusal(orders.rebuild, binding.id, lost.id)
    assert 'leaving' in refusal(orders.replace, binding.id, leaving.id)
    assert 'is a clone' in refusal(orders.verify, scattered.clone.id)
    choose = api.client().replication.choose
    assert 'does not replicate' in refusal(choose, binding.id, lost.id)
    with database.write() as tx:
        db.bindings.update(tx, binding.id, store=stalled)
    assert 'is stalled: too few' in refusal(orders.verify, binding.id)
    assert not api.hints


def test_a_chain_changes_only_what_its_stores_can_follow(api, scattered):
    def change(option):
        stack = services('encrypt', f'disperse,{option}')
        return api.client().chains.update(scattered.chain.id, services=stack)

    assert 'parity must stay' in refusal(change, 'members=5,parity=2')
    assert 'block-size must stay' in refusal(change, 'block-size=8K')
    assert 'size can only rise' in refusal(change, 'size=1023M')
    for option in 'members=16', 'timeout=5', 'size=2G', 'size=1G':
        assert change(option)['provisioning_status'] == 'UPDATING'


def test_a_refused_change_points_at_its_option(api, scattered):
    for options in (
        'members=5,parity=2',
        'block-size=8K',
        'size=1023M',
        'size=4K',
    ):
        stack = services('encrypt', f'disperse,{options}')
        with pytest.raises(errors.APIError) as caught:
            api.client().chains.update(scattered.chain.id, services=stack)
        key = options.split(',')[-1].split('=')[0]
        assert caught.value.pointer == f'/chain/services/1/options/{key}'


def test_the_size_below_dedup_is_not_set_later(api, database, scattered):
    stack = model.Service('dedup'), model.Service('disperse')
    with database.write() as tx:
        db.chains.update(tx, scattered.chain.id, services=stack)
    assert 'set that of dedup' in refusal(
        api.client().chains.update,
        scattered.chain.id,
        services=services('dedup', 'disperse,size=1T'),
    )


def test_leaving_needs_a_decision_and_abandoning_keeps_the_members(api, alone):
    bindings = api.client().bindings
    assert '--keep-data' in refusal(bindings.delete, alone.id)
    bindings.delete(alone.id, 'abandon')
    api.client('cinder').bindings.delete(alone.id, 'abandon')
    assert bindings.get(alone.id)['disposition'] == 'keep'


@pytest.mark.parametrize(
    ('kept', 'adopted'), [('dedup', True), ('disperse', False), (None, False)]
)
def test_a_volume_is_adopted_if_it_was_kept_in_that_format(
    api, database, kept, adopted
):
    storm = api.client()
    chain = storm.chains.create('thin', services('dedup'))
    if kept:
        stack = model.KeptStack(
            project_id='ours',
            volume_id='old-id',
            services=(model.Service(kept),),
        )
        with database.write() as tx:
            db.kept_stacks.add(tx, stack)
    binding = storm.bindings.create(chain['id'], 'old', adopt_if_kept=True)
    assert binding['adopt'] is adopted


def test_an_import_needs_room_in_the_store(api):
    storm = api.client()
    small = storm.chains.create('small', services('dedup,size=512M'))
    thin = storm.chains.create('thin', services('dedup'))

    def convert(chain):
        body = {
            'direction': 'import',
            'volume': 'old',
            'chain_id': chain['id'],
        }
        return api.ask('member', 'POST', '/v1/conversions', conversion=body)

    assert 'raise its size=' in convert(small).text
    made = convert(thin).json()['conversion']['volume_id']
    assert api.volumes.made[made]['size'] > 1.2 * 2**30
