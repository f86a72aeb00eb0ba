"""What the last box says of a binding's members, replicated or dispersed."""

import dataclasses

from storm import model
from storm.conductor.world import World
from storm.conductor.world import derived
from storm.model import Authority
from storm.model import MemberState
from storm.model import replication
from storm.rpc import box

#: So begins the reason of a partial copy that may hold the only good files.
_KEPT = 'kept: '

_Entry = box.CopyStatus | box.WitnessStatus | box.MemberStatus

_STATES = {
    box.CopyState.IN_SYNC: MemberState.IN_SYNC,
    box.CopyState.REBUILDING: MemberState.REBUILDING,
    box.CopyState.FAILED: MemberState.FAILED,
    box.WitnessState.VOTING: MemberState.IN_SYNC,
    box.WitnessState.JOINING: MemberState.REBUILDING,
}


def held(world: World, binding: model.Binding) -> box.VolumeStatus | None:
    """Return what the last box says of a volume, under whichever orders."""
    return world.line[-1].held(binding) if world.line else None


def report(
    world: World, binding: model.Binding
) -> box.ReplicationStatus | box.DispersalStatus | None:
    status = held(world, binding)
    return (status.replication or status.dispersal) if status else None


def working(world: World, binding: model.Binding) -> bool:
    """Tell whether a relay has enough of the members to write."""
    heard = report(world, binding)
    return heard is not None and heard.health is not box.Health.STALLED


def members(world: World, binding: model.Binding) -> list[model.Member]:
    """List a binding's members, with what its box says of them just now."""
    return _members(world).get(binding.id, [])


def original(world: World, binding: model.Binding) -> model.Member:
    return replication.original(members(world, binding))


def last_word_stands(world: World, binding: model.Binding) -> bool:
    """Tell whether a relay is merely starting, so that nothing is written."""
    status = held(world, binding)
    return (
        status is not None
        and status.state is box.State.PENDING
        and not (status.crashing or status.doubt)
        and world.conversion_of(binding) is None
    )


def precious(member: model.Member) -> bool:
    """Tell whether only the tenant may have a failed copy deleted."""
    kept = (member.status_reason or '').startswith(_KEPT)
    return kept and not member.unwanted


def holds_up_rescan(binding: model.Binding, member: model.Member) -> bool:
    """Tell whether a copy that a relay writes may have yet to grow."""
    out = member.lost or member.state is MemberState.FAILED
    written = member.is_further and member.serving and not out
    return written and member.grown < binding.rescans


@derived
def _members(world: World) -> dict[str, list[model.Member]]:
    return {
        binding.id: [
            _as_heard(world, binding, each)
            for each in world.members_of(binding)
        ]
        for binding in world.recorded.bindings
        if world.team_of(binding)
    }


def _as_heard(
    world: World, binding: model.Binding, member: model.Member
) -> model.Member:
    replicas = world.replicas_of(binding)
    unreplicated = replicas and replicas.authority is Authority.ORIGINAL
    if unreplicated or not (member.serving and member.volume_id):
        return member
    said = _entry(world, binding, member.volume_id)
    if said and member.stage is model.Stage.RETIRING and precious(member):
        return member
    if said and said.state in _STATES:
        return _with_report(world, member, said)
    if objection := _objection(world, binding, member):
        return dataclasses.replace(
            member, state=MemberState.UNKNOWN, status_reason=objection
        )
    starting = last_word_stands(world, binding)
    if starting or member.state is MemberState.UNKNOWN:
        return member
    # Whoever has to choose a copy will want to know.
    reason = f'it was {member.state} when a relay last reported'
    return dataclasses.replace(
        member,
        state=MemberState.UNKNOWN,
        status_reason=member.status_reason if precious(member) else reason,
    )


def _entry(world: World, binding: model.Binding, name: str) -> _Entry | None:
    heard = report(world, binding)
    if isinstance(heard, box.DispersalStatus):
        return heard.member(name)
    return (heard.copy(name) or heard.witness(name)) if heard else None


def _objection(
    world: World, binding: model.Binding, member: model.Member
) -> str | None:
    """Give what a relay that will not open the volume says of a copy."""
    status = held(world, binding)
    if not (status and status.doubt is box.Doubt.UNPROVEN):
        return None
    _, named, rest = (status.reason or '').partition(f' {member.volume_id}: ')
    if not (named and member.is_copy) or precious(member):
        return None
    return f'the relay refuses it: {rest.partition(";")[0]}'


def _with_report(
    world: World, member: model.Member, said: _Entry
) -> model.Member:
    state = _STATES[said.state]
    synced_at, failed_at = member.synced_at, member.failed_at
    if state is MemberState.FAILED:
        failed_at = failed_at or world.now
    elif state is MemberState.IN_SYNC and member.state is not state:
        synced_at, failed_at = world.now, None
    elif state is MemberState.REBUILDING and member.is_copy:
        # However little it has missed, it now mixes old data with new.
        synced_at = None
    member = dataclasses.replace(
        member,
        state=state,
        status_reason=said.reason,
        synced_at=synced_at,
        failed_at=failed_at,
        on_loan=member.on_loan and state is MemberState.FAILED,
    )
    if not isinstance(said, box.CopyStatus):
        return member
    return dataclasses.replace(
        member,
        partial=said.partial,
        bytes_left=said.bytes_left,
        bytes_total=said.bytes_total,
    )
