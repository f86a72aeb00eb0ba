"""Who may do what with ransomware incidents."""

from storm.policies import base

LIST = 'storm:incident:list'
SHOW = 'storm:incident:show'
RELEASE = 'storm:incident:release'
DISMISS = 'storm:incident:dismiss'
RESTORE = 'storm:incident:restore'

RULES = [
    base.rule(LIST, base.READER, 'List incidents.', 'GET /v1/incidents'),
    base.rule(
        SHOW,
        base.READER,
        'Show an incident, and list its damaged files.',
        'GET /v1/incidents/{id}',
        'GET /v1/incidents/{id}/files',
    ),
    base.rule(
        RELEASE,
        base.MEMBER,
        'Let the writes through that are held for an incident.',
        'POST /v1/incidents/{id}/release',
    ),
    base.rule(
        DISMISS,
        f'rule:{RELEASE}',
        'Close an incident, which also releases it.',
        'POST /v1/incidents/{id}/dismiss',
    ),
    base.rule(
        RESTORE,
        base.MEMBER,
        'Make a new bound volume from a snapshot of a damaged one.',
        'POST /v1/incidents/{id}/restore',
    ),
]
