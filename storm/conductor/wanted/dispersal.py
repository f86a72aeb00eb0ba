"""Which members a dispersed volume lacks, and which it could do without.

This goes by reports, which may be late. That is safe, because a member that
is named here is only offered to the relay to retire, which first moves or
reconstructs all that it holds.
"""

from collections.abc import Sequence
import re

from storm import model
from storm.conductor.wanted import rollcall
from storm.conductor.wanted import roster
from storm.conductor.world import World
from storm.model import FormatState
from storm.model import MemberState
from storm.model import Role
from storm.model import Stage
from storm.model import dispersal
from storm.model import pipeline
from storm.rpc import box

#: The first revision of the box agent that keeps stores.
REVISION = 7
#: Members are given up only if the rest would be no fuller than this.
FULLEST = 0.75

Members = Sequence[model.Member]


def service(world: World, binding: model.Binding) -> model.Service | None:
    """Return the ``disperse`` for which a binding needs members, if any."""
    if binding.is_clone:
        return None
    return pipeline.disperse(world.chain.running_services, world.types)


def wanted_count(world: World, binding: model.Binding) -> int:
    wanted = service(world, binding)
    assert wanted
    return dispersal.width(wanted)


def report(world: World, binding: model.Binding) -> box.DispersalStatus | None:
    status = rollcall.held(world, binding)
    return status.dispersal if status else None


def assembled(world: World, binding: model.Binding) -> bool:
    """Tell whether a volume has the members to be formatted or adopted."""
    if service(world, binding) is None:
        return True
    if not (world.dispersal_of(binding) and binding.id in world.counted):
        return False
    further = [e for e in roster.staying(world, binding) if e.is_further]
    if any(each.stage is Stage.NEW for each in further):
        return False
    if binding.adopt:
        return True
    return not (any(each.lost for each in further) or lacking(world, binding))


def settled(world: World, binding: model.Binding) -> bool:
    """Tell whether a volume that leaves has parted with its members."""
    return rollcall.original(world, binding).stage is Stage.LEAVING


def disbanded(world: World, binding: model.Binding) -> bool:
    """Tell whether a volume that leaves has none but its original left."""
    return all(
        each.role is Role.ORIGINAL and each.stage is Stage.LEAVING
        for each in world.members_of(binding)
    )


def lacking(world: World, binding: model.Binding) -> int:
    """Tell how many members are to be made."""
    present, good = roster.staying(world, binding), _good(world, binding)
    count = wanted_count(world, binding) - len(good)
    if binding.format_state is FormatState.FORMATTING:
        # A format that has ended unheard must be found with its own members.
        whole = len(good) == len(present) > 1
        count = 0 if whole else count
    return max(0, min(count, room(world, binding)))


def room(world: World, binding: model.Binding) -> int:
    """Tell how many more members a box would take."""
    return box.MAX_STORE_MEMBERS - len(world.members_of(binding))


def duds(world: World, binding: model.Binding) -> Members:
    """List the members that were given up before any relay had them."""
    bad = [
        each
        for each in roster.staying(world, binding)
        if each.stage is Stage.NEW and roster.written_off(world, each)
    ]
    # The newest stays, so that the next is not made where it has failed.
    return bad[:-1] if _awaits_members(world, binding) else bad


def surplus(world: World, binding: model.Binding) -> Members:
    """List the members that the store can now be asked to do without.

    One goes only when another has joined, or the rest might lack room.
    """
    width, good = wanted_count(world, binding), _good(world, binding)
    bad = [
        each
        for each in roster.staying(world, binding)
        if each.stage is Stage.ACTIVE and each not in good
    ]
    if not bad:
        settled = all(each.in_sync for each in good)
        if not settled or overfull(world, binding):
            return []
        return [each for each in good if each not in roster.best(good, width)]
    short = width - sum(map(_has_joined, good))
    if short <= 0:
        return bad
    # Of the newcomers that have failed to join, the newest stays for now.
    unjoined = [e for e in bad if e.connection and not _has_joined(e)]
    seated = [each for each in bad if each not in unjoined]
    seated.sort(key=lambda each: each.state is MemberState.FAILED)
    return [*seated[short:], *unjoined[:-1]]


def overfull(world: World, binding: model.Binding) -> bool:
    """Tell whether the data is too much for as few members as are wanted."""
    status, width = rollcall.held(world, binding), wanted_count(world, binding)
    if not (status and status.store and status.dispersal):
        return False
    sizes = [each.size for each in status.dispersal.members if each.size]
    space = min(sizes, default=0) * (width - status.dispersal.parity)
    good = _good(world, binding)
    return len(good) > width and status.store.bytes_used > FULLEST * space


def strangers(world: World, binding: model.Binding) -> list[str]:
    """List the members that only the store knows of."""
    heard = report(world, binding)
    known = {each.volume_id for each in world.members_of(binding)}
    return [
        each.name
        for each in (heard.members if heard else ())
        if each.name not in known
        and each.state is not box.CopyState.RETIRED
        and re.match(box.NAME_PATTERN, each.name)
    ]


def spared(member: model.Member) -> bool:
    """Tell whether an erase is to do without a member.

    The others are deleted anyway, but the original stays with the tenant.
    """
    if member.role is Role.ORIGINAL:
        return member.lost or not member.serving
    return member.lost or member.failed_at is not None


def _good(world: World, binding: model.Binding) -> Members:
    return roster.good_copies(world, binding)


def _awaits_members(world: World, binding: model.Binding) -> bool:
    if binding.adopt and not binding.opened:
        return False
    made = [each for each in _good(world, binding) if each.volume_id]
    return len(made) < wanted_count(world, binding)


def _has_joined(member: model.Member) -> bool:
    return bool(member.synced_at) or member.state is MemberState.REBUILDING
