"""A dispersed volume's members."""

import webob

from storm import db
from storm import model
from storm.api import currency
from storm.api import request
from storm.api import views
from storm.model import pipeline
from storm.policies import replication as rules


def show(req: request.Request, binding_id: str) -> webob.Response:
    with req.database.read() as tx:
        binding = req.fetch(tx, db.bindings, binding_id, rules.DISPERSAL)
        return request.ok(dispersal=describe(tx, binding))


def describe(tx: db.Transaction, binding: model.Binding) -> views.View | None:
    record = db.dispersals.find(tx, id=binding.id)
    if not (record and (service := service_of(tx, binding))):
        return None
    members = currency.members(tx, binding.id)
    return views.dispersed(record, binding.store, service, members)


def service_of(
    tx: db.Transaction, binding: model.Binding
) -> model.Service | None:
    chain = db.chains.get(tx, binding.chain_id)
    types = db.plugins.catalogue(tx, chain.project_id)
    return pipeline.disperse(chain.services, types)
