"""The volumes of a binding's members: made, reached, grown and let go.

Which members there should be is for ``copies`` and ``dispersal`` to say.
"""

from collections.abc import Iterator

from storm import model
from storm.conductor import steps
from storm.conductor.wanted import copies
from storm.conductor.wanted import orders
from storm.conductor.wanted import paths
from storm.conductor.wanted import rollcall
from storm.conductor.world import World
from storm.model import Role
from storm.model import Stage


def look_for(world: World) -> Iterator[steps.Step]:
    """With its box gone, nothing else shows that a volume was replicated."""
    unknown = tuple(
        binding.id
        for binding in world.recorded.bindings
        if binding.size is not None
        and not binding.is_clone
        and binding.id not in world.cleared | world.counted
        and not copies.uncounted(world, binding)
    )
    if (
        unknown
        and world.line
        and world.line[-1].status
        and not world.passthrough
    ):
        yield steps.LookForMembers(world.chain.id, unknown)


def plan(world: World, binding: model.Binding) -> Iterator[steps.Step]:
    """List what the box's next orders depend on."""
    if copies.uncounted(world, binding):
        yield steps.CountMembers(binding.id)
        return
    for member in _own(world, binding):
        if member.serving and not (member.connection or member.lost):
            yield steps.ConnectMember(member.id)
        elif rollcall.holds_up_rescan(binding, member):
            yield steps.GrowMember(member.id, binding.rescans)


def follow_up(world: World, binding: model.Binding) -> Iterator[steps.Step]:
    """List what may be slow, and must not keep a relay waiting."""
    if not world.team_of(binding) or copies.uncounted(world, binding):
        return
    yield from _make(world, binding)
    for member in _own(world, binding):
        if member.stage in (Stage.LEAVING, Stage.ASIDE):
            if paths.closed(world, member):
                yield steps.DropMember(member.id)
        elif _may_be_small(binding, member):
            yield steps.GrowMember(member.id, binding.rescans)
    for member in rollcall.members(world, binding):
        if _is_away(world, binding, member):
            yield steps.ConnectMember(member.id)
    if binding.id not in world.checked:
        yield steps.CheckMembers(binding.id)


def _own(world: World, binding: model.Binding) -> list[model.Member]:
    members = rollcall.members(world, binding)
    return [each for each in members if each.role is not Role.ORIGINAL]


def _make(world: World, binding: model.Binding) -> Iterator[steps.Step]:
    """A member's place depends on those before it, so copies take turns."""
    new = [
        each
        for each in _own(world, binding)
        if each.stage is Stage.NEW and not each.lost
    ]
    unplaced = [e.id for e in new if e.is_copy and e.volume_id is None]
    for member in new:
        if member.on_loan and not member.backend:
            yield steps.ReclaimMember(member.id)
        elif member.volume_id and not member.connection:
            yield steps.ConnectMember(member.id)
        elif member.volume_id is None and member.beside not in unplaced:
            if member.id not in unplaced[1:]:
                yield steps.MakeMember(member.id)


def _may_be_small(binding: model.Binding, member: model.Member) -> bool:
    if rollcall.holds_up_rescan(binding, member):
        return False
    made = member.serving or (member.stage is Stage.NEW and member.connection)
    behind = member.grown < binding.rescans
    return member.is_copy and bool(made) and behind and not member.lost


def _is_away(
    world: World, binding: model.Binding, member: model.Member
) -> bool:
    """Tell whether a member's export may have moved or been lost."""
    if member.lost or not member.serving or not binding.connection:
        return False
    failed = member.state is model.MemberState.FAILED
    unreachable = orders.unreachable(orders.from_copies(world, binding))
    return failed or (unreachable and member.role is not Role.ORIGINAL)
