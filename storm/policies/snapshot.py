"""Who may do what with snapshots."""

from storm.policies import base
from storm.policies import incident

LIST = 'storm:snapshot:list'
SHOW = 'storm:snapshot:show'
CREATE = 'storm:snapshot:create'
RESTORE = 'storm:snapshot:restore'
ROLLBACK = 'storm:snapshot:rollback'
DELETE = 'storm:snapshot:delete'

RULES = [
    base.rule(LIST, base.READER, 'List snapshots.', 'GET /v1/snapshots'),
    base.rule(SHOW, base.READER, 'Show a snapshot.', 'GET /v1/snapshots/{id}'),
    base.rule(
        CREATE,
        base.MEMBER,
        'Take a snapshot of a volume that has a store.',
        'POST /v1/snapshots',
    ),
    base.rule(
        ROLLBACK,
        base.MEMBER,
        "Replace a volume's data with that of a snapshot.",
        'POST /v1/snapshots/{id}/rollback',
    ),
    base.rule(
        RESTORE,
        f'rule:{incident.RESTORE}',
        'Make a new bound volume from a snapshot.',
        'POST /v1/snapshots/{id}/restore',
    ),
    base.rule(
        DELETE, base.MEMBER, 'Delete a snapshot.', 'DELETE /v1/snapshots/{id}'
    ),
]
