"""Orders about copies, and what is refused for a stale volume."""

import datetime

import pytest

from storm import db
from storm import model
from storm.client import errors

HOUR = datetime.timedelta(hours=1)


def refusal(call, *arguments, **options):
    with pytest.raises(errors.ClientError) as caught:
        call(*arguments, **options)
    return f'{caught.value.code}: {caught.value}'


def announce(api, volume, source_volume, **options):
    return api.client('cinder').volumes.announce_copy(
        f'{volume}-id',
        volume_name=volume,
        project_id='ours',
        source_volume_id=f'{source_volume}-id',
        **options,
    )


def admission(api, volume, taken_at=None):
    volumes = api.client('cinder').volumes
    return volumes.admission(f'{volume}-id', 'ours', taken_at)


@pytest.fixture
def left_stale(database, world):
    """Volume "old" left an encrypting chain an hour ago, and was behind."""
    of_volume = {'project_id': 'ours', 'volume_id': 'old-id'}
    stale = model.StaleVolume(
        reason='it was away', created_at=model.now() - HOUR, **of_volume
    )
    key = model.KeptKey(key_ref='key', chain_id=world.chain.id, **of_volume)
    with database.write() as tx:
        db.stale_volumes.add(tx, stale)
        db.kept_keys.add(tx, key)


@pytest.mark.parametrize(
    ('verb', 'field'),
    [('rebuild', 'rebuild_ordered'), ('replace', 'replace_ordered')],
)
def test_an_order_is_recorded_once(
    api, database, mirrored, replicate, verb, field
):
    members = replicate(mirrored)
    order = getattr(api.client().replication, verb)

    answer = order(mirrored.id, members.first.id)
    with database.read() as tx:
        recorded = db.members.get(tx, members.first.id)
    order(mirrored.id, members.first.id)

    ordered = [each['id'] for each in answer['members'] if each[field]]
    assert ordered == [members.first.id]
    assert api.hints == [mirrored.chain_id] * 2
    with database.read() as tx:
        assert db.members.get(tx, members.first.id) == recorded
        assert db.chains.get(tx, mirrored.chain_id).generation == 3


def test_orders_that_would_lose_data_are_refused(
    api, world, mirrored, replicate
):
    members = replicate(mirrored, 'degraded', ['original', 'second'])
    other = replicate(world.idle)
    orders = api.client().replication
    for order, member, words in [
        (orders.rebuild, members.first, 'no whole copy but'),
        (orders.rebuild, members.witness, 'holds no data'),
        (orders.replace, members.original, 'cannot be replaced'),
        (orders.choose, members.second, 'it is degraded'),
        (orders.rebuild, other.first, 'there is no copy'),
    ]:
        assert words in refusal(order, mirrored.id, member.id)
    assert not api.hints


def test_a_stopped_volume_takes_only_a_choice(
    api, database, mirrored, replicate
):
    members = replicate(mirrored, 'unproven')
    storm = api.client()
    assert 'is unproven' in refusal(storm.replication.verify, mirrored.id)
    assert 'is unproven' in refusal(
        storm.replication.replace, mirrored.id, members.first.id
    )

    def choose(member):
        answer = storm.replication.choose(mirrored.id, member.id)
        assert answer['choice'] == member.id and answer['stale']
        with database.read() as tx:
            return db.replica_sets.get(tx, mirrored.id).chosen_at

    first = choose(members.first)
    assert choose(members.first) == first
    storm.bindings.delete(mirrored.id, 'keep')
    assert choose(members.second) > first
    assert [
        e['details'] for e in storm.events.list(type='choice-ordered')
    ] == [
        {'copy': f'plain-{word}-id', 'user': 'member'}
        for word in ('first', 'second')
    ]


def test_one_verification_runs_at_a_time(api, database, mirrored, replicate):
    replicate(mirrored)
    orders = api.client().replication
    first = orders.verify(mirrored.id)
    assert orders.verify(mirrored.id)['id'] == first['id']

    with database.write() as tx:
        db.verifications.update(
            tx, first['id'], state='failed', status_reason='it was restarted'
        )
    with pytest.raises(errors.Failed, match='it was restarted'):
        orders.wait_verified(mirrored.id)
    second = orders.verify(mirrored.id)
    assert second['id'] != first['id']
    assert orders.verification(mirrored.id) == second


def test_cinder_is_told_what_is_stale_and_what_is_ours(
    api, world, mirrored, replicate, left_stale
):
    replicate(world.idle)
    replicate(mirrored, 'degraded', ['original'])
    answers = {
        volume: admission(api, volume)
        for volume in ('idle', 'plain', 'old', 'plain-first', 'idle-witness')
    }
    assert {k: (v['stale'], v['member_of']) for k, v in answers.items()} == {
        'idle': (None, None),
        'plain': ('its original is failed: it is away', None),
        'old': ('it was away', None),
        'plain-first': (None, mirrored.id),
        'idle-witness': (None, world.idle.id),
    }
    assert admission(api, 'old', model.now() - 2 * HOUR)['stale'] is None


def test_a_stale_original_is_not_cloned_or_overwritten(api, world, replicate):
    replicate(world.idle, 'degraded', ['original'])
    assert 'volume.stale' in refusal(announce, api, 'clone', 'idle')
    assert 'restore to a new volume' in refusal(
        announce, api, 'idle', 'idle', source='snapshot'
    )
    assert announce(api, 'fresh', 'idle', source='snapshot')['adopt']


def test_a_revert_may_be_announced_again(api, database, world, replicate):
    members = replicate(world.idle)
    assert announce(api, 'idle', 'idle', source='snapshot')['reopening']
    with database.write() as tx:
        db.members.update(tx, members.original.id, state='unknown')
    assert announce(api, 'idle', 'idle', source='snapshot')['reopening']
    assert 'being replaced' in refusal(
        api.client().replication.verify, world.idle.id
    )


def test_a_member_is_put_to_no_other_use(api, world, mirrored, replicate):
    replicate(mirrored)
    storm, copy = api.client(), 'plain-first'
    for words in (
        refusal(storm.bindings.create, world.spare.id, copy),
        refusal(storm.conversions.import_volume, world.chain.id, copy),
        refusal(announce, api, copy, 'idle'),
        refusal(announce, api, 'clone', copy),
    ):
        assert f'copy or witness of binding {mirrored.id}' in words


def test_a_member_of_another_project_blocks_nothing(
    api, database, world, mirrored, replicate
):
    named = replicate(mirrored).first
    with database.write() as tx:
        db.members.update(
            tx, named.id, project_id='theirs', volume_id='free-id'
        )
    assert admission(api, 'free')['member_of'] is None
    assert announce(api, 'free', 'idle')['adopt']


def test_a_volume_left_stale_is_taken_only_by_force(api, world, left_stale):
    storm = api.client()
    for words in (
        refusal(storm.bindings.create, world.spare.id, 'old'),
        refusal(storm.bindings.create, world.chain.id, 'old', adopt=True),
        refusal(storm.conversions.import_volume, world.chain.id, 'old'),
        refusal(announce, api, 'idle', 'old'),
    ):
        assert 'volume.stale' in words and 'it was away' in words
    assert not (api.keys or api.volumes.made)

    storm.bindings.create(world.chain.id, 'old', adopt=True, force=True)
    assert admission(api, 'old')['stale'] is None


def test_staleness_goes_with_the_data(api, left_stale):
    earlier = {'source': 'snapshot', 'taken_at': model.now() - 2 * HOUR}
    later = {'source': 'snapshot', 'taken_at': model.now()}
    assert announce(api, 'clone', 'old') is None
    assert announce(api, 'late', 'old', **later) is None
    assert announce(api, 'early', 'old', **earlier)['adopt']
    assert announce(api, 'old', 'old', **later) is None
    volumes = 'clone', 'late', 'early', 'old'
    stale = [name for name in volumes if admission(api, name)['stale']]
    assert stale == ['clone', 'late', 'old']


@pytest.mark.parametrize('source', ['old', 'idle', 'clone'])
def test_a_restore_that_may_yet_fail_leaves_a_volume_stale(
    api, left_stale, source
):
    announce(api, 'clone', 'old')
    taken_at = model.now() - 2 * HOUR if source == 'old' else model.now()
    assert not announce(api, 'old', source, source='backup', taken_at=taken_at)
    assert admission(api, 'old', model.now() - HOUR / 2)['stale']


@pytest.mark.parametrize(
    ('token', 'behind', 'asked', 'code'),
    [
        ('member', 'first', None, None),
        ('member', 'first', 'destroy', 'storm.invalid'),
        ('member', 'original', None, 'disposition_required'),
        ('member', 'original', 'keep', None),
        ('member', 'original', 'destroy', None),
        ('member', 'original', 'abandon', 'disposition_required'),
        ('cinder', 'original', 'abandon', None),
    ],
)
def test_removal_asks_if_the_copies_may_matter(
    api, mirrored, replicate, token, behind, asked, code
):
    replicate(mirrored, 'degraded', [behind])
    delete = api.client(token).bindings.delete
    if code:
        assert code in refusal(delete, mirrored.id, asked)
    else:
        assert delete(mirrored.id, asked)['disposition'] == asked


def test_stale_data_without_a_key_can_be_abandoned(api, world, replicate):
    replicate(world.idle, 'degraded', ['original'])
    delete = api.client().bindings.delete
    assert 'only on its copies' in refusal(delete, world.idle.id, 'abandon')
    api.keys.lost = [world.idle.key_ref]
    assert delete(world.idle.id, 'abandon')['deleting']


@pytest.mark.parametrize('key_lost', [False, True])
@pytest.mark.parametrize('token', ['member', 'cinder'])
def test_copies_that_are_to_be_kept_are_never_abandoned(
    api, world, replicate, token, key_lost
):
    replicate(world.idle)
    api.client().bindings.delete(world.idle.id, 'keep')
    api.keys.lost = [world.idle.key_ref] if key_lost else []
    left = api.client(token).bindings.delete(world.idle.id, 'abandon')
    assert left['disposition'] == 'keep'


def test_only_a_replicated_volume_is_kept_in_place_of_abandoned(
    api, world, mirrored, replicate
):
    replicate(mirrored)
    delete = api.client().bindings.delete
    assert delete(mirrored.id, 'abandon')['disposition'] == 'keep'
    delete(world.idle.id, 'keep')
    assert delete(world.idle.id, 'abandon')['disposition'] == 'abandon'
