"""Who may do what with middle-boxes."""

from storm.policies import base

LIST = 'storm:middlebox:list'
SHOW = 'storm:middlebox:show'
LOG = 'storm:middlebox:log'

RULES = [
    base.rule(LIST, base.READER, 'List middle-boxes.', 'GET /v1/middleboxes'),
    base.rule(
        SHOW, base.READER, 'Show a middle-box.', 'GET /v1/middleboxes/{id}'
    ),
    base.rule(
        LOG,
        base.MEMBER,
        "Read what a middle-box's services print, which may be data.",
        'GET /v1/middleboxes/{id}/log',
    ),
]
