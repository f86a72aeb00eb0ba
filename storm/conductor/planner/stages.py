"""Taking members from one stage to the next."""

from collections.abc import Iterator, Sequence

from storm import model
from storm.conductor import steps
from storm.conductor.wanted import roster
from storm.conductor.world import World
from storm.model import Stage


def admit(world: World, binding: model.Binding) -> Iterator[steps.Step]:
    """Each change restarts the relay, so new members join together."""
    new = [
        each
        for each in roster.staying(world, binding)
        if each.stage is Stage.NEW and not roster.written_off(world, each)
    ]
    ready = [each for each in new if reachable(world, each)]
    stuck = any(each.state is model.MemberState.FAILED for each in new)
    if stuck or ready == new:
        yield from move(binding, ready, Stage.ACTIVE)


def reachable(world: World, member: model.Member) -> bool:
    return world.steered and world.has_leg(member.port)


def move(
    binding: model.Binding, members: Sequence[model.Member], stage: Stage
) -> Iterator[steps.Step]:
    if members:
        member_ids = tuple(each.id for each in members)
        yield steps.MoveMembers(binding.id, member_ids, stage)


def let_go(
    binding: model.Binding, members: Sequence[model.Member]
) -> Iterator[steps.Step]:
    if members:
        yield steps.LetGo(binding.id, tuple(each.id for each in members))
