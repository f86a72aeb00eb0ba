"""/v1/bindings/{id}/insight: what a volume's relays have counted."""

from collections.abc import Callable, Sequence
import dataclasses
import functools

import webob

from storm import db
from storm import model
from storm.api import request
from storm.api import views
from storm.api.handlers import statistics
from storm.api.views import View
from storm.model import caching
from storm.model import classes
from storm.model.catalogue import Catalogue
from storm.policies import binding as rules
from storm.rpc import box

_Line = Sequence[model.Middlebox]
#: Gives what a box says of a binding, and when its relay started.
_Ask = Callable[[str, str], tuple[box.Insight, str]]

_NOT_SERVED = 'no relay with that service is serving the volume just now'


class _Missing(Exception):
    """Says why a part of the report cannot be had."""


def show(req: request.Request, binding_id: str) -> webob.Response:
    with req.database.read() as tx:
        binding = req.fetch(tx, db.bindings, binding_id, rules.INSIGHT)
        types = db.plugins.catalogue(tx, binding.project_id)
        line = sorted(
            db.middleboxes.list(tx, chain_id=binding.chain_id, standby=False),
            key=lambda each: each.position,
        )
    ask = functools.cache(functools.partial(_ask, req, binding.project_id))
    report: View = {'binding_id': binding.id}
    for name, part in ('io', _io), ('cache', _cache):
        try:
            if not (line and all(each.compute_id for each in line)):
                raise _Missing('the chain has no middle-box yet')
            found, reason = part(ask, binding, line, types), None
        except _Missing as missing:
            found, reason = None, str(missing)
        report |= {name: found, f'{name}_reason': reason}
    return request.ok(insight=report)


def _ask(
    req: request.Request, project_id: str, box_id: str, binding_id: str
) -> tuple[box.Insight, str]:
    with statistics.readers.admit(project_id):
        said = req.backend.conductor.get_insight(box_id, binding_id)
    if said is None:
        raise _Missing(
            "the middle-box's image is too old to count any; ask the operator "
            'to replace the box'
        )
    return said, views.ago(said.age_ms)


def _io(
    ask: _Ask, binding: model.Binding, line: _Line, types: Catalogue
) -> View:
    place = classes.place([each.services for each in line], types)
    if place is None:
        raise _Missing(
            'no service of the chain uses classes; add the service insight to '
            'have them counted'
        )
    if classes.is_off(place.service):
        raise _Missing('the chain has insight with source=off')
    said, since = ask(line[place.box].id, binding.id)
    traffic = said.traffic
    if traffic is None or traffic.source == box.ClassSource.OFF:
        raise _Missing(_NOT_SERVED)
    return dataclasses.asdict(traffic) | {
        'since': since,
        'classes': list(map(_row, traffic.classes)),
        'lifetimes': list(map(_lifetime, traffic.lifetimes)),
    }


def _cache(
    ask: _Ask, binding: model.Binding, line: _Line, types: Catalogue
) -> View:
    home = next((b for b in line if caching.service(b.services, types)), None)
    if home is None:
        raise _Missing('the chain has no cache')
    shares = [each.services for each in line]
    shared = caching.is_shared(shares, types)
    owner_id = binding.first_id if shared else binding.id
    said, since = ask(home.id, owner_id)
    if said.cache is None:
        raise _Missing(_NOT_SERVED)
    view = dataclasses.asdict(said.cache)
    log = {
        'state': view.pop('log'),
        'reason': view.pop('log_reason'),
        'size': view.pop('log_size'),
        'used_bytes': view.pop('log_used'),
    }
    return _rated(view) | {
        'binding_id': owner_id,
        'since': since,
        'classes': [_rated(_row(each)) for each in said.cache.classes],
        'shares': [_rated(vars(each)) for each in said.cache.shares],
        'log': None if log['state'] == box.LogState.NONE else log,
    }


def _row(row: box.ClassTraffic | box.ClassUse) -> View:
    view = dataclasses.asdict(row)
    return {'class': view.pop('io_class'), **view}


def _rated(use: View) -> View:
    reads = use['hits'] + use['misses']
    return use | {'hit_rate': round(use['hits'] / reads, 6) if reads else None}


def _lifetime(span: box.Lifetime) -> View:
    view = dataclasses.asdict(span)
    return {
        'from_seconds': view.pop('from_ms') / 1000,
        'to_seconds': view.pop('to_ms') / 1000,
        **view,
    }
