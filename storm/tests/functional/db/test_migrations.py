import datetime
import subprocess
import sys

from alembic import autogenerate
from alembic.runtime import migration
import pytest
import sqlalchemy as sa

from storm import db
from storm import model
from storm.db import tables
from storm.model import errors

pytestmark = pytest.mark.parametrize(
    'database_url', ['sqlite', 'mariadb'], indirect=True
)

WHEN = datetime.datetime(2030, 1, 2, 3, 4, 5, 6)
RECORD = {'project_id': 'p', 'created_at': WHEN}
RESOURCE = {
    **RECORD,
    'updated_at': WHEN,
    'provisioning_status': 'ACTIVE',
    'deleting': False,
    'generation': 7,
}

#: Rows as the first release wrote them. Never edit these: add to them.
FIRST_RELEASE = {
    'chains': {
        **RESOURCE,
        'id': 'c',
        'name': 'vault \N{LOCK}',
        'description': '',
        'mode': 'active',
        'services': '[{"name": "encrypt", "options": {"discard": ["on"]}}]',
        'operating_status': 'ONLINE',
        'revision': 9,
    },
    'middleboxes': {
        **RESOURCE,
        'id': 'm',
        'chain_id': 'c',
        'position': 0,
        'operating_status': 'ONLINE',
    },
    'bindings': {
        **RESOURCE,
        'id': 'b',
        'chain_id': 'c',
        'volume_id': 'v',
        'volume_name': 'data',
        'adopt': False,
        'format_state': 'formatted',
        'key_ref': 'key',
        'operating_status': 'ONLINE',
        'port': 10_001,
        'size': 2**42,
    },
    'splices': {
        **RESOURCE,
        'id': 's',
        'chain_id': 'c',
        'binding_id': 'b',
        'volume_id': 'v',
        'host': 'compute',
        'chap_name': 'name',
        'chap_secret': 'secret',
    },
    'kept_keys': {**RECORD, 'id': 'k', 'volume_id': 'w', 'key_ref': 'kept'},
    'events': {
        **RECORD,
        'id': 'e',
        'chain_id': 'c',
        'binding_id': 'b',
        'volume_id': 'v',
        'epoch': 2**51,
        'sequence': 1,
        'time': WHEN,
        'service': 'relay',
        'type': 'ready',
        'severity': 'info',
        'details': '{"size": 1}',
    },
}


def test_migrations_build_the_declared_tables(database):
    with database.read() as tx:
        context = migration.MigrationContext.configure(tx)
        assert autogenerate.compare_metadata(context, tables.METADATA) == []


def test_first_release_data_survives_every_migration(empty_database):
    first, *later = db.schema.revisions()
    db.schema.upgrade(empty_database, first)
    with empty_database.write() as tx:
        for name, row in FIRST_RELEASE.items():
            table = sa.table(name, *map(sa.column, row))
            tx.execute(table.insert().values(row))
    for revision in [*later, 'head']:
        db.schema.upgrade(empty_database, revision)

    with empty_database.read() as tx:
        chain = db.chains.get(tx, 'c')
        assert chain.name == 'vault \N{LOCK}'
        assert chain.services == (model.Service.parse('encrypt,discard=on'),)
        assert chain.created_at == WHEN.replace(tzinfo=datetime.UTC)
        binding = db.bindings.get(tx, 'b')
        assert binding.format_state is model.FormatState.FORMATTED
        assert (binding.key_ref, binding.size) == ('key', 2**42)
        assert db.middleboxes.get(tx, 'm').chain_id == 'c'
        assert db.splices.get(tx, 's').chap_secret == 'secret'
        assert db.kept_keys.get(tx, 'k').key_ref == 'kept'
        assert db.events.get(tx, 'e').details == {'size': 1}


def test_an_empty_database_is_not_served(empty_database):
    with pytest.raises(errors.SchemaMismatch, match='db sync'):
        db.schema.check(empty_database)


@pytest.mark.parametrize('action', [db.schema.check, db.schema.upgrade])
def test_a_newer_database_is_refused(database, action):
    with database.write() as tx:
        tx.execute(sa.text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(errors.SchemaMismatch, match='newer StorM'):
        action(database)
    assert db.schema.version(database) == '9999'


def test_storm_manage(database_url, tmp_path):
    config = tmp_path / 'storm.conf'
    config.write_text(f'[database]\nconnection = {database_url}\n')

    def manage(action):
        program = f'{sys.prefix}/bin/storm-manage'
        command = [program, '--config-file', config, 'db', action]
        return subprocess.check_output(command, text=True)

    assert manage('version') == 'empty\n'
    manage('sync')
    assert manage('version') == f'{db.schema.revisions()[-1]}\n'
