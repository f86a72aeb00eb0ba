"""What is stored of a binding's members, for the tenant to see."""

from collections.abc import Iterable, Mapping

from storm import model
from storm.conductor.verdicts.verdict import Report
from storm.conductor.verdicts.verdict import Standing
from storm.conductor.verdicts.verdict import Verdict
from storm.conductor.wanted import copies
from storm.conductor.wanted import dispersal
from storm.conductor.wanted import rollcall
from storm.conductor.wanted import roster
from storm.conductor.world import World
from storm.model import Health
from storm.model import MemberState
from storm.model import replication
from storm.rpc import box

_REPORTED = (
    'state',
    'status_reason',
    'partial',
    'bytes_left',
    'bytes_total',
    'synced_at',
    'failed_at',
    'on_loan',
)
_REWRITTEN = 'its original may have been written without its copies'
_REBUILD = (
    'a damaged copy serves reads until "openstack storm binding copy rebuild" '
    'overwrites it'
)


def of_parts(
    world: World, binding: model.Binding, setbacks: Mapping[str, Verdict]
) -> tuple[Report, ...]:
    parts: list[Report] = []
    if replicas := world.replicas_of(binding):
        state, reason = health(world, binding, replicas)
        parts.append((replicas, {'health': state, 'status_reason': reason}))
    elif not (record := world.dispersal_of(binding)):
        return ()
    elif said := dispersal.report(world, binding):
        parts.append((record, {'bytes_to_move': said.bytes_to_move}))
    stored, heard = world.members_of(binding), rollcall.members(world, binding)
    for old, new in zip(stored, heard, strict=True):
        parts.append((old, _of_member(new, setbacks.get(new.id))))
    if verification := world.verification_of(binding):
        parts.append((verification, _progress(world, binding, verification)))
    return tuple(parts)


def health(
    world: World, binding: model.Binding, replicas: model.ReplicaSet
) -> tuple[Health, str | None]:
    held, heard = rollcall.held(world, binding), copies.report(world, binding)
    if replicas.authority is model.Authority.ORIGINAL:
        return Health.UNREPLICATED, None
    if replicas.authority is model.Authority.NOTHING:
        return Health.UNPROVEN, _REWRITTEN
    if heard and heard.health is box.Health.STALLED:
        return Health.STALLED, heard.reason
    if heard:
        fault = _damage(world, binding) or _fault(world, binding, replicas)
        if fault or heard.health is not box.Health.HEALTHY:
            return Health.DEGRADED, fault or heard.reason
        return Health.HEALTHY, None
    if held and held.doubt:
        return Health.UNPROVEN, held.reason
    if not any(map(_can_testify, world.members_of(binding))):
        return (
            Health.UNPROVEN,
            'no witness is left to say which copy is current',
        )
    if replicas.choice or rollcall.last_word_stands(world, binding):
        return replicas.health, replicas.status_reason
    return Health.UNKNOWN, 'no relay reports on its copies'


def _can_testify(member: model.Member) -> bool:
    """No relay is started without such a witness, so none will report."""
    exported = member.connection is not None or not member.lost
    return not member.is_copy and member.serving and exported


def _damage(world: World, binding: model.Binding) -> str | None:
    """Name the copies that serve reads, though they were found to differ."""
    members = rollcall.members(world, binding)
    found = [
        f'{each.label}: {why}'
        for each in members
        if each.in_sync and (why := replication.difference(members, each))
    ]
    return '; '.join([*found, _REBUILD]) if found else None


def _fault(
    world: World, binding: model.Binding, replicas: model.ReplicaSet
) -> str | None:
    """Name the first member that is not as it should be, or a lack."""
    present = roster.staying(world, binding)
    active = [each for each in present if each.stage is model.Stage.ACTIVE]
    own = rollcall.original(world, binding)
    if fault := ailment((own, *active)):
        return fault
    count = sum(each.is_copy for each in active)
    if count < replicas.copies:
        return f'it has {count} of its {replicas.copies} copies'
    if len(active) - count < replicas.copies:
        return 'it lacks a witness'
    return None


def ailment(members: Iterable[model.Member]) -> str | None:
    """Name the first that is not in sync, and witnesses last."""
    for member in sorted(members, key=lambda each: not each.is_copy):
        if member.lost:
            return f'{member.label} is lost'
        if not member.in_sync:
            cause = f': {member.status_reason}' if member.status_reason else ''
            return f'{member.label} is {member.state}{cause}'
    return None


def _of_member(
    member: model.Member, setback: Verdict | None
) -> dict[str, object]:
    if member.stage is model.Stage.NEW and not member.lost:
        failing = setback is not None and setback.standing is Standing.FAILING
        return {
            'state': MemberState.FAILED if failing else MemberState.UNKNOWN,
            'status_reason': setback.reason if setback else None,
        }
    fields = {name: getattr(member, name) for name in _REPORTED}
    if member.lost and member.serving:
        fields['state'] = MemberState.FAILED
        fields['status_reason'] = 'its volume is gone, or beyond use'
    return fields


def _progress(
    world: World, binding: model.Binding, verification: model.Verification
) -> dict[str, object]:
    heard = rollcall.report(world, binding)
    run = heard.verification if heard else None
    if run is None or run.id != verification.id:
        return {}
    return {
        'state': model.VerifyState.RUNNING,
        'bytes_done': run.bytes_done,
        'bytes_total': run.bytes_total,
        'differences': run.differences,
    }
