"""/v1/keys: kept keys, which go only when nothing can need them."""

from collections.abc import Sequence
import dataclasses
import functools

import webob

from storm import db
from storm import model
from storm.api import currency
from storm.api import paging
from storm.api import request
from storm.api import views
from storm.drivers import errors as driver_errors
from storm.model import errors
from storm.policies import key as rules

#: Each key on a page costs calls to the volume service.
MOST_PER_PAGE = 100


def index(req: request.Request) -> webob.Response:
    req.authorize(rules.LIST)
    view = _Assessor(req).view
    return paging.page(req, 'keys', db.kept_keys, view, MOST_PER_PAGE)


def show(req: request.Request, key_id: str) -> webob.Response:
    with req.database.read() as tx:
        key = req.fetch(tx, db.kept_keys, key_id, rules.SHOW)
    return request.ok(key=_Assessor(req).view(req, key))


def delete(req: request.Request, key_id: str) -> webob.Response:
    with req.database.read() as tx:
        key = req.fetch(tx, db.kept_keys, key_id, rules.DELETE)
        holders = _holders(tx, key)
    if needed_by := _Assessor(req).needed_by(holders):
        raise errors.KeyNeeded(f'key {key_id} is needed by {needed_by}')
    # The records go first, so that no copy or adoption can take up the key
    # while it is being destroyed.
    with req.database.write() as tx:
        db.projects.lock(tx, key.project_id)
        if _holders(tx, key) != holders:
            raise errors.StaleGeneration(
                f'the use of key {key_id} has just changed; try again'
            )
        for record in holders.records:
            db.kept_keys.delete(tx, record.id)
    try:
        req.backend.keys.delete(key.project_id, key.key_ref, req.caller)
    except driver_errors.DriverError:
        with req.database.write() as tx:
            for record in holders.records:
                db.kept_keys.keep(tx, record)
        raise
    return request.no_content()


@dataclasses.dataclass(frozen=True)
class _Holders:
    """What the database knows of the need for one key."""

    #: Of every volume that keeps it.
    records: Sequence[model.KeptKey]
    #: The volumes whose bindings use it, or may be about to.
    users: frozenset[str]
    #: The volumes that are known to open with another key.
    rekeyed: frozenset[str]
    #: The copies of those that may have missed the change, by their labels.
    behind: frozenset[str]
    #: Those whose own header may be older than the one in their cache's log.
    undrained: frozenset[str]
    #: The volumes that have left their chains, and may have missed a change.
    stale: frozenset[str]
    #: The ids of the snapshots in stores that it opens, or may.
    snapshots: frozenset[str]


def _holders(tx: db.Transaction, key: model.KeptKey) -> _Holders:
    # Bindings first: a key that leaves one meanwhile is then among the kept.
    bindings = db.bindings.list(tx, project_id=key.project_id)
    records = db.kept_keys.list(
        tx, project_id=key.project_id, key_ref=key.key_ref
    )
    keepers = {record.volume_id for record in records}
    users, rekeyed, undrained, behind = set(), set(), set(), set[str]()
    for binding in bindings:
        keeps = binding.volume_id in keepers
        untouched = binding.format_state is model.FormatState.UNTOUCHED
        adopting = binding.reopening or (binding.adopt and untouched)
        if key.key_ref in binding.key_refs or (keeps and adopting):
            users.add(binding.volume_id)
        elif keeps and binding.opened and binding.key_ref:
            # One that leaves may do so because its key no longer opens it.
            if not binding.deleting:
                rekeyed.add(binding.volume_id)
            members = currency.members(tx, binding.id)
            behind.update(each.label for each in members if each.lags)
            if currency.of_log(tx, binding):
                undrained.add(binding.volume_id)
    return _Holders(
        records,
        frozenset(users),
        frozenset(rekeyed),
        frozenset(behind),
        frozenset(undrained),
        frozenset(each for each in keepers if currency.of_released(tx, each)),
        db.snapshots.needing(tx, key, keepers),
    )


class _Assessor:
    """Asks the volume service once about each volume."""

    def __init__(self, req: request.Request) -> None:
        self._exists = functools.cache(req.backend.volumes.exists)
        self._has_copies = functools.cache(req.backend.volumes.has_copies)

    def view(self, req: request.Request, key: model.KeptKey) -> views.View:
        with req.database.read() as tx:
            holders = _holders(tx, key)
        return views.key(key, self.needed_by(holders))

    def needed_by(self, holders: _Holders) -> str | None:
        if holders.users:
            return f'the binding of volume {min(holders.users)}'
        if holders.snapshots:
            return f'snapshot {min(holders.snapshots)}'
        if holders.behind:
            return f'{min(holders.behind)}, until that is in sync'
        if holders.undrained:
            return f'volume {min(holders.undrained)}, until its log is closed'
        for record in holders.records:
            volume = record.project_id, record.volume_id
            in_force = record.volume_id in holders.stale or not (
                record.spent or record.volume_id in holders.rekeyed
            )
            if in_force and self._exists(*volume):
                return f'volume {record.volume_id}'
            # Each holds the header of its own day, whichever that was.
            if self._has_copies(*volume):
                return f'a snapshot or backup of volume {record.volume_id}'
        return None
