"""The rules that keep data safe, through the client, and under races."""

from concurrent import futures
import logging

import pytest

from storm import db
from storm import model
from storm.api import membership
from storm.api.handlers import splices
from storm.client import errors

on_both_databases = pytest.mark.parametrize(
    'database_url', ['sqlite', 'mariadb'], indirect=True
)


def race(*calls):
    """Make the calls at once, and tell which of them were accepted."""

    def accepted(call):
        try:
            return call()
        except errors.Conflict:
            return None

    with futures.ThreadPoolExecutor(len(calls)) as pool:
        return list(pool.map(accepted, calls))


def add_binding(database, chain, volume_id, **fields):
    binding = model.Binding(
        project_id='ours', chain_id=chain.id, volume_id=volume_id, **fields
    )
    with database.write() as tx:
        return db.bindings.add(tx, binding)


@pytest.mark.parametrize(
    ('chain', 'state', 'outcomes'),
    [
        # What is recorded for no choice, for keep and for destroy.
        ('chain', 'untouched', [None, 'keep', None]),
        ('chain', 'refused', [None, 'keep', None]),
        ('chain', 'formatting', [409, 'keep', 'destroy']),
        ('chain', 'formatted', [409, 'keep', 'destroy']),
        ('spare', 'untouched', [None, 'keep', None]),
        ('spare', 'formatted', [None, 'keep', 400]),
    ],
)
def test_unbinding_from_every_status(
    api, database, world, chain, state, outcomes
):
    for status in model.ProvisioningStatus:
        recorded = []
        for asked in (None, 'keep', 'destroy'):
            binding = add_binding(
                database,
                getattr(world, chain),
                f'{status}-{asked}',
                format_state=model.FormatState(state),
                provisioning_status=status,
                key_ref='key' if chain == 'chain' else None,
            )
            try:
                answer = api.client().bindings.delete(binding.id, asked)
                recorded.append(answer['disposition'])
            except errors.APIError as error:
                recorded.append(error.status)
        assert recorded == outcomes, status


def test_a_name_means_the_volume_that_has_it_now(api, database, world, parts):
    first = add_binding(database, world.chain, 'first-id', volume_name='old')
    add_binding(database, world.chain, 'second-id', volume_name='second')
    find = api.client().bindings.find_by_volume

    parts['volumes'].renamed = {'first-id': 'new', 'unbound-id': 'old'}
    with pytest.raises(errors.NotFound):
        find('old')
    assert find('new')['id'] == first.id

    parts['volumes'].renamed = {'first-id': 'second', 'second-id': 'new'}
    assert find('second')['id'] == first.id


def test_erased_data_is_not_shown_as_kept(api, database, world):
    binding = add_binding(
        database,
        world.chain,
        'gone',
        format_state=model.FormatState.ERASED,
        disposition=model.Disposition.DESTROY,
    )
    answer = api.client().bindings.delete(binding.id, 'keep')
    assert answer['disposition'] == 'destroy'


def test_every_change_bumps_the_chain_and_wakes_it(api, world):
    storm = api.client('admin')
    changes = [
        lambda: storm.bindings.create(world.chain.id, 'fresh'),
        lambda: storm.splices.create('attached-id', 'compute-2'),
        lambda: storm.splices.delete(world.splice.id),
        lambda: storm.bindings.delete(world.idle.id, 'keep'),
    ]
    for count, change in enumerate(changes, 1):
        change()
        assert storm.chains.get(world.chain.id)['generation'] == 1 + count
        assert api.hints == [world.chain.id] * count


@pytest.mark.usefixtures('own_database')
def test_a_passphrase_goes_to_the_key_store_alone(
    api, world, tmp_path, caplog
):
    caplog.set_level(logging.DEBUG)
    passphrase = b'open sesame!\xff\n'
    binding = api.client().bindings.create(
        world.chain.id, 'luks', adopt=True, passphrase=passphrase
    )
    assert api.keys == {binding['key_ref']: passphrase}
    stored = b''.join(p.read_bytes() for p in tmp_path.glob('storm.db*'))
    assert binding['id'].encode() in stored
    for spelling in ('open sesame', 'b3BlbiBzZXNhbWUh'):
        assert spelling not in f'{binding} {caplog.text} {stored}'


@pytest.mark.parametrize(
    ('chain', 'volume', 'passphrase'),
    [
        ('chain', 'idle', b'open sesame!'),
        ('spare', 'luks', b'open sesame!'),
        ('chain', 'luks', b'open sesame!' * 1000),
        ('chain', 'luks', b'x' * 8193),
        ('chain', 'luks', b''),
    ],
    ids=['bound', 'plain chain', 'too long', 'just too long', 'empty'],
)
def test_a_refused_adoption_leaves_no_key(
    api, world, chain, volume, passphrase
):
    with pytest.raises(errors.APIError) as refusal:
        api.client().bindings.create(
            getattr(world, chain).id, volume, adopt=True, passphrase=passphrase
        )
    assert refusal.value.status < 500
    assert 'b3BlbiBz' not in str(refusal.value)
    assert api.keys == {}
    assert len(api.client().bindings.list()) == 2


def test_a_kept_key_serves_only_its_own_project(api, database, world):
    with database.write() as tx:
        for project in ('ours', 'theirs'):
            key = model.KeptKey(
                project_id=project, volume_id=f'{project}-id', key_ref='key'
            )
            db.kept_keys.add(tx, key)
    assert api.client().bindings.create(world.chain.id, 'ours', adopt=True)
    with pytest.raises(errors.BadRequest, match='kept no key'):
        api.client().bindings.create(world.chain.id, 'theirs', adopt=True)


def test_limits(api, world, monkeypatch):
    monkeypatch.setattr(membership, 'MAX_PER_CHAIN', 2)
    monkeypatch.setattr(splices, 'MAX_PER_BINDING', 1)
    with pytest.raises(errors.Conflict, match='at most 2 volumes'):
        api.client().bindings.create(world.chain.id, 'fresh')
    with pytest.raises(errors.Conflict, match='at most 1 hosts'):
        api.client('cinder').splices.create('attached-id', 'compute-2')


@on_both_databases
def test_a_volume_joins_one_chain(api, world):
    results = race(
        *(
            lambda chain=chain: api.client().bindings.create(chain.id, 'v')
            for chain in [world.chain, world.spare] * 3
        )
    )
    assert sum(map(bool, results)) == 1


@on_both_databases
def test_a_host_gets_one_splice(api, world):
    results = race(
        *[lambda: api.client('cinder').splices.create('idle-id', 'h')] * 6
    )
    assert len({splice['id'] for splice in results}) == 1


@on_both_databases
def test_attach_and_unbind_never_both_win(api, database, world):
    for n in range(15):
        binding = add_binding(
            database,
            world.chain,
            f'v{n}',
            provisioning_status=model.ProvisioningStatus.ACTIVE,
        )
        results = race(
            lambda b=binding: api.client().bindings.delete(b.id),
            lambda b=binding: api.client('cinder').splices.create(
                b.volume_id, 'h'
            ),
        )
        assert sum(map(bool, results)) == 1


@on_both_databases
def test_bind_and_chain_delete_never_both_win(api, conf):
    conf.set_override('chains', -1, 'quota')
    for n in range(15):
        chain = api.client().chains.create(f'c{n}')
        results = race(
            lambda c=chain: api.client().bindings.create(c['id'], c['name']),
            lambda c=chain: api.client().chains.delete(c['id']),
        )
        assert sum(map(bool, results)) == 1
