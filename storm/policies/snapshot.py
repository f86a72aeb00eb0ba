"""Who may do what with the snapshots of monitored volumes."""

from storm.policies import base
from storm.policies import incident

LIST = 'storm:snapshot:list'
SHOW = 'storm:snapshot:show'
RESTORE = 'storm:snapshot:restore'
DELETE = 'storm:snapshot:delete'

RULES = [
    base.rule(LIST, base.READER, 'List snapshots.', 'GET /v1/snapshots'),
    base.rule(SHOW, base.READER, 'Show a snapshot.', 'GET /v1/snapshots/{id}'),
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
