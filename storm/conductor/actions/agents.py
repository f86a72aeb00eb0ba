"""Tells the gateway host and the boxes what is wanted."""

import dataclasses

from storm import db
from storm.conductor import steps
from storm.conductor.actions import keys
from storm.conductor.actions.job import Job
from storm.conductor.actions.job import take
from storm.drivers import errors as driver_errors
from storm.model import errors
from storm.rpc import box

#: So that a slow key service does not keep the first volumes waiting.
KEYS_PER_STEP = 32


@take.register
def _publish(step: steps.Publish, job: Job) -> None:
    # After a restore, a number that the host has built must not come again.
    built = job.world.report.generation if job.world.report else None
    with job.write() as tx:
        generation = _next_revision(tx, job.chain.id, built or 0)
        gateways = dataclasses.replace(step.gateways, generation=generation)
        db.published.put(tx, job.chain.id, gateways)


@take.register
def _steer(step: steps.Steer, job: Job) -> None:
    reports = job.ctx.gateways.sync(step.gateway_host)
    job.seen.note_reports(reports)
    for report in reports:
        if report.chain_id == job.chain.id and report.error:
            raise errors.Unavailable(
                f'cannot build the gateways: {report.error}'
            )


@take.register
def _renew_certificate(step: steps.RenewCertificate, job: Job) -> None:
    identity = job.ctx.authority.issue_box(step.subject)
    job.ctx.boxes.renew(job.endpoint(step.subject), identity)
    job.seen.note_status(step.subject, None)


@take.register
def _load_box(step: steps.LoadBox, job: Job) -> None:
    _load(job, step.subject, step.wanted)


@take.register
def _send_key(step: steps.SendKey, job: Job) -> None:
    held = job.world.node(step.box_id).status
    assert held
    volumes = {volume.binding_id: volume for volume in step.wanted.volumes}
    keyed, failure = _with_keys(job, volumes[step.subject])
    if keyed.key or keyed.other_key:
        volumes[step.subject] = keyed
        # A new box lacks them all. One that fails here has a step of its own.
        others = [
            status.binding_id
            for status in held.volumes
            if status.lacks_key
            and status.binding_id in volumes
            and status.binding_id != step.subject
        ]
        for name in others[:KEYS_PER_STEP]:
            volumes[name], _ = _with_keys(job, volumes[name])
        wanted = dataclasses.replace(step.wanted, volumes=(*volumes.values(),))
        _load(job, step.box_id, wanted)
    if failure:
        keys.abandon_if_lost(job, job.binding(step.subject))
        raise failure


def _with_keys(
    job: Job, volume: box.Volume
) -> tuple[box.Volume, driver_errors.DriverError | None]:
    """Add the keys that can be had, and tell why one cannot."""
    found: dict[str | None, str] = {}
    failure = None
    for key_ref in filter(None, (volume.key_ref, volume.other_key_ref)):
        try:
            key = job.drivers.keys.fetch(job.chain.project_id, key_ref)
            if volume.other_key_action is box.KeyAction.ADD:
                job.drivers.volume.note_key(volume.serial, key_ref)
            found[key_ref] = key.hex()
        except driver_errors.DriverError as error:
            failure = failure or error
    keyed = dataclasses.replace(
        volume,
        key=found.get(volume.key_ref),
        other_key=found.get(volume.other_key_ref),
    )
    return keyed, failure


def _load(job: Job, box_id: str, wanted: box.Wanted) -> None:
    status = job.world.node(box_id).status
    assert status
    with job.write() as tx:
        # The box is ahead if the database was restored from a backup.
        generation = _next_revision(tx, job.chain.id, status.generation)
    job.seen.note_status(box_id, None)
    wanted = dataclasses.replace(wanted, generation=generation)
    status = job.ctx.boxes.load(job.endpoint(box_id), wanted)
    job.seen.note_status(box_id, status)


def _next_revision(tx: db.Transaction, chain_id: str, beyond: int = 0) -> int:
    revision = max(db.chains.get(tx, chain_id).revision, beyond) + 1
    db.chains.update(tx, chain_id, revision=revision)
    return revision
