"""Kept keys."""

from storm.api.schemas import common
from storm.api.schemas import operation
from storm.api.schemas import parts
from storm.api.schemas.operation import Operation
from storm.api.schemas.parts import field
from storm.model import errors

GROUP = operation.Group(
    'Kept keys',
    'A snapshot or a backup has the header of its own day, and opens only '
    'with the key of that day. So StorM keeps a key when a volume leaves its '
    'chain or changes its key, and a copy of a volume keeps all the keys of '
    'its source.',
)

KEY = parts.named(
    'KeptKey',
    parts.record(
        **common.RECORD,
        key_ref=field(parts.STRING, "The key store's name for it."),
        volume_id=field(
            parts.STRING, 'The volume that keeps it, which may be gone.'
        ),
        chain_id=field(
            parts.UUID,
            'The chain in which it was used, which may be gone.',
            null=True,
        ),
        spent=field(parts.FLAG, 'The volume itself no longer opens with it.'),
        needed=field(
            parts.FLAG,
            'True if a binding uses it, or a volume that keeps it may still '
            'open only with it, or such a volume has any snapshot or backup, '
            'or a copy that is not in sync.',
        ),
        needed_by=field(parts.STRING, 'One of those, in words.', null=True),
    ),
)

LIST = Operation(
    GROUP,
    'listKeys',
    'List kept keys',
    'There is a record for each volume that keeps a key. A page has at most '
    '100.',
    query=common.listing(
        volume_id=common.BY_VOLUME,
        key_ref=field(parts.NAME, 'Only the records of this key.'),
    ),
    answers=common.page('keys', KEY),
    refusals=operation.DRIVER_REFUSALS,
)
SHOW = Operation(
    GROUP,
    'showKey',
    'Show a kept key',
    answers=operation.ok(key=KEY),
    refusals=operation.DRIVER_REFUSALS,
)
DELETE = Operation(
    GROUP,
    'deleteKey',
    'Destroy a kept key',
    'Destroys it in the key store, and removes the records of every volume '
    'that kept it. Refused while the key is needed, and while the volume '
    'service cannot tell. StorM knows nothing of copies made outside that '
    'service, such as a backup whose record was exported and then deleted.',
    answers=operation.NO_CONTENT,
    refusals=(
        *operation.DRIVER_REFUSALS,
        errors.KeyNeeded,
        errors.StaleGeneration,
    ),
)
