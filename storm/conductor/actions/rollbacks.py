"""Records how a rollback has ended."""

from storm import db
from storm import model
from storm.conductor import context
from storm.conductor import keyring
from storm.conductor import steps
from storm.conductor.actions import surveys
from storm.conductor.actions.job import Job
from storm.conductor.actions.job import take
from storm.conductor.wanted import versions


@take.register
def _end_rollback(step: steps.EndRollback, job: Job) -> None:
    binding = job.binding(step.subject)
    target = None if step.error else versions.source(job.world, binding)
    # First, because the volume is written from here on.
    job.leave_receipt(binding, rolled_back=target is not None)
    with job.amend(binding) as tx:
        record(tx, binding, target, step.error)
        surveys.look_again(tx, job, binding.first_id)


def record(
    tx: db.Transaction,
    binding: model.Binding,
    target: model.Snapshot | None,
    error: str | None,
) -> None:
    """Record the snapshot whose data a volume has, or why it has not."""
    context.update(
        tx,
        binding,
        rollback_snapshot_id=None,
        rollback_error=error,
        settled_at=binding.ordered_at,
    )
    if target:
        _record_done(tx, binding, target)
        return
    db.events.note(
        tx,
        binding,
        'storm',
        'rollback-failed',
        snapshot=binding.rollback_snapshot_id,
        reason=error,
    )


def _record_done(
    tx: db.Transaction, binding: model.Binding, target: model.Snapshot
) -> None:
    context.update(
        tx,
        binding,
        rollbacks=binding.rollbacks + 1,
        rolled_back_at=model.now(),
        parent_snapshot_id=target.id,
        key_ref=target.key_ref or binding.key_ref,
    )
    if binding.key_ref and target.key_ref not in (None, binding.key_ref):
        old = keyring.record(binding, binding.key_ref, spent=True)
        db.kept_keys.keep(tx, old)
        db.headers.delete(tx, binding.id)
    db.events.note(tx, binding, 'storm', 'rollback-done', snapshot=target.id)
