"""Middle-boxes."""

from storm.api.schemas import common
from storm.api.schemas import operation
from storm.api.schemas import parts
from storm.api.schemas.operation import Operation
from storm.api.schemas.parts import field
from storm.model import errors
from storm.rpc import box

DEFAULT_LOG_LINES = 100

GROUP = operation.Group(
    'Middle-boxes',
    "The VMs or namespaces that run a chain's services. From 1.2, a box that "
    'inspects a plugin is shown too, though its chain is not.',
)

MIDDLEBOX = parts.named(
    'Middlebox',
    parts.record(
        **common.RESOURCE,
        operating_status=common.OPERATING_STATUS,
        chain_id=field(parts.UUID, 'Its chain.'),
        position=field(parts.INTEGER, 'Its place in the chain, from 0.'),
        services=field(common.SERVICES, 'Those that it runs.', '1.2'),
        image=field(
            parts.STRING,
            "What it boots. Null is StorM's own.",
            '1.2',
            null=True,
        ),
        standby=field(
            parts.FLAG, 'True while it is out of the data path.', '1.2'
        ),
        compute_id=common.for_operators('Its id in the compute service.'),
        address=common.for_operators('Where its agent is reached.'),
    ),
)
_LINE = parts.record(
    time=field(parts.STRING, "By the box's clock, in UTC."),
    text=field(parts.STRING, 'What was printed. Escape it to show it.'),
    binding_id=field(parts.STRING, 'Whose relay printed it.', null=True),
    volume_id=field(parts.STRING, "That binding's volume.", null=True),
    volume_name=field(parts.STRING, "That volume's name.", null=True),
)

LIST = Operation(
    GROUP,
    'listMiddleboxes',
    'List middle-boxes',
    query=common.listing(
        chain_id=common.BY_CHAIN, provisioning_status=common.BY_STATUS
    ),
    answers=common.page('middleboxes', MIDDLEBOX),
)
SHOW = Operation(
    GROUP,
    'showMiddlebox',
    'Show a middle-box',
    answers=operation.ok(middlebox=MIDDLEBOX),
)
LOG = Operation(
    GROUP,
    'showMiddleboxLog',
    "Get the end of a middle-box's log",
    'It is what its relays and their services printed, oldest first. The log '
    'is fetched from the box, so the answer is `503` if the box or every '
    'conductor is away, or if the API process is already fetching four logs.',
    query=parts.form(
        volume=field(parts.NAME, "Only this volume's relay: a name or an id."),
        lines=field(
            parts.COUNT,
            f'How many: {DEFAULT_LOG_LINES} by default, and at most '
            f'{box.MAX_LOG_LINES:,}.',
        ),
    ),
    answers=operation.ok(log=parts.list_of(_LINE)),
    refusals=(*operation.DRIVER_REFUSALS, errors.VolumeNotBound),
)
