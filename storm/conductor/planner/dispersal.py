"""A dispersed volume's members, from before its format until it leaves.

No step here destroys data on the word of a report. A member is deleted if it
has never held any, if the relay has retired it, or if the tenant has said so.
One that is on loan is not deleted at all.
"""

from collections.abc import Iterator

from storm import model
from storm.conductor import steps
from storm.conductor.planner import stages
from storm.conductor.planner import upkeep
from storm.conductor.wanted import copies
from storm.conductor.wanted import dispersal
from storm.conductor.wanted import orders
from storm.conductor.wanted import rollcall
from storm.conductor.wanted import roster
from storm.conductor.wanted import tasks
from storm.conductor.world import World
from storm.model import Disposition
from storm.model import FormatState
from storm.model import Stage
from storm.rpc import box


def plan(world: World, binding: model.Binding) -> Iterator[steps.Step]:
    if dispersal.service(world, binding) is None:
        return
    record = world.dispersal_of(binding)
    refused = binding.format_state is FormatState.REFUSED
    if record is None:
        if binding.connection and not (binding.deleting or refused):
            yield steps.BeginDispersal(binding.id)
    elif copies.uncounted(world, binding):
        return
    elif binding.deleting:
        yield from _part(world, binding)
    elif binding.format_state is FormatState.FORMATTED:
        yield from upkeep.plan(world, binding)
        yield from _take_leave(world, binding)
        if rollcall.working(world, binding):
            yield from _run(world, binding, record)
    elif not refused:
        yield from _assemble(world, binding, record)


def _assemble(
    world: World, binding: model.Binding, record: model.Dispersal
) -> Iterator[steps.Step]:
    """Make the members for a format, or take back those that were kept."""
    present = roster.staying(world, binding)
    yield from _give_up(world, binding)
    if not binding.adopt:
        yield from _add(world, binding, record)
    new = [each for each in present if each.stage is Stage.NEW]
    if all(each.connection and not each.lost for each in new):
        yield from stages.move(binding, new, Stage.ACTIVE)
    if not (new or binding.adopt or dispersal.lacking(world, binding)):
        lost = [each for each in present if each.is_further and each.lost]
        yield from stages.let_go(binding, lost)


def _run(
    world: World, binding: model.Binding, record: model.Dispersal
) -> Iterator[steps.Step]:
    """Members change only under a relay that has enough of them to write."""
    if orders.from_copies(world, binding):
        names = dispersal.strangers(world, binding)
        for name in names[: dispersal.room(world, binding) // 2]:
            yield steps.RecordStranger(binding.id, name, model.Role.MEMBER)
    yield from _give_up(world, binding)
    yield from stages.admit(world, binding)
    yield from _add(world, binding, record)
    surplus = dispersal.surplus(world, binding)
    yield from stages.move(binding, surplus, Stage.RETIRING)


def _add(
    world: World, binding: model.Binding, record: model.Dispersal
) -> Iterator[steps.Step]:
    count = dispersal.lacking(world, binding)
    if count and roster.may_add(world, binding, record):
        yield steps.Enlist(binding.id, count)


def _give_up(world: World, binding: model.Binding) -> Iterator[steps.Step]:
    yield from stages.let_go(binding, dispersal.duds(world, binding))


def _take_leave(world: World, binding: model.Binding) -> Iterator[steps.Step]:
    """Let go of those that the relay has retired under its present orders."""
    outcome = orders.from_copies(world, binding)
    if not (outcome and (heard := outcome.dispersal)):
        return
    retired = {
        each.name
        for each in heard.members
        if each.state is box.CopyState.RETIRED
    }
    gone = [
        each
        for each in world.members_of(binding)
        if each.stage is Stage.RETIRING and each.volume_id in retired
    ]
    yield from stages.let_go(binding, gone)


def _part(world: World, binding: model.Binding) -> Iterator[steps.Step]:
    """Settle the members, once nothing in the chain can reach the store."""
    if binding.connection or tasks.must_erase(world, binding):
        return
    if dispersal.settled(world, binding):
        return
    formatted = binding.format_state is FormatState.FORMATTED
    if binding.disposition is Disposition.KEEP:
        keep = binding.format_state.touched
    else:
        keep = formatted and binding.disposition is not Disposition.ABANDON
    yield steps.Disband(binding.id, keep)
