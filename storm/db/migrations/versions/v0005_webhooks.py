"""Webhooks, and events that can be searched, followed and kept by kind.

MariaDB commits each change of layout by itself. So each is made only if it is
missing, and an upgrade that was cut short can be run again.
"""

import datetime
from typing import Any

from alembic import op
import sqlalchemy as sa
from sqlalchemy.dialects import mysql

from storm.model import file_names

revision = '0005'
down_revision = '0004'

_ID = sa.String(36)
_NAME = sa.String(255)
_TIME = sa.DateTime().with_variant(mysql.DATETIME(fsp=6), 'mysql')
_START = datetime.datetime(1970, 1, 1)
_SEARCHED = 'path', 'old_path', 'rule'
_PAGE = 1000


def upgrade() -> None:
    _add('projects', 'max_webhooks', sa.Integer)
    _add('events', 'shelf', sa.String(32), '')
    _add('events', 'ahead', sa.Boolean, sa.false())
    for name in _SEARCHED:
        _add('events', name, sa.LargeBinary)
    _index('events', 'binding_id', 'shelf', 'created_at')

    _table(
        'event_streams',
        sa.Column('id', _NAME, primary_key=True),
        sa.Column('stored_until', _TIME, nullable=False),
        sa.Column('dropped_until', _TIME, nullable=False),
        sa.Column('notified_until', _TIME, nullable=False),
        sa.Column('leased_until', _TIME, nullable=False),
    )
    _table(
        'webhooks',
        sa.Column('id', _ID, primary_key=True),
        sa.Column('project_id', _NAME, nullable=False),
        sa.Column('created_at', _TIME, nullable=False),
        sa.Column('name', _NAME, nullable=False),
        sa.Column('url', sa.Text, nullable=False),
        sa.Column('secret', _NAME, nullable=False),
        sa.Column('filters', sa.JSON, nullable=False),
        sa.Column('taken_until', _TIME, nullable=False),
        sa.Column('pending', sa.JSON),
        sa.Column('missed', sa.BigInteger, nullable=False),
        sa.Column('failures', sa.BigInteger, nullable=False),
        sa.Column('status_reason', sa.Text),
        sa.Column('next_attempt_at', _TIME),
        sa.Column('delivered_at', _TIME),
        sa.Column('leased_until', _TIME),
        sa.UniqueConstraint(
            'project_id', 'name', name='uniq_webhooks0project_id_name'
        ),
    )

    _shelve_events()
    _copy_what_is_searched()
    _start_streams()


def _shelve_events() -> None:
    op.execute(
        "UPDATE events SET shelf = CASE WHEN epoch = 0 THEN 'notes' "
        "WHEN severity = 'critical' THEN 'critical' "
        "WHEN type = 'alert' THEN 'alerts' "
        "WHEN severity != 'info' THEN 'warnings' "
        "WHEN type = 'read' THEN 'reads' ELSE 'others' END "
        "WHERE shelf = ''"
    )


def _copy_what_is_searched() -> None:
    """A tenant's plugin may have named files and rules already."""
    events = sa.table(
        'events',
        sa.column('id'),
        sa.column('details', sa.JSON),
        *(sa.column(name, sa.LargeBinary) for name in _SEARCHED),
    )
    page = sa.select(events.c.id, events.c.details).order_by(events.c.id)
    tx, last = op.get_bind(), ''
    while rows := tx.execute(
        page.where(events.c.id > last).limit(_PAGE)
    ).all():
        for event_id, details in rows:
            found = {n: file_names.exact(details, n) for n in _SEARCHED}
            if any(found.values()):
                tx.execute(
                    events.update().filter_by(id=event_id).values(found)
                )
        last = rows[-1].id


def _start_streams() -> None:
    """Nobody is notified of what was stored before."""
    fill = sa.text(
        'INSERT INTO event_streams '
        '(id, stored_until, notified_until, dropped_until, leased_until) '
        'SELECT project_id, MAX(created_at), MAX(created_at), :start, :start '
        'FROM events WHERE project_id NOT IN (SELECT id FROM event_streams) '
        'GROUP BY project_id'
    )
    op.execute(fill.bindparams(sa.bindparam('start', _START, _TIME)))


def _add(table: str, name: str, kind: Any, default: Any = None) -> None:
    """Add a column, which is nullable unless it has a default."""
    present = sa.inspect(op.get_bind()).get_columns(table)
    if all(each['name'] != name for each in present):
        column = sa.Column(
            name, kind, nullable=default is None, server_default=default
        )
        op.add_column(table, column)


def _index(table: str, *columns: str) -> None:
    name = f'ix_{table}_{"_".join(columns)}'
    op.create_index(name, table, list(columns), if_not_exists=True)


def _table(name: str, *items: Any) -> None:
    op.create_table(
        name,
        *items,
        if_not_exists=True,
        mysql_engine='InnoDB',
        mysql_charset='utf8mb4',
        mysql_collate='utf8mb4_bin',
    )
