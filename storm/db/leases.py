"""Expiring leases, so that one conductor at a time works on a chain.

Between its passes a conductor holds no lease, but leaves its name and a time
by which it will be back. Until then the others leave the chain to it, unless
a tenant is waiting. So one conductor does the polling, and knows the history.

Expiry goes by the conductors' clocks, which must agree to well within the
length of a lease.
"""

import dataclasses
import datetime

import sqlalchemy as sa

from storm import model
from storm.db import tables
from storm.db.engine import Transaction

_CHAIN = tables.chains.c
#: Built once, since each of a conductor's writes begins with it.
_UPDATE_HELD = tables.chains.update().filter_by(
    id=sa.bindparam('chain'), lease_token=sa.bindparam('token')
)


@dataclasses.dataclass(frozen=True)
class Lease:
    chain_id: str
    #: New at each acquisition, so a holder that was overtaken finds out.
    token: str


def acquire(
    tx: Transaction,
    chain_id: str,
    owner: str,
    seconds: float,
    *,
    urgent: bool = True,
) -> Lease | None:
    """Take the chain, unless it is gone or someone holds it.

    :param urgent: take it even from an owner who is due back.
    """
    lease = Lease(chain_id, model.new_id())
    idle: sa.ColumnElement[bool] = _CHAIN.lease_token.is_(None)
    if not urgent:
        idle &= sa.func.coalesce(_CHAIN.lease_owner, owner) == owner
    free = idle | (_CHAIN.lease_expires_at <= model.now())
    taken = tx.execute(
        tables.chains.update()
        .where(_CHAIN.id == chain_id, free)
        .values(
            lease_owner=owner,
            lease_token=lease.token,
            lease_expires_at=_after(seconds),
        )
    )
    return lease if taken.rowcount else None


def renew(tx: Transaction, lease: Lease, seconds: float) -> bool:
    """Extend the lease, and tell whether it is still ours.

    If it is, the chain stays locked, and so ours, until ``tx`` ends.
    """
    return _update_held(tx, lease, lease_expires_at=_after(seconds))


def release(tx: Transaction, lease: Lease, back_within: float = 0) -> None:
    until = _after(back_within)
    _update_held(tx, lease, lease_token=None, lease_expires_at=until)


def release_all(tx: Transaction, owner: str) -> None:
    """Free the chains of an owner that is stopping, or has restarted."""
    owned = tables.chains.update().filter_by(lease_owner=owner)
    tx.execute(
        owned.values(lease_owner=None, lease_token=None, lease_expires_at=None)
    )


def _update_held(tx: Transaction, lease: Lease, **changes: object) -> bool:
    which = {'chain': lease.chain_id, 'token': lease.token}
    return bool(tx.execute(_UPDATE_HELD, {**which, **changes}).rowcount)


def _after(seconds: float) -> datetime.datetime:
    return model.now() + datetime.timedelta(seconds=seconds)
