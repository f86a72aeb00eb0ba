"""What a form needs: dry runs, the place of a fault, and options' rules."""

import re

import pytest

from storm import db
from storm.client import errors
from storm.db import tables
from storm.model import catalogue


def service(name, **options):
    options = {key.replace('_', '-'): value for key, value in options.items()}
    return {'name': name, 'options': options}


ENCRYPT, MONITOR = service('encrypt'), service('monitor')
FAULTS = [
    ({'name': 'vault'}, '/name'),
    ({'name': 'trailing\n'}, '/name'),
    ({'a/b~c': 1}, '/a~1b~0c'),
    ({'mode': 'forward'}, '/mode'),
    ({'mode': 'forward', 'services': [ENCRYPT]}, '/mode'),
    (
        {'mode': 'passive', 'services': [service('meter'), ENCRYPT]},
        '/services/1',
    ),
    ({'services': [ENCRYPT, MONITOR]}, '/services/1'),
    ({'services': [MONITOR, {}]}, '/services/1/name'),
    ({'services': [MONITOR, service('missing')]}, '/services/1/name'),
    ({'services': [service('cipher'), service('x')]}, '/services/1/name'),
]
OPTION_FAULTS = [
    (service('encrypt', discard='yes'), 'discard'),
    (service('encrypt', discard=True), 'discard'),
    (service('encrypt', discard=['on', 'off']), 'discard'),
    (service('encrypt', colour='red'), 'colour'),
    (service('encrypt', key_file='/key'), 'key-file'),
    (service('cipher'), 'key'),
    (service('cache', shares='50:50:50'), 'shares'),
    (service('insight', **{'class': ['0:/a', '1:/[']}), 'class/1'),
    (service('monitor', rules='watch /a\nnonsense'), 'rules'),
    (service('monitor', watch='/a/['), 'watch'),
    (service('monitor', watch=['/a', '/b\n']), 'watch/1'),
    (service('monitor', alert=['/a', '/b', '/..']), 'alert/2'),
    (service('monitor', snapshot_every='1s'), 'snapshot-every'),
    (service('replicate', only=['/a', '/[']), 'only/1'),
]
FAULTS += [
    ({'services': [service('meter'), each]}, f'/services/1/options/{place}')
    for each, place in OPTION_FAULTS
]


def refusal(call, *args, **fields):
    with pytest.raises(errors.APIError) as caught:
        call(*args, **fields)
    return caught.value


def told(error):
    return error.status, error.code, str(error), error.pointer


def rows(database):
    with database.read() as tx:
        return [
            tx.execute(table.select()).all()
            for table in tables.METADATA.sorted_tables
        ]


def test_a_dry_run_is_refused_like_the_request(api, world, plugins):
    chains, spare = api.client().chains, world.spare.id
    for fields, place in FAULTS:
        fields = {'name': 'new', **fields}
        refusals = [
            refusal(chains.check, **fields),
            refusal(chains.create, **fields),
            refusal(chains.check, spare, **fields),
            refusal(chains.update, spare, **fields),
        ]
        assert len(set(map(told, refusals))) == 1, fields
        assert refusals[0].pointer == f'/chain{place}'
    assert refusal(chains.check, **{'name': 'a', 'a/b~1': 1}).place == (
        'chain',
        'a/b~1',
    )


@pytest.mark.parametrize('database_url', ['sqlite', 'mariadb'], indirect=True)
def test_a_dry_run_changes_nothing(api, database, world):
    before, chains = rows(database), api.client().chains
    chains.check(name='new', services=[ENCRYPT])
    chains.check(world.chain.id, name='new', services=[MONITOR, ENCRYPT])
    assert (rows(database), api.hints) == (before, [])


def test_a_dry_run_knows_the_volumes_the_quota_and_the_caller(
    api, conf, world
):
    check = api.client().chains.check
    unreadable = refusal(check, world.chain.id, services=[])
    assert unreadable.code == 'storm.chain.data_unreadable'
    assert unreadable.pointer == '/chain/services'
    stale = refusal(check, world.chain.id, generation=99)
    assert stale.code == 'storm.stale_generation'
    conf.set_override('chains', 2, 'quota')
    full = refusal(check, name='third')
    assert (full.code, full.pointer) == ('storm.limit_reached', None)
    assert refusal(api.client('reader').chains.check, name='a').status == 403


def test_dry_run_false_is_the_real_thing(api):
    path = '/v1/chains?dry_run=false'
    assert api.ask('member', 'POST', path, chain={'name': 'a'}).ok
    assert api.client().chains.find('a')


def test_other_bodies_are_pointed_into_too(api, world, ids):
    binding = {'chain_id': world.chain.id, 'volume': 'fresh'}
    hook = {'name': 'new', 'url': 'http://127.0.0.1/'}
    plugin = {'name': 'new', 'plugin': '/a.so'}
    for path, key, fit, faults in [
        (
            'bindings',
            'binding',
            binding,
            {
                'chain_id': world.event.id,
                'volume': 'missing',
                'passphrase': '!',
                'force': True,
            },
        ),
        (
            'conversions',
            'conversion',
            {**binding, 'direction': 'import'},
            {'chain_id': world.event.id, 'volume': 'missing'},
        ),
        ('webhooks', 'webhook', hook, {'name': 'hook', 'url': 'ftp://a'}),
        (
            'service-types',
            'service_type',
            plugin,
            {'name': 'own', 'image': 'missing'},
        ),
    ]:
        for name, value in faults.items():
            body = {key: fit | {name: value}}
            answer = api.ask('member', 'POST', f'/v1/{path}', **body)
            assert answer.json()['errors'][0]['pointer'] == f'/{key}/{name}'


def test_a_query_is_no_place_in_the_body(api):
    assert refusal(api.client().chains.list, sort_dir='up').pointer is None


def test_version_1_4_has_none_of_it(api, database):
    def ask(method, path, **body):
        return api.ask('member', method, path, at='1.4', **body).json()

    for answer in (
        ask('POST', '/v1/chains?dry_run=true', chain={'name': 'a'}),
        ask('POST', '/v1/chains', chain={'name': ''}),
        ask('GET', '/v1/events?search=a'),
    ):
        (error,) = answer['errors']
        assert error['status'] == 400
        assert 'pointer' not in error
    with database.read() as tx:
        assert not db.chains.count(tx)
    options = ask('GET', '/v1/service-types/encrypt')['service_type'][
        'options'
    ]
    assert [each['name'] for each in options] == ['sector-size', 'discard']


def test_options_tell_what_the_server_takes(api):
    values = ['', '0', '5', '100', '5M', '30m', 'off', '/a b', 'a\nb', '\0']
    for shown in api.client().service_types.list():
        *options, box = shown['options']
        assert (box['name'], box['choices']) == ('box', ['own', 'shared'])
        own = catalogue.BUILT_IN[shown['name']].options
        for option, real in zip(options, own, strict=True):
            assert bool(option['pattern']) != bool(option['choices'])
            for value in values if option['pattern'] else ():
                matches = bool(re.search(option['pattern'], value))
                assert matches == real.admits(value), (option, value)


def test_what_is_adjustable_is_what_a_chain_in_use_can_change(
    api, world, plugins
):
    storm = api.client()
    adjustable = {
        (kind['name'], option['name']): option['adjustable']
        for kind in storm.service_types.list()
        for option in kind['options']
    }
    assert adjustable['monitor', 'ransomware'] and adjustable['meter', 'rate']
    assert adjustable['cipher', 'box'] and not adjustable['cipher', 'rounds']
    assert adjustable['encrypt', 'discard']
    storm.chains.check(
        world.chain.id, services=[service('encrypt', discard='on')]
    )
    assert not adjustable['encrypt', 'sector-size']
    larger = [service('encrypt', sector_size='4096')]
    assert (
        refusal(storm.chains.check, world.chain.id, services=larger).status
        == 409
    )
