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
    job.update(
        job.conversion(step.subject),
        verified=True,
        phase=model.Phase.VERIFYING,
    )


@take.register
def _finish_conversion(step: steps.FinishConversion, job: Job) -> None:
    conversion = job.conversion(step.subject)
    job.drivers.volume.detach_plain(conversion.plain_volume_id, conversion.id)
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
    job.drivers.volume.detach_plain(conversion.plain_volume_id, conversion.id)
    with job.write() as tx:
        context.update(tx, conversion, connection=None, port=None)
        sweeper.mark(tx, conversion)


@take.register
def _condemn(step: steps.Condemn, job: Job) -> None:
    with job.write() as tx:
        db.bindings.bump(
            tx,
            step.subject,
            if_generation=job.binding(step.subject).generation,
            deleting=True,
            disposition=model.Disposition.DESTROY,
            provisioning_status=model.ProvisioningStatus.DELETING,
            status_reason=None,
        )


@take.register
def _cancel_export(step: steps.CancelExport, job: Job) -> None:
    binding = job.binding(job.conversion(step.subject).binding_id)
    reason = 'the database was restored to a time when it was under way'
    with job.write() as tx:
        db.conversions.bump(tx, step.subject, deleting=True)
        db.events.note(tx, binding, 'storm', 'export-cancelled', reason=reason)


@take.register
def _remove_conversion(step: steps.RemoveConversion, job: Job) -> None:
    with job.write() as tx:
        db.conversions.delete(tx, step.subject)
