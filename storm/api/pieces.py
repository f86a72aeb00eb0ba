"""What a volume is to a store, and which raw copies that rules out."""

import datetime

from storm import db
from storm import model
from storm.api import heritage
from storm.api import lineage
from storm.api import overlaps
from storm.cinder.protocol import StoreRole
from storm.model import errors

OLD_WRAPPER = (
    'Cinder runs an earlier release of StorM, which cannot guard a store; '
    'ask the operator to upgrade it'
)

_NOT_WHOLE = {
    StoreRole.PART: 'holds only a part of a store',
    StoreRole.HANDLE: "is a clone's empty handle",
}


def of_stack(
    tx: db.Transaction, project_id: str, stack: heritage.Stack
) -> StoreRole | None:
    """Judge a volume by the services through which it was written."""
    kinds = heritage.stores(tx, project_id, stack)
    if any(kind.disperses for kind in kinds):
        return StoreRole.PART
    return StoreRole.WHOLE if kinds else None


def of_binding(tx: db.Transaction, binding: model.Binding) -> StoreRole | None:
    if binding.is_clone:
        return StoreRole.HANDLE
    if binding.format_state is model.FormatState.REFUSED:
        return None
    chain = db.chains.get(tx, binding.chain_id)
    return of_stack(tx, binding.project_id, chain.services)


def first_volume_id(tx: db.Transaction, binding: model.Binding) -> str | None:
    """Name the volume that holds a clone's data."""
    if not binding.is_clone:
        return None
    return db.bindings.get(tx, binding.first_id).volume_id


def require_whole(tx: db.Transaction, binding: model.Binding) -> None:
    """Refuse a bound volume whose own bytes are not its data."""
    role = of_binding(tx, binding)
    if role and role in _NOT_WHOLE:
        raise errors.Conflict(
            f'{overlaps.named(binding)} {_NOT_WHOLE[role]}; use "openstack '
            'storm snapshot" (create, clone, rollback) or "binding export"'
        )


def refuse_if_versions_would_go(
    tx: db.Transaction,
    binding: model.Binding,
    back_to: datetime.datetime | None,
) -> None:
    """Overwriting a volume takes what else its store has with it.

    :param back_to: when the new data was taken, if from the volume itself.
    """
    lineage.refuse_if_cloned(tx, binding, 'overwrite')
    for snapshot in db.snapshots.list(tx, store_binding_id=binding.id):
        # One that was taken on schedule would soon have gone anyway.
        wanted = snapshot.manual or snapshot.incident_id
        ready = snapshot.state is model.SnapshotState.READY
        if wanted and ready and not (back_to and snapshot.precedes(back_to)):
            raise errors.SnapshotNeeded(
                f'snapshot {snapshot.name or snapshot.id!r} lies in '
                f'{overlaps.named(binding)}, and would be lost; delete it, or '
                'restore to a new volume'
            )
