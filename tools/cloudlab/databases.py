"""MariaDB, and each project's schema in it."""

import shlex

import pymysql

from cloudlab import control
from cloudlab import layout
from cloudlab import state
import harness

_SOCKET = '/run/mysqld/mysqld.sock'
_KEYS = '--keystone-user root --keystone-group root'
_IDENTITY = layout.ENDPOINTS['identity']

#: The commands that fill an empty database.
_SCHEMAS = {
    'keystone': (
        'keystone-manage db_sync',
        f'keystone-manage fernet_setup {_KEYS}',
        f'keystone-manage bootstrap --bootstrap-password {layout.PASSWORD} '
        f'--bootstrap-region-id RegionOne --bootstrap-public-url {_IDENTITY} '
        f'--bootstrap-internal-url {_IDENTITY}',
    ),
    'placement': ('placement-manage db sync',),
    'glance': ('glance-manage db_sync',),
    'barbican': ('barbican-manage db upgrade',),
    'neutron': ('neutron-db-manage upgrade heads',),
    'nova': (
        'nova-manage api_db sync',
        'nova-manage cell_v2 map_cell0',
        'nova-manage cell_v2 create_cell --name cell1',
        'nova-manage db sync',
    ),
    'cinder': ('cinder-manage db sync',),
    'heat': ('heat-manage db_sync',),
    'storm': ('storm-manage db sync',),
}


def execute(*statements: str) -> list[tuple[object, ...]]:
    """Run statements as root, and give the rows of the last."""
    with (
        pymysql.connect(user='root', unix_socket=_SOCKET) as connection,
        connection.cursor() as cursor,
    ):
        for statement in statements:
            cursor.execute(statement)
        return list(cursor.fetchall())


def _run(line: str) -> None:
    harness.run(*shlex.split(line), timeout=layout.PATIENCE, cwd='/')


def start() -> None:
    state.once(
        'mariadb',
        lambda: _run(
            'mariadb-install-db --defaults-file=/etc/mysql/lab.cnf '
            '--skip-test-db --auth-root-authentication-method=socket'
        ),
    )
    control.start('mariadb')
    execute(f"GRANT ALL ON *.* TO lab@'%' IDENTIFIED BY '{layout.PASSWORD}'")


def prepare(project: str) -> None:
    """Make a project's databases, unless that has been done."""

    def create() -> None:
        others = ('nova_api', 'nova_cell0') if project == 'nova' else ()
        for name in project, *others:
            execute(
                f'DROP DATABASE IF EXISTS {name}',
                f'CREATE DATABASE {name} CHARACTER SET utf8',
            )
        for line in _SCHEMAS[project]:
            _run(line)

    state.once(f'{project}-schema', create)


def discard(project: str) -> None:
    """Have the next prepare() start from an empty database."""
    state.forget(f'{project}-schema')
