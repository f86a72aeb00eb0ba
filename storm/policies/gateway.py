"""Who may look at the gateway hosts."""

from storm.policies import base

LIST = 'storm:gateway:list'

RULES = [
    base.rule(
        LIST,
        base.ADMIN,
        'List the gateway hosts, with the chains of every project.',
        'GET /v1/gateways',
    ),
]
