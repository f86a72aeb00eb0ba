"""Who may do what with webhooks."""

from storm.policies import base

LIST = 'storm:webhook:list'
SHOW = 'storm:webhook:show'
CREATE = 'storm:webhook:create'
UPDATE = 'storm:webhook:update'
DELETE = 'storm:webhook:delete'

RULES = [
    base.rule(LIST, base.READER, 'List webhooks.', 'GET /v1/webhooks'),
    base.rule(SHOW, base.READER, 'Show a webhook.', 'GET /v1/webhooks/{id}'),
    base.rule(
        CREATE,
        base.MEMBER,
        "Have the project's events posted to a URL.",
        'POST /v1/webhooks',
    ),
    base.rule(
        UPDATE,
        base.MEMBER,
        "Change a webhook's name, URL or secret. Whoever may is also shown "
        'the whole URL, which can hold a token.',
        'PATCH /v1/webhooks/{id}',
    ),
    base.rule(
        DELETE, base.MEMBER, 'Delete a webhook.', 'DELETE /v1/webhooks/{id}'
    ),
]
