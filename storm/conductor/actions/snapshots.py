"""Records which snapshots are wanted, for the photographer or a store."""

import contextlib

from storm import db
from storm import model
from storm.conductor import mishaps
from storm.conductor import steps
from storm.conductor.actions.job import Job
from storm.conductor.actions.job import take
from storm.conductor.wanted import monitors
from storm.drivers import errors as driver_errors
from storm.model import pipeline
from storm.model.project import UNLIMITED


@take.register
def _begin_snapshot(step: steps.BeginSnapshot, job: Job) -> None:
    binding = job.binding(step.subject)
    snapshot = _record(job, binding, step.incident_id)
    with job.amend(binding) as tx:
        refusal = None if step.incident_id else _over_quota(tx, job, binding)
        db.snapshots.add(tx, snapshot)
        if step.incident_id:
            db.incidents.update(tx, step.incident_id, snapshotted=True)
        if refusal:
            mishaps.fail(tx, snapshot, refusal)


@take.register
def _forgo_snapshot(step: steps.ForgoSnapshot, job: Job) -> None:
    snapshot = _record(job, job.binding(step.subject), None)
    with job.write() as tx:
        db.snapshots.add(tx, snapshot)
        mishaps.fail(tx, snapshot, step.reason)


@take.register
def _guard_snapshot(step: steps.GuardSnapshot, job: Job) -> None:
    with job.write() as tx:
        db.snapshots.update(tx, step.subject, suspected_at=model.now())


@take.register
def _discard_snapshot(step: steps.DiscardSnapshot, job: Job) -> None:
    with job.write() as tx:
        db.snapshots.discard(tx, step.subject)


def delete_now(job: Job, binding: model.Binding) -> None:
    """Delete the snapshots of a volume that leaves, unless they are needed.

    Until they are gone, neither the volume nor its keys can go. Those that
    will not go at once are left to the photographer.
    """
    if not job.world.snapshots_of(binding):
        return
    with job.write() as tx:
        db.snapshots.discard_unneeded(tx, binding.id)
        unwanted = db.snapshots.list(
            tx, binding_id=binding.id, state=model.SnapshotState.DELETING
        )
    for each in unwanted:
        if each.ready_at and not each.in_store:
            with contextlib.suppress(driver_errors.DriverError):
                job.drivers.volume.delete_snapshot(
                    each.project_id, each.volume_id, each.id
                )


def _record(
    job: Job, binding: model.Binding, incident_id: str | None
) -> model.Snapshot:
    status = monitors.status(job.world, binding)
    store = pipeline.top_store(job.chain.services, job.world.types)
    return model.Snapshot(
        project_id=binding.project_id,
        chain_id=binding.chain_id,
        binding_id=binding.id,
        volume_id=binding.volume_id,
        volume_name=binding.volume_name,
        kind=model.SnapshotKind.STORE if store else model.SnapshotKind.VOLUME,
        store_binding_id=binding.first_id if store else None,
        incident_id=incident_id,
        tainted=incident_id is not None,
        coverage=model.Coverage(status.coverage if status else 'none'),
        services=pipeline.signature(job.chain.services, job.world.types),
    )


def _over_quota(
    tx: db.Transaction, job: Job, binding: model.Binding
) -> str | None:
    """Say why not, unless there is room or the snapshot will replace one."""
    limit = db.projects.get(tx, binding.project_id).max_snapshots
    if limit is None:
        limit = job.ctx.conf.quota.snapshots
    settings = monitors.settings(job.world)
    assert settings
    clean = sum(each.clean for each in job.world.automatic_of(binding))
    full = UNLIMITED < limit <= db.snapshots.held_by(tx, binding.project_id)
    if full and clean < settings.snapshot_keep:
        return (
            f'the project has used up its quota of snapshots, which is {limit}'
        )
    return None
