"""Tells the tenant what goes wrong with snapshots, once for each cause."""

from storm import db
from storm import model
from storm.model import SnapshotState


def fail(tx: db.Transaction, snapshot: model.Snapshot, reason: str) -> None:
    """Give up on a snapshot, unless its state has changed since it was seen.

    What the driver has of it is deleted next.
    """
    binding = _lock_binding(tx, snapshot)
    earlier = db.snapshots.list(
        tx, binding_id=snapshot.binding_id, state=SnapshotState.FAILED
    )
    if not db.snapshots.update(
        tx,
        snapshot.id,
        {'state': snapshot.state},
        state=SnapshotState.FAILED,
        status_reason=reason,
        due_at=model.now(),
    ):
        return
    if snapshot.incident_id and snapshot.state is SnapshotState.CREATING:
        db.incidents.update(tx, snapshot.incident_id, snapshotted=False)
    if binding and all(each.status_reason != reason for each in earlier):
        _note(tx, binding, 'snapshot-failed', snapshot, reason)


def stuck(tx: db.Transaction, snapshot: model.Snapshot, reason: str) -> None:
    """Show why a snapshot cannot be deleted."""
    if reason != snapshot.status_reason:
        binding = _lock_binding(tx, snapshot)
        db.snapshots.update(tx, snapshot.id, status_reason=reason)
        if binding:
            _note(tx, binding, 'snapshot-not-deleted', snapshot, reason)


def _lock_binding(
    tx: db.Transaction, snapshot: model.Snapshot
) -> model.Binding | None:
    if db.bindings.count(tx, id=snapshot.binding_id):
        db.chains.lock(tx, snapshot.chain_id)
    return db.bindings.find(tx, id=snapshot.binding_id)


def _note(
    tx: db.Transaction,
    binding: model.Binding,
    kind: str,
    snapshot: model.Snapshot,
    reason: str,
) -> None:
    db.events.note(
        tx, binding, 'storm', kind, snapshot=snapshot.id, reason=reason
    )
