"""Ransomware incidents, snapshots, and how much of a volume is monitored.

MariaDB commits each change of layout by itself. So each is made only if it is
missing, and an upgrade that was cut short can be run again.
"""

from typing import Any

from alembic import op
import sqlalchemy as sa
from sqlalchemy.dialects import mysql

revision = '0004'
down_revision = '0003'

_ID = sa.String(36)
_NAME = sa.String(255)
_CHOICE = sa.String(32)
_TIME = sa.DateTime().with_variant(mysql.DATETIME(fsp=6), 'mysql')


def upgrade() -> None:
    _add('bindings', 'coverage', _CHOICE)
    _add('bindings', 'coverage_reason', sa.Text)
    _add('projects', 'max_snapshots', sa.Integer)

    _of_volumes(
        'incidents',
        sa.Column('held', sa.Boolean, nullable=False),
        sa.Column('started_at', _TIME, nullable=False),
        sa.Column('damaged', sa.BigInteger, nullable=False),
        sa.Column('listed', sa.Integer, nullable=False),
        sa.Column('evidence', sa.JSON),
        sa.Column('source', _NAME, nullable=False),
        sa.Column('fetched', sa.BigInteger, nullable=False),
        sa.Column('snapshotted', sa.Boolean, nullable=False),
        sa.Column('restored_volume_id', _NAME),
        sa.Column('decided_by', _NAME),
        sa.Column('decided_at', _TIME),
    )

    _table(
        'damaged_files',
        sa.Column('incident_id', _ID, primary_key=True),
        sa.Column(
            'position', sa.Integer, primary_key=True, autoincrement=False
        ),
        sa.Column('digest', sa.String(64), nullable=False),
        sa.Column('path', sa.LargeBinary, nullable=False),
        sa.Column('details', sa.JSON, nullable=False),
        sa.ForeignKeyConstraint(
            ['incident_id'],
            ['incidents.id'],
            name='fk_damaged_files_incident_id',
            ondelete='CASCADE',
        ),
        sa.UniqueConstraint(
            'incident_id',
            'digest',
            name='uniq_damaged_files0incident_id_digest',
        ),
    )

    _of_volumes(
        'snapshots',
        sa.Column('incident_id', _ID),
        sa.Column('status_reason', sa.Text),
        sa.Column('storage_id', _NAME),
        sa.Column('services', sa.JSON, nullable=False),
        sa.Column('ready_at', _TIME),
        sa.Column('tainted', sa.Boolean, nullable=False),
        sa.Column('coverage', _CHOICE, nullable=False),
        sa.Column('suspected_at', _TIME),
        sa.Column('idle_generation', sa.BigInteger),
        sa.Column('due_at', _TIME, nullable=False),
    )
    _index('snapshots', 'chain_id')
    _index('snapshots', 'due_at')


def _add(table: str, name: str, kind: Any) -> None:
    present = sa.inspect(op.get_bind()).get_columns(table)
    if all(each['name'] != name for each in present):
        op.add_column(table, sa.Column(name, kind))


def _index(table: str, *columns: str) -> None:
    name = f'ix_{table}_{"_".join(columns)}'
    op.create_index(name, table, list(columns), if_not_exists=True)


def _of_volumes(table: str, *items: Any) -> None:
    _table(
        table,
        sa.Column('id', _ID, primary_key=True),
        sa.Column('project_id', _NAME, nullable=False),
        sa.Column('created_at', _TIME, nullable=False),
        sa.Column('chain_id', _ID, nullable=False),
        sa.Column('binding_id', _ID, nullable=False),
        sa.Column('volume_id', _NAME, nullable=False),
        sa.Column('volume_name', _NAME, nullable=False),
        sa.Column('state', _CHOICE, nullable=False),
        *items,
    )
    _index(table, 'project_id', 'created_at')
    _index(table, 'binding_id')


def _table(table: str, *items: Any) -> None:
    op.create_table(
        table,
        *items,
        if_not_exists=True,
        mysql_engine='InnoDB',
        mysql_charset='utf8mb4',
        mysql_collate='utf8mb4_bin',
    )
