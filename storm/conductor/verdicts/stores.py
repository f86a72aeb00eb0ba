"""What a volume's store, and its members, add to its status."""

from collections.abc import Mapping
import dataclasses

from storm import model
from storm.conductor.verdicts import copies
from storm.conductor.verdicts import reports
from storm.conductor.verdicts.verdict import Standing
from storm.conductor.verdicts.verdict import Verdict
from storm.conductor.wanted import dispersal
from storm.conductor.wanted import rollcall
from storm.conductor.wanted import tasks
from storm.conductor.world import World
from storm.model import OperatingStatus
from storm.model import Stage
from storm.model import StoreHealth
from storm.model import dispersal as rules
from storm.model import pipeline
from storm.rpc import box

_SILENT = 'no relay reports on it'


def of_assembly(
    world: World, binding: model.Binding, setbacks: Mapping[str, Verdict]
) -> Verdict | None:
    """Say what keeps a volume from having the members to start with."""
    waiting = not (binding.opened or binding.deleting) and binding.connection
    if not waiting or dispersal.assembled(world, binding):
        return None
    doing = (
        'taking back its members' if binding.adopt else 'making its members'
    )
    setback = copies.hindrance(world, binding, setbacks)
    return setback or Verdict(Standing.WAITING, doing)


def of_members(
    world: World, binding: model.Binding, setbacks: Mapping[str, Verdict]
) -> Verdict | None:
    """Say what is amiss with the members of a volume that is served.

    It is READY if that is the work of a fault, and not a change under way.
    """
    service = dispersal.service(world, binding)
    served = tasks.task(world, binding) is box.Task.SERVE
    if not (service and served and world.dispersal_of(binding)):
        return None
    setback = copies.hindrance(world, binding, setbacks)
    failing = setback is not None and setback.standing is Standing.FAILING
    if fault := _fault(world, binding):
        cause = f'{fault}; {setback.reason}' if setback and failing else fault
        return Verdict(Standing.READY, cause)
    if failing:
        return setback
    width = rules.width(service)
    # While a change is pending, that number is no longer the tenant's.
    changing = world.chain.outgoing_services is not None
    if dispersal.overfull(world, binding) and not changing:
        cause = (
            f'volume {binding.volume_name or binding.volume_id!r} keeps its '
            f'members, for {width} would be too full; discard data, delete '
            'snapshots or extend the volume'
        )
        return Verdict(Standing.FAILED, cause)
    members = [e for e in rollcall.members(world, binding) if e.serving]
    if any(each.stage is Stage.RETIRING for each in members):
        return Verdict(Standing.WORKING, 'emptying a member that is to leave')
    if len(members) != width:
        cause = f'going from {len(members)} members to {width}'
        return Verdict(Standing.WAITING, cause)
    return None


def with_store(
    world: World, binding: model.Binding, verdict: Verdict
) -> Verdict:
    """Add the store's figures, and its trouble if the volume is served."""
    store = _store(world, _owner(world, binding))
    verdict = verdict.with_facts(store=store)
    ailing = StoreHealth.DEGRADED, StoreHealth.STALLED
    online = verdict.facts.get('operating_status') is OperatingStatus.ONLINE
    if not (store and store.health in ailing and online):
        return verdict
    return dataclasses.replace(
        verdict, reason=verdict.reason or store.reason
    ).with_facts(operating_status=OperatingStatus.DEGRADED)


def _owner(world: World, binding: model.Binding) -> model.Binding:
    """A clone shares the store of its first volume."""
    bindings = world.recorded.bindings
    owners = (e for e in bindings if e.id == binding.store_binding_id)
    return next(owners, binding)


def _store(world: World, binding: model.Binding) -> model.Store | None:
    services = pipeline.stores(world.chain.running_services, world.types)
    if not services:
        return None
    store = binding.store or model.Store(
        services=tuple(each.name for each in services)
    )
    if service := dispersal.service(world, binding):
        sharing = rules.sharing(service, world.members_of(binding))
        store = dataclasses.replace(store, shared_backend=sharing)
    status = tasks.keeper(world).held(binding) if world.line else None
    if status and status.store:
        return _with_report(world, binding, store, status.store)
    starting = status and status.state is box.State.PENDING
    troubled = world.conversion_of(binding) or (status and status.crashing)
    if starting and not troubled:
        return store
    return dataclasses.replace(
        store, health=StoreHealth.UNKNOWN, reason=_SILENT
    )


def _with_report(
    world: World,
    binding: model.Binding,
    store: model.Store,
    said: box.StoreStatus,
) -> model.Store:
    health, reason = StoreHealth(said.health), said.reason
    if health is not StoreHealth.STALLED and not said.full:
        if world.dispersal_of(binding) and (fault := _fault(world, binding)):
            health, reason = StoreHealth.DEGRADED, fault
    saves = any(not world.types[name].disperses for name in store.services)
    return dataclasses.replace(
        store,
        health=health,
        reason=reason,
        bytes_capacity=said.bytes_capacity,
        bytes_used=said.bytes_used,
        bytes_mapped=said.bytes_mapped,
        bytes_saved=said.bytes_saved if saves else None,
    )


def _fault(world: World, binding: model.Binding) -> str | None:
    """Name the first member that the store has, and that is not well."""
    return reports.ailment(
        each
        for each in rollcall.members(world, binding)
        if each.serving
        and (each.lost or each.state is not model.MemberState.UNKNOWN)
    )
