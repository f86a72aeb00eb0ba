"""Refusals that keep old data from passing for a volume's latest."""

from collections.abc import Sequence
import datetime

from storm import db
from storm import model
from storm.api import heritage
from storm.model import caching
from storm.model import errors
from storm.model import replication

_UNDRAINED = (
    'its cache writes back, to a log that is drained when it is detached or '
    'its chain is set to write=through'
)


def members(tx: db.Transaction, binding_id: str) -> Sequence[model.Member]:
    """List all but a cache's log."""
    listed = db.members.list(tx, binding_id=binding_id)
    return [each for each in listed if each.role is not model.Role.LOG]


def log(tx: db.Transaction, binding_id: str) -> model.Member | None:
    """Find the log, unless it is on its way out or has no volume yet."""
    logs = db.members.list(tx, binding_id=binding_id, role=model.Role.LOG)
    closed = (e for e in logs if e.stage is model.Stage.NEW and e.volume_id)
    return caching.unclosed_log(logs) or next(closed, None)


def of_log(tx: db.Transaction, binding: model.Binding) -> str | None:
    """Tell why a bound volume's own bytes may lack its latest writes."""
    found = log(tx, binding.id)
    return _UNDRAINED if found and found.stage is not model.Stage.NEW else None


def is_replicated(tx: db.Transaction, binding: model.Binding) -> bool:
    return bool(db.replica_sets.count(tx, id=binding.id))


def is_dispersed(tx: db.Transaction, binding: model.Binding) -> bool:
    return bool(db.dispersals.count(tx, id=binding.id))


def of_binding(tx: db.Transaction, binding: model.Binding) -> str | None:
    """Tell why a bound volume's own bytes may not be its latest data."""
    replicas = db.replica_sets.find(tx, id=binding.id)
    return replication.why_stale(replicas, members(tx, binding.id))


def of_released(
    tx: db.Transaction,
    volume_id: str,
    taken_at: datetime.datetime | None = None,
) -> str | None:
    """The same, for one that has left its chain, or a snapshot of it."""
    stale = db.stale_volumes.find(tx, volume_id=volume_id)
    if stale and heritage.within(taken_at, stale.created_at):
        return stale.reason
    return None


def remember(
    tx: db.Transaction, project_id: str, volume_id: str, reason: str | None
) -> None:
    """Record why a volume in no chain is stale, or that it no longer is."""
    db.stale_volumes.delete_all(tx, volume_id=volume_id)
    if reason:
        stale = model.StaleVolume(
            project_id=project_id, volume_id=volume_id, reason=reason
        )
        db.stale_volumes.add(tx, stale)


def owner(tx: db.Transaction, project_id: str, volume_id: str) -> str | None:
    """Give the id of the binding whose further member a volume is.

    A box can name any volume as a member, so only its own project heeds it.
    """
    for member in db.members.list(
        tx, project_id=project_id, volume_id=volume_id
    ):
        if member.role is not model.Role.ORIGINAL:
            return member.binding_id
    return None


def refuse_if_member(
    tx: db.Transaction, project_id: str, volume_id: str, named: str
) -> None:
    if binding_id := owner(tx, project_id, volume_id):
        dispersed = db.dispersals.count(tx, id=binding_id)
        kind = 'member' if dispersed else 'copy or witness'
        if db.members.count(tx, volume_id=volume_id, role=model.Role.LOG):
            kind = 'log'
        raise errors.VolumeBound(
            f'{named} is a {kind} of binding {binding_id}'
        )


def refuse_if_stale(tx: db.Transaction, volume_id: str, named: str) -> None:
    if reason := of_released(tx, volume_id):
        raise errors.VolumeStale(
            f'{named} may hold old data: {reason}. To use it all the same, '
            'add it to a chain with --adopt --force'
        )
