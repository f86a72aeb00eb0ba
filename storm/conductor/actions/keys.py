"""Backs up a header, and records the stages of a rotation."""

from storm import db
from storm import model
from storm.conductor import context
from storm.conductor import keyring
from storm.conductor import steps
from storm.conductor.actions.job import Job
from storm.conductor.actions.job import take
from storm.conductor.wanted import tasks
from storm.drivers import errors as driver_errors


@take.register
def _back_up_header(step: steps.BackUpHeader, job: Job) -> None:
    box_id = tasks.keeper(job.world).id
    sent = job.ctx.boxes.header(job.endpoint(box_id), step.subject)
    header = model.Header(
        size=sent.size,
        extents=tuple(model.Extent(*extent) for extent in sent.extents),
    )
    with job.write() as tx:
        db.headers.put(tx, step.subject, header, sent.digest)
    if sent.digest != step.digest:
        job.seen.note_status(box_id, None)


@take.register
def _swap_keys(step: steps.SwapKeys, job: Job) -> None:
    binding = job.binding(step.subject)
    try:
        # The box has a copy, but it must not come to have the only one.
        job.drivers.keys.fetch(binding.project_id, step.new_key_ref)
    except driver_errors.NotFound as error:
        _abandon(job, binding, str(error))
        return
    job.update(
        binding,
        rotation=model.Rotation.REMOVING,
        key_ref=step.new_key_ref,
        other_key_ref=binding.key_ref,
    )


@take.register
def _retire_key(step: steps.RetireKey, job: Job) -> None:
    binding = job.binding(step.subject)
    old = keyring.record(binding, step.old_key_ref, spent=True)
    with job.write() as tx:
        context.update(tx, binding, rotation=None, other_key_ref=None)
        db.kept_keys.keep(tx, old)


def loss(job: Job, key_ref: str) -> str | None:
    """Return the key store's words, if it is sure that a key is gone."""
    try:
        job.drivers.keys.fetch(job.chain.project_id, key_ref)
    except driver_errors.DriverError as error:
        if isinstance(error, driver_errors.NotFound):
            return str(error)
    return None


def abandon_if_lost(job: Job, binding: model.Binding) -> None:
    """End a rotation that cannot go on, for want of its other key."""
    if binding.other_key_ref and (cause := loss(job, binding.other_key_ref)):
        _abandon(job, binding, cause)


def _abandon(job: Job, binding: model.Binding, cause: str) -> None:
    if binding.rotation is model.Rotation.ADDING:
        result = 'the passphrase was not changed'
    else:
        result = 'the old passphrase may still open the volume'
    reason = f'{result}: {cause}'
    with job.write() as tx:
        context.update(tx, binding, rotation=None, other_key_ref=None)
        db.events.note(
            tx, binding, 'storm', 'rotation-abandoned', reason=reason
        )
