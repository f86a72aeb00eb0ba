"""Snapshots."""

from storm import model
from storm.api.schemas import bindings
from storm.api.schemas import common
from storm.api.schemas import operation
from storm.api.schemas import parts
from storm.api.schemas.operation import Operation
from storm.api.schemas.parts import field
from storm.model import errors

GROUP = operation.Group('Snapshots', 'Only those that StorM has taken.')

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
            parts.FLAG, 'Its store had it, and StorM had no record.', '1.6'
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
    'once it has copied it.'
)
RESTORE_CHOICES = {
    'name': field(
        parts.NAME,
        "Of the new volume. The default is the source's, with `-restored`.",
    ),
    'chain_id': field(parts.UUID, "A chain in place of the snapshot's own."),
}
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
    ),
    answers=common.page('snapshots', SNAPSHOT),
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
    refusals=bindings.JOINING_REFUSALS,
)
DELETE = Operation(
    GROUP,
    'deleteSnapshot',
    'Delete a snapshot',
    'Refused for the last clean one before an incident that is not dismissed.',
    answers=operation.accepted(snapshot=SNAPSHOT),
    refusals=(errors.SnapshotNeeded,),
)
