"""The TCP port that tells a leg from the others in its chain."""

import random

import sqlalchemy as sa

from storm.db import tables
from storm.db.engine import Transaction
from storm.model import errors

#: Below the ports that Linux picks for outgoing connections.
RANGE = range(10_000, 30_000)


def allocate(tx: Transaction, binding_id: str, ports: range = RANGE) -> int:
    """Give the binding's port, choosing one if it has none yet."""
    return _allocate(tx, tables.bindings, 'binding', binding_id, ports)


def allocate_plain(
    tx: Transaction, conversion_id: str, ports: range = RANGE
) -> int:
    """Do the same for the plain volume of a conversion."""
    table = tables.conversions
    return _allocate(tx, table, 'conversion', conversion_id, ports)


def allocate_member(
    tx: Transaction, member_id: str, ports: range = RANGE
) -> int:
    """Do the same for a member volume."""
    return _allocate(tx, tables.members, 'member', member_id, ports)


def _allocate(
    tx: Transaction, table: sa.Table, noun: str, owner: str, ports: range
) -> int:
    chain_id = tx.scalar(sa.select(table.c.chain_id).filter_by(id=owner))
    chain = sa.select(tables.chains.c.id).filter_by(id=chain_id)
    tx.execute(chain.with_for_update())
    taken: dict[str, int | None] = {
        row.id: row.port
        for each in (tables.bindings, tables.conversions, tables.members)
        for row in tx.execute(
            sa.select(each.c.id, each.c.port).filter_by(chain_id=chain_id)
        )
    }
    if owner not in taken:
        raise errors.NotFound(f'there is no {noun} {owner!r}')
    if (port := taken[owner]) is not None:
        return port
    free = list(set(ports).difference(taken.values()))
    if not free:
        raise errors.LimitReached(f'chain {chain_id} has no free TCP port')
    # Not the lowest: an initiator may still be retrying a port just freed.
    port = random.choice(free)
    tx.execute(table.update().filter_by(id=owner).values(port=port))
    return port
