"""The copies of a volume."""

from storm import model
from storm.api.schemas import common
from storm.api.schemas import dispersal
from storm.api.schemas import members
from storm.api.schemas import operation
from storm.api.schemas import parts
from storm.api.schemas.operation import Operation
from storm.api.schemas.parts import field
from storm.model import errors
from storm.model import replication

GROUP = operation.Group(
    'Replication',
    "A binding's members are its original, its copies and their witnesses. "
    "Their states are the relay's latest report. Each `POST` may be "
    'repeated. All but a choice need a volume that is `healthy` or '
    '`degraded`.',
)

REPLICATION = parts.named(
    'Replication',
    parts.record(
        health=field(
            parts.one_of(model.Health),
            'While it is `stalled` I/O waits, and while `unproven` nothing '
            'is served. It is `unreplicated` while the copies are being '
            'made, or given up.',
        ),
        status_reason=common.STATUS_REASON,
        copies=field(
            parts.INTEGER, 'How many are wanted, the original included.'
        ),
        partial=field(
            parts.FLAG, 'Whether the copies hold only the files of `only=`.'
        ),
        stale=field(
            parts.STRING,
            'Why the original may lack the latest data.',
            null=True,
        ),
        shared_backend=field(
            parts.STRING,
            'Words that say which back end copies share.',
            null=True,
        ),
        may_choose=field(
            parts.FLAG, 'Whether it has stopped for want of a proven copy.'
        ),
        choice=field(
            parts.UUID, 'The member that is being declared current.', null=True
        ),
        members=field(parts.list_of(members.MEMBER), 'Its volumes.'),
    ),
)
_RANGE = parts.record(
    offset=field(parts.INTEGER, 'In bytes.'),
    length=field(parts.INTEGER, 'In bytes.'),
    copies=field(parts.STRING, 'Those that differ, with commas between.'),
)
_VERIFICATION = parts.named(
    'Verification',
    parts.record(
        id=common.RECORD['id'],
        binding_id=field(parts.UUID, 'Whose copies it compares.'),
        state=field(parts.one_of(model.VerifyState), 'How far it is.'),
        status_reason=common.STATUS_REASON,
        bytes_done=field(parts.INTEGER, 'Its progress.'),
        bytes_total=field(parts.INTEGER, 'What there is to compare.'),
        differences=field(parts.INTEGER, 'How many ranges differ.'),
        damaged_blocks=field(
            parts.INTEGER,
            'Of a dispersed volume: the blocks that lacked redundancy, and '
            'are written anew. `differences` says the same.',
            '1.6',
            null=True,
        ),
        lost_blocks=field(
            parts.INTEGER,
            'Of a dispersed volume: the blocks that cannot be read.',
            '1.6',
            null=True,
        ),
        ranges=field(
            parts.list_of(_RANGE),
            f'Once it is done, the first {replication.MAX_RANGES:,} of them.',
        ),
        created_at=common.RECORD['created_at'],
        finished_at=field(parts.TIME, 'When it ended.', null=True),
    ),
)
_ORDERED = {
    202: parts.form(
        replication=field(REPLICATION, 'Given for a replicated volume.'),
        dispersal=field(
            dispersal.DISPERSAL, 'Given for a dispersed one.', '1.6'
        ),
    )
}

SHOW = Operation(
    GROUP,
    'showReplication',
    "Show a volume's copies",
    answers=operation.ok(
        replication=field(
            REPLICATION,
            'Null while the binding has no members: before the volume is '
            'formatted or adopted, and once `replicate` has left its chain '
            'and the copies are gone.',
            null=True,
        )
    ),
)
REBUILD = Operation(
    GROUP,
    'rebuildMember',
    'Rebuild a copy',
    'Overwrites a copy, or the original, from another that is in sync. It is '
    'done when `rebuild_ordered` is false and `state` is `in-sync`. If the '
    'relay refuses, there is an event `rebuild-refused`.\n\n'
    'From 1.6, a member of a dispersed volume is scrubbed, or **overwritten** '
    'if it holds other data. An original that has left the store joins it '
    'again.',
    answers=_ORDERED,
    refusals=(errors.BeingDeleted, errors.Conflict, errors.NotReady),
)
REPLACE = Operation(
    GROUP,
    'replaceMember',
    'Replace a copy or a witness',
    'Makes a new one, and deletes this one once that is in sync.\n\n'
    'From 1.6 this is also for a member of a dispersed volume, which is '
    'emptied first. Its original can be replaced too, and is not deleted.',
    answers=_ORDERED,
    refusals=(errors.BeingDeleted, errors.Conflict, errors.NotReady),
)
CHOOSE = Operation(
    GROUP,
    'chooseMember',
    'Declare a copy current',
    'For a whole copy, while `may_choose` is true. **Writes that only other '
    'copies hold are lost.** It is done when `choice` is null, unless an '
    'event `choice-dropped` says why it was not carried out. The event '
    '`choice-ordered` names the user.',
    query=parts.form(
        force=field(
            parts.SWITCH, 'Choose it although a verification has outvoted it.'
        )
    ),
    answers=operation.accepted(replication=REPLICATION),
    refusals=(errors.Conflict, errors.NotReady),
)
VERIFY = Operation(
    GROUP,
    'startVerification',
    'Compare the copies',
    'Begins a verification, or gives the one that is under way. From 1.6, '
    'that of a dispersed volume reads all data and parity, and mends it.',
    answers=operation.accepted(verification=_VERIFICATION),
    refusals=(errors.BeingDeleted, errors.NotReady),
)
VERIFICATION = Operation(
    GROUP,
    'showVerification',
    'Show the latest comparison of the copies',
    answers=operation.ok(
        verification=field(
            _VERIFICATION, 'Null if there has been none.', null=True
        )
    ),
)
