"""Incidents."""

from storm import model
from storm.api.schemas import common
from storm.api.schemas import operation
from storm.api.schemas import parts
from storm.api.schemas import snapshots
from storm.api.schemas.operation import Operation
from storm.api.schemas.parts import field
from storm.model import errors
from storm.model import incident

GROUP = operation.Group(
    'Incidents',
    'An incident is an attack by ransomware that a monitor has reported.',
)

_STATE = parts.one_of(model.IncidentState)
_SIGNAL = parts.form(
    signal=field(parts.STRING, 'What was noticed.'),
    files=field(parts.INTEGER, 'In how many files.'),
    message=field(parts.STRING, 'The same, for people.'),
)
_EVIDENCE = parts.record(
    signals=field(parts.list_of(_SIGNAL), 'What the detector went by.')
)
INCIDENT = parts.named(
    'Incident',
    parts.record(
        **common.OF_VOLUME,
        state=field(_STATE, 'What the tenant has said about it.'),
        held=field(parts.FLAG, 'Whether writes are held, as last observed.'),
        started_at=field(parts.TIME, 'When the first damage was done.'),
        damaged=field(parts.INTEGER, 'How many files were damaged.'),
        listed=field(
            parts.INTEGER,
            'How many of their names are stored: at most '
            f'{incident.MOST_FILES:,}.',
        ),
        evidence=field(
            _EVIDENCE, 'Null until it has been fetched.', null=True
        ),
        clean_snapshot_id=field(
            parts.UUID, 'The snapshot that a restore would use.', null=True
        ),
        clean_snapshot_at=field(parts.TIME, 'When that was begun.', null=True),
        restored_volume_id=field(
            parts.STRING, 'The volume that the latest restore made.', null=True
        ),
        decided_by=field(
            parts.STRING,
            'The user who last released or dismissed it.',
            null=True,
        ),
        decided_at=field(parts.TIME, 'When they did.', null=True),
    ),
)
_FILE = parts.named(
    'DamagedFile',
    parts.form(
        'path',
        'path_hex',
        path=field(
            parts.STRING,
            'From the root of its file system, before the attack.',
        ),
        path_hex=field(
            parts.STRING,
            'The exact bytes of a path that is not UTF-8.',
            null=True,
        ),
        filesystem=field(parts.STRING, 'Which of those on the volume.'),
        how=field(parts.STRING, '`overwritten`, `renamed` or `replaced`.'),
        new_path=field(parts.STRING, 'Its name afterwards, if that differs.'),
        new_path_hex=field(parts.STRING, 'As `path_hex`, for `new_path`.'),
        held=field(
            parts.FLAG,
            'The damaging write was being held when the file was listed.',
        ),
        time_ms=field(parts.INTEGER, 'When, in milliseconds since 1970.'),
    ),
)

LIST = Operation(
    GROUP,
    'listIncidents',
    'List incidents',
    'A page has at most 100.',
    query=common.listing(
        chain_id=common.BY_CHAIN,
        binding_id=common.BY_BINDING,
        volume_id=common.BY_VOLUME,
        state=field(_STATE, 'Only those in this state.'),
    ),
    answers=common.page('incidents', INCIDENT),
)
SHOW = Operation(
    GROUP,
    'showIncident',
    'Show an incident',
    answers=operation.ok(incident=INCIDENT),
)
FILES = Operation(
    GROUP,
    'listDamagedFiles',
    'List the files that an incident damaged',
    'They come in the order of their damage. **The guest chooses these '
    'names**, so escape them before you show them.',
    query=parts.form(limit=common.LIMIT, marker=common.marker('[0-9]{1,9}')),
    answers=common.page('files', _FILE),
)
RELEASE = Operation(
    GROUP,
    'releaseIncident',
    'Let held writes go on',
    'The volume is still taken for damaged. Writes flow once `held` is '
    'false. It may be repeated, and a dismissed incident stays so.',
    answers=operation.accepted(incident=INCIDENT),
)
DISMISS = Operation(
    GROUP,
    'dismissIncident',
    'Close an incident',
    'For a false alarm, or one that has been dealt with. Writes flow once '
    '`held` is false. It may be repeated.',
    answers=operation.accepted(incident=INCIDENT),
)
RESTORE = Operation(
    GROUP,
    'restoreIncident',
    'Make a volume from the last clean snapshot',
    snapshots.RESTORING,
    body=parts.body(
        'restore',
        **snapshots.RESTORE_CHOICES,
        snapshot_id=field(
            parts.UUID, 'A snapshot in place of the last clean one.'
        ),
    ),
    answers=snapshots.RESTORED,
    refusals=(*snapshots.RESTORE_REFUSALS, errors.NoCleanSnapshot),
)
