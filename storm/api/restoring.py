"""Makes a new bound volume from a snapshot, and leaves the old one alone."""

from collections.abc import Callable, Mapping
import dataclasses
import functools
from typing import Any

import webob

from storm import db
from storm import model
from storm.api import heritage
from storm.api import inheritance
from storm.api import lineage
from storm.api import membership
from storm.api import names
from storm.api import request
from storm.api import undertaking
from storm.api import versions
from storm.api import views
from storm.api import wanted
from storm.drivers import errors as driver_errors
from storm.drivers.volume import Volume
from storm.model import errors


def last_clean(
    req: request.Request, incident: model.Incident
) -> model.Snapshot:
    """Find the latest clean snapshot that the volume service still has."""
    with req.database.read() as tx:
        candidates = lineage.clean(tx, incident)
        ready = db.snapshots.count(
            tx, binding_id=incident.binding_id, state=model.SnapshotState.READY
        )
    for snapshot in candidates:
        if snapshot.in_store or _exists(req, snapshot):
            return snapshot
    if candidates:
        cause = 'those that StorM took are gone from the volume service'
    else:
        began = incident.started_at.isoformat(timespec='seconds')
        cause = f'none was complete before the damage began, at {began}'
    if ready > len(candidates):
        cause += (
            '. A later one may hold damaged files; to restore it all the '
            'same, choose it with --snapshot'
        )
    volume = incident.volume_name or incident.volume_id
    raise errors.NoCleanSnapshot(
        f'there is no clean snapshot of volume {volume!r}: {cause}'
    )


def chosen(
    req: request.Request, incident: model.Incident, snapshot_id: str
) -> model.Snapshot:
    """Find the snapshot that the tenant asks for, clean or not."""
    with req.database.read() as tx:
        snapshot = db.snapshots.find(
            tx,
            id=snapshot_id,
            project_id=incident.project_id,
            volume_id=incident.volume_id,
        )
    if snapshot is None or not (
        snapshot.in_store or snapshot.binding_id == incident.binding_id
    ):
        raise errors.NotFound(
            f'the volume of this incident has no snapshot {snapshot_id!r}'
        )
    return snapshot


def restore(
    req: request.Request,
    snapshot: model.Snapshot,
    choices: Mapping[str, str],
    incident: model.Incident | None = None,
) -> webob.Response:
    """Answer a request, which may choose a ``name`` and a ``chain_id``."""
    versions.refuse_unless_ready(snapshot)
    source = Volume(id=snapshot.volume_id, name=snapshot.volume_name)
    choices = {'name': names.derive(source, 'restored'), **choices}
    note = functools.partial(_note, req, snapshot, incident)
    make = versions.clone if snapshot.in_store else _copy
    binding = make(req, snapshot, choices, note)
    req.backend.conductor.wake(binding.chain_id)
    return request.accepted(
        restore={
            'binding': views.binding(req, binding),
            'snapshot': views.snapshot(req, snapshot),
        }
    )


def _copy(
    req: request.Request,
    snapshot: model.Snapshot,
    choices: Mapping[str, str],
    note: Callable[[db.Transaction, Volume], None],
) -> model.Binding:
    for choice in sorted(choices.keys() & {'passphrase', 'volume_type'}):
        raise errors.Invalid(
            f'{choice} is only for a clone, and snapshot {snapshot.id} is in '
            'no store'
        ).at('restore', choice)
    chain_id = choices.get('chain_id', snapshot.chain_id)
    copy = inheritance.Copy(
        project_id=snapshot.project_id,
        volume_id=model.new_id(),
        source_volume_id=snapshot.volume_id,
        source='snapshot',
        taken_at=snapshot.created_at,
        chain_id=chain_id,
    )
    with req.database.rehearse() as tx:
        _bind(req, tx, copy, snapshot, None)
        encrypts = membership.encrypts(tx, db.chains.get(tx, chain_id))
    with undertaking.Undertaking(req, snapshot.project_id) as work:
        volume = work.restore_volume(snapshot, choices['name'])
        copy = dataclasses.replace(
            copy, volume_id=volume.id, volume_name=volume.name
        )
        own_key = inheritance.make_key(work, copy) if encrypts else None
        with work.write() as tx:
            binding = _bind(req, tx, copy, snapshot, own_key)
            inheritance.keep_if_unused(tx, copy, binding, own_key)
            note(tx, volume)
    return binding


def _note(
    req: request.Request,
    snapshot: model.Snapshot,
    incident: model.Incident | None,
    tx: db.Transaction,
    volume: Volume,
) -> None:
    if origin := db.bindings.find(tx, id=snapshot.binding_id):
        db.chains.lock(tx, origin.chain_id)
        details: dict[str, Any] = {
            'snapshot': snapshot.id,
            'restored_volume': volume.id,
            'user': req.context.user_id,
        }
        if incident:
            details['incident'] = incident.id
        kind = 'incident-restored' if incident else 'snapshot-restored'
        db.events.note(tx, origin, 'storm', kind, **details)
    if incident:
        db.incidents.update(tx, incident.id, restored_volume_id=volume.id)


def _exists(req: request.Request, snapshot: model.Snapshot) -> bool:
    try:
        return bool(
            req.backend.volumes.find_snapshot(
                snapshot.project_id, snapshot.volume_id, snapshot.id
            )
        )
    except driver_errors.Refused:
        return False


def _bind(
    req: request.Request,
    tx: db.Transaction,
    copy: inheritance.Copy,
    snapshot: model.Snapshot,
    own_key: str | None,
) -> model.Binding:
    db.projects.lock(tx, copy.project_id)
    # Cinder tells of every copy that it makes, and may have been quicker.
    if binding := db.bindings.find(tx, volume_id=copy.volume_id):
        return binding
    _check_chain(tx, copy, snapshot)
    binding = inheritance.record(req, tx, copy, own_key)
    assert binding
    return binding


def _check_chain(
    tx: db.Transaction, copy: inheritance.Copy, snapshot: model.Snapshot
) -> None:
    needed = 'that stores data as it is'
    if snapshot.services:
        needed = f'with {heritage.spell(snapshot.services)}'
    advice = f'choose a chain {needed}, with --chain'
    found = db.chains.find(
        tx, id=copy.chain_id, project_id=copy.project_id, plugin_id=None
    )
    if found is None:
        raise errors.NotFound(f'there is no chain {copy.chain_id!r}; {advice}')
    chain = db.chains.lock(tx, found.id)
    wanted.refuse_if_deleting(chain, 'chain')
    if heritage.signature(tx, chain) != snapshot.services:
        raise errors.DataUnreadable(
            f'chain {chain.name!r} cannot read snapshot {snapshot.id}; '
            f'{advice}'
        )
