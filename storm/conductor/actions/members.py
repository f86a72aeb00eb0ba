"""Makes, exports, grows and lets go of the volumes of a binding's members."""

import dataclasses
import logging

from storm import db
from storm import model
from storm.conductor import context
from storm.conductor import keyring
from storm.conductor import steps
from storm.conductor import sweeper
from storm.conductor.actions.job import Job
from storm.conductor.actions.job import take
from storm.conductor.wanted import rollcall
from storm.conductor.wanted import roster
from storm.conductor.wanted import tasks
from storm.drivers import errors as driver_errors
from storm.drivers import volume
from storm.model import Role
from storm.model import Stage
from storm.model import caching
from storm.model import pipeline
from storm.model import replication

LOG = logging.getLogger(__name__)

#: Marks on a member's volume. See ``census``.
ADMITTED, EXCLUDED = 'admitted', 'excluded'


def new(binding: model.Binding, role: Role) -> model.Member:
    return model.Member(
        project_id=binding.project_id,
        chain_id=binding.chain_id,
        binding_id=binding.id,
        role=role,
        grown=binding.rescans,
    )


def original(binding: model.Binding, backend: str | None) -> model.Member:
    return dataclasses.replace(
        new(binding, Role.ORIGINAL),
        created_at=binding.created_at,
        stage=Stage.ACTIVE,
        volume_id=binding.volume_id,
        volume_name=binding.volume_name,
        backend=backend,
        state=model.MemberState.IN_SYNC,
        synced_at=binding.created_at,
    )


@take.register
def _make_member(step: steps.MakeMember, job: Job) -> None:
    member = job.member(step.subject)
    binding = job.binding(member.binding_id)
    made = job.drivers.volume.make_member(_spec(job, binding, member))
    _record(job, member, made)


@take.register
def _reclaim_member(step: steps.ReclaimMember, job: Job) -> None:
    member = job.member(step.subject)
    spec = _spec(job, job.binding(member.binding_id), member)
    assert member.volume_id
    try:
        taken = job.drivers.volume.reclaim_member(spec, member.volume_id)
    except driver_errors.NotFound as error:
        with job.write() as tx:
            db.members.update(tx, member.id, **loss(str(error)))
    else:
        _record(job, member, taken)


def _record(job: Job, member: model.Member, made: volume.Member) -> None:
    if made.state is volume.MemberState.CREATING:
        raise driver_errors.Busy(f'volume {made.name} is being made')
    changes: dict[str, object] = {
        'volume_id': made.id,
        'volume_name': made.name,
        'backend': made.backend,
    }
    if made.state is not volume.MemberState.READY:
        changes |= loss(f'it could not be made: {made.reason}')
    with job.write() as tx:
        db.members.update(tx, member.id, **changes)


def loss(reason: str) -> dict[str, object]:
    """Give the fields of a member that is beyond use."""
    failed = model.MemberState.FAILED
    return {'lost': True, 'state': failed, 'status_reason': reason}


def exists(job: Job, member: model.Member) -> bool:
    """A volume that is beyond use may yet be mended by its operator."""
    return not member.lost or bool(job.drivers.volume.find_member(member.id))


def _spec(
    job: Job, binding: model.Binding, member: model.Member
) -> volume.MemberSpec:
    if member.role is Role.LOG:
        return volume.MemberSpec(
            tag=member.id,
            project_id=member.project_id,
            original_id=binding.volume_id,
            role=member.role.value,
            size=caching.LOG_BYTES,
            # Anywhere else, one more back end could stop the volume.
            beside=job.drivers.volume.backend_of(binding.volume_id),
        )
    others = [
        each
        for each in rollcall.members(job.world, binding)
        if each.volume_id and each.stage is not Stage.LEAVING
    ]
    whole = (e for e in others if e.is_further and e.synced_at)
    model_copy = min(
        whole, key=lambda each: (each.lost, not each.in_sync), default=None
    )
    return volume.MemberSpec(
        tag=member.id,
        project_id=member.project_id,
        original_id=binding.volume_id,
        like=model_copy.volume_id if model_copy else None,
        role=member.role.value,
        size=None if member.is_copy else replication.WITNESS_BYTES,
        apart_from=[
            each.backend
            for each in others
            if each.backend and each.is_copy == member.is_copy
            for _ in range(_aversion(job, each))
        ],
        beside=next(
            (e.backend for e in others if e.id == member.beside), None
        ),
    )


def _aversion(job: Job, other: model.Member) -> int:
    """Weigh how far a new member is to keep from another's back end.

    One that is merely being replaced leaves a better place than one that is
    shared, and one that has been failing a worse, unless it has failed alone.
    """
    if not roster.written_off(job.world, other):
        return 2
    alone = other.lost or any(
        each.in_sync and each.backend == other.backend
        for each in rollcall.members(job.world, job.binding(other.binding_id))
    )
    return 1 if other.unwanted or (alone and other.synced_at) else 3


@take.register
def _connect_member(step: steps.ConnectMember, job: Job) -> None:
    member = job.member(step.subject)
    binding = job.binding(member.binding_id)
    try:
        if member.role is Role.ORIGINAL:
            take(steps.Connect(binding.id), job)
            return
        connection = job.drivers.volume.connect_member(
            member.id, binding.initiator_name
        )
    except driver_errors.NotFound as error:
        with job.write() as tx:
            db.members.update(tx, member.id, **loss(str(error)))
        return
    except driver_errors.DriverError:
        # The volume service may know that it is beyond use.
        job.seen.forget_check(binding.id)
        raise
    if connection != tasks.connection(member):
        with job.write() as tx:
            db.ports.allocate_member(tx, member.id)
            db.members.update(
                tx, member.id, connection=dataclasses.asdict(connection)
            )


@take.register
def _grow_member(step: steps.GrowMember, job: Job) -> None:
    member = job.member(step.subject)
    try:
        if not job.drivers.volume.grow_member(member.id):
            raise driver_errors.Busy(f'{member.label} is being extended')
    except driver_errors.NotFound:
        LOG.debug('Member %s or its original is gone', member.id)
    with job.write() as tx:
        db.members.update(tx, member.id, grown=step.rescans)


def hand_over(
    tx: db.Transaction, job: Job, member: model.Member, note: str
) -> None:
    """Make a member the tenant's, with all that it takes to read it again."""
    binding = job.binding(member.binding_id)
    assert member.volume_id
    db.members.update(tx, member.id, stage=Stage.ASIDE, status_reason=note)
    # A stale copy may have a header from before a rotation.
    earlier = db.kept_keys.list(
        tx, project_id=binding.project_id, volume_id=binding.volume_id
    )
    refs = [key.key_ref for key in earlier if key.used and binding.key_ref]
    heir = dataclasses.replace(binding, volume_id=member.volume_id)
    for key_ref in (*refs, *reversed(binding.key_refs)):
        db.kept_keys.keep(tx, keyring.record(heir, key_ref))
    if stack := pipeline.signature(job.chain.services, job.world.types):
        written = model.KeptStack(
            project_id=binding.project_id,
            volume_id=member.volume_id,
            services=stack,
        )
        db.kept_stacks.add(tx, written)


def mark_stale(
    tx: db.Transaction, owner: model.Binding | model.Member, why: str
) -> None:
    assert owner.volume_id
    stale = model.StaleVolume(
        project_id=owner.project_id, volume_id=owner.volume_id, reason=why
    )
    db.stale_volumes.delete_all(tx, volume_id=owner.volume_id)
    db.stale_volumes.add(tx, stale)


def let_go(tx: db.Transaction, member: model.Member) -> None:
    """Have a store's member deleted, unless it is the tenant's."""
    if member.role is Role.ORIGINAL:
        db.members.update(
            tx,
            member.id,
            stage=Stage.ASIDE,
            unwanted=False,
            state=model.MemberState.UNKNOWN,
            status_reason='it has left the store, and only names the volume',
        )
    elif member.on_loan:
        note = 'StorM has given it back as it was; it may be part of a store'
        db.members.update(tx, member.id, stage=Stage.ASIDE, status_reason=note)
    else:
        db.members.update(tx, member.id, stage=Stage.LEAVING)


@take.register
def _let_go(step: steps.LetGo, job: Job) -> None:
    with job.amend(job.binding(step.subject)) as tx:
        for member_id in step.member_ids:
            let_go(tx, job.member(member_id))


@take.register
def _drop_member(step: steps.DropMember, job: Job) -> None:
    """A back end that is down holds nothing up: the sweeper tries again."""
    member = job.member(step.subject)
    try:
        if member.stage is Stage.ASIDE:
            _release(job, member)
        else:
            job.drivers.volume.delete_member(member.id)
    except driver_errors.DriverError as error:
        cause = context.explain(error)
        LOG.warning('Cannot yet let go of %s: %s', member.label, cause)
    with job.write() as tx:
        sweeper.mark(tx, member)
        db.members.delete(tx, member.id)


def _release(job: Job, member: model.Member) -> None:
    assert member.volume_id
    volumes = job.drivers.volume
    volumes.release_member(member.id, member.status_reason or '')
    for key_ref in job.binding(member.binding_id).key_refs:
        volumes.note_key(member.volume_id, key_ref)
