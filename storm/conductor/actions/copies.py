"""Records which members a binding has, and what becomes of them."""

import dataclasses
from typing import Any

from storm import db
from storm import model
from storm.conductor import steps
from storm.conductor.actions import members
from storm.conductor.actions.job import Job
from storm.conductor.actions.job import take
from storm.conductor.wanted import rollcall
from storm.conductor.wanted import roster
from storm.model import Authority
from storm.model import Role
from storm.model import Stage

_EVENTS = {Stage.ACTIVE: 'added', Stage.RETIRING: 'retired'}


@take.register
def _configure(step: steps.Configure, job: Job) -> None:
    binding = job.binding(step.subject)
    if job.world.replicas_of(binding):
        with job.amend(binding) as tx:
            db.replica_sets.update(
                tx, binding.id, services=(step.service,), repairs=0
            )
        return
    backend = job.drivers.volume.backend_of(binding.volume_id)
    with job.amend(binding) as tx:
        begin(tx, binding, step.service, backend)


def begin(
    tx: db.Transaction,
    binding: model.Binding,
    service: model.Service,
    backend: str | None,
) -> None:
    """Give a binding a replica set, with its original as the only member."""
    replicas = model.ReplicaSet(
        id=binding.id,
        project_id=binding.project_id,
        chain_id=binding.chain_id,
        services=(service,),
    )
    db.replica_sets.add(tx, replicas)
    db.members.add(tx, members.original(binding, backend))


@take.register
def _add_members(step: steps.AddMembers, job: Job) -> None:
    binding, world = job.binding(step.subject), job.world
    added = [members.new(binding, Role.COPY) for _ in range(step.copies)]
    added += [
        dataclasses.replace(members.new(binding, Role.WITNESS), beside=copy_id)
        for copy_id in (*step.beside, *(each.id for each in added))
    ]
    with job.amend(binding) as tx:
        for member in added:
            db.members.add(tx, member)
        replicas = job.replicas(binding.id)
        if replicas.chosen_at or len(world.members_of(binding)) > 1:
            count_repair(tx, job, replicas)


def count_repair(
    tx: db.Transaction, job: Job, replicas: model.ReplicaSet
) -> None:
    repairs = roster.repairs(job.world, replicas) + 1
    db.replica_sets.update(
        tx, replicas.id, repairs=repairs, repaired_at=job.world.now
    )


@take.register
def _move_members(step: steps.MoveMembers, job: Job) -> None:
    binding = job.binding(step.subject)
    moved = list(map(job.member, step.member_ids))
    # Those of a store are marked once it is formatted, and are no news.
    founding = job.world.dispersal_of(binding) and not binding.opened
    for member in moved if not founding else ():
        if (member.stage, step.stage) == (Stage.NEW, Stage.ACTIVE):
            job.drivers.volume.mark_member(member.id, members.ADMITTED)
    with job.amend(binding) as tx:
        for member in moved:
            if step.stage is Stage.ASIDE:
                set_aside(tx, job, member, 'it holds only some files')
            else:
                db.members.update(tx, member.id, stage=step.stage)
            if not founding:
                announce(tx, job, member, step.stage)


def announce(
    tx: db.Transaction, job: Job, member: model.Member, stage: Stage
) -> None:
    """Tell the tenant of a copy or a member that joins, or begins to leave."""
    binding = job.binding(member.binding_id)
    dispersed = job.world.dispersal_of(binding) is not None
    if (dispersed or member.role is Role.COPY) and stage in _EVENTS:
        noun = 'member' if dispersed else 'copy'
        details: dict[str, Any] = {noun: member.volume_id}
        db.events.note(
            tx,
            binding,
            'storm',
            f'{noun}-{_EVENTS[stage]}',
            severity=model.Severity.INFO,
            backend=member.backend,
            **details,
        )


@take.register
def _record_stranger(step: steps.RecordStranger, job: Job) -> None:
    """It has no tag, so no volume is ever deleted in its name."""
    binding = job.binding(step.subject)
    stranger = dataclasses.replace(
        members.new(binding, step.role),
        # A store's is replaced first, like any other that is lost.
        stage=Stage.ACTIVE if step.role is Role.MEMBER else Stage.RETIRING,
        volume_id=step.name,
        lost=True,
    )
    with job.amend(binding) as tx:
        db.members.add(tx, stranger)


@take.register
def _distrust(step: steps.Distrust, job: Job) -> None:
    with job.amend(job.binding(step.subject)) as tx:
        db.replica_sets.update(tx, step.subject, authority=Authority.NOTHING)


@take.register
def _dissolve(step: steps.Dissolve, job: Job) -> None:
    binding = job.binding(step.subject)
    everyone = rollcall.members(job.world, binding)
    own = rollcall.original(job.world, binding)
    kept = [
        each
        for each in everyone
        if step.keep and each.role is Role.COPY and each.serving
        if members.exists(job, each)
    ]
    current = [e.volume_id for e in (own, *kept) if e.id in step.current]
    with job.amend(binding) as tx:
        db.replica_sets.update(tx, binding.id, authority=Authority.ORIGINAL)
        for member in everyone:
            if member in kept:
                doubt = _doubt(member, step.current, current)
                set_aside(tx, job, member, doubt)
            elif member is not own and member.stage is not Stage.ASIDE:
                db.members.update(tx, member.id, stage=Stage.LEAVING)
        erased = binding.format_state is model.FormatState.ERASED
        if not erased and (doubt := _doubt(own, step.current, current)):
            members.mark_stale(tx, own, doubt)
        if kept:
            rest = [e.volume_id for e in (own, *kept)]
            db.events.note(
                tx,
                binding,
                'storm',
                'copies-kept',
                current=current,
                stale=[name for name in rest if name not in current],
            )


def _doubt(
    member: model.Member, current: tuple[str, ...], names: list[str | None]
) -> str | None:
    """Say why a copy's data may not be the latest."""
    if member.id in current:
        return None
    if member.partial:
        return 'it holds only some files'
    if not names:
        return 'it was not known to be current when it left its chain'
    return (
        'it was not current when it left its chain, and volume '
        f'{" and ".join(map(str, names))} was'
    )


def set_aside(
    tx: db.Transaction, job: Job, member: model.Member, doubt: str | None
) -> None:
    """Make a copy the tenant's, and say whether it is current."""
    binding = job.binding(member.binding_id)
    note = f'a copy of volume {binding.volume_id}; {doubt or "it is current"}'
    members.hand_over(tx, job, member, note)
    if doubt and not member.partial:
        members.mark_stale(tx, member, doubt)


@take.register
def _remove_replica_set(step: steps.RemoveReplicaSet, job: Job) -> None:
    with job.amend(job.binding(step.subject)) as tx:
        db.verifications.delete_all(tx, binding_id=step.subject)
        db.members.delete_all(tx, binding_id=step.subject)
        db.replica_sets.delete(tx, step.subject)
