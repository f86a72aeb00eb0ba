"""The store of a volume, and the members of one that is dispersed."""

from storm import model
from storm.api.schemas import common
from storm.api.schemas import members
from storm.api.schemas import operation
from storm.api.schemas import parts
from storm.api.schemas.operation import Operation
from storm.api.schemas.parts import field

GROUP = operation.Group(
    'Dispersal',
    "A dispersed volume's members are the bound volume, which is the "
    '`original`, and the volumes that StorM has made for it. They are '
    'rebuilt, replaced and verified through the URLs of replication.',
)

_HEALTH = field(
    parts.one_of(model.StoreHealth),
    'It is `degraded` while it is full, lacks a member or fails at its '
    'upkeep, and `stalled` while nothing can be written.',
)
_SHARED_BACKEND = field(
    parts.STRING,
    'Words that say which back end has more members than parity covers.',
    null=True,
)

STORE = parts.named(
    'Store',
    parts.record(
        services=field(
            parts.list_of(parts.STRING),
            'The services that keep one, the topmost first.',
        ),
        health=_HEALTH,
        reason=field(parts.STRING, 'Why it is not healthy.', null=True),
        bytes_capacity=field(
            parts.INTEGER, 'The room for data, without parity.', null=True
        ),
        bytes_used=field(parts.INTEGER, 'How much of it is taken.', null=True),
        bytes_mapped=field(
            parts.INTEGER,
            'What the volume, its snapshots and its clones hold.',
            null=True,
        ),
        bytes_saved=field(
            parts.INTEGER,
            'The part of that which `dedup` found to take no room. Null '
            'without `dedup`.',
            null=True,
        ),
        shared_backend=_SHARED_BACKEND,
    ),
)
DISPERSAL = parts.named(
    'Dispersal',
    parts.record(
        health=_HEALTH,
        status_reason=common.STATUS_REASON,
        members_wanted=field(
            parts.INTEGER, 'How many are wanted, the original included.'
        ),
        parity=field(parts.INTEGER, 'How many may be lost.'),
        block_size=field(parts.INTEGER, 'Bytes in a block that is scattered.'),
        bytes_to_move=field(
            parts.INTEGER,
            'What a rebuild, a repair or a retirement has left to do.',
        ),
        shared_backend=_SHARED_BACKEND,
        members=field(parts.list_of(members.MEMBER), 'Its volumes.'),
    ),
)

SHOW = Operation(
    GROUP,
    'showDispersal',
    "Show a dispersed volume's members",
    answers=operation.ok(
        dispersal=field(
            DISPERSAL,
            'Null without `disperse`, for a clone, and until the volume has '
            'been claimed.',
            null=True,
        )
    ),
)
