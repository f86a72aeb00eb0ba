"""Who may do what with the members of a replicated or dispersed volume."""

from storm.policies import base

SHOW = 'storm:replication:show'
DISPERSAL = 'storm:dispersal:show'
VERIFICATION = 'storm:replication:verification'
REBUILD = 'storm:replication:rebuild'
REPLACE = 'storm:replication:replace'
CHOOSE = 'storm:replication:choose'
VERIFY = 'storm:replication:verify'

RULES = [
    base.rule(
        SHOW,
        base.READER,
        "Show a volume's copies and witnesses.",
        'GET /v1/bindings/{id}/replication',
    ),
    base.rule(
        DISPERSAL,
        base.READER,
        "Show a dispersed volume's members.",
        'GET /v1/bindings/{id}/dispersal',
    ),
    base.rule(
        VERIFICATION,
        base.READER,
        "Show the latest comparison of a volume's copies.",
        'GET /v1/bindings/{id}/verification',
    ),
    base.rule(
        REBUILD,
        base.MEMBER,
        'Have a copy overwritten from a current one.',
        'POST /v1/bindings/{id}/members/{member_id}/rebuild',
    ),
    base.rule(
        REPLACE,
        base.MEMBER,
        'Have a new volume take the place of a copy or a witness.',
        'POST /v1/bindings/{id}/members/{member_id}/replace',
    ),
    base.rule(
        CHOOSE,
        base.MEMBER,
        'Declare one copy current, and so discard what only others hold.',
        'POST /v1/bindings/{id}/members/{member_id}/choose',
    ),
    base.rule(
        VERIFY,
        base.MEMBER,
        "Compare a volume's copies.",
        'POST /v1/bindings/{id}/verification',
    ),
]
