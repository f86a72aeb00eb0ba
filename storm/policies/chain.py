"""Who may do what with chains."""

from storm.policies import base

LIST = 'storm:chain:list'
SHOW = 'storm:chain:show'
CREATE = 'storm:chain:create'
UPDATE = 'storm:chain:update'
DELETE = 'storm:chain:delete'

RULES = [
    base.rule(LIST, base.READER, 'List chains.', 'GET /v1/chains'),
    base.rule(SHOW, base.READER, 'Show a chain.', 'GET /v1/chains/{id}'),
    base.rule(CREATE, base.MEMBER, 'Create a chain.', 'POST /v1/chains'),
    base.rule(UPDATE, base.MEMBER, 'Change a chain.', 'PATCH /v1/chains/{id}'),
    base.rule(
        DELETE, base.MEMBER, 'Delete a chain.', 'DELETE /v1/chains/{id}'
    ),
]
