"""Real databases: SQLite as standalone uses it, and a private MariaDB."""

import contextlib
import getpass
import pathlib
import subprocess
import tempfile
import uuid

import pymysql
import pytest

from storm import db
from storm.common import loops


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
    socket = request.getfixturevalue('mariadb')
    name = f'storm_{uuid.uuid4().hex}'
    with pymysql.connect(unix_socket=socket, user='root') as connection:
        connection.cursor().execute(f'CREATE DATABASE {name}')
    return f'mysql+pymysql://root@/{name}?unix_socket={socket}&charset=utf8mb4'


@pytest.fixture
def empty_database(database_url):
    with contextlib.closing(db.Database(database_url)) as database:
        yield database


@pytest.fixture
def database(empty_database):
    db.schema.upgrade(empty_database)
    return empty_database
