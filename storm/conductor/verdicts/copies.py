"""What a binding's copies add to its status, and to its chain's."""

from collections.abc import Mapping
import dataclasses

from storm import model
from storm.conductor.verdicts import reports
from storm.conductor.verdicts.verdict import Standing
from storm.conductor.verdicts.verdict import Verdict
from storm.conductor.wanted import copies
from storm.conductor.wanted import logs
from storm.conductor.wanted import orders
from storm.conductor.wanted import rollcall
from storm.conductor.wanted import roster
from storm.conductor.wanted import tasks
from storm.conductor.world import World
from storm.model import Authority
from storm.model import Health
from storm.model import OperatingStatus
from storm.model import ProvisioningStatus
from storm.model import Stage
from storm.model import replication

_NOT_YET_ACTIVE = ProvisioningStatus.CREATING, ProvisioningStatus.ERROR
_CHOOSE = (
    'If that cannot be mended, see "openstack storm binding copy list" and '
    'declare a copy current with "openstack storm binding choose"'
)
_DECIDE = (
    'Remove the volume with --keep-data, to keep its copies as volumes, or '
    'with --destroy-data'
)


def if_stopped(
    world: World,
    binding: model.Binding,
    verdict: Verdict,
    setback: Verdict | None,
) -> Verdict:
    """Say why, if its copies keep a volume from being served or let go."""
    replicas = world.replicas_of(binding)
    if replicas is None or replicas.authority is Authority.ORIGINAL:
        return verdict
    if tasks.must_erase(world, binding) or replicas.choice:
        return verdict
    health, reason = reports.health(world, binding, replicas)
    advice = _DECIDE if binding.deleting else _CHOOSE
    if health is Health.UNPROVEN:
        final = replicas.authority is Authority.NOTHING
        if final and not binding.deleting and not binding.connection:
            return verdict
        standing = Standing.FAILED if final else Standing.FAILING
        return Verdict(standing, f'{reason}. {advice}').with_facts(
            operating_status=OperatingStatus.OFFLINE
        )
    if copies.handing_back(world, binding):
        cause = setback or _handing_back(world, binding, replicas)
        return cause.with_facts(**verdict.facts) if cause else verdict
    if health is Health.STALLED:
        return dataclasses.replace(verdict, reason=f'{reason}. {advice}')
    return verdict


def _handing_back(
    world: World, binding: model.Binding, replicas: model.ReplicaSet
) -> Verdict | None:
    outcome = orders.from_copies(world, binding)
    if outcome and orders.unreachable(outcome):
        cause = f'cannot show that its original is current: {outcome.reason}'
        return Verdict(Standing.FAILING, f'{cause}. {_DECIDE}')
    if not (outcome and outcome.replication):
        return None
    stale = replication.why_stale(replicas, rollcall.members(world, binding))
    if stale is None:
        return Verdict(Standing.WAITING, 'waiting to give up its copies')
    if rollcall.original(world, binding).state is model.MemberState.REBUILDING:
        return Verdict(Standing.WAITING, stale)
    return Verdict(Standing.FAILING, f'{stale}. {_DECIDE}')


def of_copies(
    world: World, binding: model.Binding, setbacks: Mapping[str, Verdict]
) -> Verdict | None:
    """Say what is amiss with the copies of a volume that stays.

    It is READY if that is the work of a fault, and not a change under way.
    """
    replicas = world.replicas_of(binding)
    service = copies.service(world, binding)
    staying = binding.opened and not binding.deleting
    if not (staying and (replicas or service)):
        return None
    if replicas is None and world.conversion_of(binding):
        return None
    setback = hindrance(world, binding, setbacks)
    if replicas is None or replicas.authority is Authority.ORIGINAL:
        doing = 'making its copies' if service else 'deleting its copies'
        return setback or Verdict(Standing.WAITING, doing)
    if service != replicas.service:
        return _change(world, binding, replicas)
    health, reason = reports.health(world, binding, replicas)
    if setback and setback.standing is Standing.FAILING:
        reason = f'{reason}; {setback.reason}' if reason else setback.reason
    elif health is Health.HEALTHY:
        return None
    return Verdict(Standing.READY, reason)


def hindrance(
    world: World, binding: model.Binding, setbacks: Mapping[str, Verdict]
) -> Verdict | None:
    """Tell what keeps a member from being made, or from growing."""
    for member in world.members_of(binding):
        new = member.stage is Stage.NEW
        small = rollcall.holds_up_rescan(binding, member)
        setback = setbacks.get(member.id)
        if setback and setback.standing is Standing.FAILING and (new or small):
            doing = f'make a {member.role}' if new else f'grow {member.label}'
            if new and member.on_loan:
                doing = f'take back {member.label}'
            cause = f'cannot {doing}: {setback.reason}'
            return Verdict(Standing.FAILING, cause)
    failed = [
        e for e in roster.staying(world, binding) if e.stage is Stage.NEW
    ]
    if failed and failed[-1].lost:
        cause = f'cannot use {failed[-1].label}: {failed[-1].status_reason}'
        return Verdict(Standing.FAILING, cause)
    return setbacks.get(binding.id)


def _change(
    world: World, binding: model.Binding, replicas: model.ReplicaSet
) -> Verdict:
    """Judge a change that waits for the original to be current."""
    members = rollcall.members(world, binding)
    if stale := replication.why_stale(replicas, members):
        cause = f'the volume keeps its copies as they are, for {stale}'
        failed = rollcall.original(world, binding).state is (
            model.MemberState.FAILED
        )
        return Verdict(Standing.FAILING if failed else Standing.WAITING, cause)
    return Verdict(Standing.WAITING, 'waiting to give up its copies')


def with_trouble(
    world: World, binding: model.Binding, verdict: Verdict, trouble: Verdict
) -> Verdict:
    """Add to the verdict on a volume, if that is served.

    Only a new binding waits for its copies or its log. Any other can still
    be attached.
    """
    if verdict.standing is not Standing.READY:
        return verdict
    facts = dict(verdict.facts)
    if facts.get('operating_status') is OperatingStatus.ONLINE:
        facts['operating_status'] = OperatingStatus.DEGRADED
    reason = verdict.reason or trouble.reason
    uncopied = copies.service(world, binding) and not copies.by_records(
        world, binding
    )
    lacking = uncopied or logs.wanted(world, binding)
    waits = lacking and binding.provisioning_status in _NOT_YET_ACTIVE
    standing = trouble.standing if waits else Standing.READY
    return dataclasses.replace(
        verdict, standing=standing, reason=reason, facts=facts
    )
