from concurrent import futures
import socket
import subprocess
import sys

import pytest
import sqlalchemy as sa
import webob

from storm import client
from storm import db
from storm import model
from storm.api import microversion
from storm.client import errors
from storm.client import transport


def test_list_follows_pages_to_our_endpoint_only(api, conf, serve):
    elsewhere = serve(webob.Response(status=500))
    conf.set_override('max_limit', 2, 'api')
    conf.set_override('public_url', elsewhere, 'api')
    chains = api.client().chains
    names = [chains.create(f'c{n}')['name'] for n in range(5)]
    assert [chain['name'] for chain in chains.list()] == names
    assert [chain['name'] for chain in chains.list(limit=3)] == names[:3]


def test_a_marker_outlives_its_record(api, database, world):
    page = api.call('member', 'GET', '/v1/events?limit=1').json()
    with database.write() as tx:
        db.events.delete(tx, world.event.id)
    path = page['links'][0]['href'].removeprefix(api.url)
    (event,) = api.call('member', 'GET', path).json()['events']
    assert event['sequence'] == 2


def test_any_name_finds_its_own_chain(api):
    chains = api.client().chains
    names = ['a', 'A', 'a/b', '.', '..', '?x=1', '#', '%41', 'a b+&', 'é']
    made = [chains.create(name) for name in names]
    assert [chains.find(name) for name in names] == made
    assert chains.find(made[0]['id']) == made[0]
    with pytest.raises(errors.NotFound, match="no chain 'b'"):
        chains.find('b')


def test_an_endpoint_may_end_in_the_version(api):
    storm = client.Client.from_token(f'{api.url}/v1/', 'member')
    assert storm.chains.list() == []


def test_waits_end(api, database):
    chains = api.client().chains
    chain_id = chains.create('a')['id']
    with pytest.raises(errors.Timeout, match='still CREATING'):
        chains.wait(chain_id, timeout=0)

    chains.delete(chain_id)
    with pytest.raises(errors.Failed, match='being deleted'):
        chains.wait(chain_id)

    with database.write() as tx:
        db.chains.update(
            tx,
            chain_id,
            provisioning_status=model.ProvisioningStatus.ERROR,
            status_reason='the box will not stop',
        )
    with pytest.raises(errors.Failed, match='the box will not stop'):
        chains.wait_deleted(chain_id)

    with database.write() as tx:
        db.chains.delete(tx, chain_id)
    chains.wait_deleted(chain_id)


@pytest.mark.parametrize('status', [200, 404])
def test_another_server_is_not_taken_for_storm(serve, status):
    url = serve(webob.Response('<html>', status=status))
    with pytest.raises(errors.APIError, match='check the endpoint'):
        client.Client.from_token(url, 't').splices.wait_deleted('id')


def test_an_api_that_is_away():
    with socket.socket() as closed:
        closed.bind(('127.0.0.1', 0))
        url = f'http://127.0.0.1:{closed.getsockname()[1]}'
        chains = client.Client.from_token(url, 't').chains
        with pytest.raises(errors.Unreachable):
            chains.list()
        with pytest.raises(errors.Timeout, match='cannot reach'):
            chains.wait_deleted('id', timeout=0)


@pytest.mark.parametrize(
    ('host', 'direct'),
    [
        ('127.9.9.9', True),
        ('[::1]', True),
        ('[::ffff:127.0.0.1]', True),
        ('storm.localhost.', True),
        ('localhost.example', False),
        ('192.0.2.1', False),
    ],
)
def test_only_loopback_bypasses_proxies(host, direct):
    assert bool(transport._proxies(f'http://{host}:1')) == direct


@pytest.mark.usefixtures('own_database')
def test_a_full_database_is_named_and_can_be_read(api, conf, database, world):
    # The pages that exist have room for more chains than the quota allows.
    conf.set_override('chains', -1, 'quota')

    @sa.event.listens_for(database._engine, 'connect')
    def forbid_growth(connection, record):
        connection.execute('PRAGMA max_page_count=1')

    chains = api.client().chains
    with pytest.raises(errors.Unavailable, match='disk is full'):
        for number in range(100):
            chains.create(f'{number:0255}')
    assert chains.get(world.chain.id)


@pytest.mark.usefixtures('own_database')
def test_a_reader_need_make_no_file(api, tmp_path):
    api.client().chains.list()
    assert (tmp_path / 'storm.db-wal').exists()
    assert (tmp_path / 'storm.db-shm').exists()


def test_an_upgrade_of_the_server_is_noticed(api, world, monkeypatch):
    storm = api.client()
    with monkeypatch.context() as patch:
        patch.setattr(microversion, 'VERSIONS', ('1.0',))
        assert 'rotation' not in storm.bindings.get(world.idle.id)
        with pytest.raises(errors.TooOld, match='1.1 .* 1.0 to 1.0'):
            storm.volumes.admission('idle-id', 'ours')
    assert 'rotation' in storm.bindings.get(world.idle.id)


def test_the_newest_version_that_both_speak_is_used(api, world, monkeypatch):
    monkeypatch.setattr(microversion, 'VERSIONS', ('1.0', '1.1'))
    storm = api.client()
    assert 'rotation' in storm.bindings.get(world.idle.id)
    assert 'running_services' not in storm.chains.get(world.chain.id)
    with pytest.raises(errors.TooOld, match='1.2 .* 1.0 to 1.1'):
        storm.middleboxes.log(world.middlebox.id)


def test_what_cinder_calls(api, database, world):
    cinder, binding_id = api.client('cinder'), world.idle.id

    def update(**fields):
        with database.write() as tx:
            db.bindings.update(tx, binding_id, **fields)

    with pytest.raises(errors.Timeout, match='still connected'):
        cinder.volumes.wait_disconnected('idle-id', 'ours', timeout=0)
    update(connection=None)
    admission = cinder.volumes.wait_disconnected('idle-id', 'ours')
    assert admission['binding']['id'] == binding_id

    cinder.bindings.set_export(
        binding_id, host='192.0.2.9', port=3260, iqn='iqn.2030-01.a:b', lun=1
    )
    assert cinder.volumes.admission('idle-id', 'ours')['connected']

    count = cinder.bindings.rescan(binding_id)['rescans']
    with pytest.raises(errors.Timeout):
        cinder.bindings.wait_rescanned(binding_id, count, timeout=0)
    update(rescanned=count)
    cinder.bindings.wait_rescanned(binding_id, count)

    cinder.bindings.report_refusal(binding_id, 'retype', 'it is bound')
    (event,) = api.client().events.list(type='refused')
    assert event['details']['reason'] == 'it is bound'

    clone = cinder.volumes.announce_copy(
        'clone-id',
        volume_name=None,
        project_id='ours',
        source_volume_id='idle-id',
    )
    assert clone['chain_id'] == world.chain.id


def test_threads_share_a_client(api):
    chains = api.client().chains
    names = [f'c{number}' for number in range(8)]
    with futures.ThreadPoolExecutor(8) as pool:
        made = list(pool.map(chains.create, names))
        assert list(pool.map(chains.find, names)) == made


def test_the_client_imports_no_server_code():
    """Cinder loads it, with its own versions of the servers' libraries."""
    program = 'import sys, storm.client; print(*sys.modules)'
    loaded = subprocess.check_output([sys.executable, '-c', program]).split()
    heavy = (b'storm.', b'oslo_', b'sqlalchemy', b'openstack', b'eventlet')
    assert [
        name
        for name in loaded
        if name.startswith(heavy) and not name.startswith(b'storm.client')
    ] == []
