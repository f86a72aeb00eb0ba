"""Who may do what with bindings."""

from storm.policies import base

LIST = 'storm:binding:list'
SHOW = 'storm:binding:show'
CREATE = 'storm:binding:create'
DELETE = 'storm:binding:delete'

RULES = [
    base.rule(
        LIST, base.READER_OR_SERVICE, 'List bindings.', 'GET /v1/bindings'
    ),
    base.rule(
        SHOW,
        base.READER_OR_SERVICE,
        'Show a binding.',
        'GET /v1/bindings/{id}',
    ),
    base.rule(
        CREATE, base.MEMBER, 'Add a volume to a chain.', 'POST /v1/bindings'
    ),
    base.rule(
        DELETE,
        base.MEMBER,
        'Remove a volume from its chain.',
        'DELETE /v1/bindings/{id}',
    ),
]
