"""Claims and releases the plain end of an import or export."""

import dataclasses

from storm import db
from storm import model
from storm.conductor import context
from storm.conductor import steps
from storm.conductor import sweeper
from storm.conductor.actions.job import Job
from storm.conductor.actions.job import take
from storm.conductor.wanted import tasks
from storm.drivers.volume import Outcome


@take.register
def _vet_conversion(step: steps.VetConversion, job: Job) -> None:
    conversion, volumes = job.conversion(step.subject), job.drivers.volume
    outcome = volumes.find_outcome(_target(conversion), conversion.id)
    if tasks.cancelled(job.binding(conversion.binding_id), conversion):
        if outcome is Outcome.DONE:
            _give_up(job, conversion, 'it was complete when it was cancelled')
        elif outcome is None:
            _note(job, conversion, Outcome.CANCELLED)
    elif outcome is Outcome.DONE:
        _record_verified(steps.RecordVerified(conversion.id), job)
    elif outcome is Outcome.CANCELLED:
        _give_up(job, conversion, 'the database is older than its cancelling')
    elif conversion.connection and not volumes.holds_plain(
        conversion.plain_volume_id, conversion.id
    ):
        _give_up(job, conversion, 'its claim on the plain volume is gone')
    job.seen.note_vetted(conversion.id)


def _target(conversion: model.Conversion) -> str:
    importing = conversion.direction is model.Direction.IMPORT
    return conversion.volume_id if importing else conversion.plain_volume_id


def _note(job: Job, conversion: model.Conversion, outcome: Outcome) -> None:
    target = _target(conversion)
    job.drivers.volume.note_outcome(target, conversion.id, outcome)


def _give_up(job: Job, conversion: model.Conversion, reason: str) -> None:
    """Cancel a conversion, but spare its target's data and key."""
    binding = job.binding(conversion.binding_id)
    importing = conversion.direction is model.Direction.IMPORT
    spared = binding.disposition is model.Disposition.KEEP
    if conversion.deleting and (spared or not importing):
        return
    kind = f'{conversion.direction}-cancelled'
    with job.write() as tx:
        db.conversions.bump(tx, conversion.id, deleting=True)
        if importing:
            _remove(tx, binding, model.Disposition.KEEP)
        db.events.note(tx, binding, 'storm', kind, reason=reason)


def _remove(
    tx: db.Transaction, binding: model.Binding, disposition: model.Disposition
) -> None:
    db.bindings.bump(
        tx,
        binding.id,
        if_generation=binding.generation,
        deleting=True,
        disposition=disposition,
        provisioning_status=model.ProvisioningStatus.DELETING,
        status_reason=None,
    )


@take.register
def _attach_plain(step: steps.AttachPlain, job: Job) -> None:
    conversion = job.conversion(step.subject)
    if conversion.port is None:
        # First, so that a crash cannot hide the claim.
        with job.write() as tx:
            db.ports.allocate_plain(tx, conversion.id)
    connection = job.drivers.volume.attach_plain(
        conversion.plain_volume_id,
        conversion.id,
        job.binding(conversion.binding_id).initiator_name,
    )
    if connection != tasks.connection(conversion):
        job.update(conversion, connection=dataclasses.asdict(connection))


@take.register
def _record_verified(step: steps.RecordVerified, job: Job) -> None:
    conversion = job.conversion(step.subject)
    # First, because the target is used from here on.
    _note(job, conversion, Outcome.DONE)
    job.update(conversion, verified=True, phase=model.Phase.VERIFYING)


@take.register
def _finish_conversion(step: steps.FinishConversion, job: Job) -> None:
    conversion = job.conversion(step.subject)
    _release(job, conversion)
    with job.write() as tx:
        context.update(
            tx,
            conversion,
            phase=model.Phase.DONE,
            connection=None,
            port=None,
            provisioning_status=model.ProvisioningStatus.ACTIVE,
            status_reason=None,
        )
        sweeper.mark(tx, conversion)


@take.register
def _detach_plain(step: steps.DetachPlain, job: Job) -> None:
    conversion = job.conversion(step.subject)
    _release(job, conversion)
    with job.write() as tx:
        context.update(tx, conversion, connection=None, port=None)
        sweeper.mark(tx, conversion)


def _release(job: Job, conversion: model.Conversion) -> None:
    if job.must_release(conversion):
        volumes = job.drivers.volume
        volumes.detach_plain(conversion.plain_volume_id, conversion.id)


@take.register
def _condemn(step: steps.Condemn, job: Job) -> None:
    with job.write() as tx:
        _remove(tx, job.binding(step.subject), model.Disposition.DESTROY)


@take.register
def _remove_conversion(step: steps.RemoveConversion, job: Job) -> None:
    with job.write() as tx:
        db.conversions.delete(tx, step.subject)
