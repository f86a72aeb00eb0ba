"""The steps that every change of wanted state shares."""

import datetime
from typing import TypeVar

from storm import db
from storm import model
from storm.api import request
from storm.model import errors

S = TypeVar('S', bound=model.Resource)


def lock(
    req: request.Request,
    tx: db.Transaction,
    records: db.Resources[S],
    record_id: str,
    rule: str,
) -> S:
    """Get a record to change, and hold off other writers to its chain."""
    record = req.fetch(tx, records, record_id, rule)
    db.chains.lock(tx, getattr(record, 'chain_id', record.id))
    return records.get(tx, record_id)


def refuse_if_deleting(record: model.Resource, noun: str) -> None:
    if record.deleting:
        raise errors.BeingDeleted(f'{noun} {record.id} is being deleted')


def order_time(binding: model.Binding) -> datetime.datetime:
    """Date an order to destroy data after all before it, on any clock."""
    known = binding.created_at, binding.ordered_at, binding.settled_at
    latest = max(filter(None, known))
    return max(model.now(), latest + datetime.timedelta.resolution)


def unbind(
    tx: db.Transaction,
    binding: model.Binding,
    disposition: model.Disposition | None,
) -> model.Binding:
    changes: dict[str, object] = {'disposition': disposition}
    destroy = model.Disposition.DESTROY
    if disposition is destroy and binding.disposition is not destroy:
        changes['ordered_at'] = order_time(binding)
    return delete(tx, db.bindings, binding, **changes)


def delete(
    tx: db.Transaction, records: db.Resources[S], record: S, **changes: object
) -> S:
    """Ask the conductor to remove a record, or to try again."""
    return records.bump(
        tx,
        record.id,
        if_generation=None,
        deleting=True,
        provisioning_status=model.ProvisioningStatus.DELETING,
        status_reason=None,
        **changes,
    )
