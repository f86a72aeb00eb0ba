"""schemathesis tries the API by its OpenAPI document, over real records."""

import collections
import json
import socket
import subprocess
import sys

import pytest

import harness
from storm import client
from storm import db
from storm import model
from storm.api import app
from storm.api import microversion
from storm.api import routing
from storm.common import resolving
from storm.db import tables
from storm.policies import base
from storm.rpc import box
from storm.tests.functional.api import samples

#: How often a value that is made up gives way to that of a real record.
REALISM = 0.8
DEPTHS = {
    'brief': ['--phases=examples,fuzzing', '--max-examples=4'],
    'long': ['--phases=examples,coverage,fuzzing', '--max-examples=25'],
    'sequences': ['--phases=stateful', '--max-examples=15'],
}

in_each_setting = pytest.mark.parametrize(
    ('database_url', 'token', 'seed'),
    [
        ('sqlite', 'admin', 2),
        ('sqlite', 'member', 3),
        ('mariadb', 'admin', 4),
        ('mariadb', 'member', 5),
    ],
    indirect=['database_url'],
)


@pytest.fixture(autouse=True)
def nowhere_to_go(monkeypatch):
    """Keep the URLs that are made up for webhooks from reaching anybody.

    No conductor runs, so nothing is delivered. But the API looks up their
    hosts, and a resolver's UNIX socket leads out of any network namespace.
    """
    resolve = socket.getaddrinfo

    def numeric(host, port, family=0, type=0, proto=0, flags=0):
        flags |= socket.AI_NUMERICHOST
        return resolve(host, port, family, type, proto, flags)

    monkeypatch.setattr(socket, 'getaddrinfo', numeric)
    with harness.private_network():
        yield


class Stage:
    """Counts each operation's successes, and can undo what they change."""

    def __init__(self, database):
        self.successes = collections.Counter()
        self.undoing = True
        self._database = database
        self._router = routing.Router()
        with database.read() as tx:
            self._rows = {
                table: tx.execute(table.select()).mappings().all()
                for table in tables.METADATA.sorted_tables
            }

    def succeeded(self, http, version):
        route, _ = self._router.match(http.method, http.path_info, version)
        self.successes[route.operation.id] += 1
        if self.undoing and http.method not in ('GET', 'HEAD'):
            with self._database.write() as tx:
                for table in reversed(self._rows):
                    tx.execute(table.delete())
                for table, rows in self._rows.items():
                    if rows:
                        tx.execute(table.insert(), rows)


@pytest.fixture
def details(api, database, world, ids):
    """Give the answers that could be null or empty something to tell."""
    binding = world.idle
    verification = model.Verification(
        project_id='ours',
        chain_id=binding.chain_id,
        binding_id=binding.id,
        state=model.VerifyState.DONE,
        differences=1,
        ranges=[{'offset': 0, 'length': 512, 'copies': 'idle-first-id'}],
        finished_at=model.now(),
    )
    with database.write() as tx:
        db.verifications.add(tx, verification)
    api.hints.logs[world.middlebox.id] = [
        box.LogLine(time='2030-01-31T12:00:00Z', binding_id=each, text='up')
        for each in (binding.id, None)
    ]
    leak = box.Leak(captured=1, blocks_ppb=10**9, worst_blocks_ppb=10**9)
    api.hints.leakage = [box.Leakage(members=1, rows=(leak,))]


@pytest.fixture
def stage(database, details, plugins, monkeypatch):
    made, dispatch = Stage(database), app._Application._dispatch

    def watched(application, http, context, version):
        answer = dispatch(application, http, context, version)
        made.succeeded(http, version)
        return answer

    monkeypatch.setattr(app._Application, '_dispatch', watched)
    return made


def operations(document):
    for template, methods in document['paths'].items():
        for method, operation in methods.items():
            yield method.upper(), template, operation


def add_examples(document, ids, chain_id):
    """Give each operation an example that succeeds. List their real values."""
    real = collections.defaultdict(set)
    for method, template, operation in operations(document):
        values, query, body = samples.request(method, template, ids, chain_id)
        given = {'path': values, 'query': query}
        for parameter in operation['parameters']:
            where, name = parameter.get('in'), parameter.get('name')
            if value := given.get(where, {}).get(name):
                parameter['example'] = value
                real[f'{where}.{name}'].add(value)
        for key, fields in body.items():
            media = operation['requestBody']['content']['application/json']
            media['example'] = body
            for name, value in fields.items():
                if isinstance(value, str):
                    real[f'body.{key}.{name}'].add(value)
    real['path.chain_id'].add(chain_id)
    real['body.chain.services[*].name'] = {
        *('encrypt', 'monitor', 'replicate', 'cache', 'meter', 'cipher')
    }
    # The newest has every operation, so it is asked for most often.
    real[f'header.{microversion.HEADER}'] = [
        f'{microversion.SERVICE_TYPE} {version}'
        for version in (*microversion.VERSIONS, *[microversion.NEWEST] * 9)
    ]
    return real


def settings(real):
    """Write schemathesis.toml."""
    lines = []
    for number, (place, values) in enumerate(real.items()):
        lines += [
            f'dictionaries.d{number}.values = {json.dumps(sorted(values))}',
            f'parameters."{place}".dictionary = "d{number}"',
            f'parameters."{place}".probability = {REALISM}',
        ]
    return '\n'.join(lines)


@pytest.fixture
def fuzz(api, world, ids, stage, tmp_path):
    """Give a function that runs schemathesis, and fails on any finding."""
    document = api.call('', 'GET', '/openapi.json').json()
    real = add_examples(document, ids, world.chain.id)
    (tmp_path / 'openapi.json').write_text(json.dumps(document))
    (tmp_path / 'schemathesis.toml').write_text(settings(real))

    def run(token, seed, depth):
        result = subprocess.run(
            [
                *(f'{sys.prefix}/bin/st', 'run', 'openapi.json'),
                *(f'--url={api.url}', f'--seed={seed}', *DEPTHS[depth]),
                f'--header=X-Auth-Token: {token}',
                '--checks=all',
                # A schema cannot tell which services or volumes there are.
                '--exclude-checks=positive_data_acceptance',
                '--suppress-health-check=all',
                '--generation-database=none',
                '--request-timeout=120',
                '--no-shrink',
            ],
            cwd=tmp_path,
            check=False,
        )
        assert result.returncode == 0

    return run


def never_succeeded(stage, token):
    """List the operations that policy allows, but that always refused."""
    return [
        operation['operationId']
        for _, _, operation in operations(routing.describe())
        if not stage.successes[operation['operationId']]
        and (token == 'admin' or is_for_tenants(operation))
    ]


def is_for_tenants(operation):
    rules = operation.get('x-policy', {}).values()
    return not any(
        rule == base.ADMIN or rule.startswith(base.SERVICE) for rule in rules
    )


def test_the_api_can_reach_nothing_but_itself(api, conf, monkeypatch):
    devices, look_up = [], resolving._look_up

    def watched(host):
        devices.extend(name for _, name in socket.if_nameindex())
        return look_up(host)

    monkeypatch.setattr(resolving, '_look_up', watched)
    conf.set_override('allowed_destinations', ['127.0.0.1'], 'webhooks')
    with pytest.raises(client.errors.APIError, match='does not resolve'):
        api.client().webhooks.create('hook', 'http://localhost/')
    with harness.private_network():
        assert devices == [name for _, name in socket.if_nameindex()]


@pytest.mark.parametrize('token', ['admin', 'member'])
def test_briefly(fuzz, stage, token):
    fuzz(token, 1, 'brief')
    assert never_succeeded(stage, token) == []


@pytest.mark.thorough
@pytest.mark.timeout(3600)
@in_each_setting
def test_at_length(fuzz, stage, token, seed):
    fuzz(token, seed, 'long')
    assert never_succeeded(stage, token) == []


@pytest.mark.thorough
@pytest.mark.timeout(3600)
@in_each_setting
def test_in_sequences(fuzz, stage, token, seed):
    stage.undoing = False
    fuzz(token, seed, 'sequences')
    assert stage.successes
