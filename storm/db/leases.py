"""Expiring leases, so that one conductor at a time works on a chain.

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


@dataclasses.dataclass(frozen=True)
class Lease:
    chain_id: str
    #: New at each acquisition, so a holder that was overtaken finds out.
    token: str


def acquire(
    tx: Transaction, chain_id: str, owner: str, seconds: float
) -> Lease | None:
    """Take the chain, unless it is gone or someone holds it."""
    lease = Lease(chain_id, model.new_id())
    free = sa.or_(
        _CHAIN.lease_token.is_(None), _CHAIN.lease_expires_at <= model.now()
    )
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
    query = _held(lease).values(lease_expires_at=_after(seconds))
    return bool(tx.execute(query).rowcount)


def release(tx: Transaction, lease: Lease) -> None:
    tx.execute(_freed(_held(lease)))


def release_all(tx: Transaction, owner: str) -> None:
    """Free what an owner held before it restarted."""
    tx.execute(_freed(tables.chains.update().filter_by(lease_owner=owner)))


def _held(lease: Lease) -> sa.Update:
    return tables.chains.update().filter_by(
        id=lease.chain_id, lease_token=lease.token
    )


def _freed(query: sa.Update) -> sa.Update:
    return query.values(
        lease_owner=None, lease_token=None, lease_expires_at=None
    )


def _after(seconds: float) -> datetime.datetime:
    return model.now() + datetime.timedelta(seconds=seconds)
