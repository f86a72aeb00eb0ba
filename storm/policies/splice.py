"""Who may do what with splices."""

from storm.policies import base

LIST = 'storm:splice:list'
SHOW = 'storm:splice:show'
CONNECTION = 'storm:splice:connection'
CREATE = 'storm:splice:create'
DELETE = 'storm:splice:delete'

RULES = [
    base.rule(
        LIST, base.READER_OR_SERVICE, 'List splices.', 'GET /v1/splices'
    ),
    base.rule(
        SHOW, base.READER_OR_SERVICE, 'Show a splice.', 'GET /v1/splices/{id}'
    ),
    base.rule(
        CONNECTION,
        base.SERVICE,
        "Show a splice's portal and CHAP secret.",
        'GET /v1/splices/{id}/connection',
    ),
    base.rule(
        CREATE,
        base.SERVICE,
        'Let a host in to a bound volume.',
        'POST /v1/splices',
    ),
    base.rule(
        DELETE,
        base.SERVICE,
        "End a host's access to a bound volume.",
        'DELETE /v1/splices/{id}',
    ),
]
