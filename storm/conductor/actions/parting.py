"""What becomes of a store's snapshots when a volume leaves its chain."""

import dataclasses

from storm import db
from storm import model
from storm.conductor import genealogy
from storm.conductor import keyring
from storm.conductor.actions import surveys
from storm.conductor.actions.job import Job
from storm.conductor.wanted import versions
from storm.model import SnapshotState

_KEPT = 'its volume is in no chain, and brings it back when it is adopted'


def hand_down_keys(job: Job, clone: model.Binding) -> None:
    """Have the first volume keep the keys of what a clone leaves behind."""
    needed = {
        each.key_ref
        for each in job.world.snapshots_of(clone)
        if each.state is not SnapshotState.DELETING
    }
    first = versions.first(job.world, clone)
    with job.write() as tx:
        if clone.disposition is not model.Disposition.DESTROY:
            # In a rollback, it may have gone back to an earlier one.
            kept = db.kept_keys.list(tx, volume_id=clone.volume_id)
            needed |= {*clone.key_refs, *(each.key_ref for each in kept)}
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
    family = surveys.family_of(tx, job, clone.first_id)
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
    surveys.ask_again(tx, first.id)
