"""A replicated or dispersed volume's members, and the orders about them."""

import webob

from storm import db
from storm import model
from storm.api import currency
from storm.api import microversion
from storm.api import overlaps
from storm.api import request
from storm.api import views
from storm.api import wanted
from storm.api.handlers import dispersal as stores
from storm.model import dispersal
from storm.model import errors
from storm.model import pipeline
from storm.model import replication
from storm.policies import replication as rules


def show(req: request.Request, binding_id: str) -> webob.Response:
    with req.database.read() as tx:
        req.fetch(tx, db.bindings, binding_id, rules.SHOW)
        return request.ok(replication=describe(tx, binding_id))


def rebuild(
    req: request.Request, binding_id: str, member_id: str
) -> webob.Response:
    with req.database.write() as tx:
        binding, replicas = _lock(req, tx, binding_id, rules.REBUILD)
        member = _member(tx, binding, member_id)
        if replicas:
            members = currency.members(tx, binding_id)
            replication.check_rebuild(replicas, members, member)
        else:
            dispersal.check_rebuild(member)
            db.members.update(tx, member_id, unwanted=False, failed_at=None)
        if not member.rebuild_id:
            db.members.update(tx, member_id, rebuild_id=model.new_id())
        _order(tx, binding)
        view = _team(tx, binding)
    return _accepted(req, binding, **view)


def replace(
    req: request.Request, binding_id: str, member_id: str
) -> webob.Response:
    with req.database.write() as tx:
        binding, replicas = _lock(req, tx, binding_id, rules.REPLACE)
        member = _member(tx, binding, member_id)
        if replicas:
            replication.check_replace(replicas, member)
        else:
            dispersal.check_replace(member)
        db.members.update(tx, member_id, unwanted=True)
        _order(tx, binding)
        view = _team(tx, binding)
    return _accepted(req, binding, **view)


def choose(
    req: request.Request, binding_id: str, member_id: str
) -> webob.Response:
    """A volume that is leaving may need this too, to be erased."""
    with req.database.write() as tx:
        binding = wanted.lock(req, tx, db.bindings, binding_id, rules.CHOOSE)
        replicas = _replicas(tx, binding)
        member = _member(tx, binding, member_id)
        members = currency.members(tx, binding_id)
        force = req.query.get('force') == 'true'
        choice = replication.choose(replicas, members, member, force=force)
        if replicas.choice != member_id:
            db.replica_sets.update(tx, binding_id, **choice)
            db.events.note(
                tx,
                binding,
                'storm',
                'choice-ordered',
                copy=member.volume_id,
                user=req.context.user_id,
            )
        _order(tx, binding)
        view = describe(tx, binding_id)
    return _accepted(req, binding, replication=view)


def verify(req: request.Request, binding_id: str) -> webob.Response:
    """Begin a verification, or join the one that is under way."""
    with req.database.write() as tx:
        binding, replicas = _lock(req, tx, binding_id, rules.VERIFY)
        if replicas:
            replication.check_running(replicas)
        latest = db.verifications.find(tx, binding_id=binding_id)
        ended = model.VerifyState.DONE, model.VerifyState.FAILED
        if latest is None or latest.state in ended:
            latest = model.Verification(
                project_id=binding.project_id,
                chain_id=binding.chain_id,
                binding_id=binding_id,
                lost_blocks=None if replicas else 0,
            )
            db.verifications.delete_all(tx, binding_id=binding_id)
            db.verifications.add(tx, latest)
            _order(tx, binding)
    view = views.verification(req, latest)
    return _accepted(req, binding, verification=view)


def verification(req: request.Request, binding_id: str) -> webob.Response:
    with req.database.read() as tx:
        req.fetch(tx, db.bindings, binding_id, rules.VERIFICATION)
        latest = db.verifications.find(tx, binding_id=binding_id)
    return request.ok(verification=latest and views.verification(req, latest))


def describe(tx: db.Transaction, binding_id: str) -> views.View | None:
    replicas = db.replica_sets.find(tx, id=binding_id)
    if replicas is None:
        return None
    return views.replica_set(replicas, currency.members(tx, binding_id))


def _lock(
    req: request.Request, tx: db.Transaction, binding_id: str, rule: str
) -> tuple[model.Binding, model.ReplicaSet | None]:
    """Give a binding that has members. A dispersed one has no replica set."""
    binding = wanted.lock(req, tx, db.bindings, binding_id, rule)
    wanted.refuse_if_deleting(binding, 'binding')
    if not (req.version >= microversion.V1_6 and _disperses(tx, binding)):
        return binding, _replicas(tx, binding)
    dispersal.check_running(binding.store)
    return binding, None


def _disperses(tx: db.Transaction, binding: model.Binding) -> bool:
    return stores.service_of(tx, binding) is not None and not binding.is_clone


def _team(tx: db.Transaction, binding: model.Binding) -> views.View:
    if members := stores.describe(tx, binding):
        return {'dispersal': members}
    return {'replication': describe(tx, binding.id)}


def _replicas(tx: db.Transaction, binding: model.Binding) -> model.ReplicaSet:
    overlaps.refuse_if_reopening(binding)
    if replicas := db.replica_sets.find(tx, id=binding.id):
        return replicas
    if binding.is_clone:
        raise errors.Invalid(
            f'{overlaps.named(binding)} is a clone, and has no members of its '
            f'own; those of its store belong to binding {binding.first_id}'
        )
    chain = db.chains.get(tx, binding.chain_id)
    types = db.plugins.catalogue(tx, chain.project_id)
    if pipeline.replicate(chain.services, types):
        raise errors.NotReady(f'{overlaps.named(binding)} has no copies yet')
    nor = '' if pipeline.disperse(chain.services, types) else ' or disperse'
    raise errors.Invalid(
        f'chain {chain.name!r} does not replicate{nor}, so '
        f'{overlaps.named(binding)} has no copies'
    )


def _member(
    tx: db.Transaction, binding: model.Binding, member_id: str
) -> model.Member:
    member = db.members.find(tx, id=member_id, binding_id=binding.id)
    if member is None:
        raise db.members.missing(member_id)
    return member


def _order(tx: db.Transaction, binding: model.Binding) -> None:
    db.bindings.bump(tx, binding.id)
    db.chains.bump(tx, binding.chain_id)


def _accepted(
    req: request.Request, binding: model.Binding, **document: object
) -> webob.Response:
    req.backend.conductor.wake(binding.chain_id)
    return request.accepted(**document)
