"""Walks the route table, so that no route can be added without a policy."""

import socket

import pytest
import requests

from storm import db
from storm.api import app
from storm.api import auth
from storm.api import keystone
from storm.api import routing

ROUTES = [
    (method, template)
    for template, methods in routing.ROUTES.items()
    for method in methods
    if template not in ('/', '/v1')
]
TABLES = (db.chains, db.bindings, db.splices, db.middleboxes, db.events)
CONNECTION = '/v1/splices/{splice_id}/connection'


@pytest.fixture
def attempt(api, world):
    """Give a function that sends a route a request fit to succeed."""
    values = {
        'chain_id': world.spare.id,
        'binding_id': world.idle.id,
        'splice_id': world.splice.id,
        'middlebox_id': world.middlebox.id,
        'event_id': world.event.id,
        'name': 'encrypt',
    }
    bodies = {
        '/v1/chains': {'chain': {'name': 'new'}},
        '/v1/chains/{chain_id}': {'chain': {'name': 'renamed'}},
        '/v1/bindings': {
            'binding': {'chain_id': world.chain.id, 'volume': 'fresh'}
        },
        '/v1/splices': {'splice': {'volume_id': 'attached-id', 'host': 'h'}},
    }

    def send(token, method, template):
        path = template.format(**values)
        if method == 'DELETE' and 'binding' in path:
            path += '?disposition=keep'
        body = bodies[template] if method in ('POST', 'PATCH') else None
        return api.call(token, method, path, json=body)

    return send


def contents(database):
    with database.read() as tx:
        return [table.list(tx, project_id='ours') for table in TABLES]


def for_services(method, template):
    changes_splice = 'splices' in template and method != 'GET'
    return changes_splice or template == CONNECTION


@pytest.mark.parametrize(
    ('token', 'status'),
    [('', 401), ('wrong', 401), ('nobody', 403), ('unscoped', 403)],
)
def test_every_route_refuses_the_unprivileged(
    attempt, database, token, status
):
    before = contents(database)
    for route in ROUTES:
        assert attempt(token, *route).status_code == status, route
    assert contents(database) == before


def test_another_project_sees_and_changes_nothing(attempt, database, world):
    before = contents(database)
    for method, template in ROUTES:
        answer = attempt('stranger', method, template)
        if '_id}' in template or (method, template) == (
            'POST',
            '/v1/bindings',
        ):
            assert answer.status_code == 404, (method, template)
        elif method == 'GET':
            assert 'ours' not in answer.text, template
    assert contents(database) == before


def test_a_reader_only_reads(attempt):
    for method, template in ROUTES:
        allowed = method == 'GET' and template != CONNECTION
        status = attempt('reader', method, template).status_code
        assert status == (200 if allowed else 403), (method, template)


def test_a_member_does_all_but_splice_and_sees_no_secret(attempt):
    for route in ROUTES:
        answer = attempt('member', *route)
        expected = (403,) if for_services(*route) else (200, 202)
        assert answer.status_code in expected, route
        for hidden in ('-secret', '192.0.2.', 'compute-1', 'gateway-1'):
            assert hidden not in answer.text, route


def test_only_one_route_gives_an_admin_a_secret(attempt):
    for route in sorted(ROUTES, key=lambda route: route[0] != 'GET'):
        answer = attempt('admin', *route)
        assert answer.ok, route
        assert 'storage-secret' not in answer.text
        assert ('splice-secret' in answer.text) == (route[1] == CONNECTION)


def test_forged_identity_headers_count_for_nothing(api, world):
    forged = {'X-Roles': 'admin', 'X-Identity-Status': 'Confirmed'}
    path = '/v1/chains?all_projects=true'
    assert api.call('', 'GET', path, forged).status_code == 401
    assert api.call('stranger', 'GET', path, forged).status_code == 403
    assert len(api.call('admin', 'GET', path).json()['chains']) == 2


def test_a_policy_file_overrides_a_default(conf, parts, serve, tmp_path):
    policy = tmp_path / 'policy.yaml'
    policy.write_text('"storm:chain:list": "!"\n')
    config = tmp_path / 'storm.conf'
    config.write_text(f'[oslo_policy]\npolicy_file = {policy}\n')
    conf([], default_config_files=[str(config)])
    url = serve(auth.TokenAuth(app.make_app(conf, **parts), 'token'))
    headers = {'X-Auth-Token': 'token'}
    assert requests.get(f'{url}/v1/chains', headers=headers).status_code == 403
    assert requests.get(f'{url}/v1/events', headers=headers).status_code == 200


@pytest.mark.parametrize('token', [None, '', 'toke', 'token2', 'tök'])
def test_standalone_takes_only_its_token(conf, parts, serve, token):
    url = serve(auth.TokenAuth(app.make_app(conf, **parts), 'token'))
    answer = requests.get(f'{url}/v1/chains', headers={'X-Auth-Token': token})
    assert answer.status_code == 401


def test_the_bare_application_admits_nobody(conf, parts, serve):
    url = serve(app.make_app(conf, **parts))
    headers = {'X-Roles': 'admin', 'X-Project-Id': 'ours'}
    assert requests.get(f'{url}/v1/chains', headers=headers).status_code == 401


def test_keystone_being_away_is_not_a_bad_token(conf, parts, serve, tmp_path):
    with socket.socket() as closed:
        closed.bind(('127.0.0.1', 0))
        away = f'http://127.0.0.1:{closed.getsockname()[1]}/v3'
        config = tmp_path / 'storm.conf'
        config.write_text(
            '[keystone_authtoken]\nauth_type = v3password\n'
            f'auth_url = {away}\nwww_authenticate_uri = {away}\n'
            'user_id = storm\npassword = p\nhttp_request_max_retries = 0\n'
        )
        conf([], default_config_files=[str(config)])
        url = serve(keystone.KeystoneAuth(app.make_app(conf, **parts), conf))
        answer = requests.get(
            f'{url}/v1/chains', headers={'X-Auth-Token': 't'}
        )
    assert answer.json()['errors'][0]['code'] == 'storm.unavailable'
