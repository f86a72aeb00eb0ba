"""What Cinder asks and tells about a volume."""

from storm.api.schemas import bindings
from storm.api.schemas import operation
from storm.api.schemas import parts
from storm.api.schemas import projects
from storm.api.schemas.operation import Operation
from storm.api.schemas.parts import field
from storm.cinder.protocol import StoreRole
from storm.model import errors

GROUP = operation.Group(
    'Calls for Cinder',
    "StorM's driver in Cinder makes these. Tenants have no use for them.",
)

_ADMISSION = parts.record(
    **projects.SETTINGS,
    binding=field(bindings.BINDING, "The volume's binding.", null=True),
    initiator_name=field(
        parts.STRING, 'The name under which its relay logs in.', null=True
    ),
    connected=field(parts.FLAG, 'Whether an export is recorded.'),
    converting=field(parts.FLAG, 'The binding has an unfinished conversion.'),
    conversion_id=field(
        parts.UUID,
        'The unfinished conversion whose plain end it is.',
        null=True,
    ),
    has_keys=field(parts.FLAG, "Its present data may need a key of StorM's."),
    has_earlier_keys=field(
        parts.FLAG,
        'A snapshot or backup may need a kept key. With `taken_at`, one made '
        'at that time.',
    ),
    has_kept_stack=field(
        parts.FLAG, 'It was written through a plugin.', '1.2'
    ),
    needs_initiator_address=field(
        parts.FLAG, 'A host would log in with no CHAP.', '1.2'
    ),
    stale=field(
        parts.STRING,
        'Why its own bytes may not be its latest data. Before 1.6, the '
        'volumes of a store have one, so that Cinder copies none.',
        '1.4',
        null=True,
    ),
    member_of=field(
        parts.UUID,
        'The binding whose copy, witness or member it is.',
        '1.4',
        null=True,
    ),
    store_role=field(
        parts.one_of(StoreRole),
        'Whether it holds a `whole` store or a `part` of a dispersed one, or '
        "is a clone's `handle`.",
        '1.6',
        null=True,
    ),
    store_volume_id=field(
        parts.STRING,
        "For a handle, the volume that holds the clone's data.",
        '1.6',
        null=True,
    ),
)

ADMISSION = Operation(
    GROUP,
    'showAdmission',
    'Ask how a volume may be used',
    'Answers `200` for any volume, whether StorM knows it or not.',
    query=parts.form(
        'project_id',
        project_id=field(parts.NAME, 'Whose settings to give.'),
        taken_at=field(
            parts.MOMENT, 'When a snapshot or backup of it was made.', '1.2'
        ),
    ),
    answers=operation.ok(admission=_ADMISSION),
)
EXPORT = Operation(
    GROUP,
    'setExport',
    "Record a volume's real connection",
    'No request can read it back. The first export of a volume with a store '
    'needs version 1.6.',
    # The name and the user become parts of the URL that a relay is given.
    body=parts.body(
        'export',
        'host',
        'port',
        'iqn',
        'lun',
        host=field(parts.IPV4, "The storage's address."),
        port=field(parts.number(1, 65535), 'Its TCP port.'),
        iqn=field(
            parts.text('an iSCSI name', '[A-Za-z0-9._:-]+', 223), 'The target.'
        ),
        lun=field(parts.number(0, 16383), "The volume's LUN."),
        username=field(
            parts.text('a CHAP name', '[A-Za-z0-9._:+=~-]+'),
            "The storage's account.",
            null=True,
        ),
        secret=field(
            parts.text('a CHAP secret', f'{parts.PRINTABLE}+'),
            'Its secret.',
            null=True,
        ),
        exclusive=field(
            parts.FLAG, 'Whether the target must show no other disk.'
        ),
    ),
    answers=operation.NO_CONTENT,
    refusals=(errors.BeingDeleted, errors.LimitReached, errors.NotReady),
)
COPY = Operation(
    GROUP,
    'announceCopy',
    'Announce a clone, a restore or a revert',
    'Comes before Cinder writes the volume, and may be repeated.\n\n'
    "The volume inherits its source's keys. An unbound one gets an adopting "
    "binding in the source's chain, if that still exists. A bound one is "
    "`reopening`: wait until it is no longer `connected`. With a member's "
    "token beside Cinder's own in `X-Service-Token`, the copy also rotates "
    'to a key of its own; without one, or if that key cannot be stored, it '
    "shares its source's.\n\n"
    "Refused for another project's keys, and for a binding whose chain does "
    'not fit the data. It is also refused for a clone of a `stale` binding, '
    'and for a restore or a revert onto one. A copy of a stale volume that '
    'is in no chain is stale too, and gets no binding. Such a volume also '
    'stays stale when it is overwritten.\n\n'
    "A dispersed volume and a clone's handle can be neither cloned nor "
    'overwritten, and a restored part of a store gets no binding. A volume '
    'is not overwritten while its store has clones, or snapshots that would '
    'be lost, other than scheduled ones.',
    body=parts.body(
        'copy',
        'volume_id',
        'project_id',
        'source_volume_id',
        volume_id=field(parts.NAME, 'The volume that is to be written.'),
        # Only a label, and Cinder lets a name hold anything.
        volume_name=field(
            parts.text('at most 255 characters'), 'Its name.', null=True
        ),
        project_id=field(parts.NAME, 'Its owner.'),
        source_volume_id=field(parts.NAME, 'Whose data it gets.'),
        source=field(
            parts.one_of(['volume', 'snapshot', 'backup']),
            'What is read. The default is `volume`.',
        ),
        taken_at=field(
            parts.MOMENT,
            'When the snapshot or backup was made. It counts as plain if no '
            'key of the volume was in use within two seconds of that. '
            'Without this, every snapshot of a volume that keeps a key '
            'counts as encrypted.',
            '1.2',
        ),
    ),
    answers=operation.accepted(
        copy=parts.record(
            binding=field(
                bindings.BINDING, 'That of the written volume.', null=True
            )
        )
    ),
    refusals=(
        *bindings.JOINING_REFUSALS,
        errors.HasClones,
        errors.SnapshotNeeded,
    ),
)
READ = Operation(
    GROUP,
    'announceRead',
    'Announce a backup or a snapshot',
    'Comes once Cinder shows it as under way, and before it reads the '
    'volume. It fails any rotation or erasure that has already asked Cinder, '
    'but is not yet recorded.',
    answers=operation.NO_CONTENT,
)
RESCAN = Operation(
    GROUP,
    'rescanVolume',
    'Say that a volume has grown',
    "Wait until the binding's `rescanned` reaches the answer's `rescans`.",
    answers=operation.accepted(binding=bindings.BINDING),
    refusals=(errors.BeingDeleted,),
)
REFUSAL = Operation(
    GROUP,
    'reportRefusal',
    'Tell the tenant why something was not done',
    'It becomes an event of service `cinder`, type `refused` and epoch 0. A '
    'binding keeps its last 100.',
    body=parts.body(
        'refusal',
        'operation',
        'reason',
        operation=field(parts.NAME, 'What Cinder was asked to do.'),
        reason=field(parts.VALUE, 'Why it did not.'),
    ),
    answers=operation.NO_CONTENT,
)
