"""Chains, middle-boxes, bindings, splices, kept keys and events."""

from typing import Any

from alembic import op
import sqlalchemy as sa
from sqlalchemy.dialects import mysql

revision = '0001'
down_revision = None

_ID = sa.String(36)
_NAME = sa.String(255)
_CHOICE = sa.String(32)
_TIME = sa.DateTime().with_variant(mysql.DATETIME(fsp=6), 'mysql')


def upgrade() -> None:
    _resource(
        'chains',
        _required('name', _NAME),
        _required('description', _NAME),
        _required('mode', _CHOICE),
        _required('services', sa.JSON),
        _required('operating_status', _CHOICE),
        _required('revision', sa.BigInteger),
        sa.Column('gateway_host', _NAME),
        sa.Column('steering', sa.JSON),
        sa.Column('lease_owner', _NAME),
        sa.Column('lease_token', _ID),
        sa.Column('lease_expires_at', _TIME),
        _index('chains', 'gateway_host'),
        _unique('chains', 'project_id', 'name'),
    )
    _resource(
        'middleboxes',
        _reference('middleboxes', 'chain_id', 'chains.id'),
        _required('position', sa.Integer),
        _required('operating_status', _CHOICE),
        sa.Column('compute_id', _NAME),
        sa.Column('address', _NAME),
        _index('middleboxes', 'chain_id'),
    )
    _resource(
        'bindings',
        _reference('bindings', 'chain_id', 'chains.id'),
        _required('volume_id', _NAME),
        _required('volume_name', _NAME),
        _required('adopt', sa.Boolean),
        _required('format_state', _CHOICE),
        sa.Column('disposition', _CHOICE),
        sa.Column('key_ref', _NAME),
        _required('operating_status', _CHOICE),
        sa.Column('port', sa.Integer),
        sa.Column('size', sa.BigInteger),
        sa.Column('connection', sa.JSON),
        _unique('bindings', 'volume_id'),
        _unique('bindings', 'chain_id', 'port'),
    )
    _resource(
        'splices',
        _reference('splices', 'chain_id', 'chains.id'),
        _reference('splices', 'binding_id', 'bindings.id'),
        _required('volume_id', _NAME),
        _required('host', _NAME),
        sa.Column('initiator_address', _NAME),
        _required('chap_name', _NAME),
        _required('chap_secret', _NAME),
        sa.Column('portal', _NAME),
        sa.Column('target_iqn', _NAME),
        sa.Column('target_lun', sa.Integer),
        _index('splices', 'chain_id'),
        _index('splices', 'volume_id'),
        _unique('splices', 'binding_id', 'host'),
    )
    _record(
        'kept_keys',
        _required('volume_id', _NAME),
        _required('key_ref', _NAME),
        _index('kept_keys', 'volume_id'),
    )
    _record(
        'events',
        _reference('events', 'chain_id', 'chains.id', ondelete='CASCADE'),
        _required('binding_id', _ID),
        _required('volume_id', _NAME),
        _required('epoch', sa.BigInteger),
        _required('sequence', sa.BigInteger),
        _required('time', _TIME),
        _required('service', _NAME),
        _required('type', _NAME),
        _required('severity', _CHOICE),
        _required('details', sa.JSON),
        _unique('events', 'binding_id', 'epoch', 'sequence'),
        _index('events', 'created_at'),
        _index('events', 'chain_id', 'created_at'),
        _index('events', 'project_id', 'created_at'),
    )


def _record(table: str, *items: Any) -> None:
    op.create_table(
        table,
        sa.Column('id', _ID, primary_key=True),
        _required('project_id', _NAME),
        _required('created_at', _TIME),
        *items,
        mysql_engine='InnoDB',
        mysql_charset='utf8mb4',
        mysql_collate='utf8mb4_bin',
    )


def _resource(table: str, *items: Any) -> None:
    _record(
        table,
        _required('updated_at', _TIME),
        _required('provisioning_status', _CHOICE),
        sa.Column('status_reason', sa.Text),
        _required('deleting', sa.Boolean),
        _required('generation', sa.BigInteger),
        _index(table, 'project_id', 'created_at'),
        *items,
    )


def _required(name: str, *args: Any) -> sa.Column[Any]:
    return sa.Column(name, *args, nullable=False)


def _reference(
    table: str, column: str, target: str, ondelete: str | None = None
) -> sa.Column[Any]:
    key = sa.ForeignKey(target, name=f'fk_{table}_{column}', ondelete=ondelete)
    return _required(column, _ID, key)


def _index(table: str, *names: str) -> sa.Index:
    return sa.Index(f'ix_{table}_{"_".join(names)}', *names)


def _unique(table: str, *names: str) -> sa.UniqueConstraint:
    return sa.UniqueConstraint(*names, name=f'uniq_{table}0{"_".join(names)}')
