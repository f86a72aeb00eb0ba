"""Records which members a dispersed volume has, and what becomes of them."""

from collections.abc import Sequence
import dataclasses

from storm import db
from storm import model
from storm.conductor import context
from storm.conductor import steps
from storm.conductor import sweeper
from storm.conductor.actions import members
from storm.conductor.actions.job import Job
from storm.conductor.actions.job import take
from storm.conductor.wanted import dispersal
from storm.conductor.wanted import roster
from storm.drivers import volume
from storm.model import Role
from storm.model import Stage
from storm.rpc import box

_USED = model.FormatState.FORMATTED, model.FormatState.ERASED


@take.register
def _begin_dispersal(step: steps.BeginDispersal, job: Job) -> None:
    binding, volumes = job.binding(step.subject), job.drivers.volume
    backend = volumes.backend_of(binding.volume_id)
    kept = []
    if binding.adopt:
        kept = volumes.kept_with(binding.project_id, binding.volume_id)
    record = model.Dispersal(
        id=binding.id, project_id=binding.project_id, chain_id=binding.chain_id
    )
    with job.amend(binding) as tx:
        db.dispersals.add(tx, record)
        db.members.add(tx, members.original(binding, backend))
        for each in kept[: box.MAX_STORE_MEMBERS - 1]:
            member = dataclasses.replace(
                members.new(binding, Role.MEMBER),
                volume_id=each.id,
                volume_name=each.name,
                on_loan=True,
            )
            db.members.add(tx, member)


@take.register
def _enlist(step: steps.Enlist, job: Job) -> None:
    binding, world = job.binding(step.subject), job.world
    record = world.recorded.dispersals[binding.id]
    present = roster.staying(world, binding)
    with job.amend(binding) as tx:
        for _ in range(step.count):
            db.members.add(tx, members.new(binding, Role.MEMBER))
        if any(roster.written_off(world, each) for each in present):
            db.dispersals.update(
                tx,
                binding.id,
                repairs=roster.repairs(world, record) + 1,
                repaired_at=world.now,
            )


def record_formatted(job: Job, binding: model.Binding) -> None:
    """Mark the members as holding data, before any can be written."""
    volumes = job.drivers.volume
    further = [
        each
        for each in job.world.members_of(binding)
        if each.is_further and each.serving
    ]
    for member in further:
        volumes.mark_member(member.id, members.ADMITTED)
    # The binding has the keys again. Those kept for these would never go.
    taken_back = [
        each.volume_id
        for each in further
        if binding.adopt and each.volume_id
        if not volumes.has_copies(binding.project_id, each.volume_id)
    ]
    with job.write() as tx:
        context.update(tx, binding, format_state=model.FormatState.FORMATTED)
        for volume_id in taken_back:
            db.kept_keys.delete_all(tx, volume_id=volume_id)


def catch_up(
    job: Job, binding: model.Binding, listed: Sequence[volume.Member]
) -> None:
    """Take in what the volume service has, and a restored database lacks.

    Whatever may hold data that the database knows nothing of is on loan.
    """
    if dispersal.settled(job.world, binding):
        return
    known = {each.id: each for each in job.world.members_of(binding)}
    known_used = binding.format_state in _USED
    spare = dispersal.room(job.world, binding)
    with job.amend(binding) as tx:
        for found in (each for each in listed if each.role == Role.MEMBER):
            if member := known.get(found.tag):
                unaware = member.serving and not known_used
                if found.mark and (unaware or member.stage is Stage.NEW):
                    _take_in(tx, member, found)
            elif spare > 0 and not sweeper.is_doomed(tx, found.tag):
                spare -= 1
                # An adoption since has given the same volume another tag.
                db.members.delete_all(
                    tx,
                    binding_id=binding.id,
                    role=Role.MEMBER,
                    volume_id=found.id,
                )
                member = dataclasses.replace(
                    members.new(binding, Role.MEMBER), id=found.tag, grown=0
                )
                _take_in(tx, db.members.add(tx, member), found)


def _take_in(
    tx: db.Transaction, member: model.Member, found: volume.Member
) -> None:
    if found.state is volume.MemberState.CREATING:
        return
    db.members.update(
        tx,
        member.id,
        stage=Stage.ACTIVE if found.mark else Stage.NEW,
        volume_id=found.id,
        volume_name=found.name,
        backend=found.backend,
        on_loan=True,
        lost=found.state is not volume.MemberState.READY,
    )


@take.register
def _disband(step: steps.Disband, job: Job) -> None:
    binding = job.binding(step.subject)
    everyone = job.world.members_of(binding)
    further = [
        each
        for each in everyone
        if each.is_further and each.stage not in (Stage.LEAVING, Stage.ASIDE)
    ]
    kept = [
        each
        for each in further
        if step.keep and each.serving and members.exists(job, each)
    ]
    note = (
        f'a member of dispersed volume {binding.volume_id}, whose data is '
        'unreadable without it'
    )
    with job.amend(binding) as tx:
        for member in everyone:
            if member in kept:
                members.hand_over(tx, job, member, note)
            elif member in further:
                members.let_go(tx, member)
            elif member.role is Role.ORIGINAL:
                db.members.update(tx, member.id, stage=Stage.LEAVING)
        if kept:
            names = [each.volume_id for each in kept]
            db.events.note(tx, binding, 'storm', 'members-kept', members=names)
