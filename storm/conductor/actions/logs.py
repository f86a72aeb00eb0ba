"""Records whether a cache's log is open, and marks that on its volume.

The mark is there for all of the time in which a relay may have the log.
"""

from collections.abc import Sequence
import dataclasses

from storm import db
from storm import model
from storm.conductor import steps
from storm.conductor import sweeper
from storm.conductor.actions import members
from storm.conductor.actions.job import Job
from storm.conductor.actions.job import take
from storm.conductor.wanted import copies
from storm.conductor.wanted import logs
from storm.drivers import errors as driver_errors
from storm.drivers import volume
from storm.model import Role
from storm.model import Stage
from storm.model import caching

_GONE = 'its volume is gone'
UNDRAINED = 'it left its chain without the writes in the log of its cache'


@take.register
def _add_log(step: steps.AddLog, job: Job) -> None:
    binding = job.binding(step.subject)
    with job.amend(binding) as tx:
        db.members.add(tx, members.new(binding, Role.LOG))


@take.register
def _open_log(step: steps.OpenLog, job: Job) -> None:
    """Cinder shows a copy as under way before it asks how the log stands.

    So either that copy is refused, or it is seen here.
    """
    log, volumes = job.member(step.subject), job.drivers.volume
    binding = job.binding(log.binding_id)
    found = volumes.find_member(log.id)
    if not (found and found.state is volume.MemberState.READY):
        _update(job, log, **members.loss((found and found.reason) or _GONE))
        return
    _update(job, log, stage=Stage.RETIRING)
    if copy := volumes.copy_under_way(binding.project_id, binding.volume_id):
        raise driver_errors.Busy(f'{copy} of the volume is being made')
    volumes.mark_member(log.id, caching.OPEN)
    _update(job, log, stage=Stage.ACTIVE, failed_at=None)


@take.register
def _record_log_used(step: steps.RecordLogUsed, job: Job) -> None:
    _update(job, job.member(step.subject), synced_at=job.world.now)


@take.register
def _record_drained(step: steps.RecordDrained, job: Job) -> None:
    log = job.member(step.subject)
    _update(job, log, stage=Stage.RETIRING, synced_at=job.world.now)


@take.register
def _close_log(step: steps.CloseLog, job: Job) -> None:
    job.drivers.volume.mark_member(step.subject, caching.CLOSED)
    _update(job, job.member(step.subject), stage=Stage.NEW)


@take.register
def _give_up_log(step: steps.GiveUpLog, job: Job) -> None:
    log = job.member(step.subject)
    binding = job.binding(log.binding_id)
    destroy = binding.disposition is model.Disposition.DESTROY
    kept = not destroy and members.exists(job, log)
    note = f'a log with writes that volume {binding.volume_id} lacks'
    with job.amend(binding) as tx:
        stage = Stage.ASIDE if kept else Stage.LEAVING
        db.members.update(tx, log.id, stage=stage, status_reason=note)
        members.mark_stale(tx, binding, UNDRAINED)
        db.events.note(
            tx,
            binding,
            'storm',
            'log-abandoned',
            severity=model.Severity.WARNING,
            kept=log.volume_id if kept else None,
        )


def _update(job: Job, log: model.Member, **changes: object) -> None:
    with job.write() as tx:
        db.members.update(tx, log.id, **changes)


def catch_up(
    job: Job, binding: model.Binding, listed: Sequence[volume.Member]
) -> None:
    """Take in what the volume service has, and a restored database lacks."""
    known = {each.id: each for each in job.world.logs_of(binding)}
    with job.ctx.database.read() as tx:
        found = [
            each
            for each in listed
            if each.role == Role.LOG and not sweeper.is_buried(tx, each.tag)
        ]
    own = logs.current(job.world, binding)
    if own and own.stage is Stage.ACTIVE:
        succeeded = any(each.tag not in known for each in found)
        _confirm(job, binding, own, listed, succeeded)
    for each in found:
        log = known.get(each.tag)
        is_open = each.mark == caching.OPEN
        if log and not (is_open and log.stage in (Stage.NEW, Stage.RETIRING)):
            continue
        with job.amend(binding) as tx:
            if log is None:
                new = members.new(binding, Role.LOG)
                db.members.add(tx, dataclasses.replace(new, id=each.tag))
            # One that is closed holds nothing, so another will do as well.
            stage = Stage.ACTIVE if is_open else Stage.LEAVING
            db.members.update(
                tx,
                each.tag,
                stage=stage,
                volume_id=each.id,
                volume_name=each.name,
                backend=each.backend,
            )
            if is_open and own and own.id != each.tag:
                if own.stage is not Stage.ACTIVE:
                    db.members.update(tx, own.id, stage=Stage.LEAVING)


def _confirm(
    job: Job,
    binding: model.Binding,
    own: model.Member,
    listed: Sequence[volume.Member],
    succeeded: bool,
) -> None:
    """See to a log that the database calls open, and may be long closed.

    :param succeeded: whether there is a later one.
    """
    same = next((e for e in listed if e.id == own.volume_id), None)
    if same:
        if same.mark != caching.OPEN:
            job.drivers.volume.mark_member(own.id, caching.OPEN)
    elif succeeded or copies.serves_alone(job.world, binding):
        # Neither would have come about before this one had been drained.
        _update(job, own, stage=Stage.LEAVING)
