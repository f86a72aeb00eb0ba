"""A binding's copies, from the first records to the original alone.

No step here destroys data on the word of a report. A member is deleted if no
relay has had it, if the relay has retired it, or if the tenant has said so.
"""

from collections.abc import Iterator, Sequence

from storm import model
from storm.conductor import steps
from storm.conductor.planner import choices
from storm.conductor.planner import stages
from storm.conductor.planner import upkeep
from storm.conductor.wanted import copies
from storm.conductor.wanted import orders
from storm.conductor.wanted import rollcall
from storm.conductor.wanted import roster
from storm.conductor.wanted import tasks
from storm.conductor.world import World
from storm.model import Authority
from storm.model import Disposition
from storm.model import Role
from storm.model import Stage
from storm.model import replication
from storm.rpc import box


def plan(world: World, binding: model.Binding) -> Iterator[steps.Step]:
    replicas = world.replicas_of(binding)
    service = copies.service(world, binding)
    if copies.uncounted(world, binding):
        return
    if replicas and replicas.choice and copies.choice_is_moot(world, binding):
        yield steps.DropChoice(binding.id, 'there is no more need of it')
    if service and _may_take_up(world, binding, service):
        yield steps.Configure(binding.id, service)
    if replicas is None:
        return
    yield from upkeep.plan(world, binding)
    if replicas.choice:
        yield from choices.plan(world, binding, replicas)
    elif replicas.authority is Authority.ORIGINAL:
        if service:
            yield from _prepare(world, binding, replicas)
        else:
            yield from _clear_up(world, binding)
    else:
        yield from _take_leave(world, binding)
        if binding.deleting or binding.reopening:
            yield from _part(world, binding)
        elif copies.by_records(world, binding):
            yield from _run(world, binding, replicas)


def _may_take_up(
    world: World, binding: model.Binding, service: model.Service
) -> bool:
    replicas = world.replicas_of(binding)
    if replicas is None:
        return world.conversion_of(binding) is None
    if service == replicas.service or replicas.choice:
        return False
    # Partial copies would leave a stale original with nothing to mend it.
    narrowing = service.values('only') and not replicas.partial
    return not narrowing or rollcall.original(world, binding).in_sync


def _prepare(
    world: World, binding: model.Binding, replicas: model.ReplicaSet
) -> Iterator[steps.Step]:
    """Make the members beside a relay that serves the original alone."""
    good = roster.good_copies(world, binding)
    spare = [*roster.surplus(world, binding, replicas)]
    spare += good[replicas.copies :]
    yield from stages.move(binding, spare, Stage.LEAVING)
    yield from _add(world, binding, replicas)
    outcome = orders.outcome(world, binding)
    serving = outcome is not None and outcome.state is box.State.SERVING
    team = [
        member
        for copy in good
        for member in (copy, *roster.witnesses_of(world, binding, copy))
    ]
    whole = len(team) == 2 * len(good) == 2 * replicas.copies
    new = [each for each in team if each.stage is Stage.NEW]
    if (
        whole
        and serving
        and all(stages.reachable(world, each) for each in new)
    ):
        ready = roster.rested(world, replicas) and world.answering
        if ready and tasks.task(world, binding) is box.Task.SERVE:
            yield steps.ChooseOriginal(binding.id)


def _clear_up(world: World, binding: model.Binding) -> Iterator[steps.Step]:
    others = [
        each
        for each in world.members_of(binding)
        if each.role is not Role.ORIGINAL
    ]
    unused = [e for e in others if e.stage not in (Stage.LEAVING, Stage.ASIDE)]
    yield from stages.move(binding, unused, Stage.LEAVING)
    if not others:
        yield steps.RemoveReplicaSet(binding.id)


def _run(
    world: World, binding: model.Binding, replicas: model.ReplicaSet
) -> Iterator[steps.Step]:
    """Members change only under a relay that can tell which are current."""
    if not rollcall.working(world, binding):
        return
    own = rollcall.original(world, binding)
    unwanted = binding.opened and not copies.service(world, binding)
    if unwanted and replication.sound(rollcall.members(world, binding), own):
        yield from _shed(world, binding)
    elif own.in_sync or not replicas.partial:
        yield from stages.admit(world, binding)
        yield from _add(world, binding, replicas)
        yield from _retire(binding, roster.surplus(world, binding, replicas))


def _add(
    world: World, binding: model.Binding, replicas: model.ReplicaSet
) -> Iterator[steps.Step]:
    count, beside = roster.lacking(world, binding, replicas)
    if (count or beside) and roster.may_add(world, binding, replicas):
        yield steps.AddMembers(binding.id, count, beside)


def _retire(
    binding: model.Binding, members: Sequence[model.Member]
) -> Iterator[steps.Step]:
    used = [each for each in members if each.stage is Stage.ACTIVE]
    unused = [each for each in members if each.stage is Stage.NEW]
    yield from stages.move(binding, used, Stage.RETIRING)
    yield from stages.move(binding, unused, Stage.LEAVING)


def _take_leave(world: World, binding: model.Binding) -> Iterator[steps.Step]:
    """Let go of those that the relay has retired."""
    outcome = orders.from_copies(world, binding)
    if not (outcome and (heard := outcome.replication)):
        return
    members, retired = world.members_of(binding), copies.retired(heard)
    gone = [
        each
        for each in members
        if each.stage is Stage.RETIRING and each.volume_id in retired
    ]
    kept = [each for each in gone if rollcall.precious(each)]
    yield from stages.move(binding, kept, Stage.ASIDE)
    yield from stages.move(
        binding, [e for e in gone if e not in kept], Stage.LEAVING
    )
    known = retired | {each.volume_id for each in members}
    named = [(each.name, Role.COPY) for each in heard.copies]
    named += [(each.name, Role.WITNESS) for each in heard.witnesses]
    for name, role in named:
        if name not in known and len(members) <= 2 * box.MAX_MEMBERS:
            yield steps.RecordStranger(binding.id, name, role)


def _shed(world: World, binding: model.Binding) -> Iterator[steps.Step]:
    """Have every copy but the original retired, and then end the set."""
    others = [
        each
        for each in rollcall.members(world, binding)
        if each.role is Role.COPY and (each.serving or each.stage is Stage.NEW)
    ]
    yield from _retire(binding, others)
    outcome = orders.from_copies(world, binding)
    if outcome and (heard := outcome.replication) and not others:
        left = {each.name for each in heard.copies} - copies.retired(heard)
        if left == {binding.volume_id}:
            own = rollcall.original(world, binding)
            yield steps.Dissolve(binding.id, (own.id,))


def _part(world: World, binding: model.Binding) -> Iterator[steps.Step]:
    """Settle the copies of a volume that leaves, or that Cinder will write."""
    if world.splices_of(binding) or tasks.must_erase(world, binding):
        return
    if binding.disposition is Disposition.DESTROY:
        yield steps.Dissolve(binding.id, ())
        return
    # These orders came after the last write, so the answer is not late.
    outcome = orders.from_copies(world, binding)
    heard = outcome and outcome.replication
    own = rollcall.original(world, binding)
    members = rollcall.members(world, binding)
    current = tuple(
        each.id
        for each in members
        if heard and replication.sound(members, each)
    )
    timed_out = binding.disposition and tasks.overdue(binding)
    if (
        own.id in current
        and rollcall.working(world, binding)
        and not timed_out
    ):
        yield from _shed(world, binding)
    elif not _hopeless(world, binding, outcome):
        return
    elif binding.disposition:
        keep = binding.disposition is Disposition.KEEP
        yield steps.Dissolve(binding.id, current, keep)
    elif not binding.deleting and copies.by_records(world, binding):
        yield steps.Distrust(binding.id)


def _hopeless(
    world: World, binding: model.Binding, outcome: box.VolumeStatus | None
) -> bool:
    """Tell whether it is no use waiting for the original to be current."""
    own = rollcall.original(world, binding)
    if not copies.by_records(world, binding) or tasks.overdue(binding):
        return True
    if own.lost or not own.serving:
        return outcome is not None and outcome.state is not box.State.PENDING
    if binding.disposition is Disposition.ABANDON:
        if any(node.lost for node in world.line[-1:]):
            return True
    if outcome and outcome.replication:
        if not own.in_sync:
            impatient = binding.disposition is Disposition.ABANDON
            return impatient or own.state is model.MemberState.FAILED
        if replication.difference(rollcall.members(world, binding), own):
            return True
    failed = binding.provisioning_status is model.ProvisioningStatus.ERROR
    return failed and orders.unreachable(outcome)
