"""Who may do what with service types."""

from storm.policies import base

LIST = 'storm:service_type:list'
SHOW = 'storm:service_type:show'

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
]
