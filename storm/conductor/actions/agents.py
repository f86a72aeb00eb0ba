"""Tells the gateway host and the box what is wanted."""

from collections.abc import Iterable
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
    with job.write() as tx:
        generation = _next_revision(tx, job.chain.id)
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
    job.ctx.boxes.renew(job.endpoint, identity)
    job.seen.note_status(None)


@take.register
def _load_box(step: steps.LoadBox, job: Job) -> None:
    _load(job, step.volumes)


@take.register
def _send_key(step: steps.SendKey, job: Job) -> None:
    assert job.world.status
    volumes = {volume.binding_id: volume for volume in step.volumes}
    keyed, failure = _with_keys(job, volumes[step.subject])
    if keyed.key or keyed.other_key:
        volumes[step.subject] = keyed
        # A new box lacks them all. One that fails here has a step of its own.
        others = [
            status.binding_id
            for status in job.world.status.volumes
            if status.lacks_key
            and status.binding_id in volumes
            and status.binding_id != step.subject
        ]
        for name in others[:KEYS_PER_STEP]:
            volumes[name], _ = _with_keys(job, volumes[name])
        _load(job, volumes.values())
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


def _load(job: Job, volumes: Iterable[box.Volume]) -> None:
    status = job.world.status
    assert status
    with job.write() as tx:
        # The box is ahead if the database was restored from a backup.
        generation = _next_revision(tx, job.chain.id, status.generation)
    job.seen.note_status(None)
    wanted = box.Wanted(generation=generation, volumes=tuple(volumes))
    job.seen.note_status(job.ctx.boxes.load(job.endpoint, wanted))


def _next_revision(tx: db.Transaction, chain_id: str, beyond: int = 0) -> int:
    revision = max(db.chains.get(tx, chain_id).revision, beyond) + 1
    db.chains.update(tx, chain_id, revision=revision)
    return revision
