"""Filters of events that are valid, but were perhaps mistyped.

A plugin may report under any type, so none can be refused.
"""

import argparse
from collections.abc import Iterator
import difflib

from storm import client
from storm.model import catalogue
from storm.model import rules

#: These need no stored event to vouch for them.
_WELL_KNOWN = {
    'type': (*rules.TYPES, 'alert', 'gap', 'failed', 'rebuilding', 'in-sync'),
    'service': ('relay', 'storm', *(k.name for k in catalogue.BUILT_IN)),
}
#: Of the latest events, so many are searched for what was meant.
_LATEST = 500
_MOST_NAMED = 12


def in_filters(
    storm: client.Client, args: argparse.Namespace, all_projects: bool = False
) -> Iterator[str]:
    """Give a hint for each --type or --service that no event has."""
    asked = [('type', each) for each in ','.join(args.type).split(',') if each]
    if args.service:
        asked.append(('service', args.service))
    for field, name in asked:
        if name in _WELL_KNOWN[field]:
            continue
        events, scope = storm.events, {'all_projects': all_projects}
        if events.list(limit=1, **scope, **{field: name}):
            continue
        latest = events.list(limit=_LATEST, sort_dir='desc', **scope)
        seen = sorted({event[field] for event in latest})
        hint = f'So far no event has the {field} {name!r}.'
        known = [*seen, *_WELL_KNOWN[field]]
        if close := difflib.get_close_matches(name.lower(), known, 1):
            hint += f' Did you mean {close[0]!r}?'
        elif seen:
            hint += f' The latest have {", ".join(seen[:_MOST_NAMED])}.'
        yield hint
