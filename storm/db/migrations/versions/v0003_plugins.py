"""Tenants' service types, chains of several boxes, and changes of services.

MariaDB commits each change of layout by itself. So each is made only if it is
missing, and an upgrade that was cut short can be run again.
"""

import datetime
import secrets
from typing import Any

from alembic import op
import sqlalchemy as sa
from sqlalchemy.dialects import mysql

revision = '0003'
down_revision = '0002'

_ID = sa.String(36)
_NAME = sa.String(255)
_CHOICE = sa.String(32)
_TIME = sa.DateTime().with_variant(mysql.DATETIME(fsp=6), 'mysql')


def upgrade() -> None:
    _add('chains', 'outgoing_services', sa.JSON)
    _add('chains', 'plugin_id', _ID)
    _add('middleboxes', 'image', _NAME)
    _add('middleboxes', 'standby', sa.Boolean, sa.false())
    _add('middleboxes', 'services', sa.JSON)
    _add('events', 'middlebox_id', _ID, '')
    _add('kept_keys', 'used_from', _TIME)
    _add('kept_keys', 'spent_at', _TIME)
    _add('bindings', 'link_secret', _NAME, '')
    _add('projects', 'max_extra_boxes', sa.Integer)
    _add('projects', 'max_service_types', sa.Integer)

    _records(
        'plugins',
        sa.Column('updated_at', _TIME, nullable=False),
        sa.Column('provisioning_status', _CHOICE, nullable=False),
        sa.Column('status_reason', sa.Text),
        sa.Column('deleting', sa.Boolean, nullable=False),
        sa.Column('generation', sa.BigInteger, nullable=False),
        sa.Column('name', _NAME, nullable=False),
        sa.Column('description', _NAME, nullable=False),
        sa.Column('path', _NAME, nullable=False),
        sa.Column('image', _NAME),
        sa.Column('declaration', sa.JSON),
        sa.UniqueConstraint(
            'project_id', 'name', name='uniq_plugins0project_id_name'
        ),
    )
    _index('plugins', 'project_id', 'created_at')

    _records(
        'kept_stacks',
        sa.Column('volume_id', _NAME, nullable=False),
        sa.Column('services', sa.JSON, nullable=False),
        sa.Column('used_from', _TIME),
    )
    _index('kept_stacks', 'volume_id')

    _tell_events_apart_by_box()
    _index('events', 'binding_id', 'created_at')

    _fill_from_the_only_box()
    _give_link_secrets()
    _date_spent_keys()


def _tell_events_apart_by_box() -> None:
    old = 'uniq_events0binding_id_epoch_sequence'
    columns = ['binding_id', 'middlebox_id', 'epoch', 'sequence']
    new = f'uniq_events0{"_".join(columns)}'
    found = sa.inspect(op.get_bind()).get_unique_constraints('events')
    present = {each['name'] for each in found}
    if old in present:
        with op.batch_alter_table('events') as events:
            if new not in present:
                events.create_unique_constraint(new, columns)
            events.drop_constraint(old, type_='unique')


def _fill_from_the_only_box() -> None:
    """Until now, a chain had one box, which ran all of its services."""
    op.execute(
        'UPDATE middleboxes SET services = '
        '(SELECT services FROM chains WHERE chains.id = middleboxes.chain_id) '
        'WHERE services IS NULL'
    )
    # Otherwise the events that a box still holds would be stored twice.
    op.execute(
        'UPDATE events SET middlebox_id = COALESCE((SELECT MIN(id) FROM '
        "middleboxes WHERE middleboxes.chain_id = events.chain_id), '') "
        "WHERE middlebox_id = '' AND epoch != 0"
    )


def _date_spent_keys() -> None:
    """All that is known is that they were spent by now."""
    keys = sa.table(
        'kept_keys',
        sa.column('spent', sa.Boolean),
        sa.column('spent_at', _TIME),
    )
    now = datetime.datetime.now(datetime.UTC).replace(tzinfo=None)
    undated = keys.update().filter_by(spent=True, spent_at=None)
    op.execute(undated.values(spent_at=now))


def _give_link_secrets() -> None:
    bindings = sa.table('bindings', sa.column('id'), sa.column('link_secret'))
    tx = op.get_bind()
    lacking = sa.select(bindings.c.id).filter_by(link_secret='')
    for binding_id in tx.scalars(lacking).all():
        query = bindings.update().filter_by(id=binding_id)
        tx.execute(query.values(link_secret=secrets.token_hex()))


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


def _records(table: str, *items: Any) -> None:
    op.create_table(
        table,
        sa.Column('id', _ID, primary_key=True),
        sa.Column('project_id', _NAME, nullable=False),
        sa.Column('created_at', _TIME, nullable=False),
        *items,
        if_not_exists=True,
        mysql_engine='InnoDB',
        mysql_charset='utf8mb4',
        mysql_collate='utf8mb4_bin',
    )
