"""Which members a binding lacks, and which it could do without.

This goes by reports, which may be late. That is safe, because a member that
is named here is only offered to the relay to retire.
"""

from collections.abc import Sequence
import datetime

from storm import model
from storm.conductor.wanted import rollcall
from storm.conductor.world import Team
from storm.conductor.world import World
from storm.model import Role
from storm.model import Stage
from storm.rpc.box import MAX_MEMBERS

#: Between two replacements. It doubles, until they have ceased for a while.
FIRST_PAUSE = datetime.timedelta(seconds=5)
LONGEST_PAUSE = datetime.timedelta(hours=1)
#: The least time that the making of a member is given.
PATIENCE = datetime.timedelta(minutes=10)

Members = Sequence[model.Member]


def written_off(world: World, member: model.Member) -> bool:
    """Tell whether another member should take this one's place."""
    if member.lost or member.unwanted:
        return True
    if member.stage is Stage.NEW:
        age = world.now - member.created_at
        return age >= max(world.replace_after, PATIENCE)
    failed = member.state is model.MemberState.FAILED
    if not (failed and member.failed_at) or rollcall.precious(member):
        return False
    return world.now - member.failed_at >= world.replace_after


def staying(world: World, binding: model.Binding) -> Members:
    return [
        each
        for each in rollcall.members(world, binding)
        if each.stage in (Stage.NEW, Stage.ACTIVE)
    ]


def good_copies(world: World, binding: model.Binding) -> Members:
    return [
        each
        for each in staying(world, binding)
        if each.is_copy and not written_off(world, each)
    ]


def witnesses_of(
    world: World, binding: model.Binding, copy: model.Member
) -> Members:
    return [
        each
        for each in staying(world, binding)
        if each.beside == copy.id and not written_off(world, each)
    ]


def lacking(
    world: World, binding: model.Binding, replicas: model.ReplicaSet
) -> tuple[int, tuple[str, ...]]:
    """Give the number of copies to make, and the copies that need a witness.

    Each new copy is to get a witness too.
    """
    good, everyone = good_copies(world, binding), world.members_of(binding)
    held = sum(each.is_copy for each in everyone)
    count = max(0, min(replicas.copies - len(good), MAX_MEMBERS - held))
    room = MAX_MEMBERS - (len(everyone) - held)
    spare = surplus(world, binding, replicas)
    alone = [
        each.id
        for each in good
        if each not in spare and not witnesses_of(world, binding, each)
    ][:room]
    return min(count, room - len(alone)), tuple(alone)


def surplus(
    world: World, binding: model.Binding, replicas: model.ReplicaSet
) -> Members:
    present = staying(world, binding)
    good = good_copies(world, binding)
    keepers = best([each for each in good if each.in_sync], replicas.copies)
    spare = _duds(world, binding)
    if len(keepers) == replicas.copies:
        spare += [e for e in present if e.is_copy and e not in keepers]
        spare += _spare_witnesses(world, binding, keepers)
    return [
        each
        for each in present
        if each in spare
        and each.role is not Role.ORIGINAL
        and not rollcall.precious(each)
    ]


def repairs(world: World, team: Team) -> int:
    """Count the replacements that have followed each other closely."""
    last = team.repaired_at
    recent = last is not None and world.now - last < 2 * LONGEST_PAUSE
    return team.repairs if recent else 0


def rested(world: World, team: Team) -> bool:
    """Tell whether the latest replacement is long enough ago for another."""
    count = min(repairs(world, team), 20)
    if not (count and team.repaired_at):
        return True
    pause: datetime.timedelta = FIRST_PAUSE * 2 ** (count - 1)
    return world.now - team.repaired_at >= min(pause, LONGEST_PAUSE)


def may_add(world: World, binding: model.Binding, team: Team) -> bool:
    """The first attempt at what a tenant has asked for need not wait."""
    asked = any(each.unwanted for each in staying(world, binding))
    making = any(each.stage is Stage.NEW for each in world.members_of(binding))
    return (asked and not making) or rested(world, team)


def best(candidates: Members, count: int) -> Members:
    """Prefer the original, then back ends not had yet, then the oldest."""
    left = sorted(candidates, key=lambda each: each.role is not Role.ORIGINAL)
    chosen: list[model.Member] = []
    while left and len(chosen) < count:
        had = [each.backend for each in chosen]
        chosen.append(min(left, key=lambda each: had.count(each.backend)))
        left.remove(chosen[-1])
    return chosen


def _spare_witnesses(
    world: World, binding: model.Binding, keepers: Members
) -> Members:
    """None is spare until each copy that stays has one that votes."""
    needed: list[model.Member] = []
    for copy in good_copies(world, binding):
        own = witnesses_of(world, binding, copy)
        voting = [each for each in own if each.in_sync]
        if copy in keepers and not voting:
            return []
        if copy in keepers or copy.role is Role.ORIGINAL:
            needed += (voting or own)[:1]
    present = staying(world, binding)
    return [e for e in present if not e.is_copy and e not in needed]


def _duds(world: World, binding: model.Binding) -> list[model.Member]:
    """List the members that need not wait for their replacements to fill."""
    present = staying(world, binding)
    good = {each.id for each in good_copies(world, binding)}
    bad = [
        each
        for each in present
        if written_off(world, each) and each.role is not Role.ORIGINAL
    ]
    making = any(e.stage is Stage.NEW and e not in bad for e in present)
    duds = [
        each
        for each in present
        if each.role is Role.WITNESS
        and (
            (each in bad or each.beside not in good)
            if each.stage is Stage.NEW
            else each in bad and not (each.in_sync or making)
        )
    ]
    # The newest stays, so that the next is not made where it has failed.
    duds += [e for e in bad if e.is_copy and e.synced_at is None][:-1]
    if sum(each.is_copy for each in present) >= MAX_MEMBERS:
        duds += [each for each in bad if each.is_copy][:1]
    return duds
