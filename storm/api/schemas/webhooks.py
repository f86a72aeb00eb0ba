"""Webhooks."""

from storm.api.schemas import common
from storm.api.schemas import events
from storm.api.schemas import operation
from storm.api.schemas import parts
from storm.api.schemas.operation import Operation
from storm.api.schemas.parts import field
from storm.model import errors

GROUP = operation.Group(
    'Webhooks', 'A standing order to have new events posted to a URL.'
)

_NAME = field(parts.NAME, 'Unique in the project.')
_URL = field(
    parts.text('a URL of at most 2048 characters', r'[\s\S]+', 2048),
    'With `https` or `http`, in ASCII, and to where the operator allows.',
)
_FILTERS = field(
    parts.named('WebhookFilters', parts.form(**events.FILTERS)),
    'Which events are posted.',
)
_FIELDS = {
    **common.RECORD,
    'name': _NAME,
    'url': field(
        parts.STRING,
        'Its path and query are hidden from those who may not change it.',
    ),
    'filters': _FILTERS,
    'status': field(
        parts.one_of(['OK', 'FAILING']), 'How the last attempt went.'
    ),
    'status_reason': common.STATUS_REASON,
    'failures': field(parts.INTEGER, 'How many attempts in a row failed.'),
    'next_attempt_at': field(
        parts.TIME, 'When a failed delivery is tried again.', null=True
    ),
    'delivered_at': field(
        parts.TIME, 'When the receiver last took one.', null=True
    ),
    'missed': field(
        parts.INTEGER,
        'Dropped events that the receiver is yet to be told of.',
    ),
}
WEBHOOK = parts.named(
    'Webhook',
    parts.form(
        *_FIELDS,
        **_FIELDS,
        secret=field(
            parts.STRING,
            'It signs the deliveries. Only the answer that makes it has it.',
        ),
    ),
)

LIST = Operation(
    GROUP,
    'listWebhooks',
    'List webhooks',
    query=common.listing(name=common.BY_NAME),
    answers=common.page('webhooks', WEBHOOK),
)
CREATE = Operation(
    GROUP,
    'createWebhook',
    'Create a webhook',
    'The answer has its `secret`.',
    body=parts.body(
        'webhook', 'name', 'url', name=_NAME, url=_URL, filters=_FILTERS
    ),
    answers={201: parts.record(webhook=WEBHOOK)},
    refusals=(
        errors.DestinationRefused,
        errors.Duplicate,
        errors.LimitReached,
    ),
)
SHOW = Operation(
    GROUP,
    'showWebhook',
    'Show a webhook',
    answers=operation.ok(webhook=WEBHOOK),
)
UPDATE = Operation(
    GROUP,
    'updateWebhook',
    'Change a webhook',
    'A failed delivery is tried again at once.',
    body=parts.body(
        'webhook',
        name=_NAME,
        url=_URL,
        new_secret=field(parts.FLAG, 'Make a new `secret`, and give it.'),
    ),
    answers=operation.ok(webhook=WEBHOOK),
    refusals=(errors.DestinationRefused, errors.Duplicate),
)
DELETE = Operation(
    GROUP,
    'deleteWebhook',
    'Delete a webhook',
    'What is undelivered is given up.',
    answers=operation.NO_CONTENT,
)
