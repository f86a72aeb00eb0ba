"""/v1/bindings/{id}/statistics: a volume's recent I/O, as its box saw it."""

import datetime
import math

import webob

from storm import db
from storm import model
from storm.api import request
from storm.api import turnstile
from storm.api import validation
from storm.api import views
from storm.policies import binding as rules
from storm.rpc import box

#: Longer than a call to a box can take.
_MARGIN_SECONDS = 60
_TOO_OLD = (
    "the middle-box's image is too old to keep any; ask the operator to "
    'replace the box'
)

readers = turnstile.Turnstile('statistics', per_project=4, in_all=16)


def show(req: request.Request, binding_id: str) -> webob.Response:
    with req.database.read() as tx:
        binding = req.fetch(tx, db.bindings, binding_id, rules.STATISTICS)
        chain = db.chains.get(tx, binding.chain_id)
        line = db.middleboxes.list(tx, chain_id=chain.id, standby=False)
    since = validation.moment(req.query.get('since'))
    # What the first box sees is what the guest gets of the whole chain.
    first = min(line, key=lambda each: each.position, default=None)
    if chain.mode is model.Mode.FORWARD:
        return _none(binding, 'a forward chain has no relay to measure with')
    if first is None or first.compute_id is None:
        return _none(binding, 'the chain has no middle-box yet')
    reach = min(_age(since) + _MARGIN_SECONDS, box.HISTORY_SECONDS)
    with readers.admit(binding.project_id):
        samples = req.backend.conductor.get_samples(
            first.id, binding.id, int(reach)
        )
    if samples is None:
        return _none(binding, _TOO_OLD)
    # A sample's time wavers with the delay of each call. With half a sample
    # of leeway, a caller who follows them gets each just once.
    oldest_ms = 1000 * (_age(since) - box.SAMPLE_SECONDS / 2)
    fresh = [each for each in samples if each.age_ms < oldest_ms]
    return request.ok(statistics=views.statistics(binding, fresh))


def _age(moment: datetime.datetime | None) -> float:
    if moment is None:
        return math.inf
    return max((model.now() - moment).total_seconds(), 0)


def _none(binding: model.Binding, reason: str) -> webob.Response:
    return request.ok(statistics=views.statistics(binding, [], reason))
