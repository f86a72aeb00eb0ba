"""Takes and deletes a store's snapshots, and measures a clone's handle."""

from storm import db
from storm import model
from storm.conductor import exposure
from storm.conductor import mishaps
from storm.conductor import steps
from storm.conductor.actions import surveys
from storm.conductor.actions.job import Job
from storm.conductor.actions.job import take
from storm.conductor.wanted import tasks
from storm.conductor.wanted import versions
from storm.model import SnapshotState
from storm.rpc import box_client

#: Every store's size is a multiple of this.
_LARGEST_BLOCK = 8192
_CREATING = {'state': SnapshotState.CREATING}


@take.register
def _take_snapshot(step: steps.TakeSnapshot, job: Job) -> None:
    snapshot = _snapshot(job, step.subject)
    binding = job.binding(snapshot.binding_id)
    if versions.keyed(job.world) and not snapshot.key_ref:
        # From now on, a rotation waits for the snapshot.
        with job.amend(binding) as tx:
            db.snapshots.update(tx, snapshot.id, key_ref=binding.key_ref)
    of = snapshot.stray or (binding.id if binding.is_clone else None)
    try:
        made = job.ctx.boxes.take_snapshot(
            _endpoint(job), step.store_binding_id, snapshot.version, of
        )
    except box_client.BoxError as error:
        final = isinstance(error, box_client.Refused) and not snapshot.stray
        with job.write() as tx:
            if final:
                mishaps.fail(tx, snapshot, str(error))
                return
            db.snapshots.update(
                tx, snapshot.id, _CREATING, status_reason=str(error)
            )
        raise
    facts = exposure.completion(job.ctx, snapshot, made.name)
    # Whoever waits for the snapshot may look at the tree before any survey.
    family = versions.snapshots(job.world, job.binding(step.store_binding_id))
    parents = (each.id for each in family if each.version == made.parent)
    facts |= {'size': made.size, 'parent_id': next(parents, None)}
    with job.write() as tx:
        taken = db.snapshots.update(tx, snapshot.id, _CREATING, **facts)
        if taken and not snapshot.stray:
            db.bindings.update(
                tx,
                binding.id,
                parent_snapshot_id=snapshot.id,
                version_size=max(made.size, binding.version_size),
            )
        surveys.look_again(tx, job, step.store_binding_id)


@take.register
def _fail_snapshot(step: steps.FailSnapshot, job: Job) -> None:
    snapshot = _snapshot(job, step.subject)
    assert snapshot.store_binding_id
    with job.write() as tx:
        mishaps.fail(tx, snapshot, step.reason)
        # It may exist all the same.
        surveys.look_again(tx, job, snapshot.store_binding_id)


@take.register
def _delete_version(step: steps.DeleteVersion, job: Job) -> None:
    snapshot = _snapshot(job, step.subject)
    try:
        for name in filter(None, (snapshot.stray, snapshot.version)):
            job.ctx.boxes.delete_version(
                _endpoint(job), step.store_binding_id, name
            )
    except box_client.BoxError as error:
        with job.write() as tx:
            mishaps.stuck(tx, snapshot, str(error))
        raise
    with job.write() as tx:
        db.snapshots.delete(tx, snapshot.id)
        surveys.look_again(tx, job, step.store_binding_id)


@take.register
def _measure_handle(step: steps.MeasureHandle, job: Job) -> None:
    clone = job.binding(step.subject)
    size = job.drivers.volume.find(clone.project_id, clone.volume_id).size
    job.update(
        clone,
        version_size=max(clone.version_size, size - size % _LARGEST_BLOCK),
        handle_rescans=step.rescans,
    )


def _snapshot(job: Job, snapshot_id: str) -> model.Snapshot:
    snapshots = job.world.recorded.snapshots
    return next(each for each in snapshots if each.id == snapshot_id)


def _endpoint(job: Job) -> box_client.Endpoint:
    return job.endpoint(tasks.keeper(job.world).id)
