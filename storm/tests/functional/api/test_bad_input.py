import http.client
import json
import random

import pytest

JSON = {'Content-Type': 'application/json'}

ODD = [
    None,
    True,
    -1,
    1.0,
    2**70,
    float('nan'),
    '',
    ' ',
    '\0',
    '\ud800',
    '\N{LOCK}' * 255,
    'x' * 5000,
    "'; --",
    '%(name)s {name}',
    'a2V5\n',
    '====',
    [],
    [[]],
    {},
    {'name': {}},
]


def post(api, data):
    return api.call('member', 'POST', '/v1/chains', JSON, data=data)


@pytest.mark.parametrize(
    ('data', 'cause'),
    [
        (b'', 'not JSON'),
        (b'{"chain": ', 'not JSON'),
        (b'{"chain": {"name": "\xff"}}', 'Unicode'),
        (b'{"chain": {"name": "\\ud800"}}', 'Unicode'),
        (b'[' * 17 + b']' * 17, 'nested'),
        (b'[' * 500_000, 'nested'),
        (b'[]', 'the body: must be an object'),
        (b'{"chain": {}}', "'name' is a required"),
        (b'{"chain": {"name": "a", "colour": 1}}', 'colour'),
        (b'{"chain": {"name": "a", "mode": 1}}', 'one of forward'),
    ],
    ids=lambda value: repr(value[:20]),
)
def test_a_bad_body_is_refused_with_the_cause(api, data, cause):
    (error,) = post(api, data).json()['errors']
    assert error['status'] == 400
    assert cause in error['detail']


def test_a_body_as_an_editor_saves_it(api):
    answer = post(api, '\ufeff{"chain":\r\n{"name": "café"}}\r\n'.encode())
    assert answer.json()['chain']['name'] == 'café'


@pytest.mark.parametrize('wrap', [bytes, lambda data: iter([data])])
def test_the_body_limit_holds_whether_or_not_it_is_chunked(api, conf, wrap):
    conf.set_override('max_body_size', 2048, 'api')
    body = b'{"chain": {"name": "a"}}'
    assert post(api, wrap(body.ljust(2049))).status_code == 413
    assert post(api, wrap(body.ljust(2048))).status_code == 202


@pytest.mark.parametrize('token', ['member', 'wrong'])
def test_a_huge_body_is_refused_before_it_is_sent(api, token):
    connection = http.client.HTTPConnection(api.url.removeprefix('http://'))
    headers = {**JSON, 'X-Auth-Token': token, 'Content-Length': str(2**40)}
    connection.request('POST', '/v1/chains', headers=headers)
    assert connection.getresponse().status == 413
    connection.close()


@pytest.mark.parametrize(
    ('path', 'status'),
    [
        ('/v1/chains/%ff', 400),
        ('/v1/chains?name=%ff', 400),
        ('/v1/chains?limit=0', 400),
        ('/v1/chains?limit=' + '9' * 30, 400),
        ('/v1/chains?marker=' + '9' * 17 + '_' + 'a' * 36, 200),
        ('/v1/chains/%00', 404),
        ('/v1/chains/caf%C3%A9', 404),
        ('/v1/chains/a%0Ab', 404),
    ],
)
def test_odd_urls(api, path, status):
    assert api.call('member', 'GET', path).status_code == status


def mutate(rng, value):
    """Replace one part of a document, at any depth, with something odd."""
    if not value or not isinstance(value, dict | list) or rng.random() < 0.1:
        return rng.choice(ODD)
    key = rng.choice(list(value) if isinstance(value, dict) else [0])
    changed = value.copy()
    changed[key] = mutate(rng, value[key])
    return changed


@pytest.mark.parametrize('database_url', ['sqlite', 'mariadb'], indirect=True)
def test_no_body_causes_an_internal_error(api, world):
    rng = random.Random(1)
    service = {'name': 'encrypt', 'options': {'discard': ['on']}}
    chain = {'name': 'a', 'description': '', 'services': [service]}
    binding = {
        'chain_id': world.chain.id,
        'volume': 'v',
        'adopt': True,
        'passphrase': 'a2V5',
    }
    splice = {'volume_id': 'idle-id', 'host': 'h', 'initiator_address': None}
    attached = f'/v1/bindings/{world.attached.id}'
    export = {
        'host': '192.0.2.9',
        'port': 3260,
        'iqn': 'iqn.2030-01.test:v',
        'lun': 1,
        'username': 'u',
        'secret': 's',
        'exclusive': True,
    }
    refusal = {'operation': 'retype', 'reason': 'no'}
    copy = {
        'volume_id': 'c',
        'volume_name': 'c',
        'project_id': 'ours',
        'source_volume_id': 'idle-id',
        'source': 'backup',
    }
    conversion = {
        'direction': 'import',
        'chain_id': world.chain.id,
        'volume': 'old',
        'name': 'new',
        'volume_type': 'fast',
    }
    settings = {'default_chain_id': world.chain.id, 'require_binding': True}
    requests = [
        ('POST', '/v1/chains', {'chain': {**chain, 'mode': 'active'}}),
        (
            'PATCH',
            f'/v1/chains/{world.spare.id}',
            {'chain': {**chain, 'generation': 1}},
        ),
        ('POST', '/v1/bindings', {'binding': binding}),
        ('POST', '/v1/splices', {'splice': splice}),
        ('POST', f'{attached}/rotate', {'rotate': {'passphrase': 'bmV3'}}),
        ('PUT', f'{attached}/export', {'export': export}),
        ('POST', f'{attached}/refusals', {'refusal': refusal}),
        ('POST', '/v1/copies', {'copy': copy}),
        ('POST', '/v1/conversions', {'conversion': conversion}),
        ('PATCH', '/v1/projects/ours/settings', {'settings': settings}),
        ('PUT', '/v1/projects/ours/quotas', {'quotas': {'chains': 99}}),
    ]
    headers = {**JSON, 'OpenStack-API-Version': 'storage-middlebox 1.1'}
    for method, path, body in requests * 40:
        data = json.dumps(mutate(rng, body))
        answer = api.call('admin', method, path, headers, data=data)
        assert answer.status_code < 500, data
        assert answer.ok or len(answer.json()['errors'][0]['detail']) < 5000
