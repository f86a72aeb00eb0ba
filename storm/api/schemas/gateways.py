"""Gateway hosts."""

from storm.api.schemas import operation
from storm.api.schemas import parts
from storm.api.schemas.operation import Operation
from storm.api.schemas.parts import field

GROUP = operation.Group(
    'Gateways', 'The hosts that steer I/O into and out of chains. For admins.'
)

_CHAIN = parts.record(
    id=field(parts.UUID, "The chain's id."),
    name=field(parts.STRING, 'Its name.'),
    project_id=field(parts.STRING, 'Its project.'),
    error=field(
        parts.STRING, 'What the host cannot build or remove.', null=True
    ),
)
GATEWAY = parts.named(
    'Gateway',
    parts.record(
        host=field(parts.STRING, 'The name of its steering agent.'),
        alive=field(parts.FLAG, 'Whether that agent has just answered.'),
        reason=field(
            parts.STRING,
            'Why not, or a fault that concerns none of its chains.',
            null=True,
        ),
        chains=field(parts.list_of(_CHAIN), 'Those that it has been given.'),
    ),
)

LIST = Operation(
    GROUP,
    'listGateways',
    'List the gateway hosts',
    'These are the hosts that have chains or may be given some, all on one '
    'page. A conductor asks each, and waits 5 s for those that are silent. '
    'The answer is `503` if every conductor is away.',
    answers=operation.ok(gateways=parts.list_of(GATEWAY)),
)
