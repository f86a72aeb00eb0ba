"""Records how an order to rebuild or to verify has ended."""

import dataclasses
from typing import Any

from storm import db
from storm import model
from storm.conductor import steps
from storm.conductor.actions.job import Job
from storm.conductor.actions.job import take
from storm.conductor.wanted import copies
from storm.model.replication import MAX_RANGES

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
            )


@take.register
def _end_verification(step: steps.EndVerification, job: Job) -> None:
    running = job.world.recorded.verifications
    (verification,) = (each for each in running if each.id == step.subject)
    binding = job.binding(verification.binding_id)
    failure = {'state': model.VerifyState.FAILED, 'status_reason': step.error}
    result = failure if step.error else _findings(job, binding)
    with job.write() as tx:
        db.verifications.update(
            tx, verification.id, finished_at=model.now(), **result
        )


def _findings(job: Job, binding: model.Binding) -> dict[str, object]:
    heard = copies.report(job.world, binding)
    assert heard and heard.verification
    run, endpoint = heard.verification, job.endpoint(job.world.line[-1].id)
    ranges: list[dict[str, Any]] = []
    offset = 0
    for _ in range(MAX_PAGES if run.differences else 0):
        page = job.ctx.boxes.differences(endpoint, binding.id, offset)
        ranges += map(dataclasses.asdict, page.ranges)
        offset = page.next
        if not offset or len(ranges) >= MAX_RANGES:
            break
    return {
        'state': model.VerifyState.DONE,
        # Such as that a copy was left out.
        'status_reason': run.reason,
        'bytes_done': run.bytes_done,
        'bytes_total': run.bytes_total,
        'differences': run.differences,
        'ranges': ranges[:MAX_RANGES],
    }
