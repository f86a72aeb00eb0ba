"""Takes and deletes a store's snapshots, and keeps its records true."""

import dataclasses

from storm import db
from storm import model
from storm.conductor import context
from storm.conductor import exposure
from storm.conductor import genealogy
from storm.conductor import keyring
from storm.conductor import mishaps
from storm.conductor import steps
from storm.conductor.actions.job import Job
from storm.conductor.actions.job import take
from storm.conductor.wanted import tasks
from storm.conductor.wanted import versions
from storm.model import SnapshotState
from storm.model import pipeline
from storm.rpc import box
from storm.rpc import box_client

#: Every store's size is a multiple of this.
_LARGEST_BLOCK = 8192
_CREATING = {'state': SnapshotState.CREATING}
_KEPT = 'its volume is in no chain, and brings it back when it is adopted'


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
    with job.write() as tx:
        db.snapshots.update(
            tx, snapshot.id, _CREATING, size=made.size, **facts
        )
        if not snapshot.stray and made.size > binding.version_size:
            db.bindings.update(tx, binding.id, version_size=made.size)
        _resurvey(tx, job, step.store_binding_id)


@take.register
def _fail_snapshot(step: steps.FailSnapshot, job: Job) -> None:
    snapshot = _snapshot(job, step.subject)
    assert snapshot.store_binding_id
    with job.write() as tx:
        mishaps.fail(tx, snapshot, step.reason)
        # It may exist all the same.
        _resurvey(tx, job, snapshot.store_binding_id)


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
        _resurvey(tx, job, step.store_binding_id)


@take.register
def _survey_store(step: steps.SurveyStore, job: Job) -> None:
    tree = job.ctx.boxes.versions(_endpoint(job), step.subject)
    with job.write() as tx:
        # The tenant's orders since the look must not be overwritten.
        db.chains.lock(tx, job.chain.id)
        family = _family(tx, job, step.subject)
        old = _records(tx, job, family.first, tree)
        new = genealogy.snapshots(
            family, old, tree, lambda name: not db.snapshots.count(tx, id=name)
        )
        _replace(tx, family.first, old, new)
        for binding, facts in genealogy.volumes(family, new, tree):
            if any(getattr(binding, k) != v for k, v in facts.items()):
                db.bindings.update(tx, binding.id, if_generation=None, **facts)
        db.bindings.update(tx, step.subject, surveyed=str(tree.revision))
    if tree.revision != step.revision:
        job.seen.note_status(tasks.keeper(job.world).id, None)


@take.register
def _measure_handle(step: steps.MeasureHandle, job: Job) -> None:
    clone = job.binding(step.subject)
    size = job.drivers.volume.find(clone.project_id, clone.volume_id).size
    job.update(
        clone,
        version_size=max(clone.version_size, size - size % _LARGEST_BLOCK),
        handle_rescans=step.rescans,
    )


@take.register
def _end_rollback(step: steps.EndRollback, job: Job) -> None:
    binding = job.binding(step.subject)
    target = None if step.error else versions.source(job.world, binding)
    with job.amend(binding) as tx:
        if target:
            _record_rollback(tx, binding, target, step.count)
        else:
            db.events.note(
                tx,
                binding,
                'storm',
                'rollback-failed',
                snapshot=binding.rollback_snapshot_id,
                reason=step.error,
            )
        context.update(
            tx, binding, rollback_snapshot_id=None, rollback_error=step.error
        )
        _resurvey(tx, job, binding.first_id)


def _record_rollback(
    tx: db.Transaction,
    binding: model.Binding,
    target: model.Snapshot,
    count: int,
) -> None:
    context.update(
        tx,
        binding,
        rollbacks=count,
        rolled_back_at=model.now(),
        parent_snapshot_id=target.id,
        key_ref=target.key_ref or binding.key_ref,
    )
    if binding.key_ref and target.key_ref not in (None, binding.key_ref):
        old = keyring.record(binding, binding.key_ref, spent=True)
        db.kept_keys.keep(tx, old)
        db.headers.delete(tx, binding.id)
    db.events.note(tx, binding, 'storm', 'rollback-done', snapshot=target.id)


def hand_down_keys(job: Job, clone: model.Binding) -> None:
    """Have the first volume keep the keys of what a clone leaves behind."""
    needed = {
        each.key_ref
        for each in job.world.snapshots_of(clone)
        if each.state is not SnapshotState.DELETING
    }
    if clone.format_state.touched:
        needed |= {*clone.key_refs}
    first = versions.first(job.world, clone)
    with job.write() as tx:
        for key_ref in sorted(filter(None, needed - {*first.key_refs})):
            db.kept_keys.keep(tx, keyring.record(first, key_ref, spent=True))


def part_with(tx: db.Transaction, job: Job, binding: model.Binding) -> None:
    """Settle the records of a store's snapshots, as a volume is removed."""
    if binding.is_clone:
        _bequeath(tx, job, binding)
        return
    erased = binding.format_state is model.FormatState.ERASED
    if erased or binding.disposition is model.Disposition.ABANDON:
        db.snapshots.delete_all(
            tx, kind=model.SnapshotKind.STORE, volume_id=binding.volume_id
        )
        return
    # The next binding will not know that they are needed.
    needed = any(each.standing for each in job.world.incidents_of(binding))
    for each in db.snapshots.list(tx, store_binding_id=binding.id):
        db.snapshots.update(
            tx,
            each.id,
            store_binding_id=None,
            manual=each.manual or needed,
            status_reason=_KEPT,
            due_at=model.now(),
        )


def _bequeath(tx: db.Transaction, job: Job, clone: model.Binding) -> None:
    """Leave to the first volume whatever of a clone has not been deleted."""
    family = _family(tx, job, clone.first_id)
    first = family.first
    for each in db.snapshots.list(tx, binding_id=clone.id):
        if each.state is SnapshotState.CREATING:
            # It must not now be taken of the first volume.
            db.snapshots.discard(tx, each.id)
        db.snapshots.update(
            tx,
            each.id,
            binding_id=first.id,
            volume_id=first.volume_id,
            volume_name=first.volume_name,
            manual=True,
            # It is no past of the volume that it now goes by.
            tainted=True,
        )
    if clone.format_state is model.FormatState.FORMATTED:
        remains = dataclasses.replace(
            genealogy.of_stray(family, clone.id),
            name=clone.volume_name,
            key_ref=clone.key_ref,
        )
        db.snapshots.add(tx, remains)
    db.bindings.update(tx, first.id, surveyed=None)


def _family(tx: db.Transaction, job: Job, first_id: str) -> genealogy.Family:
    return genealogy.Family(
        first=db.bindings.get(tx, first_id),
        clones=db.bindings.list(tx, store_binding_id=first_id),
        services=pipeline.signature(job.chain.services, job.world.types),
        keyed=versions.keyed(job.world),
    )


def _records(
    tx: db.Transaction, job: Job, first: model.Binding, tree: box.Versions
) -> list[model.Snapshot]:
    """List a store's records, with those from before it was adopted.

    A dispersed store may be adopted by way of any member, and has no copies.
    """
    dispersed = pipeline.disperse(job.chain.services, job.world.types)
    names = {each.name for each in tree.versions if dispersed}
    kept = db.snapshots.list(
        tx,
        project_id=first.project_id,
        kind=model.SnapshotKind.STORE,
        store_binding_id=None,
    )
    return [
        *db.snapshots.list(tx, store_binding_id=first.id),
        *(
            each
            for each in kept
            if each.volume_id == first.volume_id or each.version in names
        ),
    ]


def _replace(
    tx: db.Transaction,
    first: model.Binding,
    old: list[model.Snapshot],
    new: list[model.Snapshot],
) -> None:
    before, found = {each.id: each for each in old}, 0
    for record in new:
        earlier = before.pop(record.id, None)
        if earlier is None:
            db.snapshots.add(tx, record)
            found += 1
        elif earlier != record:
            fields = vars(record).items()
            changes = {k: v for k, v in fields if getattr(earlier, k) != v}
            db.snapshots.update(tx, record.id, **changes)
    db.snapshots.delete_many(tx, list(before))
    lost = sum(each.state is SnapshotState.READY for each in before.values())
    for kind, count in ('snapshots-found', found), ('snapshots-lost', lost):
        if count:
            db.events.note(tx, first, 'storm', kind, count=count)


def _resurvey(tx: db.Transaction, job: Job, first_id: str) -> None:
    db.bindings.update(tx, first_id, surveyed=None)
    if node := versions.home(job.world):
        job.seen.note_status(node.id, None)


def _snapshot(job: Job, snapshot_id: str) -> model.Snapshot:
    snapshots = job.world.recorded.snapshots
    return next(each for each in snapshots if each.id == snapshot_id)


def _endpoint(job: Job) -> box_client.Endpoint:
    return job.endpoint(tasks.keeper(job.world).id)
