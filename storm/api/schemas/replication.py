"""The copies of a volume."""

from storm import model
from storm.api.schemas import common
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

MEMBER = parts.named(
    'Member',
    parts.record(
        id=common.RECORD['id'],
        role=field(parts.one_of(model.Role), 'What it is for.'),
        volume_id=field(parts.STRING, 'Its volume, once made.', null=True),
        volume_name=field(parts.STRING, "That volume's name."),
        backend=field(
            parts.STRING,
            'A label that members on one back end share.',
            null=True,
        ),
        stage=field(
            parts.one_of(model.Stage),
            'What StorM wants of it. One that is `leaving` is to be deleted. '
            'One that is `aside` is left as it is, and not used.',
        ),
        state=field(
            parts.one_of(model.MemberState),
            'What the relay says of it. A witness that votes is in sync.',
        ),
        status_reason=common.STATUS_REASON,
        partial=field(parts.FLAG, 'It holds only some files.'),
        bytes_left=field(parts.INTEGER, 'Of the rebuild under way.'),
        bytes_total=field(parts.INTEGER, 'The whole of that rebuild.'),
        lost=field(
            parts.FLAG,
            'The volume service says that it is gone or beyond use.',
        ),
        differs=field(
            parts.STRING, 'What a verification holds against it.', null=True
        ),
        rebuild_ordered=field(
            parts.FLAG, 'No relay has yet answered an order to rebuild it.'
        ),
        replace_ordered=field(parts.FLAG, 'It is to be replaced.'),
        synced_at=field(
            parts.TIME,
            'When it last came into sync. Null during a rebuild.',
            null=True,
        ),
        failed_at=field(
            parts.TIME, 'When it first failed since then.', null=True
        ),
    ),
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
        members=field(parts.list_of(MEMBER), 'Its volumes.'),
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
        ranges=field(
            parts.list_of(_RANGE),
            f'Once it is done, the first {replication.MAX_RANGES:,} of them.',
        ),
        created_at=common.RECORD['created_at'],
        finished_at=field(parts.TIME, 'When it ended.', null=True),
    ),
)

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
    'relay refuses, there is an event `rebuild-refused`.',
    answers=operation.accepted(replication=REPLICATION),
    refusals=(errors.BeingDeleted, errors.Conflict, errors.NotReady),
)
REPLACE = Operation(
    GROUP,
    'replaceMember',
    'Replace a copy or a witness',
    'Makes a new one, and deletes this one once that is in sync.',
    answers=operation.accepted(replication=REPLICATION),
    refusals=(errors.BeingDeleted, errors.NotReady),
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
    'Begins a verification, or gives the one that is under way.',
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
