"""Walks the route table, so that no route can be added without a policy."""

import socket
from urllib import parse

import pytest
import requests

from storm import model
from storm.api import app
from storm.api import auth
from storm.api import keystone
from storm.api import routing
from storm.db import tables
from storm.tests.functional.api import samples

ROUTES = [
    (method, template)
    for template, methods in routing.ROUTES.items()
    for method in methods
    if template not in routing.PUBLIC
]
BINDING = '/v1/bindings/{binding_id}'
QUOTAS = '/v1/projects/{project_id}/quotas'
CONNECTION = '/v1/splices/{splice_id}/connection'

FOR_SERVICES = {
    ('GET', CONNECTION),
    ('POST', '/v1/splices'),
    ('DELETE', '/v1/splices/{splice_id}'),
    ('GET', '/v1/volumes/{volume_id}/admission'),
    ('POST', '/v1/copies'),
    ('PUT', f'{BINDING}/export'),
    ('POST', f'{BINDING}/rescan'),
    ('POST', f'{BINDING}/refusals'),
    ('POST', f'{BINDING}/reads'),
}
FOR_ADMINS = {('PUT', QUOTAS), ('DELETE', QUOTAS), ('GET', '/v1/gateways')}
ALSO_FOR_SERVICES = {
    ('GET', '/v1/bindings'),
    ('POST', '/v1/bindings'),
    ('GET', BINDING),
    ('DELETE', BINDING),
    ('GET', '/v1/splices'),
    ('GET', '/v1/splices/{splice_id}'),
    ('GET', '/v1/projects/{project_id}/settings'),
}
MAKING_ONES_OWN = {
    ('POST', '/v1/chains'),
    ('POST', '/v1/service-types'),
    ('POST', '/v1/webhooks'),
}
#: In this order, each finds what it needs.
ROUTES.sort(key=lambda route: route[0] == 'DELETE')


@pytest.fixture
def attempt(api, world, ids):
    """Give a function that sends a route a request fit to succeed."""

    def send(token, method, template, chain_id=world.chain.id, ids=ids):
        values, query, body = samples.request(method, template, ids, chain_id)
        path = f'{template.format(**values)}?{parse.urlencode(query)}'
        return api.ask(token, method, path, **body)

    return send


def contents(database):
    """Give every row but those of project "theirs"."""
    with database.read() as tx:
        return [
            row
            for table in tables.METADATA.sorted_tables
            for row in tx.execute(table.select())
            if 'theirs' not in row
        ]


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


def test_another_project_cannot_tell_ours_from_nothing(
    api, attempt, database, world, ids
):
    before = contents(database)
    nothing = {name: model.new_id() for name in ids}
    no_chain = model.new_id()

    def told(answer, chain_id, ids):
        if answer.ok:
            assert 'ours' not in answer.text
            return None
        detail = answer.json()['errors'][0]['detail']
        for value in (chain_id, *ids.values()):
            detail = detail.replace(value, 'ID')
        return answer.status_code, detail

    for route in ROUTES:
        if route in MAKING_ONES_OWN:
            continue
        answers = [
            told(attempt('stranger', *route, *names), *names)
            for names in ((world.chain.id, ids), (no_chain, nothing))
        ]
        assert answers[0] == answers[1], route
        assert answers[0] or (route[0] == 'GET' and '_id}' not in route[1])
    assert contents(database) == before
    assert not (api.keys or api.volumes.made)


def test_a_reader_only_reads(attempt):
    for route in ROUTES:
        allowed = route[0] == 'GET' and route not in FOR_SERVICES | FOR_ADMINS
        if route[1].endswith(('recovery-kit', 'log')):
            allowed = False
        status = attempt('reader', *route).status_code
        assert status == (200 if allowed else 403), route


def test_a_member_does_a_tenants_work_and_sees_no_secret(attempt):
    for route in ROUTES:
        answer = attempt('member', *route)
        if route in FOR_SERVICES | FOR_ADMINS:
            assert answer.status_code == 403, route
        else:
            assert answer.ok, route
        for hidden in ('-secret', '192.0.2.', 'compute-1', 'gateway-1'):
            assert hidden not in answer.text, route


def test_a_service_does_only_what_cinder_needs(attempt):
    for route in ROUTES:
        answer = attempt('cinder', *route)
        if route in FOR_SERVICES | ALSO_FOR_SERVICES:
            assert answer.ok, route
        else:
            assert answer.status_code in (403, 404), route


def test_only_one_route_gives_an_admin_a_secret(attempt):
    for route in ROUTES:
        answer = attempt('admin', *route)
        assert answer.ok, route
        assert 'storage-secret' not in answer.text
        assert ('splice-secret' in answer.text) == (route[1] == CONNECTION)
        assert ('whsec_' in answer.text) == (route == ('POST', '/v1/webhooks'))


@pytest.mark.parametrize(
    ('headers', 'status'),
    [
        ({'X-Service-Token': 'cinder'}, 202),
        ({'X-Service-Token': 'stranger'}, 401),
        ({'X-Service-Token': 'wrong'}, 401),
        ({'X-Service-Roles': 'service'}, 403),
    ],
)
def test_a_member_announces_a_copy_only_through_a_service(
    api, world, headers, status
):
    copy = {'volume_id': 'c', 'project_id': 'ours', 'source_volume_id': 's'}
    answer = api.ask('member', 'POST', '/v1/copies', headers, copy=copy)
    assert answer.status_code == status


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
