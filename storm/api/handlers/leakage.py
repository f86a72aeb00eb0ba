"""/v1/bindings/{id}/leakage: what captured members would reveal."""

import webob

from storm import db
from storm import model
from storm.api import membership
from storm.api import overlaps
from storm.api import request
from storm.api import turnstile
from storm.api import views
from storm.model import errors
from storm.model import pipeline
from storm.policies import binding as rules

_askers = turnstile.Turnstile('measurements', per_project=1, in_all=4)


def measure(req: request.Request, binding_id: str) -> webob.Response:
    """The box keeps the measurement, and nothing is recorded here."""
    with req.database.read() as tx:
        binding = req.fetch(tx, db.bindings, binding_id, rules.LEAKAGE)
        leakage_id = req.body().get('id') or model.new_id()
        chain = db.chains.get(tx, binding.chain_id)
        middlebox = _dispersing_box(tx, chain, binding)
        # A box can tell only of the services that its own relay runs.
        encrypted = membership.encrypts(tx, chain)
    found = failure = None
    try:
        with _askers.admit(binding.project_id):
            found = req.backend.conductor.get_leakage(
                middlebox.id, binding.id, leakage_id
            )
        state = 'done' if found else 'running'
    except errors.Conflict as error:
        state, failure = 'failed', str(error)
    return request.ok(
        leakage={
            'id': leakage_id,
            'binding_id': binding.id,
            'state': state,
            'status_reason': failure,
            'result': found and views.leakage(found, encrypted),
        }
    )


def _dispersing_box(
    tx: db.Transaction, chain: model.Chain, binding: model.Binding
) -> model.Middlebox:
    types = db.plugins.catalogue(tx, chain.project_id)
    service = pipeline.disperse(chain.services, types)
    if service is None:
        raise errors.Invalid(
            f'chain {chain.name!r} does not disperse, so whoever takes '
            f'{overlaps.named(binding)} has all of its blocks'
        )
    top = pipeline.top_store(chain.services, types)
    if binding.is_clone and top != service:
        first = db.bindings.get(tx, binding.first_id)
        raise errors.Invalid(
            f'{overlaps.named(binding)} is a clone under dedup, and has no '
            f'blocks of its own; measure {overlaps.named(first)}'
        )
    overlaps.refuse_unless_opened(binding)
    for each in db.middleboxes.list(tx, chain_id=chain.id, standby=False):
        if any(runs.name == service.name for runs in each.services):
            return each
    raise errors.NotReady(f'chain {chain.name!r} has no middle-box yet')
