"""Removes what a slow call has made after its owner was deleted.

A call that timed out, or whose conductor died, can still take effect. So a
delete leaves a tombstone, and is repeated for a while. Nothing is removed for
merely being unknown, so a database that is empty, restored or another cloud's
does no harm here.

It also forgets that a volume was stale, once nothing is left of its data.
"""

import datetime
import logging

from storm import db
from storm import model
from storm.conductor import context

LOG = logging.getLogger(__name__)

#: The age of a tombstone at its first sweep. Each later one doubles it.
FIRST_SWEEP = datetime.timedelta(seconds=15)
#: No call is taken to land later than this.
LAST_SWEEP = datetime.timedelta(hours=1)

# These are stored.
_SERVER, _NETWORK, _PLAIN = 'server', 'network', 'plain'
_MEMBER, _RELEASED, _CLAIM = 'member', 'released-member', 'claim'

_RELEASE_NOTE = 'set aside by StorM; see the events of its original'

_Owner = (
    model.Middlebox
    | model.Chain
    | model.Binding
    | model.Conversion
    | model.Member
)


def mark(tx: db.Transaction, owner: _Owner) -> None:
    """Note that what the drivers had for a record has gone for good."""
    match owner:
        case model.Middlebox():
            kind, volume_id = _SERVER, None
        case model.Chain():
            kind, volume_id = _NETWORK, None
        case model.Binding():
            kind, volume_id = _CLAIM, owner.volume_id
        case model.Conversion():
            kind, volume_id = _PLAIN, owner.plain_volume_id
        case model.Member():
            aside = owner.stage is model.Stage.ASIDE
            kind, volume_id = _RELEASED if aside else _MEMBER, owner.volume_id
    tombstone = model.Tombstone(
        project_id=owner.project_id,
        kind=kind,
        owner_id=owner.id,
        volume_id=volume_id,
    )
    db.tombstones.add(tx, tombstone)


def is_marked(tx: db.Transaction, owner: _Owner) -> bool:
    """Tell whether an operator has left a record's claim to the sweeper."""
    return is_buried(tx, owner.id)


def is_buried(tx: db.Transaction, owner_id: str) -> bool:
    return bool(db.tombstones.count(tx, owner_id=owner_id))


def is_doomed(tx: db.Transaction, member_id: str) -> bool:
    """Tell whether a member that has no record is still to be deleted."""
    return bool(db.tombstones.count(tx, owner_id=member_id, kind=_MEMBER))


class Sweeper:
    def __init__(self, ctx: context.Context) -> None:
        self._ctx = ctx
        #: The age at which each tombstone is due again.
        self._due: dict[str, datetime.timedelta] = {}
        self._forgot_at: datetime.datetime | None = None

    def sweep(self, now: datetime.datetime) -> None:
        with self._ctx.database.read() as tx:
            tombstones = db.tombstones.list(tx)
        self._due = {
            each.id: self._due.get(each.id, FIRST_SWEEP) for each in tombstones
        }
        # Oldest first, so that a server goes before its network.
        for tombstone in tombstones:
            age = now - tombstone.created_at
            if age < self._due[tombstone.id]:
                continue
            self._due[tombstone.id] = age + min(age, LAST_SWEEP)
            if self._clear(tombstone) and age >= LAST_SWEEP:
                with self._ctx.database.write() as tx:
                    db.tombstones.delete(tx, tombstone.id)
        if not self._forgot_at or now - self._forgot_at >= LAST_SWEEP:
            self._forgot_at = now
            self._forget_stale(now)

    def _forget_stale(self, now: datetime.datetime) -> None:
        with self._ctx.database.read() as tx:
            marks = db.stale_volumes.list(tx)
        for mark in marks:
            if now - mark.created_at >= LAST_SWEEP and self._is_gone(mark):
                with self._ctx.database.write() as tx:
                    db.stale_volumes.delete_all(tx, id=mark.id)

    def _is_gone(self, mark: model.StaleVolume) -> bool:
        """A backup outlasts its volume, and is as stale."""
        volumes = self._ctx.drivers.volume
        volume = mark.project_id, mark.volume_id
        try:
            return not (volumes.exists(*volume) or volumes.has_copies(*volume))
        except Exception as error:
            cause = context.explain(error)
            LOG.warning('Cannot look for volume %s: %s', mark.volume_id, cause)
            return False

    def _clear(self, tombstone: model.Tombstone) -> bool:
        """Repeat a delete, and tell whether nothing is left."""
        drivers, owner_id = self._ctx.drivers, tombstone.owner_id
        try:
            if self._in_use(owner_id):
                return True
            if tombstone.kind == _SERVER:
                drivers.compute.delete(owner_id)
                return drivers.compute.find(owner_id) is None
            if tombstone.kind == _NETWORK:
                drivers.network.delete_network(owner_id)
                return True
            if tombstone.kind == _PLAIN and tombstone.volume_id:
                drivers.volume.detach_plain(tombstone.volume_id, owner_id)
                return True
            if tombstone.kind == _CLAIM and tombstone.volume_id:
                drivers.volume.disconnect(tombstone.volume_id, owner_id)
                return True
            if tombstone.kind == _MEMBER:
                drivers.volume.delete_member(owner_id)
                return drivers.volume.find_member(owner_id) is None
            if tombstone.kind == _RELEASED:
                drivers.volume.release_member(owner_id, _RELEASE_NOTE)
                return True
        except Exception as error:
            cause = context.explain(error)
            LOG.warning('Cannot clear up after %s: %s', owner_id, cause)
        return False

    def _in_use(self, owner_id: str) -> bool:
        """Tell whether the owner is back, as after a partial restore."""
        with self._ctx.database.read() as tx:
            conversion = db.conversions.find(tx, id=owner_id)
            return bool(
                db.chains.find(tx, id=owner_id)
                or db.middleboxes.find(tx, id=owner_id)
                or db.bindings.find(tx, id=owner_id)
                or db.members.find(tx, id=owner_id)
                or (conversion and conversion.port)
            )
