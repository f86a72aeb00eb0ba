"""Who may do what with service types."""

from storm.policies import base

LIST = 'storm:service_type:list'
SHOW = 'storm:service_type:show'
CREATE = 'storm:service_type:create'
DELETE = 'storm:service_type:delete'

RULES = [
    base.rule(
        LIST, base.READER, 'List service types.', 'GET /v1/service-types'
    ),
    base.rule(
        SHOW,
        base.READER,
        'Show a service type.',
        'GET /v1/service-types/{name}',
    ),
    base.rule(
        CREATE,
        base.MEMBER,
        "Register a plugin, and so run the project's own code in a box.",
        'POST /v1/service-types',
    ),
    base.rule(
        DELETE,
        base.MEMBER,
        "Delete one of the project's service types.",
        'DELETE /v1/service-types/{name}',
    ),
]
