"""Who may do what with conversions."""

from storm.policies import base

LIST = 'storm:conversion:list'
SHOW = 'storm:conversion:show'
CREATE = 'storm:conversion:create'
DELETE = 'storm:conversion:delete'

RULES = [
    base.rule(LIST, base.READER, 'List conversions.', 'GET /v1/conversions'),
    base.rule(
        SHOW, base.READER, 'Show a conversion.', 'GET /v1/conversions/{id}'
    ),
    base.rule(
        CREATE,
        base.MEMBER,
        'Import a volume into a chain, or export it.',
        'POST /v1/conversions',
    ),
    base.rule(
        DELETE,
        base.MEMBER,
        'Stop a conversion, or forget a finished one.',
        'DELETE /v1/conversions/{id}',
    ),
]
