"""Who may do what with middle-boxes."""

from storm.policies import base

LIST = 'storm:middlebox:list'
SHOW = 'storm:middlebox:show'

RULES = [
    base.rule(LIST, base.READER, 'List middle-boxes.', 'GET /v1/middleboxes'),
    base.rule(
        SHOW, base.READER, 'Show a middle-box.', 'GET /v1/middleboxes/{id}'
    ),
]
