"""Compares a binding's members with those that the volume service has.

A database that was restored from a backup may lack members, show a choice as
pending that was carried out long ago, or take a stale original for the only
copy. So members carry marks: the time of the last choice that was carried out,
or that they have been admitted since, or excluded from one.
"""

from collections.abc import Sequence
import contextlib
import dataclasses
import datetime
import logging

from storm import db
from storm import model
from storm.conductor import steps
from storm.conductor import sweeper
from storm.conductor.actions import choices
from storm.conductor.actions import copies
from storm.conductor.actions import dispersal
from storm.conductor.actions import logs
from storm.conductor.actions import members
from storm.conductor.actions.job import Job
from storm.conductor.actions.job import take
from storm.conductor.wanted.copies import serves_alone
from storm.drivers import errors as driver_errors
from storm.drivers import volume
from storm.model import Authority
from storm.model import Role
from storm.model import Stage
from storm.model import pipeline

LOG = logging.getLogger(__name__)

_GONE = Stage.LEAVING, Stage.ASIDE
#: For a set that the chain's services no longer speak of.
_PLAIN = model.Service('replicate')


@take.register
def _count_members(step: steps.CountMembers, job: Job) -> None:
    binding = job.binding(step.subject)
    listed = job.drivers.volume.list_members(
        binding.project_id, binding.volume_id
    )
    if job.world.dispersal_of(binding):
        dispersal.catch_up(job, binding, listed)
    else:
        _count_copies(job, binding, listed)
    logs.catch_up(job, binding, listed)
    job.seen.note_counted(binding.id)


def _count_copies(
    job: Job, binding: model.Binding, listed: Sequence[volume.Member]
) -> None:
    known = {each.id: each for each in job.world.members_of(binding)}
    with job.ctx.database.read() as tx:
        found = [
            each
            for each in listed
            if each.role in (Role.COPY, Role.WITNESS)
            and not (each.tag in known and known[each.tag].stage in _GONE)
            and not sweeper.is_buried(tx, each.tag)
        ]
    if found:
        _catch_up(job, binding, found)


@take.register
def _look_for_members(step: steps.LookForMembers, job: Job) -> None:
    """Volumes without copies do not wait for a volume service that is away."""
    try:
        for binding_id in step.binding_ids:
            _count_members(steps.CountMembers(binding_id), job)
    except driver_errors.DriverError as error:
        LOG.warning('Cannot look for copies in %s: %s', step.subject, error)
    job.seen.note_cleared(*step.binding_ids)


def _catch_up(
    job: Job, binding: model.Binding, found: Sequence[volume.Member]
) -> None:
    replicas = job.world.replicas_of(binding)
    known = {each.id: each for each in job.world.members_of(binding)}
    strangers = any(each.tag not in known for each in found)
    marked = max(filter(None, map(_time, found)), default=None)
    behind = strangers or _overtaken(replicas, marked)
    backend = None
    if replicas is None:
        with contextlib.suppress(driver_errors.NotFound):
            backend = job.drivers.volume.backend_of(binding.volume_id)
    with job.amend(binding) as tx:
        if replicas is None:
            service = pipeline.replicate(job.chain.services, job.world.types)
            copies.begin(tx, binding, service or _PLAIN, backend)
        elif _carried_out(replicas, marked):
            choices.conclude(tx, job, replicas)
        if behind:
            times = marked, replicas.chosen_at if replicas else None
            db.replica_sets.update(
                tx,
                binding.id,
                authority=_authority(job, binding),
                choice=None,
                chosen_at=max(filter(None, times), default=None),
            )
        used = replicas and replicas.authority is not Authority.ORIGINAL
        for each in sorted(found, key=lambda each: each.role != Role.COPY):
            member = known.get(each.tag) or _adopt(tx, binding, each)
            if behind or (used and each.mark):
                _reinstate(tx, job, member, each, behind)
            # Otherwise the database lacks no choice, so the mark binds nobody.
            if behind and each.mark == members.EXCLUDED:
                _leave_out(tx, job, db.members.get(tx, member.id))


def _authority(job: Job, binding: model.Binding) -> Authority:
    """Records know nothing of what a relay without them has written."""
    alone = serves_alone(job.world, binding)
    return Authority.NOTHING if alone else Authority.RECORDS


def _time(found: volume.Member) -> datetime.datetime | None:
    try:
        time = datetime.datetime.fromisoformat(found.mark or '')
    except ValueError:
        return None
    return time if time.tzinfo else None


def _overtaken(
    replicas: model.ReplicaSet | None, marked: datetime.datetime | None
) -> bool:
    """Tell whether a choice was carried out that the database knows not."""
    if not (marked and replicas and replicas.chosen_at):
        return marked is not None
    return _carried_out(replicas, marked) or marked > replicas.chosen_at


def _carried_out(
    replicas: model.ReplicaSet, marked: datetime.datetime | None
) -> bool:
    """Tell whether the last choice was the one that is shown as pending."""
    return replicas.choice is not None and marked == replicas.chosen_at


def _adopt(
    tx: db.Transaction, binding: model.Binding, found: volume.Member
) -> model.Member:
    role = Role(found.role)
    alongside = db.members.list(
        tx, binding_id=binding.id, backend=found.backend, newest_first=True
    )
    copy = next((each for each in alongside if each.is_copy), None)
    member = dataclasses.replace(
        members.new(binding, role),
        id=found.tag,
        backend=found.backend,
        beside=copy.id if copy and role is Role.WITNESS else None,
        grown=0,
    )
    return db.members.add(tx, member)


def _reinstate(
    tx: db.Transaction,
    job: Job,
    member: model.Member,
    found: volume.Member,
    behind: bool,
) -> None:
    """A relay may have had a member that the database calls new."""
    creating = found.state is volume.MemberState.CREATING
    if member.stage is not Stage.NEW or creating:
        return
    # If the database is behind, a member that was admitted may hold the only
    # current data. If not, a conductor has died admitting it, and it is blank.
    filled = behind and found.mark is not None
    db.members.update(
        tx,
        member.id,
        stage=Stage.ACTIVE,
        volume_id=found.id,
        volume_name=found.name,
        backend=found.backend,
        synced_at=job.world.now if filled else None,
    )
    if found.mark == members.ADMITTED:
        copies.announce(tx, job, db.members.get(tx, member.id), Stage.ACTIVE)


def _leave_out(tx: db.Transaction, job: Job, member: model.Member) -> None:
    if member.is_copy:
        copies.set_aside(tx, job, member, 'it was left out of a choice')
    else:
        db.members.update(tx, member.id, stage=Stage.LEAVING)


@take.register
def _check_members(step: steps.CheckMembers, job: Job) -> None:
    binding, volumes = job.binding(step.subject), job.drivers.volume
    # First, so that a volume service that hangs is not asked more often.
    job.seen.note_checked(binding.id)
    usable = {
        each.id
        for each in volumes.list_members(binding.project_id, binding.volume_id)
        if each.state is not volume.MemberState.FAILED
    }
    if not volumes.is_lost(binding.project_id, binding.volume_id):
        usable.add(binding.volume_id)
    changed = [
        each
        for each in job.world.members_of(binding)
        if (each.serving or each.role is Role.ORIGINAL or _awaited(each))
        and each.lost == (each.volume_id in usable)
    ]
    if changed:
        with job.write() as tx:
            for member in changed:
                db.members.update(tx, member.id, lost=not member.lost)


def _awaited(member: model.Member) -> bool:
    """Tell whether a member has been made, and is still to join."""
    return (
        member.stage is Stage.NEW and bool(member.backend) and not member.lost
    )
