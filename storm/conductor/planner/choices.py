"""Declaring one copy current.

The choice is ordered, the box carries it out, that is recorded, and only then
is the volume served. Whatever the box cannot reach is excluded first, and the
choice made again without it.
"""

from collections.abc import Iterator

from storm import model
from storm.conductor import steps
from storm.conductor.wanted import orders
from storm.conductor.wanted import rollcall
from storm.conductor.wanted import tasks
from storm.conductor.world import World
from storm.model import Role
from storm.model import Stage
from storm.rpc import box


def plan(
    world: World, binding: model.Binding, replicas: model.ReplicaSet
) -> Iterator[steps.Step]:
    if tasks.task(world, binding) is not box.Task.CHOOSE:
        return
    members = world.members_of(binding)
    chosen = next((e for e in members if e.id == replicas.choice), None)
    outcome = orders.outcome(world, binding)
    unreached = outcome.unreached if outcome else ()
    state = outcome.state if outcome else box.State.PENDING
    reason = outcome.reason if outcome else None
    # Nothing need be given up for the first: the original can serve alone.
    first = replicas.authority is model.Authority.ORIGINAL
    if chosen is None or chosen.lost or chosen.volume_id in unreached:
        cause = 'the chosen copy cannot be reached'
        yield steps.DropChoice(binding.id, cause, unreached)
    elif state is box.State.REFUSED or (
        first and (unreached or state is box.State.FAILING)
    ):
        cause = reason or 'a member cannot be reached'
        yield steps.DropChoice(binding.id, cause, unreached)
    elif not first and (out := _to_exclude(members, chosen, unreached)):
        yield from (steps.Exclude(each.id) for each in out)
    elif state is box.State.DONE:
        yield steps.RecordChoice(binding.id)
    elif not first:
        yield from _provide_witness(world, binding, chosen)


def _to_exclude(
    members: list[model.Member],
    chosen: model.Member,
    unreached: tuple[str, ...],
) -> list[model.Member]:
    return [
        each
        for each in members
        if each.serving
        and each is not chosen
        and (
            each.lost
            or each.volume_id in unreached
            or (each.role is not Role.ORIGINAL and not each.connection)
            or (each.role is Role.WITNESS and each.stage is Stage.RETIRING)
        )
    ]


def _provide_witness(
    world: World, binding: model.Binding, chosen: model.Member
) -> Iterator[steps.Step]:
    """The records need a home, if every witness has been excluded."""
    witnesses = [e for e in rollcall.members(world, binding) if not e.is_copy]
    if any(each.serving for each in witnesses):
        return
    new = [each for each in witnesses if each.stage is Stage.NEW]
    if useless := [e.id for e in new if e.lost or e.beside != chosen.id]:
        yield steps.MoveMembers(binding.id, tuple(useless), Stage.LEAVING)
    elif not new:
        if len(witnesses) < box.MAX_MEMBERS:
            yield steps.AddMembers(binding.id, 0, (chosen.id,))
    elif new[0].connection:
        yield steps.MoveMembers(binding.id, (new[0].id,), Stage.ACTIVE)
