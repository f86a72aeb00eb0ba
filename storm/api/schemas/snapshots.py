"""Snapshots."""

from storm import model
from storm.api.schemas import bindings
from storm.api.schemas import common
from storm.api.schemas import operation
from storm.api.schemas import parts
from storm.api.schemas.operation import Operation
from storm.api.schemas.parts import field
from storm.model import errors

GROUP = operation.Group(
    'Snapshots',
    'Those that a monitor has had taken, and all those in the store of '
    '`dedup` or `disperse`.',
)

SNAPSHOT = parts.named(
    'Snapshot',
    parts.record(
        **common.OF_VOLUME,
        state=field(parts.one_of(model.SnapshotState), 'How far it is.'),
        status_reason=common.STATUS_REASON,
        ready_at=field(
            parts.TIME, 'When it was first seen complete.', null=True
        ),
        clean=field(
            parts.FLAG, 'It is ready, and no damage is known to precede it.'
        ),
        coverage=field(
            parts.one_of(model.Coverage),
            "The binding's: the lesser of when it was begun and ready.",
        ),
        incident_id=field(
            parts.UUID,
            'The incident at whose opening it was taken.',
            null=True,
        ),
        storage_id=field(
            parts.STRING,
            'Its id in the volume service, or its name in its store.',
            null=True,
        ),
        stored_through=field(
            common.SERVICES, 'The services that a chain needs to read it.'
        ),
        name=field(parts.STRING, 'Its name, which may be empty.', '1.6'),
        kind=field(
            parts.one_of(model.SnapshotKind),
            "Whether the volume service keeps it, or the chain's store.",
            '1.6',
        ),
        manual=field(parts.FLAG, 'No schedule ever deletes it.', '1.6'),
        created_by=field(
            parts.STRING, 'The user who asked for it.', '1.6', null=True
        ),
        found=field(
            parts.FLAG, 'It was found in its store, or left by a clone.', '1.6'
        ),
        store_binding_id=field(
            parts.UUID,
            'The binding that has its store, while that is in a chain.',
            '1.6',
            null=True,
        ),
        parent_id=field(
            parts.UUID,
            'The snapshot from which it descends.',
            '1.6',
            null=True,
        ),
        size=field(
            parts.INTEGER,
            "Bytes of a store's snapshot, with any header above the store.",
            '1.6',
            null=True,
        ),
    ),
)
RESTORING = (
    "Each call makes a volume, with the caller's token. Standalone answers "
    "once it has copied it. A store's snapshot is not copied: the new volume "
    'is the handle of a clone, in the same chain.'
)
RESTORE_CHOICES = {
    'name': field(
        parts.NAME,
        "Of the new volume. The default is the source's, with `-restored`.",
    ),
    'chain_id': field(parts.UUID, "A chain in place of the snapshot's own."),
    'volume_type': field(parts.NAME, "That of a clone's handle.", '1.6'),
    'passphrase': field(
        parts.BASE64,
        "For a clone, if StorM lacks the snapshot's key.",
        '1.6',
    ),
}
RESTORE_REFUSALS = (*bindings.JOINING_REFUSALS, errors.KeyMissing)
RESTORED = operation.accepted(
    restore=parts.record(
        binding=field(bindings.BINDING, 'That of the new volume.'),
        snapshot=field(SNAPSHOT, 'What the volume was made from.'),
    )
)

LIST = Operation(
    GROUP,
    'listSnapshots',
    'List snapshots',
    query=common.listing(
        chain_id=common.BY_CHAIN,
        binding_id=common.BY_BINDING,
        volume_id=common.BY_VOLUME,
        incident_id=field(parts.UUID, 'Only those taken for this incident.'),
        state=field(
            parts.one_of(model.SnapshotState), 'Only those in this state.'
        ),
        name=field(parts.NAME, 'Only those with this name.', '1.6'),
        kind=field(
            parts.one_of(model.SnapshotKind), 'Only those of this kind.', '1.6'
        ),
        store_binding_id=field(
            parts.UUID, "Only those in this binding's store.", '1.6'
        ),
    ),
    answers=common.page('snapshots', SNAPSHOT),
)
CREATE = Operation(
    GROUP,
    'createSnapshot',
    'Take a snapshot',
    'For a volume whose chain has `dedup` or `disperse`, attached or not. '
    'The snapshot has every write that was acknowledged before the request, '
    'and none that came after it was `ready`.',
    body=parts.body(
        'snapshot',
        'binding_id',
        binding_id=field(parts.UUID, "The volume's binding."),
        name=field(parts.NAME, 'No other snapshot of the volume may have it.'),
    ),
    answers=operation.accepted(snapshot=SNAPSHOT),
    refusals=(
        errors.NotFound,
        errors.NotReady,
        errors.BeingDeleted,
        errors.Converting,
        errors.Duplicate,
        errors.LimitReached,
    ),
)
ROLLBACK = Operation(
    GROUP,
    'rollBackToSnapshot',
    "Give a volume the data of its store's snapshot",
    '**What the volume holds now is lost.** It must be detached. The '
    "rollback is over when the binding's `rollback_snapshot_id` is null, and "
    'has worked unless `rollback_error` is set. Until then the request may '
    "be repeated. If the snapshot's key is not the volume's, a rotation "
    'follows.',
    body=parts.body(
        'rollback',
        binding_id=field(
            parts.UUID, "A volume of the same store, if not the snapshot's."
        ),
    ),
    answers=operation.accepted(binding=bindings.BINDING),
    refusals=(
        *operation.DRIVER_REFUSALS,
        errors.BeingDeleted,
        errors.Converting,
        errors.KeyMissing,
        errors.KeyNeeded,
        errors.StaleGeneration,
        errors.VolumeAttached,
    ),
)
SHOW = Operation(
    GROUP,
    'showSnapshot',
    'Show a snapshot',
    answers=operation.ok(snapshot=SNAPSHOT),
)
RESTORE = Operation(
    GROUP,
    'restoreSnapshot',
    'Make a volume from a snapshot',
    f'It needs no incident. {RESTORING}',
    body=parts.body('restore', **RESTORE_CHOICES),
    answers=RESTORED,
    refusals=RESTORE_REFUSALS,
)
DELETE = Operation(
    GROUP,
    'deleteSnapshot',
    'Delete a snapshot',
    'Refused for the last clean one before an incident that is not dismissed.',
    answers=operation.accepted(snapshot=SNAPSHOT),
    refusals=(errors.SnapshotNeeded,),
)
