"""Which operations on one volume may overlap, and which are refused."""

from concurrent import futures
import dataclasses
import itertools

import pytest

from storm import db
from storm import model

on_mariadb = pytest.mark.parametrize(
    'database_url', ['mariadb'], indirect=True
)

#: The first operation, accepted and unfinished, and what may start beside it.
ALLOWED = {
    'attach': 'attach rotate clone branch extend',
    'rotate': 'attach branch revert extend keep abandon destroy',
    'clone': 'attach clone branch revert extend export keep abandon',
    'branch': 'attach clone branch revert extend export keep abandon',
    'revert': 'branch revert extend keep abandon',
    'extend': 'attach rotate clone branch revert extend export keep abandon '
    'destroy',
    'export': 'branch extend',
    'keep': 'branch keep abandon destroy',
    'abandon': 'branch keep abandon destroy',
    'destroy': 'branch keep abandon destroy',
}


@pytest.fixture
def fresh(conf, database, world):
    """Give a function that adds another binding like the idle one."""
    conf.set_override('bindings', -1, 'quota')

    def add():
        name = model.new_id()
        binding = dataclasses.replace(
            world.idle, id=name, volume_id=f'{name}-id', volume_name=name
        )
        with database.write() as tx:
            return db.bindings.add(tx, binding)

    return add


@pytest.fixture
def accepted(api):
    """Give a function that asks for an operation, and tells if it may be."""

    def ask(operation, binding):
        volume, url = binding.volume_id, f'/v1/bindings/{binding.id}'

        def copy(target, source):
            body = {
                'volume_id': target,
                'project_id': 'ours',
                'source_volume_id': volume,
                'source': source,
            }
            return api.ask('cinder', 'POST', '/v1/copies', copy=body)

        match operation:
            case 'attach':
                body = {'volume_id': volume, 'host': model.new_id()}
                answer = api.ask('cinder', 'POST', '/v1/splices', splice=body)
            case 'rotate':
                answer = api.ask('member', 'POST', f'{url}/rotate', rotate={})
            case 'clone':
                answer = copy(model.new_id(), 'volume')
            case 'branch':
                answer = copy(model.new_id(), 'snapshot')
            case 'revert':
                answer = copy(volume, 'snapshot')
            case 'extend':
                answer = api.ask('cinder', 'POST', f'{url}/rescan')
            case 'export':
                body = {'direction': 'export', 'volume': volume}
                answer = api.ask(
                    'member', 'POST', '/v1/conversions', conversion=body
                )
            case _:
                url += f'?disposition={operation}'
                answer = api.ask('member', 'DELETE', url)
        assert answer.status_code in (202, 409), answer.text
        return answer.ok

    return ask


def test_every_pair(fresh, accepted):
    found = {first: [] for first in ALLOWED}
    for first, second in itertools.product(ALLOWED, repeat=2):
        binding = fresh()
        assert accepted(first, binding)
        if accepted(second, binding):
            found[first].append(second)
    assert found == {first: rest.split() for first, rest in ALLOWED.items()}


def at_once(*calls):
    with futures.ThreadPoolExecutor(len(calls)) as pool:
        return list(pool.map(lambda call: call(), calls))


@on_mariadb
def test_of_two_that_exclude_each_other_one_wins(
    api, database, fresh, accepted
):
    for pair in itertools.combinations_with_replacement(ALLOWED, 2):
        first, second = pair
        if (
            second in ALLOWED[first].split()
            or first in ALLOWED[second].split()
        ):
            continue
        binding = fresh()
        wins = at_once(*(lambda o=o, b=binding: accepted(o, b) for o in pair))
        assert sum(wins) == 1, pair
    # What the losers had made is gone again.
    with database.read() as tx:
        used = {ref for each in db.bindings.list(tx) for ref in each.key_refs}
        plain = {each.plain_volume_id for each in db.conversions.list(tx)}
    assert set(api.keys) <= used
    assert set(api.volumes.made) <= plain


@on_mariadb
def test_quotas_hold_under_a_race(api, conf):
    conf.set_override('chains', 3, 'quota')
    conf.set_override('bindings', 2, 'quota')

    def create(kind, **body):
        return lambda: api.ask(
            'member', 'POST', f'/v1/{kind}s', **{kind: body}
        )

    # The project has no row yet, so they race to make that too.
    answers = at_once(*(create('chain', name=f'c{n}') for n in range(9)))
    assert (
        sorted(each.status_code for each in answers) == [202] * 3 + [409] * 6
    )

    chains = [each.json()['chain']['id'] for each in answers if each.ok]
    answers = at_once(
        *(
            create('binding', chain_id=chain_id, volume=f'v{n}')
            for n, chain_id in enumerate(chains * 3)
        )
    )
    assert (
        sorted(each.status_code for each in answers) == [202] * 2 + [409] * 7
    )


@on_mariadb
def test_a_chain_is_not_deleted_as_it_becomes_the_default(api):
    storm = api.client()
    for n in range(8):
        chain_id = storm.chains.create(f'c{n}')['id']
        answers = at_once(
            lambda c=chain_id: api.ask('member', 'DELETE', f'/v1/chains/{c}'),
            lambda c=chain_id: api.ask(
                'member',
                'PATCH',
                '/v1/projects/ours/settings',
                settings={'default_chain_id': c},
            ),
        )
        assert sum(each.ok for each in answers) == 1


@pytest.fixture
def importing(api, database, world):
    """An import whose new volume is formatted and half filled."""
    conversion = api.client().conversions.import_volume(world.chain.id, 'old')
    with database.write() as tx:
        return db.bindings.update(
            tx,
            conversion['binding_id'],
            format_state=model.FormatState.FORMATTED,
            provisioning_status=model.ProvisioningStatus.ACTIVE,
            key_ref='key',
        )


@pytest.mark.parametrize('way_out', ['abandon', 'destroy'])
def test_half_an_import_can_only_be_given_up(
    api, importing, accepted, way_out
):
    for operation in ('attach', 'rotate', 'clone', 'revert', 'export', 'keep'):
        assert not accepted(operation, importing), operation
    assert accepted(way_out, importing)
    (conversion,) = api.client().conversions.list()
    assert conversion['deleting']
    assert not accepted('keep', importing)


@pytest.mark.parametrize(
    ('phase', 'disposition'), [('verifying', 'destroy'), ('done', None)]
)
def test_deleting_an_import_destroys_only_an_unfinished_copy(
    api, database, importing, phase, disposition
):
    with database.write() as tx:
        (conversion,) = db.conversions.list(tx)
        db.conversions.update(tx, conversion.id, phase=model.Phase(phase))
    api.client().conversions.delete(conversion.id)
    binding = api.client().bindings.get(importing.id)
    assert binding['disposition'] == disposition
    assert binding['deleting'] == bool(disposition)


def test_a_conversion_makes_a_volume_that_fits(api, database, world):
    with database.write() as tx:
        db.bindings.update(tx, world.idle.id, size=None)
    conversions = api.client().conversions
    conversions.import_volume(world.chain.id, 'a', volume_type='fast')
    conversions.import_volume(world.spare.id, 'b')
    conversions.export_volume('idle')
    made = api.volumes.made
    assert {name: each['size'] - 2**30 for name, each in made.items()} == {
        'a-imported-id': 16 * 2**20,
        'b-imported-id': 0,
        'idle-exported-id': -16 * 2**20,
    }
    assert made['a-imported-id']['volume_type'] == 'fast'
    assert made['a-imported-id']['caller'].token == 'member'


def test_only_a_rotation_that_has_lost_its_key_is_replaced(
    api, world, accepted
):
    stuck = api.client().bindings.rotate(world.idle.id)
    assert not accepted('rotate', world.idle)
    api.keys.lost = [stuck['other_key_ref']]
    again = api.client().bindings.rotate(world.idle.id)
    assert again['key_ref'] == world.idle.key_ref
    assert again['other_key_ref'] != stuck['other_key_ref']


@pytest.mark.parametrize('change', ['rotate', 'destroy'])
def test_a_header_holds_still_while_cinder_reads_it(
    api, world, accepted, change, monkeypatch
):
    api.volumes.reading['idle-id'] = 'a backup'
    assert not accepted(change, world.idle)

    def begin_unseen(project_id, volume_id):
        api.client('cinder').bindings.announce_read(world.idle.id)

    with monkeypatch.context() as patch:
        patch.setattr(api.volumes, 'copy_under_way', begin_unseen)
        assert not accepted(change, world.idle)
    assert api.keys == {}

    api.volumes.reading.clear()
    assert accepted(change, world.idle)


@pytest.mark.parametrize('chain', ['chain', 'spare'])
def test_an_attached_volume_is_refused_at_once(api, database, world, chain):
    api.keys.tenant_owned = True
    body = {'chain_id': getattr(world, chain).id, 'volume': 'in-use'}
    answer = api.ask('member', 'POST', '/v1/bindings', binding=body)
    assert answer.json()['errors'][0]['code'] == 'storm.volume.attached'
    with database.read() as tx:
        assert not db.bindings.count(tx, volume_id='in-use-id')
    assert api.keys == {}

    # The default chain takes it in the middle of an attach.
    cinder = {'X-Service-Token': 'cinder'}
    assert api.ask('member', 'POST', '/v1/bindings', cinder, binding=body).ok
