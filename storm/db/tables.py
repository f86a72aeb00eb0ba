"""The tables as they are today. A change here needs a migration."""

from typing import Any

import sqlalchemy as sa

from storm import model
from storm.db import columns

METADATA = sa.MetaData(
    naming_convention={
        'ix': 'ix_%(table_name)s_%(column_0_N_name)s',
        # oslo.db reads the columns of a duplicate from a name of this form.
        'uq': 'uniq_%(table_name)s0%(column_0_N_name)s',
        'fk': 'fk_%(table_name)s_%(column_0_name)s',
    }
)

_ID = sa.String(36)
_NAME = sa.String(255)
_TIME = columns.Time()
_OPERATING = columns.choice(model.OperatingStatus)


def _table(name: str, *items: Any) -> sa.Table:
    # A binary collation makes MariaDB compare names as SQLite does.
    return sa.Table(
        name,
        METADATA,
        *items,
        mysql_engine='InnoDB',
        mysql_charset='utf8mb4',
        mysql_collate='utf8mb4_bin',
    )


def _required(name: str, *args: Any, **kwargs: Any) -> sa.Column[Any]:
    return sa.Column(name, *args, nullable=False, **kwargs)


def _resource(name: str, *items: Any) -> sa.Table:
    return _table(
        name,
        _required('id', _ID, primary_key=True),
        _required('project_id', _NAME),
        _required('created_at', _TIME),
        _required('updated_at', _TIME),
        _required(
            'provisioning_status', columns.choice(model.ProvisioningStatus)
        ),
        sa.Column('status_reason', sa.Text),
        _required('deleting', sa.Boolean),
        _required('generation', sa.BigInteger),
        sa.Index(None, 'project_id', 'created_at'),
        *items,
    )


def _of_volumes(name: str, *items: Any) -> sa.Table:
    """Make a table whose rows outlive the binding and chain that they name."""
    return _table(
        name,
        _required('id', _ID, primary_key=True),
        _required('project_id', _NAME),
        _required('created_at', _TIME),
        _required('chain_id', _ID),
        _required('binding_id', _ID, index=True),
        _required('volume_id', _NAME),
        _required('volume_name', _NAME),
        sa.Index(None, 'project_id', 'created_at'),
        *items,
    )


def _of_binding(name: str, *items: Any) -> sa.Table:
    """Make a table whose rows go when their binding does."""
    owner = sa.ForeignKey('bindings.id', ondelete='CASCADE')
    return _table(
        name,
        _required('id', _ID, primary_key=True),
        _required('project_id', _NAME),
        _required('created_at', _TIME),
        _required('chain_id', _ID, index=True),
        _required('binding_id', _ID, owner, index=True),
        *items,
    )


def _as_binding(name: str, *items: Any) -> sa.Table:
    """Make a table whose rows share the id and the end of their binding."""
    owner = sa.ForeignKey('bindings.id', ondelete='CASCADE')
    return _table(
        name,
        _required('id', _ID, owner, primary_key=True),
        _required('project_id', _NAME),
        _required('created_at', _TIME),
        _required('chain_id', _ID, index=True),
        *items,
    )


chains = _resource(
    'chains',
    _required('name', _NAME),
    _required('description', _NAME),
    _required('mode', columns.choice(model.Mode)),
    _required('services', columns.Services),
    _required('operating_status', _OPERATING),
    _required('revision', sa.BigInteger),
    sa.Column('gateway_host', _NAME, index=True),
    sa.Column('steering', sa.JSON(none_as_null=True)),
    sa.Column('lease_owner', _NAME),
    sa.Column('lease_token', _ID),
    sa.Column('lease_expires_at', _TIME),
    sa.Column('outgoing_services', columns.Services),
    sa.Column('plugin_id', _ID),
    sa.UniqueConstraint('project_id', 'name'),
)

plugins = _resource(
    'plugins',
    _required('name', _NAME),
    _required('description', _NAME),
    _required('path', _NAME),
    sa.Column('image', _NAME),
    sa.Column('declaration', columns.Declaration),
    sa.UniqueConstraint('project_id', 'name'),
)

middleboxes = _resource(
    'middleboxes',
    _required('chain_id', _ID, sa.ForeignKey('chains.id'), index=True),
    _required('position', sa.Integer),
    _required('operating_status', _OPERATING),
    sa.Column('compute_id', _NAME),
    sa.Column('address', _NAME),
    sa.Column('image', _NAME),
    _required('standby', sa.Boolean, server_default=sa.false()),
    # Never null, but a required JSON column cannot be added to a table.
    sa.Column('services', columns.Services),
)

bindings = _resource(
    'bindings',
    _required('chain_id', _ID, sa.ForeignKey('chains.id')),
    _required('volume_id', _NAME, unique=True),
    _required('volume_name', _NAME),
    _required('adopt', sa.Boolean),
    _required('format_state', columns.choice(model.FormatState)),
    sa.Column('disposition', columns.choice(model.Disposition)),
    sa.Column('key_ref', _NAME),
    _required('operating_status', _OPERATING),
    sa.Column('port', sa.Integer),
    sa.Column('size', sa.BigInteger),
    sa.Column('connection', sa.JSON(none_as_null=True)),
    sa.Column('source_volume_id', _NAME, index=True),
    _required('reopening', sa.Boolean, server_default=sa.false()),
    sa.Column('rotation', columns.choice(model.Rotation)),
    sa.Column('other_key_ref', _NAME),
    _required('rescans', sa.BigInteger, server_default='0'),
    _required('rescanned', sa.BigInteger, server_default='0'),
    _required('link_secret', _NAME, server_default=''),
    sa.Column('coverage', columns.choice(model.Coverage)),
    sa.Column('coverage_reason', sa.Text),
    sa.Column('store', columns.Store),
    sa.Column('surveyed', _NAME),
    sa.Column('store_binding_id', _ID, index=True),
    sa.Column('source_snapshot_id', _ID),
    _required('version_size', sa.BigInteger, server_default='0'),
    _required('handle_rescans', sa.BigInteger, server_default='0'),
    sa.Column('parent_snapshot_id', _ID),
    sa.Column('rollback_snapshot_id', _ID),
    _required('rollbacks', sa.BigInteger, server_default='0'),
    sa.Column('rolled_back_at', _TIME),
    sa.Column('rollback_error', sa.Text),
    sa.Column('ordered_at', _TIME),
    sa.Column('settled_at', _TIME),
    sa.UniqueConstraint('chain_id', 'port'),
)

headers = _table(
    'headers',
    _required(
        'binding_id',
        _ID,
        sa.ForeignKey('bindings.id', ondelete='CASCADE'),
        primary_key=True,
    ),
    _required('digest', _NAME),
    _required('header', sa.JSON),
)

replica_sets = _as_binding(
    'replica_sets',
    _required('services', columns.Services),
    _required('authority', columns.choice(model.Authority)),
    sa.Column('choice', _ID),
    sa.Column('chosen_at', _TIME),
    _required('repairs', sa.Integer),
    sa.Column('repaired_at', _TIME),
    _required('health', columns.choice(model.Health)),
    sa.Column('status_reason', sa.Text),
)

dispersals = _as_binding(
    'dispersals',
    _required('repairs', sa.Integer),
    sa.Column('repaired_at', _TIME),
    _required('bytes_to_move', sa.BigInteger),
)

members = _of_binding(
    'members',
    _required('role', columns.choice(model.Role)),
    _required('stage', columns.choice(model.Stage)),
    sa.Column('volume_id', _NAME, index=True),
    _required('volume_name', _NAME),
    sa.Column('backend', _NAME),
    sa.Column('beside', _ID),
    sa.Column('port', sa.Integer),
    sa.Column('connection', sa.JSON(none_as_null=True)),
    _required('grown', sa.BigInteger),
    _required('unwanted', sa.Boolean),
    sa.Column('rebuild_id', _ID),
    _required('on_loan', sa.Boolean, server_default=sa.false()),
    _required('lost', sa.Boolean),
    sa.Column('dissent', columns.choice(model.Dissent)),
    _required('state', columns.choice(model.MemberState)),
    sa.Column('status_reason', sa.Text),
    _required('partial', sa.Boolean),
    _required('bytes_left', sa.BigInteger),
    _required('bytes_total', sa.BigInteger),
    sa.Column('synced_at', _TIME),
    sa.Column('failed_at', _TIME),
)

verifications = _of_binding(
    'verifications',
    _required('state', columns.choice(model.VerifyState)),
    sa.Column('status_reason', sa.Text),
    _required('bytes_done', sa.BigInteger),
    _required('bytes_total', sa.BigInteger),
    _required('differences', sa.BigInteger),
    _required('ranges', sa.JSON),
    sa.Column('lost_blocks', sa.BigInteger),
    sa.Column('finished_at', _TIME),
)

stale_volumes = _table(
    'stale_volumes',
    _required('id', _ID, primary_key=True),
    _required('project_id', _NAME),
    _required('created_at', _TIME),
    _required('volume_id', _NAME, index=True),
    _required('reason', sa.Text),
)

conversions = _resource(
    'conversions',
    _required('chain_id', _ID, sa.ForeignKey('chains.id'), index=True),
    _required(
        'binding_id',
        _ID,
        sa.ForeignKey('bindings.id', ondelete='CASCADE'),
        index=True,
    ),
    _required('direction', columns.choice(model.Direction)),
    _required('volume_id', _NAME),
    _required('volume_name', _NAME),
    _required('plain_volume_id', _NAME, index=True),
    _required('plain_volume_name', _NAME),
    sa.Column('connection', sa.JSON(none_as_null=True)),
    sa.Column('port', sa.Integer),
    _required('phase', columns.choice(model.Phase)),
    _required('bytes_done', sa.BigInteger),
    sa.Column('bytes_total', sa.BigInteger),
    _required('checkpoint', sa.BigInteger),
    _required('verified', sa.Boolean),
)

splices = _resource(
    'splices',
    _required('chain_id', _ID, sa.ForeignKey('chains.id'), index=True),
    _required('binding_id', _ID, sa.ForeignKey('bindings.id')),
    _required('volume_id', _NAME, index=True),
    _required('host', _NAME),
    sa.Column('initiator_address', _NAME),
    _required('chap_name', _NAME),
    _required('chap_secret', _NAME),
    sa.Column('portal', _NAME),
    sa.Column('target_iqn', _NAME),
    sa.Column('target_lun', sa.Integer),
    sa.UniqueConstraint('binding_id', 'host'),
)

kept_keys = _table(
    'kept_keys',
    _required('id', _ID, primary_key=True),
    _required('project_id', _NAME),
    _required('created_at', _TIME),
    _required('volume_id', _NAME, index=True),
    _required('key_ref', _NAME),
    sa.Column('chain_id', _ID),
    _required('spent', sa.Boolean, server_default=sa.false()),
    sa.Column('used_from', _TIME),
    sa.Column('spent_at', _TIME),
    sa.Index(None, 'project_id', 'created_at'),
)

kept_stacks = _table(
    'kept_stacks',
    _required('id', _ID, primary_key=True),
    _required('project_id', _NAME),
    _required('created_at', _TIME),
    _required('volume_id', _NAME, index=True),
    _required('services', columns.Services),
    sa.Column('used_from', _TIME),
    sa.Column('chain_id', _ID),
)

tombstones = _table(
    'tombstones',
    _required('id', _ID, primary_key=True),
    _required('project_id', _NAME),
    _required('created_at', _TIME),
    _required('kind', sa.String(32)),
    _required('owner_id', _ID),
    sa.Column('volume_id', _NAME),
)

projects = _table(
    'projects',
    _required('id', _NAME, primary_key=True),
    sa.Column('default_chain_id', _ID, sa.ForeignKey('chains.id'), index=True),
    _required('require_binding', sa.Boolean),
    sa.Column('max_chains', sa.Integer),
    sa.Column('max_bindings', sa.Integer),
    sa.Column('max_extra_boxes', sa.Integer),
    sa.Column('max_service_types', sa.Integer),
    sa.Column('max_webhooks', sa.Integer),
    sa.Column('max_snapshots', sa.Integer),
)

incidents = _of_volumes(
    'incidents',
    _required('state', columns.choice(model.IncidentState)),
    _required('held', sa.Boolean),
    _required('started_at', _TIME),
    _required('damaged', sa.BigInteger),
    _required('listed', sa.Integer),
    sa.Column('evidence', sa.JSON(none_as_null=True)),
    _required('source', _NAME),
    _required('fetched', sa.BigInteger),
    _required('snapshotted', sa.Boolean),
    sa.Column('restored_volume_id', _NAME),
    sa.Column('decided_by', _NAME),
    sa.Column('decided_at', _TIME),
)

damaged_files = _table(
    'damaged_files',
    _required(
        'incident_id',
        _ID,
        sa.ForeignKey('incidents.id', ondelete='CASCADE'),
        primary_key=True,
    ),
    _required('position', sa.Integer, primary_key=True, autoincrement=False),
    _required('digest', sa.String(64)),
    _required('path', sa.LargeBinary),
    _required('details', sa.JSON),
    sa.UniqueConstraint('incident_id', 'digest'),
)

snapshots = _of_volumes(
    'snapshots',
    _required('state', columns.choice(model.SnapshotState)),
    sa.Column('incident_id', _ID),
    sa.Column('status_reason', sa.Text),
    sa.Column('storage_id', _NAME),
    _required('services', columns.Services),
    sa.Column('ready_at', _TIME),
    _required('tainted', sa.Boolean),
    _required('coverage', columns.choice(model.Coverage)),
    sa.Column('suspected_at', _TIME),
    sa.Column('idle_generation', sa.BigInteger),
    _required('due_at', _TIME, index=True),
    _required(
        'kind', columns.choice(model.SnapshotKind), server_default='volume'
    ),
    _required('name', _NAME, server_default=''),
    _required('manual', sa.Boolean, server_default=sa.false()),
    sa.Column('created_by', _NAME),
    sa.Column('store_binding_id', _ID, index=True),
    sa.Column('parent_id', _ID),
    sa.Column('size', sa.BigInteger),
    sa.Column('key_ref', _NAME),
    _required('found', sa.Boolean, server_default=sa.false()),
    sa.Column('stray', _NAME),
    sa.Index(None, 'chain_id'),
)

# Events outlive their binding, so that they can tell why it went.
events = _table(
    'events',
    _required('id', _ID, primary_key=True),
    _required('project_id', _NAME),
    _required('created_at', _TIME),
    _required('chain_id', _ID, sa.ForeignKey('chains.id', ondelete='CASCADE')),
    _required('binding_id', _ID),
    _required('volume_id', _NAME),
    _required('epoch', sa.BigInteger),
    _required('sequence', sa.BigInteger),
    _required('time', _TIME),
    _required('service', _NAME),
    _required('type', _NAME),
    _required('severity', columns.choice(model.Severity)),
    _required('details', columns.Document),
    _required('middlebox_id', _ID, server_default=''),
    _required('shelf', sa.String(32), server_default=''),
    _required('ahead', sa.Boolean, server_default=sa.false()),
    # Copies of these details, to search by.
    sa.Column('path', sa.LargeBinary),
    sa.Column('old_path', sa.LargeBinary),
    sa.Column('rule', sa.LargeBinary),
    sa.Index(None, 'binding_id', 'shelf', 'created_at'),
    sa.UniqueConstraint('binding_id', 'middlebox_id', 'epoch', 'sequence'),
    sa.Index(None, 'binding_id', 'created_at'),
    sa.Index(None, 'created_at'),
    sa.Index(None, 'chain_id', 'created_at'),
    sa.Index(None, 'project_id', 'created_at'),
)

event_streams = _table(
    'event_streams',
    _required('id', _NAME, primary_key=True),
    _required('stored_until', _TIME),
    _required('dropped_until', _TIME),
    _required('notified_until', _TIME),
    _required('leased_until', _TIME),
)

webhooks = _table(
    'webhooks',
    _required('id', _ID, primary_key=True),
    _required('project_id', _NAME),
    _required('created_at', _TIME),
    _required('name', _NAME),
    _required('url', sa.Text),
    _required('secret', _NAME),
    _required('filters', sa.JSON),
    _required('taken_until', _TIME),
    sa.Column('pending', columns.Document),
    _required('missed', sa.BigInteger),
    _required('failures', sa.BigInteger),
    sa.Column('status_reason', sa.Text),
    sa.Column('next_attempt_at', _TIME),
    sa.Column('delivered_at', _TIME),
    sa.Column('leased_until', _TIME),
    sa.UniqueConstraint('project_id', 'name'),
)
