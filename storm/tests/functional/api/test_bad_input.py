import http.client
import json
import random

from oslo_db import exception as db_errors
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
    requests = [
        ('POST', '/v1/chains', {'chain': {**chain, 'mode': 'active'}}),
        (
            'PATCH',
            f'/v1/chains/{world.spare.id}',
            {'chain': {**chain, 'generation': 1}},
        ),
        ('POST', '/v1/bindings', {'binding': binding}),
        ('POST', '/v1/splices', {'splice': splice}),
    ]
    for method, path, body in requests * 100:
        data = json.dumps(mutate(rng, body))
        answer = api.call('admin', method, path, JSON, data=data)
        assert answer.status_code < 500, data
        assert answer.ok or len(answer.json()['errors'][0]['detail']) < 5000


@pytest.mark.parametrize(
    ('failure', 'status'),
    [
        (RuntimeError('/private/path'), 500),
        (db_errors.DBConnectionError('/private/path'), 503),
    ],
)
def test_a_fault_goes_to_the_log_and_not_to_the_caller(
    api, database, monkeypatch, caplog, failure, status
):
    def fail():
        raise failure

    monkeypatch.setattr(database, 'read', fail)
    answer = api.call('member', 'GET', '/v1/chains')
    assert answer.status_code == status
    assert '/private/path' not in answer.text
    assert '/private/path' in caplog.text
    assert answer.json()['errors'][0]['request_id'] in caplog.text


def test_a_deadlock_is_retried(api, database, monkeypatch):
    def deadlock_once():
        monkeypatch.undo()
        raise db_errors.DBDeadlock()

    monkeypatch.setattr(database, 'write', deadlock_once)
    assert post(api, b'{"chain": {"name": "a"}}').status_code == 202
