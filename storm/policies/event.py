"""Who may do what with events."""

from storm.policies import base

LIST = 'storm:event:list'
SHOW = 'storm:event:show'

RULES = [
    base.rule(LIST, base.READER, 'List events.', 'GET /v1/events'),
    base.rule(SHOW, base.READER, 'Show an event.', 'GET /v1/events/{id}'),
]
