"""Bindings, and their volumes' keys."""

from storm import model
from storm.api.schemas import common
from storm.api.schemas import dispersal
from storm.api.schemas import operation
from storm.api.schemas import parts
from storm.api.schemas import replication
from storm.api.schemas.operation import Operation
from storm.api.schemas.parts import field
from storm.model import catalogue
from storm.model import errors

GROUP = operation.Group(
    'Bindings',
    "A binding is a volume's membership of a chain. A volume is in at most "
    'one.',
)

#: Of whatever puts a volume into a chain.
JOINING_REFUSALS = (
    *operation.DRIVER_REFUSALS,
    errors.BeingDeleted,
    errors.Converting,
    errors.DataUnreadable,
    errors.Duplicate,
    errors.KeyNeeded,
    errors.LimitReached,
    errors.StaleGeneration,
    errors.VolumeAttached,
    errors.VolumeBound,
    errors.VolumeStale,
)

_PASSPHRASE = (
    f'It has 1 to {catalogue.MAX_PASSPHRASE_BYTES} bytes, and goes straight '
    'to the key store.'
)
_KEY_REF = field(
    parts.STRING,
    "The key store's name for the passphrase. In Barbican it is the UUID of "
    'a secret.',
    null=True,
)
_OTHER_KEY_REF = field(
    parts.STRING, 'The key that is being added or removed.', '1.1', null=True
)
_SIZE = field(parts.INTEGER, 'Usable bytes, once known.', null=True)

BINDING = parts.named(
    'Binding',
    parts.record(
        **common.RESOURCE,
        operating_status=common.OPERATING_STATUS,
        chain_id=field(parts.UUID, 'Its chain.'),
        volume_id=field(parts.STRING, 'Its volume.'),
        volume_name=field(
            parts.STRING, "The volume's name, as of the last search by name."
        ),
        size=_SIZE,
        adopt=field(parts.FLAG, 'Whether it takes the volume as it finds it.'),
        format_state=field(
            parts.one_of(model.FormatState),
            'What it has done to the volume. One that is `refused` was '
            'turned down with nothing written, and an adopted one is '
            '`formatted`.',
        ),
        disposition=field(
            parts.one_of(model.Disposition),
            'What its deletion does with the data.',
            null=True,
        ),
        key_ref=_KEY_REF,
        rotation=field(
            parts.one_of(model.Rotation),
            'How far it is with changing its key.',
            '1.1',
            null=True,
        ),
        other_key_ref=_OTHER_KEY_REF,
        source_volume_id=field(
            parts.STRING,
            'The volume from which Cinder copied its data.',
            '1.1',
            null=True,
        ),
        reopening=field(
            parts.FLAG,
            'True while it is let go for a restore or a revert.',
            '1.1',
        ),
        rescans=field(
            parts.INTEGER,
            'How many times Cinder has said that the volume grew.',
            '1.1',
        ),
        rescanned=field(
            parts.INTEGER, 'The last of those that `size` takes in.', '1.1'
        ),
        coverage=field(
            parts.one_of(model.Coverage),
            'How much of its files the monitor can see. Null without one.',
            '1.3',
            null=True,
        ),
        coverage_reason=field(
            parts.STRING, 'What the monitor cannot see.', '1.3', null=True
        ),
        store=field(
            dispersal.STORE,
            'Its store, as last observed. Null without `dedup` or `disperse`.',
            '1.6',
            null=True,
        ),
        store_binding_id=field(
            parts.UUID,
            'Of a clone: the binding in whose store it lives.',
            '1.6',
            null=True,
        ),
        source_snapshot_id=field(
            parts.UUID,
            'Of a clone: the snapshot that it was made of, which may be gone.',
            '1.6',
            null=True,
        ),
        parent_snapshot_id=field(
            parts.UUID,
            "The store's snapshot from which its data descends.",
            '1.6',
            null=True,
        ),
        rollback_snapshot_id=field(
            parts.UUID,
            'The snapshot to which it is being rolled back.',
            '1.6',
            null=True,
        ),
        rollback_error=field(
            parts.STRING,
            'Why the latest rollback was not carried out.',
            '1.6',
            null=True,
        ),
        rolled_back_at=field(
            parts.TIME, 'When it was last rolled back.', '1.6', null=True
        ),
    ),
)
_EXTENT = parts.record(
    offset=field(parts.INTEGER, 'Where it lies in the volume.'),
    data=field(parts.BASE64, 'Its bytes.'),
)
_HEADER = parts.record(
    size=field(parts.INTEGER, 'Bytes, from the start of the volume.'),
    extents=field(parts.list_of(_EXTENT), 'The parts that are in use.'),
)
_RELAY_SERVICE = parts.record(
    **common.SERVICE_FIELDS,
    image=field(
        parts.STRING, "The image that has it. Null is StorM's own.", null=True
    ),
)
_KIT_SNAPSHOT = parts.record(
    version=field(parts.STRING, 'Its name in the store.'),
    name=field(parts.STRING, "The tenant's name for it, which may be empty."),
    volume_name=field(parts.STRING, 'Whose it is.'),
    key_ref=field(parts.STRING, 'Its own key, if it has one.', null=True),
    created_at=common.RECORD['created_at'],
)
_KIT_STORE = parts.record(
    volume=field(
        parts.record(
            id=field(parts.STRING, 'Its id.'),
            name=field(parts.STRING, 'Its name.'),
        ),
        "The store's first volume.",
    ),
    version=field(parts.STRING, 'What `storm-relay` takes as `version=`.'),
    snapshots=field(parts.list_of(_KIT_SNAPSHOT), 'Those that are ready.'),
)
_RECOVERY_KIT = parts.record(
    volume=field(
        parts.record(
            id=field(parts.STRING, 'Its id.'),
            name=field(parts.STRING, 'Its name.'),
            size=_SIZE,
        ),
        'The volume.',
    ),
    services=field(common.SERVICES, 'Those of its chain.'),
    stored_through=field(
        parts.list_of(_RELAY_SERVICE),
        'The services that format or transform, as `storm-relay` names them.',
        '1.2',
    ),
    key_store=field(
        parts.one_of(['barbican', 'standalone']), 'Where its keys are.'
    ),
    key_ref=_KEY_REF,
    other_key_ref=_OTHER_KEY_REF,
    earlier_key_refs=field(
        parts.list_of(parts.STRING), 'Its kept keys, the newest first.'
    ),
    header=field(
        _HEADER,
        'The backup of the header. Null until the volume has been formatted '
        'or adopted, and the backup taken.',
        null=True,
    ),
    replication=field(
        replication.REPLICATION, 'Its copies.', '1.4', null=True
    ),
    dispersal=field(dispersal.DISPERSAL, 'Its members.', '1.6', null=True),
    store=field(
        _KIT_STORE,
        'Where its data is, with `dedup` or `disperse`. For a clone, the '
        'copies and the members are those of this volume, and so are the key '
        'and the header if `encrypt` is below the store.',
        '1.6',
        null=True,
    ),
    log=field(
        parts.record(
            volume_id=field(parts.STRING, 'The volume that it is on.'),
            volume_name=field(parts.STRING, "That volume's name."),
            open=field(
                parts.FLAG,
                'Whether it may hold writes just now. It does from an attach '
                'until it has drained after the last detach.',
            ),
        ),
        'The log of a cache that writes back.',
        '1.7',
        null=True,
    ),
)

LIST = Operation(
    GROUP,
    'listBindings',
    'List bindings',
    query=common.listing(
        chain_id=common.BY_CHAIN,
        volume_id=common.BY_VOLUME,
        volume_name=field(
            parts.NAME,
            'Only those whose volume has this name now, so it needs Cinder.',
        ),
        provisioning_status=common.BY_STATUS,
        store_binding_id=field(
            parts.UUID, "Only the clones in this binding's store.", '1.6'
        ),
    ),
    answers=common.page('bindings', BINDING),
    refusals=operation.DRIVER_REFUSALS,
)
CREATE = Operation(
    GROUP,
    'createBinding',
    'Add a volume to a chain',
    'An attached volume is refused at once. One that is not blank, or a '
    'wrong key, shows later as `ERROR`.\n\n'
    'StorM remembers the services through which a volume was written. It '
    'refuses its adoption by a chain that would read it differently, and '
    'its joining one that stores data as it is. The refusal lists those '
    'services, with their options.',
    body=parts.body(
        'binding',
        'chain_id',
        'volume',
        chain_id=field(parts.UUID, 'The chain.'),
        volume=field(parts.NAME, "The volume's name or id."),
        adopt=field(
            parts.FLAG,
            'Format nothing. An encrypting chain then needs either a key '
            'that StorM kept, or `passphrase`.',
        ),
        adopt_if_kept=field(
            parts.FLAG,
            'Adopt it if StorM remembers that it left a chain with its data, '
            'in the format of this one.',
            '1.6',
        ),
        passphrase=field(parts.BASE64, f'For an adoption. {_PASSPHRASE}'),
        force=field(
            parts.FLAG,
            'Adopt it although it was written through other services, or is '
            'a stale copy that a replicated volume has left.',
            '1.2',
        ),
    ),
    answers=operation.accepted(binding=BINDING),
    refusals=JOINING_REFUSALS,
)
SHOW = Operation(
    GROUP,
    'showBinding',
    'Show a binding',
    answers=operation.ok(binding=BINDING),
)
DELETE = Operation(
    GROUP,
    'deleteBinding',
    'Remove a volume from its chain',
    'Refused while the volume has a splice. A repeat may change the '
    'disposition, until the data is erased.\n\n'
    'While a replicated volume is `stale`, a disposition is required, and '
    '`abandon` is only for a service or a volume whose key is missing. For a '
    'replicated volume, `abandon` is recorded as `keep` if that was asked '
    'before, or if a tenant asks and no key is missing.\n\n'
    "`keep` leaves a dispersed volume's members to the project, and `destroy` "
    "deletes them. So does a service's `abandon`, unless the original has "
    "failed; a tenant's is recorded as `keep`. Once the members have gone, "
    'the disposition is fixed.',
    query=parts.form(
        disposition=field(
            parts.one_of(model.Disposition),
            'What becomes of data that only the chain can read. `keep` '
            'leaves it and keeps its key. `destroy` makes it unreadable for '
            'good. `abandon` leaves it even if the key is lost.',
        )
    ),
    answers=operation.accepted(binding=BINDING),
    refusals=(
        *operation.DRIVER_REFUSALS,
        errors.BeingDeleted,
        errors.Converting,
        errors.DispositionRequired,
        errors.HasClones,
        errors.KeyMissing,
        errors.SnapshotNeeded,
        errors.StaleGeneration,
        errors.VolumeAttached,
    ),
)
ROTATE = Operation(
    GROUP,
    'rotateKey',
    "Change a volume's key",
    'The new key is stored, then added to the volume, and then the old one '
    'is removed from the volume and becomes a kept key. It is over when '
    '`rotation` is null. The volume may stay attached. If the new key is '
    'deleted before it was added, rotate again.',
    body=parts.body(
        'rotate',
        passphrase=field(
            parts.BASE64, f'Without it StorM makes one. {_PASSPHRASE}'
        ),
    ),
    answers=operation.accepted(binding=BINDING),
    refusals=(
        *operation.DRIVER_REFUSALS,
        errors.BeingDeleted,
        errors.Converting,
        errors.KeyNeeded,
        errors.StaleGeneration,
    ),
)
RECOVERY_KIT = Operation(
    GROUP,
    'showRecoveryKit',
    'Get what it takes to read a volume without StorM',
    'The kit holds no passphrase.',
    answers=operation.ok(recovery_kit=_RECOVERY_KIT),
)
