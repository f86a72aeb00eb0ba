"""How a binding's copies stand, and what its relay is to do about them.

A binding's replica set, not its chain, says whether a relay runs
``replicate``. So each binding takes the service up when its members are made,
and gives it up when its relay has shown that the original is the only copy.
It runs in the last box, whichever that is.
"""

import dataclasses

from storm import model
from storm.conductor.world import World
from storm.conductor.world import derived
from storm.model import Authority
from storm.model import MemberState
from storm.model import pipeline
from storm.model import replication
from storm.rpc import box

#: The first revision of the box agent that replicates.
REVISION = 5
#: So begins the reason of a partial copy that may hold the only good files.
_KEPT = 'kept: '

_STATES = {
    box.CopyState.IN_SYNC: MemberState.IN_SYNC,
    box.CopyState.REBUILDING: MemberState.REBUILDING,
    box.CopyState.FAILED: MemberState.FAILED,
    box.WitnessState.VOTING: MemberState.IN_SYNC,
    box.WitnessState.JOINING: MemberState.REBUILDING,
}


def service(world: World, binding: model.Binding) -> model.Service | None:
    """Return the ``replicate`` that a binding should have, if any."""
    formatted = binding.format_state is model.FormatState.FORMATTED
    if binding.deleting or binding.reopening or not formatted:
        return None
    return pipeline.replicate(world.chain.running_services, world.types)


def authority(world: World, binding: model.Binding) -> Authority:
    replicas = world.replicas_of(binding)
    return replicas.authority if replicas else Authority.ORIGINAL


def held(world: World, binding: model.Binding) -> box.VolumeStatus | None:
    """Return what the last box says of a volume, under whichever orders."""
    return world.line[-1].held(binding) if world.line else None


def report(
    world: World, binding: model.Binding
) -> box.ReplicationStatus | None:
    status = held(world, binding)
    return status.replication if status else None


def proven(world: World, binding: model.Binding) -> bool:
    """Tell whether a relay serves from copies that it knows to be current."""
    heard = report(world, binding)
    return heard is not None and heard.health is not box.Health.STALLED


def contradicted(world: World, binding: model.Binding) -> bool:
    """Tell whether a box replicates a volume that the database says not to."""
    status = held(world, binding)
    replicating = status is not None and (status.replication or status.doubt)
    return bool(replicating) and not by_records(world, binding)


def serves_alone(world: World, binding: model.Binding) -> bool:
    """Tell whether a relay serves the original, and knows of no copies."""
    status = held(world, binding)
    relayed = box.State.SERVING, box.State.STALLED
    return bool(status and status.state in relayed and not status.replication)


def by_records(world: World, binding: model.Binding) -> bool:
    return authority(world, binding) is Authority.RECORDS


def uncounted(world: World, binding: model.Binding) -> bool:
    """Tell whether a binding may have members that the database knows not."""
    if binding.id in world.counted:
        return False
    return bool(
        world.replicas_of(binding)
        or pipeline.replicate(world.chain.running_services, world.types)
        or contradicted(world, binding)
    )


def choice_is_moot(world: World, binding: model.Binding) -> bool:
    """Tell whether an ordered choice has been overtaken by events."""
    if authority(world, binding) is Authority.ORIGINAL:
        return service(world, binding) is None
    given_up = binding.disposition in (
        model.Disposition.DESTROY,
        model.Disposition.ABANDON,
    )
    return given_up or proven(world, binding)


def choosing(world: World, binding: model.Binding) -> bool:
    replicas = world.replicas_of(binding)
    return (
        bool(replicas and replicas.choice)
        and not uncounted(world, binding)
        and not choice_is_moot(world, binding)
    )


def suspended(world: World, binding: model.Binding) -> bool:
    """Tell whether nothing may be served until a copy has been chosen."""
    replicas = world.replicas_of(binding)
    if replicas is None or replicas.authority is Authority.ORIGINAL:
        return False
    awaited = replicas.choice and not choice_is_moot(world, binding)
    return bool(awaited) or replicas.authority is Authority.NOTHING


def handing_back(world: World, binding: model.Binding) -> bool:
    """Tell whether a relay must run on, to show that the original is current.

    That is due before the original leaves, or Cinder writes it.
    """
    erasing = binding.disposition is model.Disposition.DESTROY
    return (
        (binding.deleting or binding.reopening)
        and not erasing
        and by_records(world, binding)
        and not suspended(world, binding)
    )


def precious(member: model.Member) -> bool:
    """Tell whether only the tenant may have a failed copy deleted."""
    kept = (member.status_reason or '').startswith(_KEPT)
    return kept and not member.unwanted


def holds_up_rescan(binding: model.Binding, member: model.Member) -> bool:
    """Tell whether a copy that a relay writes may have yet to grow."""
    out = member.lost or member.state is MemberState.FAILED
    written = member.role is model.Role.COPY and member.serving and not out
    return written and member.grown < binding.rescans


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


def retired(heard: box.ReplicationStatus) -> set[str]:
    """Give the names that have left the records for good."""
    return {
        *(c.name for c in heard.copies if c.state is box.CopyState.RETIRED),
        *(
            each.name
            for each in heard.witnesses
            if each.state is box.WitnessState.RETIRED
        ),
    }


@derived
def _members(world: World) -> dict[str, list[model.Member]]:
    return {
        binding.id: [
            _as_heard(world, binding, each)
            for each in world.members_of(binding)
        ]
        for binding in world.recorded.bindings
        if world.replicas_of(binding)
    }


def _as_heard(
    world: World, binding: model.Binding, member: model.Member
) -> model.Member:
    unreplicated = authority(world, binding) is Authority.ORIGINAL
    if unreplicated or not (member.serving and member.volume_id):
        return member
    heard, name = report(world, binding), member.volume_id
    said = heard and (heard.copy(name) or heard.witness(name))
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
    world: World,
    member: model.Member,
    said: box.CopyStatus | box.WitnessStatus,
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
    )
    if isinstance(said, box.WitnessStatus):
        return member
    return dataclasses.replace(
        member,
        partial=said.partial,
        bytes_left=said.bytes_left,
        bytes_total=said.bytes_total,
    )
