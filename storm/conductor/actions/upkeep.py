"""Records how an order to rebuild or to verify has ended."""

import dataclasses
from typing import Any

from storm import db
from storm import model
from storm.conductor import steps
from storm.conductor.actions.job import Job
from storm.conductor.actions.job import take
from storm.conductor.wanted import rollcall
from storm.model.replication import MAX_RANGES
from storm.rpc import box

#: A box that sends a range at a time is not asked without end.
MAX_PAGES = 100


@take.register
def _end_rebuild_order(step: steps.EndRebuildOrder, job: Job) -> None:
    member = job.member(step.subject)
    binding = job.binding(member.binding_id)
    with job.amend(binding) as tx:
        db.members.update(tx, member.id, rebuild_id=None)
        if step.error:
            db.events.note(
                tx,
                binding,
                'storm',
                'rebuild-refused',
                copy=member.volume_id,
                reason=step.error,
            )
        else:
            # It is being overwritten, so it must not be chosen.
            db.members.update(
                tx,
                member.id,
                state=model.MemberState.REBUILDING,
                synced_at=None,
                failed_at=None,
                dissent=None,
            )


@take.register
def _end_verification(step: steps.EndVerification, job: Job) -> None:
    running = job.world.recorded.verifications
    (verification,) = (each for each in running if each.id == step.subject)
    binding = job.binding(verification.binding_id)
    heard = rollcall.report(job.world, binding)
    run = heard.verification if heard else None
    if run and run.id != verification.id:
        run = None
    # A store mends what it finds, so it has no ranges and nobody to blame.
    compared = run if job.world.replicas_of(binding) else None
    # One that has failed may have found much before that.
    differs = compared and compared.differences
    ranges = _ranges(job, binding) if differs else []
    result: dict[str, object]
    if step.error:
        result = {
            'state': model.VerifyState.FAILED,
            'status_reason': step.error,
        }
    else:
        assert run
        result = {
            'state': model.VerifyState.DONE,
            # Such as that a copy was left out.
            'status_reason': run.reason,
            'bytes_done': run.bytes_done,
            'bytes_total': run.bytes_total,
            'differences': run.differences,
            'ranges': ranges,
            'lost_blocks': None if compared else run.lost_blocks,
        }
    with job.write() as tx:
        db.verifications.update(
            tx, verification.id, finished_at=model.now(), **result
        )
        if compared and differs:
            _blame(tx, _compared(job, binding, compared), ranges)
        elif compared and not step.error:
            for member in _compared(job, binding, compared):
                db.members.update(tx, member.id, dissent=None)


def _ranges(job: Job, binding: model.Binding) -> list[dict[str, Any]]:
    endpoint = job.endpoint(job.world.line[-1].id)
    ranges: list[dict[str, Any]] = []
    offset = 0
    for _ in range(MAX_PAGES):
        page = job.ctx.boxes.differences(endpoint, binding.id, offset)
        ranges += map(dataclasses.asdict, page.ranges)
        offset = page.next
        if not offset or len(ranges) >= MAX_RANGES:
            break
    return ranges[:MAX_RANGES]


def _compared(
    job: Job, binding: model.Binding, run: box.Verification
) -> list[model.Member]:
    """One that has only since come into sync is named as left out."""
    left_out = '' if run.state is box.VerifyState.FAILED else run.reason or ''
    return [
        each
        for each in rollcall.members(job.world, binding)
        if each.is_copy and each.in_sync
        if str(each.volume_id) not in left_out
    ]


def _blame(
    tx: db.Transaction,
    compared: list[model.Member],
    ranges: list[dict[str, Any]],
) -> None:
    """A range names the copies that are outvoted, or all if none is."""
    everyone = {each.volume_id for each in compared}
    groups = {frozenset(each['copies'].split(',')) for each in ranges}
    for member in compared:
        own = [group for group in groups if member.volume_id in group]
        if any(everyone - group for group in own):
            db.members.update(tx, member.id, dissent=model.Dissent.OUTVOTED)
        elif own and not member.dissent:
            db.members.update(tx, member.id, dissent=model.Dissent.TIED)
