"""Orders a choice, and records how it has ended.

What must outlast a restore of the database is first marked on the members.
See ``census``.
"""

import dataclasses

from storm import db
from storm import model
from storm.conductor import steps
from storm.conductor.actions import copies
from storm.conductor.actions import members
from storm.conductor.actions.job import Job
from storm.conductor.actions.job import take
from storm.conductor.wanted import roster
from storm.model import Authority
from storm.model import MemberState
from storm.model import Role
from storm.model import Stage
from storm.model import replication

_UNREACHED = 'it could not be reached when another copy was chosen'


@take.register
def _choose_original(step: steps.ChooseOriginal, job: Job) -> None:
    binding, world = job.binding(step.subject), job.world
    original = replication.original(world.members_of(binding))
    choice = replication.choice_of(job.replicas(binding.id), original)
    team = {
        member.id
        for copy in roster.good_copies(world, binding)
        for member in (copy, *roster.witnesses_of(world, binding, copy))
    }
    with job.amend(binding) as tx:
        db.replica_sets.update(tx, binding.id, **choice)
        for member_id in sorted(team):
            db.members.update(tx, member_id, stage=Stage.ACTIVE)


@take.register
def _exclude(step: steps.Exclude, job: Job) -> None:
    member = job.member(step.subject)
    binding = job.binding(member.binding_id)
    if member.role is not Role.ORIGINAL:
        job.drivers.volume.mark_member(member.id, members.EXCLUDED)
    worth_keeping = member.role is Role.COPY and members.exists(job, member)
    with job.amend(binding) as tx:
        if member.role is Role.ORIGINAL:
            db.members.update(
                tx,
                member.id,
                stage=Stage.ASIDE,
                state=MemberState.FAILED,
                status_reason=f'{_UNREACHED}, so it is left as it is until '
                'it is told to rebuild',
                rebuild_id=None,
            )
        elif worth_keeping:
            copies.set_aside(tx, job, member, _UNREACHED)
        else:
            db.members.update(tx, member.id, stage=Stage.LEAVING)
        if member.is_copy:
            db.events.note(
                tx, binding, 'storm', 'copy-set-aside', copy=member.volume_id
            )


@take.register
def _record_choice(step: steps.RecordChoice, job: Job) -> None:
    binding, replicas = job.binding(step.subject), job.replicas(step.subject)
    assert replicas.chosen_at
    _mark_admitted(job, binding)
    for member in job.world.members_of(binding):
        if member.serving and not member.is_copy:
            mark = replicas.chosen_at.isoformat()
            job.drivers.volume.mark_member(member.id, mark)
    with job.amend(binding) as tx:
        conclude(tx, job, replicas)


def _mark_admitted(job: Job, binding: model.Binding) -> None:
    """An exclusion leaves its mark even if it is overtaken, and not stored."""
    volumes = job.drivers.volume
    serving = {e.id for e in job.world.members_of(binding) if e.serving}
    for found in volumes.list_members(binding.project_id, binding.volume_id):
        if found.tag in serving and found.mark in (None, members.EXCLUDED):
            volumes.mark_member(found.tag, members.ADMITTED)


def conclude(tx: db.Transaction, job: Job, replicas: model.ReplicaSet) -> None:
    """Store all that follows from the pending choice, which has been made."""
    assert replicas.choice
    binding, chosen = job.binding(replicas.id), job.member(replicas.choice)
    db.replica_sets.update(
        tx,
        binding.id,
        authority=Authority.RECORDS,
        choice=None,
        repairs=0,
        health=model.Health.UNKNOWN,
        status_reason=None,
    )
    db.members.update(tx, chosen.id, stage=Stage.ACTIVE, rebuild_id=None)
    for member in job.world.members_of(binding):
        db.members.update(tx, member.id, dissent=None)
        if member.serving and member is not chosen:
            db.members.update(
                tx,
                member.id,
                state=MemberState.UNKNOWN,
                status_reason=None,
                synced_at=None,
                failed_at=None,
                rebuild_id=None,
            )
    if replicas.authority is not Authority.ORIGINAL:
        _revive_keys(tx, binding)
        db.events.note(
            tx, binding, 'storm', 'copy-chosen', copy=chosen.volume_id
        )


def _revive_keys(tx: db.Transaction, binding: model.Binding) -> None:
    """The chosen copy may have a header from before a rotation."""
    for key in db.kept_keys.list(
        tx, project_id=binding.project_id, volume_id=binding.volume_id
    ):
        if key.used and binding.key_ref:
            db.kept_keys.keep(tx, dataclasses.replace(key, spent=False))


@take.register
def _drop_choice(step: steps.DropChoice, job: Job) -> None:
    binding, replicas = job.binding(step.subject), job.replicas(step.subject)
    if replicas.authority is not Authority.ORIGINAL:
        _mark_admitted(job, binding)
    with job.amend(binding) as tx:
        db.replica_sets.update(tx, binding.id, choice=None)
        db.events.note(
            tx, binding, 'storm', 'choice-dropped', reason=step.reason
        )
        if replicas.authority is Authority.ORIGINAL:
            copies.count_repair(tx, job, replicas)
            for member in job.world.members_of(binding):
                if member.serving and member.role is not Role.ORIGINAL:
                    _stand_down(tx, member, step.unreached)


def _stand_down(
    tx: db.Transaction, member: model.Member, unreached: tuple[str, ...]
) -> None:
    db.members.update(tx, member.id, stage=Stage.NEW)
    if member.volume_id in unreached:
        loss = members.loss('its middle-box cannot reach it')
        db.members.update(tx, member.id, **loss)
