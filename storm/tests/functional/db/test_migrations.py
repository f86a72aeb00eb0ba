import contextlib
import dataclasses
import datetime
import subprocess
import sys

from alembic import autogenerate
from alembic.runtime import migration
from oslo_db import exception as db_errors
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


#: What the second release added to those rows, and rows of its own.
SECOND_RELEASE = [
    ('projects', {'id': 'q', 'require_binding': True, 'max_chains': 50}),
    ('headers', {'binding_id': 'b', 'digest': 'digest', 'header': '{}'}),
    (
        'bindings',
        {
            **FIRST_RELEASE['bindings'],
            'id': 'b2',
            'volume_id': 'v2',
            'port': 10_002,
            'rotation': 'adding',
            'other_key_ref': 'next',
        },
    ),
    ('kept_keys', {**FIRST_RELEASE['kept_keys'], 'id': 'k2', 'spent': True}),
    ('events', {**FIRST_RELEASE['events'], 'id': 'note', 'epoch': 0}),
    (
        'conversions',
        {
            **RESOURCE,
            'id': 'x',
            'chain_id': 'c',
            'binding_id': 'b',
            'direction': 'export',
            'volume_id': 'v',
            'volume_name': 'data',
            'plain_volume_id': 'plain',
            'plain_volume_name': '',
            'phase': 'copying',
            'bytes_done': 5,
            'checkpoint': 4,
            'verified': False,
        },
    ),
]


#: Rows that only the third release could write.
THIRD_RELEASE = [
    ('projects', {'id': 'r', 'require_binding': False, 'max_extra_boxes': 3}),
    (
        'kept_stacks',
        {
            **RECORD,
            'id': 'z',
            'volume_id': 'w',
            'services': '[{"name": "xor", "options": {}}]',
        },
    ),
]


def test_migrations_build_the_declared_tables(database):
    with database.read() as tx:
        context = migration.MigrationContext.configure(tx)
        assert autogenerate.compare_metadata(context, tables.METADATA) == []


@pytest.fixture
def released(empty_database):
    db.schema.upgrade(empty_database, '0001')
    insert(empty_database, FIRST_RELEASE.items())
    return empty_database


def insert(database, rows):
    with database.write() as tx:
        for name, row in rows:
            table = sa.table(name, *map(sa.column, row))
            tx.execute(table.insert().values(row))


def test_second_release_data_survives(released):
    db.schema.upgrade(released, '0002')
    insert(released, SECOND_RELEASE)
    began = model.now()
    db.schema.upgrade(released)
    check_whole(released)
    with released.write() as tx:
        assert db.projects.get(tx, 'q') == model.Project(
            id='q', require_binding=True, max_chains=50
        )
        assert db.bindings.get(tx, 'b2').key_refs == ('key', 'next')
        assert db.conversions.get(tx, 'x').checkpoint == 4
        assert tx.scalar(sa.select(tables.headers.c.digest)) == 'digest'
        links = {each.link_secret for each in db.bindings.list(tx)}
        assert [len(secret) for secret in links] == [64, 64]
        assert began <= db.kept_keys.get(tx, 'k2').spent_at <= model.now()
        assert db.kept_keys.get(tx, 'k').spent_at is None
        assert db.events.get(tx, 'note').middlebox_id == ''

        # Its own box's copy of an event is known; another box's is new.
        again = dataclasses.replace(db.events.get(tx, 'e'), id='again')
        assert db.events.record(tx, [again]) == 0
        other = dataclasses.replace(again, middlebox_id='m2')
        assert db.events.record(tx, [other]) == 1


def test_third_release_data_survives(released):
    db.schema.upgrade(released, '0002')
    insert(released, SECOND_RELEASE)
    db.schema.upgrade(released, '0003')
    insert(released, THIRD_RELEASE)
    db.schema.upgrade(released)
    check_whole(released)
    with released.write() as tx:
        binding = db.bindings.get(tx, 'b')
        assert (binding.coverage, binding.coverage_reason) == (None, None)
        assert db.projects.get(tx, 'r') == model.Project(
            id='r', max_extra_boxes=3
        )
        assert db.kept_stacks.get(tx, 'z').services == (model.Service('xor'),)

        of_binding = {'project_id': 'p', 'chain_id': 'c', 'binding_id': 'b'}
        incident = model.Incident(
            **of_binding, volume_id='v', started_at=model.now()
        )
        db.incidents.open(tx, incident)
        file = model.DamagedFile(path=b'/caf\xe9', details={'how': 'renamed'})
        assert db.incidents.add_files(tx, incident.id, [file, file]) == 1
        assert db.incidents.files(tx, incident.id, 0, 10) == [file]
        snapshot = model.Snapshot(**of_binding, volume_id='v')
        db.snapshots.add(tx, snapshot)
        assert db.snapshots.due(tx, model.now(), 10) == [snapshot]


def test_an_older_binding_can_be_given_copies(released):
    db.schema.upgrade(released, '0005')
    db.schema.upgrade(released)
    check_whole(released)
    owner = {'project_id': 'p', 'chain_id': 'c'}
    parts = {
        db.replica_sets: model.ReplicaSet(
            id='b', services=(model.Service('replicate'),), **owner
        ),
        db.members: model.Member(
            binding_id='b',
            role=model.Role.COPY,
            volume_name='copy \N{LOCK}',
            bytes_left=2**50,
            synced_at=model.now(),
            **owner,
        ),
        db.verifications: model.Verification(
            binding_id='b', ranges=[{'offset': 2**50}], **owner
        ),
    }
    stale = model.StaleVolume(project_id='p', volume_id='v', reason='it was')
    with released.write() as tx:
        for table, part in (parts | {db.stale_volumes: stale}).items():
            assert not table.count(tx)
            assert table.get(tx, table.add(tx, part).id) == part
        db.splices.delete(tx, 's')
        db.bindings.delete(tx, 'b')
        assert not any(table.count(tx) for table in parts)
        assert db.stale_volumes.list(tx) == [stale]


def test_sixth_release_copies_survive_and_a_store_can_be_recorded(released):
    db.schema.upgrade(released, '0006')
    part = {
        'project_id': 'p',
        'created_at': WHEN,
        'chain_id': 'c',
        'binding_id': 'b',
        'bytes_total': 0,
    }
    copy = {
        **part,
        **dict.fromkeys(['grown', 'bytes_left'], 0),
        **dict.fromkeys(['unwanted', 'lost', 'partial'], False),
        'id': 'copy',
        'role': 'copy',
        'stage': 'active',
        'state': 'in-sync',
        'volume_name': 'copy',
    }
    run = {
        **part,
        'id': 'run',
        'state': 'done',
        'bytes_done': 0,
        'differences': 3,
        'ranges': '[]',
    }
    insert(released, [('members', copy), ('verifications', run)])
    db.schema.upgrade(released)
    check_whole(released)
    store = model.Store(services=('dedup', 'disperse'), bytes_saved=2**50)
    record = model.Dispersal(
        id='b', project_id='p', chain_id='c', bytes_to_move=2**50
    )
    with released.write() as tx:
        old = db.members.get(tx, 'copy')
        assert old.in_sync and not old.on_loan
        assert db.verifications.get(tx, 'run').lost_blocks is None
        assert db.bindings.get(tx, 'b').store is None
        assert db.bindings.update(tx, 'b', store=store).store == store
        assert (
            db.dispersals.get(tx, db.dispersals.add(tx, record).id) == record
        )
        db.splices.delete(tx, 's')
        db.bindings.delete(tx, 'b')
        assert not db.dispersals.count(tx)


def test_older_events_can_be_searched_and_followed(released):
    alert = {
        **FIRST_RELEASE['events'],
        'id': 'alert',
        'sequence': 2,
        'type': 'alert',
        'details': '{"path": "/etc/shadow", "rule": "mine"}',
    }
    insert(released, [('events', alert)])
    db.schema.upgrade(released)
    with released.write() as tx:
        (found,) = db.events.list(tx, path='/etc', rule='mine', shelf='alerts')
        assert found.id == 'alert'
        stream = db.event_streams.get(tx, 'p')
        assert stream.stored_until == stream.notified_until == found.created_at
        # The clock of this test is behind that of the rows.
        newer = dataclasses.replace(found, id='newer', sequence=3)
        assert db.events.add(tx, newer).created_at > found.created_at


def test_first_release_data_survives_every_migration(released):
    for revision in [*db.schema.revisions()[1:], 'head']:
        db.schema.upgrade(released, revision)
    check_whole(released)


def test_an_upgrade_that_is_cut_short_can_be_run_again(released):
    allowed = done = 0

    def cut(connection, cursor, statement, *rest):
        nonlocal done
        if statement.lstrip().startswith(('CREATE', 'ALTER')):
            done += 1
            if done > allowed:
                raise RuntimeError('cut short')

    sa.event.listen(sa.Engine, 'before_cursor_execute', cut)
    try:
        while db.schema.version(released) != db.schema.revisions()[-1]:
            allowed, done = allowed + 1, 0
            with contextlib.suppress(RuntimeError, db_errors.DBError):
                db.schema.upgrade(released)
    finally:
        sa.event.remove(sa.Engine, 'before_cursor_execute', cut)
    assert allowed > 3
    check_whole(released)


def check_whole(database):
    with database.read() as tx:
        context = migration.MigrationContext.configure(tx)
        assert autogenerate.compare_metadata(context, tables.METADATA) == []
        chain = db.chains.get(tx, 'c')
        assert chain.name == 'vault \N{LOCK}'
        assert chain.services == (model.Service.parse('encrypt,discard=on'),)
        assert chain.created_at == WHEN.replace(tzinfo=datetime.UTC)
        binding = db.bindings.get(tx, 'b')
        assert binding.format_state is model.FormatState.FORMATTED
        assert (binding.key_ref, binding.size) == ('key', 2**42)
        assert chain.running_services == chain.services
        box = db.middleboxes.get(tx, 'm')
        assert (box.chain_id, box.services) == ('c', chain.services)
        assert (box.image, box.standby) == (None, False)
        assert db.events.get(tx, 'e').middlebox_id == 'm'
        assert db.splices.get(tx, 's').chap_secret == 'secret'
        assert binding.opened and not binding.rotation
        assert (binding.rescans, binding.rescanned) == (0, 0)
        key = db.kept_keys.get(tx, 'k')
        assert (key.key_ref, key.spent, key.used) == ('kept', False, True)
        assert db.projects.get(tx, 'p') == model.Project(id='p')
        assert db.events.get(tx, 'e').details == {'size': 1}


def test_an_empty_database_is_not_served(empty_database):
    with pytest.raises(errors.SchemaMismatch, match='db sync'):
        db.schema.check(empty_database)


@pytest.mark.parametrize('action', [db.schema.check, db.schema.upgrade])
@pytest.mark.usefixtures('own_database')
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
