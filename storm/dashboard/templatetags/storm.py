"""``{% load storm %}``"""

from django import template

from storm.client import path
from storm.dashboard import cells
from storm.dashboard import text

register = template.Library()
register.filter('exact', text.exact)
register.filter('lines', text.lines)
register.filter('plain', text.plain)
register.filter('sentence', text.sentence)
register.filter('state', cells.state)
register.filter('status', lambda item: cells.status(path.status(item)))
register.filter('colour', lambda part: cells.LOOKS[part.health][0])
register.filter('when', cells.time)
register.filter(
    'volume_name', lambda item: text.exact(cells.volume_name(item))
)
register.filter('service_icon', cells.service_icon)
# In a template, ``.items`` would give an option of that name.
register.filter('pairs', lambda mapping: mapping.items())
