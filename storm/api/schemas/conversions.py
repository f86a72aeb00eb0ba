"""Imports and exports."""

from storm import model
from storm.api.schemas import bindings
from storm.api.schemas import common
from storm.api.schemas import operation
from storm.api.schemas import parts
from storm.api.schemas.operation import Operation
from storm.api.schemas.parts import field
from storm.model import errors

GROUP = operation.Group(
    'Conversions',
    'A conversion copies a detached volume to a new one, through a chain, '
    'and compares the two. It never writes or deletes its source. The chain '
    'must be active in mode, and not changing its services.',
)

_DIRECTION = field(
    parts.one_of(model.Direction), 'Into the chain, or out of it.'
)
CONVERSION = parts.named(
    'Conversion',
    parts.record(
        **common.RESOURCE,
        direction=_DIRECTION,
        chain_id=field(parts.UUID, 'The chain.'),
        binding_id=field(parts.UUID, 'The binding of the end in the chain.'),
        volume_id=field(parts.STRING, 'The end in the chain.'),
        volume_name=field(parts.STRING, "That volume's name."),
        plain_volume_id=field(parts.STRING, 'The other end.'),
        plain_volume_name=field(parts.STRING, "That volume's name."),
        phase=field(parts.one_of(model.Phase), 'How far it is.'),
        bytes_done=field(parts.INTEGER, 'Progress in this phase.'),
        bytes_total=field(
            parts.INTEGER, 'What there is to copy, once known.', null=True
        ),
    ),
)

LIST = Operation(
    GROUP,
    'listConversions',
    'List conversions',
    query=common.listing(
        chain_id=common.BY_CHAIN,
        binding_id=common.BY_BINDING,
        volume_id=common.BY_VOLUME,
        plain_volume_id=field(parts.NAME, 'Only those with this plain end.'),
        provisioning_status=common.BY_STATUS,
    ),
    answers=common.page('conversions', CONVERSION),
)
CREATE = Operation(
    GROUP,
    'createConversion',
    'Import or export a volume',
    "The new volume is made with the caller's token. An import's has room "
    "for the chain's header, and gets a binding.",
    body=parts.body(
        'conversion',
        'direction',
        'volume',
        direction=_DIRECTION,
        volume=field(parts.NAME, "The source's name or id."),
        chain_id=field(
            parts.UUID, 'An import needs it, and an export takes none.'
        ),
        name=field(
            parts.NAME,
            "Of the new volume. The default is the source's, with "
            '`-imported` or `-exported`.',
        ),
        volume_type=field(parts.NAME, 'Of the new volume.'),
    ),
    answers=operation.accepted(conversion=CONVERSION),
    refusals=(
        *bindings.JOINING_REFUSALS,
        errors.HasClones,
        errors.VolumeNotBound,
    ),
)
SHOW = Operation(
    GROUP,
    'showConversion',
    'Show a conversion',
    answers=operation.ok(conversion=CONVERSION),
)
DELETE = Operation(
    GROUP,
    'deleteConversion',
    'Stop a conversion, or forget it',
    'Of a finished one, removes only the record, which otherwise goes with '
    "the binding. An unfinished one is stopped; an import's binding is "
    'removed too, and its format destroyed. The new volume is left for you '
    'to delete.',
    answers=operation.accepted(conversion=CONVERSION),
    refusals=(
        errors.Conflict,
        errors.Converting,
        errors.DispositionRequired,
        errors.NotReady,
        errors.VolumeAttached,
    ),
)
