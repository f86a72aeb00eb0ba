"""The tenant's orders to rebuild a member, and to verify them all."""

from collections.abc import Iterator
import datetime

from storm import model
from storm.conductor import steps
from storm.conductor.wanted import copies
from storm.conductor.wanted import rollcall
from storm.conductor.world import World
from storm.rpc import box

#: How long a relay may refuse to begin a verification.
PATIENCE = datetime.timedelta(seconds=10)


def plan(world: World, binding: model.Binding) -> Iterator[steps.Step]:
    heard = rollcall.report(world, binding)
    for member in world.members_of(binding):
        if not (heard and member.rebuild_id):
            continue
        if member.rebuild_id == heard.rebuild_answered:
            yield steps.EndRebuildOrder(
                member.id, member.rebuild_id, heard.rebuild_error
            )
        elif member.role is model.Role.ORIGINAL and not member.serving:
            if rollcall.working(world, binding):
                active = model.Stage.ACTIVE
                yield steps.MoveMembers(binding.id, (member.id,), active)
    if verification := world.verification_of(binding):
        yield from _verification(world, binding, verification)


def _verification(
    world: World, binding: model.Binding, verification: model.Verification
) -> Iterator[steps.Step]:
    held, heard = (
        rollcall.held(world, binding),
        rollcall.report(world, binding),
    )
    run = heard.verification if heard else None
    if run and run.id == verification.id:
        if run.state is box.VerifyState.DONE:
            yield steps.EndVerification(verification.id, None)
        elif run.state is box.VerifyState.FAILED:
            cause = run.reason or 'the relay has given it up'
            yield steps.EndVerification(verification.id, cause)
    elif heard and heard.verify_error:
        if world.now - verification.created_at >= PATIENCE:
            yield steps.EndVerification(verification.id, heard.verify_error)
    elif (held and held.doubt) or not _from_members(world, binding):
        cause = 'the volume is no longer served from its copies'
        yield steps.EndVerification(verification.id, cause)


def _from_members(world: World, binding: model.Binding) -> bool:
    dispersed = world.dispersal_of(binding) is not None
    return dispersed or copies.by_records(world, binding)
