"""Projects, conversions, header backups, rotations and copies.

MariaDB commits each change of layout by itself. So each is made only if it is
missing, and an upgrade that was cut short can be run again.
"""

from typing import Any

from alembic import op
import sqlalchemy as sa
from sqlalchemy.dialects import mysql

revision = '0002'
down_revision = '0001'

_ID = sa.String(36)
_NAME = sa.String(255)
_CHOICE = sa.String(32)
_TIME = sa.DateTime().with_variant(mysql.DATETIME(fsp=6), 'mysql')


def upgrade() -> None:
    _columns(
        'bindings',
        sa.Column('source_volume_id', _NAME),
        _required('reopening', sa.Boolean, server_default=sa.false()),
        sa.Column('rotation', _CHOICE),
        sa.Column('other_key_ref', _NAME),
        _required('rescans', sa.BigInteger, server_default='0'),
        _required('rescanned', sa.BigInteger, server_default='0'),
    )
    _index('bindings', 'source_volume_id')

    _columns(
        'kept_keys',
        sa.Column('chain_id', _ID),
        _required('spent', sa.Boolean, server_default=sa.false()),
    )
    _index('kept_keys', 'project_id', 'created_at')

    _table(
        'headers',
        _required('binding_id', _ID, primary_key=True),
        _required('digest', _NAME),
        _required('header', sa.JSON),
        _reference('headers', 'binding_id', 'bindings.id', 'CASCADE'),
    )

    _table(
        'conversions',
        _required('id', _ID, primary_key=True),
        _required('project_id', _NAME),
        _required('created_at', _TIME),
        _required('updated_at', _TIME),
        _required('provisioning_status', _CHOICE),
        sa.Column('status_reason', sa.Text),
        _required('deleting', sa.Boolean),
        _required('generation', sa.BigInteger),
        _required('chain_id', _ID),
        _required('binding_id', _ID),
        _required('direction', _CHOICE),
        _required('volume_id', _NAME),
        _required('volume_name', _NAME),
        _required('plain_volume_id', _NAME),
        _required('plain_volume_name', _NAME),
        sa.Column('connection', sa.JSON),
        sa.Column('port', sa.Integer),
        _required('phase', _CHOICE),
        _required('bytes_done', sa.BigInteger),
        sa.Column('bytes_total', sa.BigInteger),
        _required('checkpoint', sa.BigInteger),
        _required('verified', sa.Boolean),
        _reference('conversions', 'chain_id', 'chains.id'),
        _reference('conversions', 'binding_id', 'bindings.id', 'CASCADE'),
    )
    _index('conversions', 'project_id', 'created_at')
    _index('conversions', 'chain_id')
    _index('conversions', 'binding_id')
    _index('conversions', 'plain_volume_id')

    _table(
        'tombstones',
        _required('id', _ID, primary_key=True),
        _required('project_id', _NAME),
        _required('created_at', _TIME),
        _required('kind', _CHOICE),
        _required('owner_id', _ID),
        sa.Column('volume_id', _NAME),
    )

    _table(
        'projects',
        _required('id', _NAME, primary_key=True),
        sa.Column('default_chain_id', _ID),
        _required('require_binding', sa.Boolean),
        sa.Column('max_chains', sa.Integer),
        sa.Column('max_bindings', sa.Integer),
        _reference('projects', 'default_chain_id', 'chains.id'),
    )
    _index('projects', 'default_chain_id')


def _table(table: str, *items: Any) -> None:
    op.create_table(
        table,
        *items,
        if_not_exists=True,
        mysql_engine='InnoDB',
        mysql_charset='utf8mb4',
        mysql_collate='utf8mb4_bin',
    )


def _columns(table: str, *columns: sa.Column[Any]) -> None:
    present = sa.inspect(op.get_bind()).get_columns(table)
    for column in columns:
        if all(each['name'] != column.name for each in present):
            op.add_column(table, column)


def _index(table: str, *columns: str) -> None:
    name = f'ix_{table}_{"_".join(columns)}'
    present = sa.inspect(op.get_bind()).get_indexes(table)
    if all(each['name'] != name for each in present):
        op.create_index(name, table, list(columns))


def _required(name: str, *args: Any, **kwargs: Any) -> sa.Column[Any]:
    return sa.Column(name, *args, nullable=False, **kwargs)


def _reference(
    table: str, column: str, target: str, ondelete: str | None = None
) -> sa.ForeignKeyConstraint:
    return sa.ForeignKeyConstraint(
        [column], [target], name=f'fk_{table}_{column}', ondelete=ondelete
    )
