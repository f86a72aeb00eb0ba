"""Splices."""

from storm.api.schemas import common
from storm.api.schemas import operation
from storm.api.schemas import parts
from storm.api.schemas.operation import Operation
from storm.api.schemas.parts import field
from storm.model import errors

GROUP = operation.Group(
    'Splices',
    "A splice is one attached host's way in to a binding. Whatever attaches "
    'volumes, such as Cinder, makes and removes them.',
)

SPLICE = parts.named(
    'Splice',
    parts.record(
        **common.RESOURCE,
        chain_id=field(parts.UUID, 'Its chain.'),
        binding_id=field(parts.UUID, 'Its binding.'),
        volume_id=field(parts.STRING, 'Its volume.'),
        host=common.for_operators('The host that is attached.'),
        initiator_address=common.for_operators(
            'The only address that may connect, if there is one.'
        ),
        portal=common.for_operators('Where the host logs in.'),
    ),
)
_CONNECTION = parts.record(
    portal=field(parts.STRING, '`HOST:PORT`, on the ingress gateway.'),
    target_iqn=field(parts.STRING, "The target's name.", null=True),
    target_lun=field(parts.INTEGER, "The volume's LUN.", null=True),
    chap_name=field(parts.STRING, 'The account.', null=True),
    chap_secret=field(parts.STRING, 'Its secret.', null=True),
)

LIST = Operation(
    GROUP,
    'listSplices',
    'List splices',
    query=common.listing(
        chain_id=common.BY_CHAIN,
        binding_id=common.BY_BINDING,
        volume_id=common.BY_VOLUME,
        host=field(
            parts.NAME, 'Only those of this host. For `admin` and `service`.'
        ),
        provisioning_status=common.BY_STATUS,
    ),
    answers=common.page('splices', SPLICE),
)
CREATE = Operation(
    GROUP,
    'createSplice',
    'Give a host access to a volume',
    'The binding must be `ACTIVE`. A repeat for the same volume and host '
    'gives the same splice.',
    body=parts.body(
        'splice',
        'volume_id',
        'host',
        volume_id=field(parts.NAME, 'The volume.'),
        host=field(parts.NAME, 'The host.'),
        initiator_address=field(
            parts.IPV4, 'Where it connects from. Null admits any.', null=True
        ),
    ),
    answers=operation.accepted(splice=SPLICE),
    refusals=(
        errors.VolumeNotBound,
        errors.NotFound,
        errors.BeingDeleted,
        errors.Conflict,
        errors.Converting,
        errors.Duplicate,
        errors.LimitReached,
        errors.NotReady,
    ),
)
SHOW = Operation(
    GROUP, 'showSplice', 'Show a splice', answers=operation.ok(splice=SPLICE)
)
CONNECTION = Operation(
    GROUP,
    'showConnection',
    'Get what a host logs in with',
    'It works once the splice is `ACTIVE`. In a forward or passive chain the '
    "account is the storage's own, and null if it has none.",
    answers=operation.ok(connection=_CONNECTION),
    refusals=(errors.BeingDeleted, errors.NotReady),
)
DELETE = Operation(
    GROUP,
    'deleteSplice',
    "End a host's access",
    'Other hosts are left alone.',
    answers=operation.accepted(splice=SPLICE),
)
