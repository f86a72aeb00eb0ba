"""Who may do what with kept keys."""

from storm.policies import base

LIST = 'storm:key:list'
SHOW = 'storm:key:show'
DELETE = 'storm:key:delete'

RULES = [
    base.rule(LIST, base.READER, 'List kept keys.', 'GET /v1/keys'),
    base.rule(SHOW, base.READER, 'Show a kept key.', 'GET /v1/keys/{id}'),
    base.rule(
        DELETE,
        base.MEMBER,
        'Destroy a key that nothing needs.',
        'DELETE /v1/keys/{id}',
    ),
]
