"""Takes a volume into a chain, and lets it go."""

import dataclasses
import secrets

from storm import db
from storm import model
from storm.conductor import context
from storm.conductor import keyring
from storm.conductor import steps
from storm.conductor.actions import dispersal
from storm.conductor.actions import keys
from storm.conductor.actions import logs
from storm.conductor.actions import parting
from storm.conductor.actions import snapshots
from storm.conductor.actions.job import Job
from storm.conductor.actions.job import take
from storm.conductor.wanted import tasks
from storm.drivers import errors as driver_errors
from storm.model import catalogue


@take.register
def _connect(step: steps.Connect, job: Job) -> None:
    binding = job.binding(step.subject)
    try:
        connection = job.drivers.volume.connect(
            binding.volume_id, binding.id, binding.initiator_name
        )
    except driver_errors.DriverError as error:
        # If it is replicated, it may now have to be done without.
        job.seen.forget_check(binding.id)
        final = driver_errors.NotFound, driver_errors.Refused
        # A copy is never formatted, so a later success is no surprise.
        known = binding.format_state.touched or binding.source_volume_id
        if known or not isinstance(error, final):
            raise
        _refuse(steps.Refuse(binding.id, str(error)), job)
        return
    # Without one, the volume service has given it to the API.
    if connection and connection != tasks.connection(binding):
        with job.write() as tx:
            db.ports.allocate(tx, binding.id)
            db.bindings.update(
                tx, binding.id, connection=dataclasses.asdict(connection)
            )


@take.register
def _create_key(step: steps.CreateKey, job: Job) -> None:
    # If an earlier attempt stored one, the driver returns that.
    passphrase = secrets.token_hex(catalogue.KEY_BYTES).encode()
    binding = job.binding(step.subject)
    key_ref = job.drivers.keys.store(
        binding.project_id, binding.id, passphrase, volume_id=binding.volume_id
    )
    job.update(binding, key_ref=key_ref)


@take.register
def _use_kept_key(step: steps.UseKeptKey, job: Job) -> None:
    for key_ref in step.key_refs:
        if not (loss := keys.loss(job, key_ref)):
            job.update(job.binding(step.subject), key_ref=key_ref)
            return
    reason = f'cannot adopt the volume: {loss}'
    advice = ' with the key restored, or with --key-file'
    _refuse(steps.Refuse(step.subject, reason, advice), job)


@take.register
def _record_format(step: steps.RecordFormat, job: Job) -> None:
    binding = job.binding(step.subject)
    formatted = step.state is model.FormatState.FORMATTED
    if formatted and job.world.dispersal_of(binding):
        dispersal.record_formatted(job, binding)
    else:
        job.update(binding, format_state=step.state)


@take.register
def _refuse(step: steps.Refuse, job: Job) -> None:
    binding = job.binding(step.subject)
    again = 'clone the snapshot' if binding.is_clone else 'add it'
    job.update(
        binding,
        format_state=model.FormatState.REFUSED,
        provisioning_status=model.ProvisioningStatus.ERROR,
        status_reason=f'{step.reason}. To try again, remove the volume from '
        f'the chain, then {again} again{step.advice}',
    )


@take.register
def _reopen(step: steps.Reopen, job: Job) -> None:
    binding = job.binding(step.subject)
    # A key that waits to be added is for the new data as well.
    adding = binding.rotation is model.Rotation.ADDING
    with job.write() as tx:
        context.update(
            tx,
            binding,
            reopening=False,
            connection=None,
            adopt=True,
            format_state=model.FormatState.UNTOUCHED,
            key_ref=None,
            surveyed=None,
            rotation=binding.rotation if adding else None,
            other_key_ref=binding.other_key_ref if adding else None,
            provisioning_status=model.ProvisioningStatus.UPDATING,
            status_reason=None,
        )
        # The old data stays if the new never comes, and snapshots have it.
        for key_ref in binding.key_refs:
            if not (adding and key_ref == binding.other_key_ref):
                db.kept_keys.keep(tx, keyring.record(binding, key_ref))
        db.headers.delete(tx, binding.id)


@take.register
def _disconnect(step: steps.Disconnect, job: Job) -> None:
    job.update(job.binding(step.subject), connection=None)


@take.register
def _remove_binding(step: steps.RemoveBinding, job: Job) -> None:
    binding = job.binding(step.subject)
    if binding.has_open_order:
        _leave_receipt(job, binding)
    snapshots.delete_now(job, binding)
    if binding.is_clone:
        parting.hand_down_keys(job, binding)
    bequest = _bequest(job, binding)
    for key_ref in sorted(bequest.destroy):
        job.drivers.keys.delete(binding.project_id, key_ref)
    lost = {key.key_ref for key in bequest.keep if keys.loss(job, key.key_ref)}
    if job.must_release(binding):
        job.drivers.volume.disconnect(binding.volume_id, binding.id)
    with job.write() as tx:
        context.update(tx, binding)
        parting.part_with(tx, job, binding)
        db.bindings.delete(tx, binding.id)
        if binding.format_state is model.FormatState.ERASED:
            db.stale_volumes.delete_all(
                tx, volume_id=binding.volume_id, reason=logs.UNDRAINED
            )
        for incident in job.world.incidents_of(binding):
            db.incidents.update(tx, incident.id, held=False)
        db.snapshots.discard_unneeded(tx, binding.id)
        for key in bequest.keep:
            db.kept_keys.keep(tx, key)
        for key in db.kept_keys.list(tx, volume_id=binding.volume_id):
            if key.key_ref in lost | bequest.forget:
                db.kept_keys.delete(tx, key.id)


def _leave_receipt(job: Job, binding: model.Binding) -> None:
    """Whatever the volume comes to hold, no restored database may erase it."""
    try:
        job.leave_receipt(binding, rolled_back=False)
    except driver_errors.DriverError:
        if job.must_release(binding):
            raise


def _bequest(job: Job, binding: model.Binding) -> keyring.Bequest:
    project_id, store = binding.project_id, job.drivers.keys
    if not (binding.key_ref or store.tenant_owned):
        # A key may have been stored by a step that died before recording it.
        key_ref = store.find(project_id, binding.id)
        binding = dataclasses.replace(binding, key_ref=key_ref)
    with job.ctx.database.read() as tx:
        kept = db.kept_keys.list(tx, project_id=project_id)
        bindings = db.bindings.list(tx, project_id=project_id)
    erased = binding.format_state is model.FormatState.ERASED
    may_destroy = not store.tenant_owned and not (
        erased and job.drivers.volume.has_copies(project_id, binding.volume_id)
    )
    half_filled = tasks.half_filled(job.world, binding)
    wanted = binding.disposition is model.Disposition.KEEP
    return keyring.bequeath(
        binding,
        kept,
        bindings,
        worthless=erased or binding.is_clone or (half_filled and not wanted),
        may_destroy=may_destroy,
    )


@take.register
def _remove_splice(step: steps.RemoveSplice, job: Job) -> None:
    with job.write() as tx:
        db.splices.delete(tx, step.subject)
