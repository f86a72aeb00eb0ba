"""Takes one snapshot a step further, through the volume driver.

Every call can be repeated, so a conductor may die at any point.
"""

import contextlib
import datetime
import functools
import logging
from typing import Any

from storm import db
from storm import model
from storm.conductor import context
from storm.conductor import mishaps
from storm.conductor.wanted import paths
from storm.drivers import errors as driver_errors
from storm.drivers.volume import Snapshot
from storm.model import SnapshotState
from storm.model import errors
from storm.model import pipeline
from storm.model import replication
from storm.rpc import box

LOG = logging.getLogger(__name__)

#: A driver keeps a volume still for 20 s at most, and an initiator waits 30 s.
FREEZE_SECONDS = 25
#: How long a snapshot may wait to be begun, or to be complete.
PATIENCE = datetime.timedelta(hours=6)
#: Between two calls while something is awaited.
SHORTEST_PAUSE = datetime.timedelta(seconds=1)
LONGEST_PAUSE = datetime.timedelta(minutes=1)
#: How often it is checked that a snapshot is still there.
CHECK = datetime.timedelta(hours=1)


def advance(ctx: context.Context, snapshot: model.Snapshot) -> None:
    """Do what is due for a snapshot, and record when more will be."""
    try:
        match snapshot.state:
            case _ if snapshot.in_store:
                _check_kept(ctx, snapshot)
            case SnapshotState.CREATING:
                _create(ctx, snapshot)
            case SnapshotState.READY:
                _check(ctx, snapshot)
            case SnapshotState.FAILED:
                _clear(ctx, snapshot)
            case SnapshotState.DELETING:
                _delete(ctx, snapshot)
    except Exception as error:
        _set_back(ctx, snapshot, error)


def completion(
    ctx: context.Context, snapshot: model.Snapshot, storage_id: str
) -> dict[str, Any]:
    """Give what is recorded of a snapshot that has just been seen complete."""
    return {
        'state': SnapshotState.READY,
        'status_reason': None,
        'storage_id': storage_id,
        'ready_at': model.now(),
        'coverage': _coverage(ctx, snapshot),
        'idle_generation': _idle_generation(ctx, snapshot),
    }


def _create(ctx: context.Context, snapshot: model.Snapshot) -> None:
    if snapshot.storage_id:
        found = ctx.drivers.volume.find_snapshot(*_name(snapshot))
    else:
        found = _take(ctx, snapshot)
    if found is None:
        raise driver_errors.NotFound('it was deleted before it was complete')
    if found.ready:
        _check_original(ctx, snapshot)
        _update(ctx, snapshot, CHECK, **completion(ctx, snapshot, found.id))
    elif _overdue(snapshot):
        raise driver_errors.Refused('the volume service does not finish it')
    else:
        _update(ctx, snapshot, _pause(snapshot), storage_id=found.id)


def _take(ctx: context.Context, snapshot: model.Snapshot) -> Snapshot:
    """A freeze stops only what passes the monitor, and a header does not."""
    keys = _keys_at_rest(ctx, snapshot)
    if keys is None:
        raise driver_errors.Busy('the volume is changing its key or its data')
    _check_original(ctx, snapshot)
    still = functools.partial(_frozen, ctx, snapshot)
    taken = ctx.drivers.volume.take_snapshot(*_name(snapshot), still)
    if taken.ready and _keys_at_rest(ctx, snapshot) != keys:
        raise driver_errors.Refused('the volume changed its key meanwhile')
    return taken


def _keys_at_rest(
    ctx: context.Context, snapshot: model.Snapshot
) -> tuple[str, ...] | None:
    with ctx.database.read() as tx:
        binding = db.bindings.find(tx, id=snapshot.binding_id, deleting=False)
    if binding is None:
        raise driver_errors.NotFound('the volume has left its chain')
    return (
        binding.key_refs if binding.opened and not binding.rotation else None
    )


def _check_original(ctx: context.Context, snapshot: model.Snapshot) -> None:
    """Refuse, unless the original has been in sync all the snapshot's life.

    The database may be late, so the box is asked too.
    """
    with ctx.database.read() as tx:
        replicas = db.replica_sets.find(tx, id=snapshot.binding_id)
        if replicas is None or replicas.authority is model.Authority.ORIGINAL:
            return
        members = db.members.list(tx, binding_id=snapshot.binding_id)
        published = db.published.get(tx, snapshot.chain_id)
    if cause := replication.why_stale(replicas, members):
        raise driver_errors.Refused(f'the volume is replicated, and {cause}')
    assert published
    endpoint = paths.endpoints(published)[published.relays[-1].id]
    held = ctx.boxes.status(endpoint).volume(snapshot.binding_id)
    if not (held and held.replication):
        raise driver_errors.Busy('its relay is starting')
    own = held.replication.copy(snapshot.volume_id)
    since = replication.original(members).synced_at
    steady = since is not None and since <= snapshot.created_at
    if not (own and own.state is box.CopyState.IN_SYNC and steady):
        raise driver_errors.Refused(
            'the volume is replicated, and its original fell out of sync'
        )


def _frozen(
    ctx: context.Context, snapshot: model.Snapshot
) -> contextlib.AbstractContextManager[None]:
    with ctx.database.read() as tx:
        types = db.plugins.catalogue(tx, snapshot.project_id)
        line = db.middleboxes.list(
            tx, chain_id=snapshot.chain_id, standby=False
        )
        endpoints = paths.endpoints(db.published.get(tx, snapshot.chain_id))
    for each in line:
        if each.id in endpoints and pipeline.monitor(each.services, types):
            return ctx.boxes.frozen(
                endpoints[each.id], snapshot.binding_id, FREEZE_SECONDS
            )
    raise errors.Unavailable('no monitor runs that could pause the writes')


def _coverage(
    ctx: context.Context, snapshot: model.Snapshot
) -> model.Coverage:
    with ctx.database.read() as tx:
        binding = db.bindings.find(tx, id=snapshot.binding_id)
    latest = (binding and binding.coverage) or snapshot.coverage
    return max(snapshot.coverage, latest, key=lambda each: each.blindness)


def _idle_generation(
    ctx: context.Context, snapshot: model.Snapshot
) -> int | None:
    # In this order, so that an attach in between shows in one or the other.
    with ctx.database.read() as tx:
        chain = db.chains.find(tx, id=snapshot.chain_id)
        attached = db.splices.count(tx, binding_id=snapshot.binding_id)
    return chain.generation if chain and not attached else None


def _check(ctx: context.Context, snapshot: model.Snapshot) -> None:
    if ctx.drivers.volume.find_snapshot(*_name(snapshot)):
        _update(ctx, snapshot, CHECK)
    else:
        _forget(ctx, snapshot)


def _check_kept(ctx: context.Context, snapshot: model.Snapshot) -> None:
    """Look after the record of one whose store has left its chain."""
    ready = snapshot.state is SnapshotState.READY
    driver, volume = ctx.drivers.volume, _name(snapshot)[:2]
    if ready and (driver.exists(*volume) or driver.kept_with(*volume)):
        _update(ctx, snapshot, CHECK)
        return
    with ctx.database.write() as tx:
        # Unless the store has just been adopted.
        db.snapshots.delete_all(tx, id=snapshot.id, store_binding_id=None)


def _clear(ctx: context.Context, snapshot: model.Snapshot) -> None:
    """Delete what a failure left. A call that timed out may land late."""
    ctx.drivers.volume.delete_snapshot(*_name(snapshot))
    with ctx.database.read() as tx:
        bound = db.bindings.count(tx, id=snapshot.binding_id)
    if bound:
        _update(ctx, snapshot, CHECK)
    else:
        _forget(ctx, snapshot)


def _delete(ctx: context.Context, snapshot: model.Snapshot) -> None:
    ctx.drivers.volume.delete_snapshot(*_name(snapshot))
    if ctx.drivers.volume.find_snapshot(*_name(snapshot)):
        _update(ctx, snapshot, _pause(snapshot))
    else:
        _forget(ctx, snapshot)


def _set_back(
    ctx: context.Context, snapshot: model.Snapshot, error: Exception
) -> None:
    cause = context.explain(error)
    busy = isinstance(error, driver_errors.Busy)
    if not busy and cause != snapshot.status_reason:
        LOG.warning('Snapshot %s, %s: %s', snapshot.id, snapshot.state, cause)
    if _is_fatal(snapshot, error):
        with ctx.database.write() as tx:
            mishaps.fail(tx, snapshot, cause)
    elif snapshot.state is SnapshotState.CREATING:
        _update(ctx, snapshot, _pause(snapshot), status_reason=cause)
    else:
        if snapshot.state is SnapshotState.DELETING and not busy:
            with ctx.database.write() as tx:
                mishaps.stuck(tx, snapshot, cause)
        _update(ctx, snapshot, LONGEST_PAUSE)


def _is_fatal(snapshot: model.Snapshot, error: Exception) -> bool:
    """Once a snapshot exists, only the driver's clear word gives it up."""
    clear = isinstance(error, driver_errors.Refused | driver_errors.NotFound)
    if snapshot.in_store:
        return False
    if snapshot.state is not SnapshotState.CREATING:
        return clear and snapshot.state is SnapshotState.READY
    awaited = snapshot.storage_id or isinstance(error, driver_errors.Busy)
    return clear or not awaited or _overdue(snapshot)


def _update(
    ctx: context.Context,
    snapshot: model.Snapshot,
    pause: datetime.timedelta,
    **changes: object,
) -> None:
    now, unchanged = model.now(), {'state': snapshot.state}
    with ctx.database.write() as tx:
        if not db.snapshots.update(
            tx, snapshot.id, unchanged, due_at=now + pause, **changes
        ):
            # It has been discarded meanwhile.
            db.snapshots.update(tx, snapshot.id, due_at=now)


def _forget(ctx: context.Context, snapshot: model.Snapshot) -> None:
    with ctx.database.write() as tx:
        db.snapshots.delete(tx, snapshot.id)


def _name(snapshot: model.Snapshot) -> tuple[str, str, str]:
    return snapshot.project_id, snapshot.volume_id, snapshot.id


def _overdue(snapshot: model.Snapshot) -> bool:
    return model.now() - snapshot.created_at > PATIENCE


def _pause(snapshot: model.Snapshot) -> datetime.timedelta:
    age = model.now() - snapshot.created_at
    return max(SHORTEST_PAUSE, min(age / 10, LONGEST_PAUSE))
