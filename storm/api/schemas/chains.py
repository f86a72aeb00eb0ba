"""Chains."""

from storm import model
from storm.api.schemas import common
from storm.api.schemas import operation
from storm.api.schemas import parts
from storm.api.schemas.operation import Operation
from storm.api.schemas.parts import field
from storm.model import errors
from storm.model import rules

MAX_SERVICES = 16

GROUP = operation.Group(
    'Chains',
    'A chain is an ordered list of services, from the VM towards the storage.',
)

_RULES = parts.text(
    f'text of at most {rules.MAX_BYTES} bytes', longest=rules.MAX_BYTES
)
_ONE_OR_MORE = {'type': ['string', 'array'], 'minItems': 1, 'maxItems': 256}
_OPTIONS = {
    'x-expected': 'an object of at most 32 options',
    'type': 'object',
    'maxProperties': 32,
    'propertyNames': parts.text(
        'named in printable text', f'{parts.PRINTABLE}+'
    ),
    'properties': {
        'rules': field(
            {**_RULES, **_ONE_OR_MORE, 'items': _RULES},
            'For `monitor`, the text of a rule file.',
        ),
    },
    'additionalProperties': {
        **parts.VALUE,
        **_ONE_OR_MORE,
        'x-expected': 'text of at most 4096 characters, or a list of 1 to '
        '256 such texts',
        'items': parts.VALUE,
    },
}
_SERVICE = parts.form(
    'name',
    name=field(
        parts.NAME,
        "A built-in type or, from 1.2, one of the project's own.",
    ),
    options=field(
        _OPTIONS,
        'Those that its type lists. Each has a text of at most 4096 '
        'characters, or a list of 1 to 256 such. `box` needs 1.2. Whoever '
        'can see the chain can read them.',
    ),
)
_SETTINGS = {
    'name': field(parts.NAME, 'Unique in the project.'),
    'description': field(parts.LABEL, 'Free text.'),
    'mode': field(
        parts.one_of(model.Mode),
        '`active` by default. The others need 1.2, and that the operator '
        'has set `[api] allow_passthrough`.',
    ),
    'services': field(
        {
            'x-expected': f'a list of at most {MAX_SERVICES} services',
            'type': 'array',
            'maxItems': MAX_SERVICES,
            'items': _SERVICE,
            'examples': [[{'name': 'encrypt', 'options': {'discard': 'on'}}]],
        },
        'From the VM towards the storage.',
    ),
}
_DRY_RUN = parts.form(
    dry_run=field(
        parts.SWITCH,
        'Change nothing. The answer is the refusal that the request would '
        'meet, or else `204`.',
        '1.5',
    )
)
_REFUSALS = (
    errors.InvalidService,
    errors.InvalidOrder,
    errors.Unsupported,
    errors.Duplicate,
    errors.LimitReached,
    errors.NotReady,
)

CHAIN = parts.named(
    'Chain',
    parts.record(
        **common.RESOURCE,
        operating_status=common.OPERATING_STATUS,
        name=field(parts.STRING, 'Unique in the project.'),
        description=field(parts.STRING, 'Free text.'),
        mode=field(parts.one_of(model.Mode), 'How its boxes handle iSCSI.'),
        services=field(common.SERVICES, 'From the VM towards the storage.'),
        running_services=field(
            common.SERVICES, 'Those that serve its volumes now.', '1.2'
        ),
        generation=field(
            parts.INTEGER,
            'Grows with each change to it, its bindings or its splices.',
        ),
        gateway_host=common.for_operators('Where its gateways run.'),
    ),
)

LIST = Operation(
    GROUP,
    'listChains',
    'List chains',
    query=common.listing(
        name=common.BY_NAME, provisioning_status=common.BY_STATUS
    ),
    answers=common.page('chains', CHAIN),
)
CREATE = Operation(
    GROUP,
    'createChain',
    'Create a chain',
    query=_DRY_RUN,
    body=parts.body('chain', 'name', **_SETTINGS),
    answers=operation.accepted(chain=CHAIN) | operation.NO_CONTENT,
    refusals=_REFUSALS,
)
SHOW = Operation(
    GROUP, 'showChain', 'Show a chain', answers=operation.ok(chain=CHAIN)
)
UPDATE = Operation(
    GROUP,
    'updateChain',
    'Change a chain',
    'The mode can change only while there is no binding, and before 1.2 so '
    'can the services.\n\n'
    'With bindings, the services that format or transform must stay, in '
    'their order and with those options that are not `adjustable`, and no '
    'conversion may be unfinished. The chain is `UPDATING` until '
    '`running_services` equals `services`.',
    query=_DRY_RUN,
    body=parts.body(
        'chain',
        **_SETTINGS,
        generation=field(
            {
                **parts.number(1, 2**63 - 1),
                'x-expected': 'a whole number above 0',
            },
            'Apply the change only if the chain is still at this one.',
        ),
    ),
    answers=operation.accepted(chain=CHAIN) | operation.NO_CONTENT,
    refusals=(
        *_REFUSALS,
        errors.BeingDeleted,
        errors.ChainInUse,
        errors.Conflict,
        errors.Converting,
        errors.DataUnreadable,
        errors.StaleGeneration,
    ),
)
DELETE = Operation(
    GROUP,
    'deleteChain',
    'Delete a chain',
    "Refused while it has a binding or is its project's default. Its events "
    'go with it.',
    answers=operation.accepted(chain=CHAIN),
    refusals=(errors.ChainInUse,),
)
