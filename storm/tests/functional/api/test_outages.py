"""What a request leaves, and answers, when something under it fails."""

from concurrent import futures
import contextlib
import dataclasses
import threading

from oslo_db import exception as db_errors
import pytest
import sqlalchemy as sa

from storm import db
from storm import model
from storm.api import hints
from storm.common import loops
from storm.drivers import errors

on_mariadb = pytest.mark.parametrize(
    'database_url', ['mariadb'], indirect=True
)


@pytest.fixture(params=['bind', 'rotate', 'import'])
def change(request, api, world):
    """Give a function that asks for something which needs a new key."""
    api.keys.tenant_owned = True
    new = {'chain_id': world.chain.id, 'volume': 'v'}
    path, body = {
        'bind': ('bindings', {'binding': new}),
        'rotate': (f'bindings/{world.idle.id}/rotate', {'rotate': {}}),
        'import': (
            'conversions',
            {'conversion': {'direction': 'import', **new}},
        ),
    }[request.param]
    return lambda: api.ask('member', 'POST', f'/v1/{path}', **body)


def keys_in_use(database, world):
    with database.read() as tx:
        used = {ref for each in db.bindings.list(tx) for ref in each.key_refs}
    return used - {world.idle.key_ref, world.attached.key_ref}


def failing(error):
    def fail(*arguments, **options):
        raise error

    return fail


def test_a_new_key_is_stored_before_it_is_recorded(
    api, database, world, change, monkeypatch
):
    with database.read() as tx:
        before = db.bindings.list(tx)
    with monkeypatch.context() as patch:
        patch.setattr(api.keys, 'store', failing(errors.DriverError()))
        assert change().status_code == 503
    with database.read() as tx:
        assert db.bindings.list(tx) == before

    with monkeypatch.context() as patch:
        patch.setattr(
            database, 'write', failing(db_errors.DBConnectionError())
        )
        assert change().status_code == 503
    assert not (api.keys or api.volumes.made)

    assert change().status_code == 202
    (key_ref,) = keys_in_use(database, world)
    assert len(bytes.fromhex(api.keys[key_ref].decode())) == 32


def test_a_commit_that_seemed_to_fail_keeps_its_key(
    api, database, world, change, monkeypatch
):
    write = database.write

    @contextlib.contextmanager
    def lose_the_answer():
        with write() as tx:
            yield tx
        raise db_errors.DBConnectionError()

    monkeypatch.setattr(database, 'write', lose_the_answer)
    assert change().status_code == 503
    assert keys_in_use(database, world) == set(api.keys) != set()


def test_a_deadlock_is_retried_and_leaves_nothing_over(
    api, database, world, change
):
    def deadlock_once():
        del database.write
        raise db_errors.DBDeadlock()

    database.write = deadlock_once
    assert change().status_code == 202
    assert keys_in_use(database, world) == set(api.keys)
    assert len(api.keys) == 1


def test_a_new_key_names_its_volume(api, database, change):
    assert change().status_code == 202
    ((key_ref, volume_id),) = api.keys.volume_ids.items()
    with database.read() as tx:
        assert key_ref in db.bindings.find(tx, volume_id=volume_id).key_refs


def test_an_import_that_gets_no_volume_leaves_no_key(api, world, monkeypatch):
    api.keys.tenant_owned = True
    refusal = errors.Refused('over the quota of gigabytes')
    monkeypatch.setattr(api.volumes, 'create', failing(refusal))
    body = {'direction': 'import', 'chain_id': world.chain.id, 'volume': 'v'}
    answer = api.ask('member', 'POST', '/v1/conversions', conversion=body)
    assert 'gigabytes' in answer.text
    assert api.keys == {}


def test_a_chain_that_begins_to_encrypt_gets_no_volume_without_a_key(
    api, world, monkeypatch
):
    api.keys.tenant_owned = True
    find = api.volumes.find

    def find_slowly(*arguments):
        services = [{'name': 'encrypt'}]
        api.client().chains.update(world.spare.id, services=services)
        return find(*arguments)

    monkeypatch.setattr(api.volumes, 'find', find_slowly)
    body = {'chain_id': world.spare.id, 'volume': 'v'}
    answer = api.ask('member', 'POST', '/v1/bindings', binding=body)
    assert answer.json()['errors'][0]['code'] == 'storm.stale_generation'


def end_other_connections(database):
    """Do what a restart of MariaDB does to its clients."""
    others = sa.text(
        'SELECT id FROM information_schema.processlist '
        'WHERE db = database() AND id != connection_id()'
    )
    with database.read() as tx:
        for number in tx.scalars(others).all():
            tx.execute(sa.text(f'KILL {number}'))


@on_mariadb
def test_lost_connections(api, database, world, monkeypatch, caplog):
    def splice():
        body = {'volume_id': 'idle-id', 'host': 'a-host-of-ours'}
        return api.ask('cinder', 'POST', '/v1/splices', splice=body)

    add = db.splices.add

    def add_too_late(tx, record):
        end_other_connections(database)
        return add(tx, record)

    with monkeypatch.context() as patch:
        patch.setattr(db.splices, 'add', add_too_late)
        assert splice().status_code == 503
    # The row that was being written has a CHAP secret.
    assert 'a-host-of-ours' not in caplog.text

    # Those that die while they are idle cost no request.
    with database.read(), database.read():
        pass
    end_other_connections(database)
    assert splice().status_code == 202


@on_mariadb
def test_a_silent_server_is_given_up(database_url):
    def timeout(url, **options):
        with contextlib.closing(db.Database(url, **options)) as database:
            with database.read() as tx:
                return tx.connection.dbapi_connection._read_timeout

    assert timeout(database_url) == 60
    assert timeout(database_url, timeout=None) is None
    assert timeout(f'{database_url}&read_timeout=7') == 7
    assert timeout(database_url, connection_parameters='read_timeout=8') == 8

    with contextlib.closing(db.Database(database_url, timeout=2)) as database:
        with pytest.raises(db_errors.DBConnectionError, match='timed out'):
            with database.read() as tx:
                tx.execute(sa.text('SELECT SLEEP(100)'))


def test_the_health_check_follows_the_database(api, database, monkeypatch):
    assert api.call('', 'GET', '/healthcheck').json() == {'status': 'ok'}
    assert api.call('', 'HEAD', '/healthcheck').status_code == 200
    monkeypatch.setattr(database, 'read', failing(sa.exc.TimeoutError()))
    assert api.call('', 'GET', '/healthcheck').status_code == 503


def test_hints_wait_for_the_bus_and_requests_do_not():
    called, back, sent = threading.Event(), threading.Event(), []

    class Bus:
        def wake(self, chain_id):
            called.set()
            back.wait(120)
            if chain_id == 'first':
                raise OSError('the broker went away')
            sent.append(chain_id)

    courier = hints.Courier(Bus())
    courier.wake('first')
    assert called.wait(120)
    for chain_id in ['a', 'b'] * 100:
        courier.wake(chain_id)
    assert sent == []
    back.set()
    assert loops.wait_until(lambda: sent == ['a', 'b'], 120)
    courier.wake('a')
    assert loops.wait_until(lambda: sent == ['a', 'b', 'a'], 120)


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


@pytest.mark.parametrize(
    ('call', 'path'),
    [
        ('get_log', 'middleboxes/{box.id}/log'),
        ('get_samples', 'bindings/{binding.id}/statistics'),
    ],
)
def test_a_stalled_box_holds_a_few_threads_and_no_other_project(
    api, database, world, call, path
):
    waiting, back = threading.Semaphore(0), threading.Event()
    chain = model.Chain(project_id='theirs', name='other')
    theirs = {'project_id': 'theirs', 'chain_id': chain.id}
    box = dataclasses.replace(
        world.middlebox, id=model.new_id(), compute_id='other', **theirs
    )
    binding = model.Binding(volume_id='other', **theirs)
    with database.write() as tx:
        db.chains.add(tx, chain)
        db.middleboxes.add(tx, box)
        db.bindings.add(tx, binding)

    def stall(middlebox_id, *args):
        if middlebox_id == world.middlebox.id:
            waiting.release()
            back.wait(120)
        return []

    def read(user='member', box=world.middlebox, binding=world.attached):
        url = '/v1/' + path.format(box=box, binding=binding)
        return api.ask(user, 'GET', url).status_code

    setattr(api.hints, call, stall)
    with futures.ThreadPoolExecutor(4) as pool:
        try:
            stalled = [pool.submit(read) for _ in range(4)]
            assert all(waiting.acquire(timeout=120) for _ in stalled)
            assert read() == 503
            assert read('stranger', box, binding) == 200
        finally:
            back.set()
    assert [each.result() for each in stalled] == [200] * 4
    assert read() == 200
