"""Stores, their members, and their snapshots and clones.

MariaDB commits each change of layout by itself. So each is made only if it is
missing, and an upgrade that was cut short can be run again.
"""

from typing import Any

from alembic import op
import sqlalchemy as sa
from sqlalchemy.dialects import mysql

revision = '0007'
down_revision = '0006'

_ID = sa.String(36)
_NAME = sa.String(255)
_TIME = sa.DateTime().with_variant(mysql.DATETIME(fsp=6), 'mysql')


def upgrade() -> None:
    _add_versions()
    _add('bindings', 'store', sa.JSON)
    _add('kept_stacks', 'chain_id', _ID)
    _add(
        'members',
        'on_loan',
        sa.Boolean,
        nullable=False,
        server_default=sa.false(),
    )
    _add('verifications', 'lost_blocks', sa.BigInteger)
    op.create_table(
        'dispersals',
        sa.Column('id', _ID, primary_key=True),
        sa.Column('project_id', _NAME, nullable=False),
        sa.Column('created_at', _TIME, nullable=False),
        sa.Column('chain_id', _ID, nullable=False),
        sa.Column('repairs', sa.Integer, nullable=False),
        sa.Column('repaired_at', _TIME),
        sa.Column('bytes_to_move', sa.BigInteger, nullable=False),
        sa.ForeignKeyConstraint(
            ['id'],
            ['bindings.id'],
            name='fk_dispersals_id',
            ondelete='CASCADE',
        ),
        if_not_exists=True,
        mysql_engine='InnoDB',
        mysql_charset='utf8mb4',
        mysql_collate='utf8mb4_bin',
    )
    _index('dispersals', 'chain_id')


def _add_versions() -> None:
    kind: Any
    for name, kind in (
        ('surveyed', _NAME),
        ('store_binding_id', _ID),
        ('source_snapshot_id', _ID),
        ('parent_snapshot_id', _ID),
        ('rollback_snapshot_id', _ID),
        ('rolled_back_at', _TIME),
        ('rollback_error', sa.Text()),
        ('ordered_at', _TIME),
        ('settled_at', _TIME),
    ):
        _add('bindings', name, kind)
    for name in 'version_size', 'handle_rescans', 'rollbacks':
        _add(
            'bindings', name, sa.BigInteger, nullable=False, server_default='0'
        )
    for name, kind in (
        ('created_by', _NAME),
        ('store_binding_id', _ID),
        ('parent_id', _ID),
        ('size', sa.BigInteger()),
        ('key_ref', _NAME),
        ('stray', _NAME),
    ):
        _add('snapshots', name, kind)
    for name, kind, default in (
        ('kind', sa.String(32), 'volume'),
        ('name', _NAME, ''),
        ('manual', sa.Boolean(), sa.false()),
        ('found', sa.Boolean(), sa.false()),
    ):
        _add('snapshots', name, kind, nullable=False, server_default=default)
    _index('bindings', 'store_binding_id')
    _index('snapshots', 'store_binding_id')


def _add(table: str, name: str, *args: Any, **kwargs: Any) -> None:
    columns = sa.inspect(op.get_bind()).get_columns(table)
    if name not in {column['name'] for column in columns}:
        op.add_column(table, sa.Column(name, *args, **kwargs))


def _index(table: str, column: str) -> None:
    name = f'ix_{table}_{column}'
    op.create_index(name, table, [column], if_not_exists=True)
