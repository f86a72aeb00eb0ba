"""Catches up with a volume's receipt, if the database is older than that."""

from storm import db
from storm import model
from storm.conductor import steps
from storm.conductor.actions import rollbacks
from storm.conductor.actions import surveys
from storm.conductor.actions.job import Job
from storm.conductor.actions.job import take
from storm.conductor.wanted import tasks
from storm.conductor.wanted import versions

_OVER = "the volume's receipt says that this order is over already"


@take.register
def _read_receipt(step: steps.ReadReceipt, job: Job) -> None:
    binding = job.binding(step.subject)
    receipt = job.receipt(binding)
    known = binding.settled_at or binding.created_at
    if receipt and receipt.ordered_at > known:
        with job.write() as tx:
            db.chains.lock(tx, binding.chain_id)
            _catch_up(tx, job, binding, receipt)
    job.seen.note_audited(binding.id)


def _catch_up(
    tx: db.Transaction,
    job: Job,
    binding: model.Binding,
    receipt: model.Receipt,
) -> None:
    over = binding.ordered_at and binding.ordered_at <= receipt.ordered_at
    if over and binding.rollback_snapshot_id and not binding.deleting:
        done = receipt == binding.receipt(rolled_back=True)
        target = versions.source(job.world, binding) if done else None
        rollbacks.record(tx, binding, target, None if target else _OVER)
    facts: dict[str, object] = {'settled_at': receipt.ordered_at}
    if receipt.rollbacks > binding.rollbacks:
        facts['rollbacks'] = receipt.rollbacks
        facts['rolled_back_at'] = receipt.ordered_at
        surveys.send_hosts_away(tx, binding, before=receipt.ordered_at)
    if over and tasks.must_erase(job.world, binding):
        facts['disposition'] = _spare(tx, binding, receipt)
    db.bindings.update(
        tx, binding.id, if_generation=binding.generation, **facts
    )
    surveys.ask_again(tx, binding.first_id)


def _spare(
    tx: db.Transaction, binding: model.Binding, receipt: model.Receipt
) -> model.Disposition:
    """Call an erase off. Even a volume that was erased may hold new data."""
    db.events.note(tx, binding, 'storm', 'erase-cancelled', reason=_OVER)
    if binding.is_clone:
        return model.Disposition.ABANDON
    form = db.kept_stacks.find(
        tx,
        project_id=binding.project_id,
        volume_id=binding.volume_id,
        newest_first=True,
    )
    if form and not (form.services or receipt.erased):
        # The API has taken it for blank from the order on.
        db.kept_stacks.delete(tx, form.id)
    return model.Disposition.KEEP
