"""Member volumes, replica sets, verifications and stale volumes.

MariaDB commits each change of layout by itself. So each is made only if it is
missing, and an upgrade that was cut short can be run again.
"""

from typing import Any

from alembic import op
import sqlalchemy as sa
from sqlalchemy.dialects import mysql

revision = '0006'
down_revision = '0005'

_ID = sa.String(36)
_NAME = sa.String(255)
_CHOICE = sa.String(32)
_TIME = sa.DateTime().with_variant(mysql.DATETIME(fsp=6), 'mysql')


def upgrade() -> None:
    _table(
        'replica_sets',
        sa.Column('chain_id', _ID, nullable=False),
        sa.Column('services', sa.JSON, nullable=False),
        sa.Column('authority', _CHOICE, nullable=False),
        sa.Column('choice', _ID),
        sa.Column('chosen_at', _TIME),
        sa.Column('repairs', sa.Integer, nullable=False),
        sa.Column('repaired_at', _TIME),
        sa.Column('health', _CHOICE, nullable=False),
        sa.Column('status_reason', sa.Text),
        _to_binding('replica_sets', 'id'),
    )
    _index('replica_sets', 'chain_id')

    _of_binding(
        'members',
        sa.Column('role', _CHOICE, nullable=False),
        sa.Column('stage', _CHOICE, nullable=False),
        sa.Column('volume_id', _NAME),
        sa.Column('volume_name', _NAME, nullable=False),
        sa.Column('backend', _NAME),
        sa.Column('beside', _ID),
        sa.Column('port', sa.Integer),
        sa.Column('connection', sa.JSON),
        sa.Column('grown', sa.BigInteger, nullable=False),
        sa.Column('unwanted', sa.Boolean, nullable=False),
        sa.Column('rebuild_id', _ID),
        sa.Column('lost', sa.Boolean, nullable=False),
        sa.Column('dissent', _CHOICE),
        sa.Column('state', _CHOICE, nullable=False),
        sa.Column('status_reason', sa.Text),
        sa.Column('partial', sa.Boolean, nullable=False),
        sa.Column('bytes_left', sa.BigInteger, nullable=False),
        sa.Column('bytes_total', sa.BigInteger, nullable=False),
        sa.Column('synced_at', _TIME),
        sa.Column('failed_at', _TIME),
    )
    _index('members', 'volume_id')

    _of_binding(
        'verifications',
        sa.Column('state', _CHOICE, nullable=False),
        sa.Column('status_reason', sa.Text),
        sa.Column('bytes_done', sa.BigInteger, nullable=False),
        sa.Column('bytes_total', sa.BigInteger, nullable=False),
        sa.Column('differences', sa.BigInteger, nullable=False),
        sa.Column('ranges', sa.JSON, nullable=False),
        sa.Column('finished_at', _TIME),
    )

    _table(
        'stale_volumes',
        sa.Column('volume_id', _NAME, nullable=False),
        sa.Column('reason', sa.Text, nullable=False),
    )
    _index('stale_volumes', 'volume_id')


def _index(table: str, column: str) -> None:
    name = f'ix_{table}_{column}'
    op.create_index(name, table, [column], if_not_exists=True)


def _to_binding(table: str, column: str) -> sa.ForeignKeyConstraint:
    return sa.ForeignKeyConstraint(
        [column],
        ['bindings.id'],
        name=f'fk_{table}_{column}',
        ondelete='CASCADE',
    )


def _of_binding(table: str, *items: Any) -> None:
    _table(
        table,
        sa.Column('chain_id', _ID, nullable=False),
        sa.Column('binding_id', _ID, nullable=False),
        *items,
        _to_binding(table, 'binding_id'),
    )
    _index(table, 'chain_id')
    _index(table, 'binding_id')


def _table(table: str, *items: Any) -> None:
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
