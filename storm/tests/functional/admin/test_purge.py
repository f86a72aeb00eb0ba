"""storm-manage db purge, on both databases."""

import dataclasses
import datetime
import random
import types

import pytest
import sqlalchemy as sa

from storm import db
from storm import model
from storm.admin import purge
from storm.admin.site import Site
from storm.conductor import events
import storm.conf
from storm.drivers import fake
from storm.model import IncidentState

pytestmark = pytest.mark.parametrize(
    'database_url', ['sqlite', 'mariadb'], indirect=True
)

NOW = model.now()
LONG_AGO = NOW - datetime.timedelta(days=10)
CUT_OFF = NOW - datetime.timedelta(days=5)


class Past:
    """A chain with one binding, to which a test adds old records."""

    def __init__(self, database):
        self.database, self.volumes = database, fake.FakeVolumes()
        self.chain = self.add(db.chains, model.Chain, name='chain')
        self.binding = self.add(
            db.bindings, model.Binding, chain_id=self.chain.id, volume_id='v'
        )
        self.of_binding = {
            'chain_id': self.chain.id,
            'binding_id': self.binding.id,
            'volume_id': 'v',
        }

    def add(self, table, kind, **fields):
        fields = {'project_id': 'p', 'created_at': LONG_AGO} | fields
        with self.database.write() as tx:
            return table.add(tx, kind(**fields))

    def add_events(self, count, **fields):
        made = [
            model.Event(
                **self.of_binding | fields,
                project_id='p',
                middlebox_id='box',
                epoch=int(LONG_AGO.timestamp() * 1e6),
                sequence=number,
                time=LONG_AGO,
                service='monitor',
                type='read',
                severity=model.Severity.INFO,
            )
            for number in range(1, count + 1)
        ]
        with self.database.write() as tx:
            db.events.record(tx, made)
        return made

    def ids(self, table):
        with self.database.read() as tx:
            return {each.id for each in table.list(tx)}

    def rows(self):
        with self.database.read() as tx:
            return {
                table.name: tx.execute(table.select()).all()
                for table in db.tables.METADATA.sorted_tables
            }

    def purge(self, before=CUT_OFF, **options):
        """Check that a dry run foretells the outcome, and changes nothing."""
        site = Site(storm.conf.new())
        site.database = self.database
        site.drivers = types.SimpleNamespace(volume=self.volumes)
        work, rows = purge.Purge(site, before, **options), self.rows()
        foretold = dict(dataclasses.replace(work, dry_run=True).run())
        assert self.rows() == rows
        assert dict(work.run()) == foretold
        return foretold


@pytest.fixture
def past(database):
    return Past(database)


def test_events_go_in_batches_and_leave_no_false_gap(past):
    *_, last = past.add_events(8)
    past.add_events(3, binding_id=model.new_id())
    hook = past.add(
        db.webhooks, model.Webhook, name='h', url='u', taken_until=LONG_AGO
    )
    assert past.purge()['events'] == 0
    deleted = []

    def note(conn, cursor, statement, *_):
        if statement.startswith('DELETE FROM events'):
            deleted.append(cursor.rowcount)

    sa.event.listen(sa.Engine, 'after_cursor_execute', note)
    try:
        assert past.purge(model.now(), batch=4)['events'] == 10
    finally:
        sa.event.remove(sa.Engine, 'after_cursor_execute', note)

    assert deleted == [4, 4, 2] and past.ids(db.events) == {last.id}
    line = (
        f'{{"time": "{NOW.isoformat()}", "epoch": {last.epoch}, "sequence": 9,'
        '"service": "monitor", "type": "read", "severity": "info"}'
    )
    with past.database.write() as tx:
        events.record(
            tx,
            past.chain.id,
            'box',
            [(past.binding.id, line)],
            keep=100,
            expired=db.event_streams.START,
        )
        assert [each.type for each in db.events.list(tx)] == ['read', 'read']
        assert db.webhooks.get(tx, hook.id).missed == 10


def test_only_incidents_that_are_over_go(past):
    def incident(state=IncidentState.DISMISSED, **fields):
        fields = past.of_binding | {'started_at': LONG_AGO} | fields
        return past.add(db.incidents, model.Incident, state=state, **fields)

    def snapshot(**fields):
        past.add(db.snapshots, model.Snapshot, **past.of_binding | fields)

    incident()
    incident(IncidentState.OPEN, binding_id='gone')
    staying = [
        incident(IncidentState.OPEN),
        incident(IncidentState.RELEASED),
        incident(held=True),
        incident(decided_at=NOW),
        incident(IncidentState.OPEN, binding_id='restorable'),
        incident(),
    ]
    snapshot(binding_id='restorable')
    snapshot(incident_id=staying[-1].id)

    assert past.purge()['incidents'] == 2

    assert past.ids(db.incidents) == {each.id for each in staying}


def test_only_conversions_that_ended_long_ago_go(past):
    made = [
        past.add(
            db.conversions,
            model.Conversion,
            **past.of_binding,
            direction=model.Direction.EXPORT,
            plain_volume_id='plain',
            phase=phase,
            updated_at=time,
        )
        for phase, time in (
            (model.Phase.DONE, LONG_AGO),
            (model.Phase.DONE, NOW),
            (model.Phase.VERIFYING, LONG_AGO),
        )
    ]

    assert past.purge()['conversions'] == 1

    assert past.ids(db.conversions) == {each.id for each in made[1:]}


def test_nothing_goes_that_data_may_depend_on(past):
    def stack(volume_id, **fields):
        fields |= {'volume_id': volume_id, 'services': ()}
        past.add(db.kept_stacks, model.KeptStack, **fields)

    of_chain = {'chain_id': past.chain.id}
    reasons = [
        lambda v: past.volumes.disks.update({v: past.volumes.add('p', v)}),
        past.volumes.copied.add,
        lambda v: stack(v, created_at=NOW),
        lambda v: past.add(
            db.bindings, model.Binding, volume_id=v, **of_chain
        ),
        lambda v: past.add(
            db.kept_keys, model.KeptKey, volume_id=v, key_ref=v
        ),
        lambda v: past.add(
            db.stale_volumes, model.StaleVolume, volume_id=v, reason='old'
        ),
        lambda v: past.add(
            db.snapshots, model.Snapshot, **past.of_binding | {'volume_id': v}
        ),
    ]
    chance = random.Random(7)
    cases = [[], [], *([each] for each in reasons)]
    cases += [chance.sample(reasons, chance.randrange(3)) for _ in range(12)]
    for number, case in enumerate(cases):
        stack(f'volume-{number}')
        for reason in case:
            reason(f'volume-{number}')
    unneeded = {f'volume-{n}' for n, case in enumerate(cases) if not case}
    expected = past.rows()
    expected['kept_stacks'] = [
        row for row in expected['kept_stacks'] if row.volume_id not in unneeded
    ]

    assert past.purge()['formats of deleted volumes'] == len(unneeded)

    assert past.rows() == expected
