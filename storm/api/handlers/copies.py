"""/v1/copies: Cinder is about to write one volume's raw data to another."""

import webob

from storm.api import faults
from storm.api import inheritance
from storm.api import request
from storm.api import undertaking
from storm.api import validation
from storm.api import views
from storm.policies import volume as rules


def create(req: request.Request) -> webob.Response:
    req.authorize(rules.COPY)
    body = req.body()
    with faults.about('copy', 'taken_at'):
        body['taken_at'] = validation.moment(body.get('taken_at'))
    copy = inheritance.Copy(**body)
    with req.database.rehearse() as tx:
        trial = inheritance.record(req, tx, copy, undertaking.TO_BE_MADE)
    with undertaking.Undertaking(req, copy.project_id) as work:
        own_key = None
        if trial and trial.other_key_ref == undertaking.TO_BE_MADE:
            own_key = inheritance.make_key(work, copy)
        with work.write() as tx:
            binding = inheritance.record(req, tx, copy, own_key)
            inheritance.keep_if_unused(tx, copy, binding, own_key)
    if binding:
        req.backend.conductor.wake(binding.chain_id)
    return request.accepted(
        copy={'binding': binding and views.binding(req, binding)}
    )
