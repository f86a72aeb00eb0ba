"""A project's settings and quotas."""

from storm.api.schemas import operation
from storm.api.schemas import parts
from storm.api.schemas.operation import Operation
from storm.api.schemas.parts import field
from storm.model import errors

GROUP = operation.Group(
    'Settings and quotas',
    'What a project has chosen, and how much it may have.',
)

SETTINGS = {
    'default_chain_id': field(
        parts.UUID,
        'The chain that a chainable volume joins as it is attached, if it is '
        'in none.',
        null=True,
    ),
    'require_binding': field(
        parts.FLAG,
        'Whether, with no default chain, such a volume cannot be attached.',
    ),
}
#: What each quota counts, and the version that brought it.
_QUOTAS = {
    'chains': ('Chains.', ''),
    'bindings': ('Volumes in chains, with those of imports and copies.', ''),
    'extra_boxes': ("Middle-boxes beyond each chain's first.", '1.2'),
    'service_types': ("The project's own service types.", '1.2'),
    'snapshots': ('Snapshots that are being made, or are ready.', '1.3'),
    'webhooks': ('Webhooks.', '1.3'),
}
_LIMIT = parts.number(-1, 2**31 - 1)
_USAGE = parts.named(
    'Quota',
    parts.record(
        limit=field({'type': 'integer', 'minimum': -1}, '-1 is no limit.'),
        used=field(
            parts.INTEGER, 'What is being deleted counts until it is gone.'
        ),
    ),
)
_SETTINGS = operation.ok(
    settings=parts.named('Settings', parts.record(**SETTINGS))
)
_USAGES = {kind: field(_USAGE, *about) for kind, about in _QUOTAS.items()}
_LIMITS = {kind: field(_LIMIT, *about) for kind, about in _QUOTAS.items()}
_REPORT = operation.ok(quotas=parts.named('Quotas', parts.record(**_USAGES)))

SHOW_SETTINGS = Operation(
    GROUP, 'showSettings', "Show a project's settings", answers=_SETTINGS
)
UPDATE_SETTINGS = Operation(
    GROUP,
    'updateSettings',
    "Change a project's settings",
    body=parts.body('settings', **SETTINGS),
    answers=_SETTINGS,
    refusals=(errors.BeingDeleted,),
)
SHOW_QUOTAS = Operation(
    GROUP, 'showQuotas', "Show a project's quotas and use", answers=_REPORT
)
UPDATE_QUOTAS = Operation(
    GROUP,
    'updateQuotas',
    "Set some of a project's quotas",
    'A limit of -1 is none.',
    body=parts.body('quotas', **_LIMITS),
    answers=_REPORT,
)
DELETE_QUOTAS = Operation(
    GROUP,
    'deleteQuotas',
    'Go back to the default quotas',
    'They are those of `[quota]`. Standalone has no default limits.',
    answers=operation.NO_CONTENT,
)
