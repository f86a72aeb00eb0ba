"""Real databases: SQLite as standalone uses it, and a private MariaDB."""

import contextlib
import copy
import getpass
import pathlib
import subprocess
import tempfile
from unittest import mock
import uuid

import pymysql
import pytest
import sqlalchemy as sa

from storm import db
from storm.api import app
from storm.api import keystone
from storm.common import loops
from storm.tests.functional import conformance


@pytest.fixture(autouse=True)
def answers_conform(monkeypatch):
    """Fail a test in which the API strays from its OpenAPI document."""
    strays = []
    for kind in app._Application, keystone.KeystoneAuth:
        watched = conformance.watch(kind.__call__, strays)
        monkeypatch.setattr(kind, '__call__', watched)
    yield strays
    assert not strays, '\n'.join(strays[:10])


@pytest.fixture(scope='session')
def mariadb():
    """Run a server with no network, and give the path of its socket."""
    with tempfile.TemporaryDirectory(prefix='mariadb-') as directory:
        socket = pathlib.Path(directory, 'socket')
        server = subprocess.Popen(
            [
                '/usr/sbin/mariadbd',
                '--no-defaults',
                f'--user={getpass.getuser()}',
                f'--datadir={directory}',
                f'--socket={socket}',
                '--log-error=error.log',
                '--skip-networking',
                '--skip-grant-tables',
                '--innodb-log-file-size=8M',
                '--innodb-flush-log-at-trx-commit=0',
            ]
        )
        try:
            assert loops.wait_until(socket.exists, 120)
            yield str(socket)
        finally:
            server.terminate()
            server.wait()


@pytest.fixture
def database_url(request, tmp_path):
    """Name an empty database: SQLite, unless the test is parametrized."""
    if getattr(request, 'param', 'sqlite') == 'sqlite':
        return f'sqlite:///{tmp_path}/storm.db'
    return create_database(request.getfixturevalue('mariadb'))


def create_database(socket):
    name = f'storm_{uuid.uuid4().hex}'
    with pymysql.connect(unix_socket=socket, user='root') as connection:
        connection.cursor().execute(f'CREATE DATABASE {name}')
    return f'mysql+pymysql://root@/{name}?unix_socket={socket}&charset=utf8mb4'


@pytest.fixture
def empty_database(database_url):
    with contextlib.closing(db.Database(database_url)) as database:
        yield database


@pytest.fixture
def own_database(empty_database):
    """With this, ``database`` is new, and is at ``database_url``.

    It is for tests that look at the files or change more than rows.
    """
    db.schema.upgrade(empty_database)
    return empty_database


@pytest.fixture(scope='session')
def shared_sqlite():
    """In memory and with pooled connections, for thousands of commits."""
    with tempfile.TemporaryDirectory(dir='/dev/shm') as directory:
        with mock.patch.object(sa.pool, 'NullPool', sa.pool.QueuePool):
            database = db.Database(f'sqlite:///{directory}/storm.db')
        with contextlib.closing(database):
            db.schema.upgrade(database)
            yield database


@pytest.fixture(scope='session')
def shared_mariadb(mariadb):
    with contextlib.closing(db.Database(create_database(mariadb))) as database:
        db.schema.upgrade(database)
        yield database


@pytest.fixture
def database(request, database_url):
    """Tables with no rows.

    Tests share them, and so the migration and the compiled statements.
    """
    if 'own_database' in request.fixturenames:
        return request.getfixturevalue('own_database')
    kind = 'sqlite' if database_url.startswith('sqlite') else 'mariadb'
    shared = request.getfixturevalue(f'shared_{kind}')
    with shared.write() as tx:
        for table in reversed(db.tables.chains.metadata.sorted_tables):
            tx.execute(table.delete())
    return copy.copy(shared)  # A test may replace its methods.
