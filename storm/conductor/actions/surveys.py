"""Brings the records of a store's versions into line with the store."""

import datetime

from storm import db
from storm import model
from storm.conductor import genealogy
from storm.conductor import steps
from storm.conductor.actions.job import Job
from storm.conductor.actions.job import take
from storm.conductor.wanted import tasks
from storm.conductor.wanted import versions
from storm.model import SnapshotState
from storm.model import pipeline
from storm.rpc import box


@take.register
def _survey_store(step: steps.SurveyStore, job: Job) -> None:
    box_id = tasks.keeper(job.world).id
    tree = job.ctx.boxes.versions(job.endpoint(box_id), step.subject)
    with job.write() as tx:
        # The tenant's orders since the look must not be overwritten.
        db.chains.lock(tx, job.chain.id)
        family = family_of(tx, job, step.subject)
        old = _records(tx, job, family.first, tree)
        new = genealogy.snapshots(
            family, old, tree, lambda name: not db.snapshots.count(tx, id=name)
        )
        _replace(tx, family.first, old, new)
        for binding, facts in genealogy.volumes(family, new, tree):
            # The count of a store that was adopted is news, but no rollback.
            if family.first.surveyed is not None and genealogy.overtaken(
                binding, tree
            ):
                send_hosts_away(tx, binding, before=model.now())
            if any(getattr(binding, k) != v for k, v in facts.items()):
                db.bindings.update(tx, binding.id, if_generation=None, **facts)
        db.bindings.update(tx, step.subject, surveyed=str(tree.revision))
    if tree.revision != step.revision:
        job.seen.note_status(box_id, None)


def ask_again(tx: db.Transaction, first_id: str) -> None:
    """Have a store surveyed, even if its tree is as it was."""
    if db.bindings.get(tx, first_id).surveyed:
        db.bindings.update(tx, first_id, surveyed='')


def look_again(tx: db.Transaction, job: Job, first_id: str) -> None:
    """Do that after a step that has changed the tree, or may have."""
    ask_again(tx, first_id)
    if node := versions.home(job.world):
        job.seen.note_status(node.id, None)


def send_hosts_away(
    tx: db.Transaction, binding: model.Binding, before: datetime.datetime
) -> None:
    """Delete the splices from before a rollback that the database missed.

    A host that came back with what it had cached would ruin the volume.
    """
    for each in db.splices.list(tx, binding_id=binding.id, deleting=False):
        if each.created_at <= before:
            db.splices.bump(
                tx,
                each.id,
                deleting=True,
                provisioning_status=model.ProvisioningStatus.DELETING,
                status_reason=None,
            )


def family_of(tx: db.Transaction, job: Job, first_id: str) -> genealogy.Family:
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
