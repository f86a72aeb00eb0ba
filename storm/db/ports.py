"""The TCP port that tells a binding from the others in its chain."""

import random

import sqlalchemy as sa

from storm.db import tables
from storm.db.engine import Transaction
from storm.model import errors

#: Below the ports that Linux picks for outgoing connections.
RANGE = range(10_000, 30_000)


def allocate(tx: Transaction, binding_id: str, ports: range = RANGE) -> int:
    """Give the binding's port, choosing one if it has none yet."""
    bindings = tables.bindings
    chain_id = tx.scalar(
        sa.select(bindings.c.chain_id).filter_by(id=binding_id)
    )
    chain = sa.select(tables.chains.c.id).filter_by(id=chain_id)
    tx.execute(chain.with_for_update())
    held = sa.select(bindings.c.id, bindings.c.port)
    taken: dict[str, int | None] = {
        row.id: row.port
        for row in tx.execute(held.filter_by(chain_id=chain_id))
    }
    if binding_id not in taken:
        raise errors.NotFound(f'there is no binding {binding_id!r}')
    if (port := taken[binding_id]) is not None:
        return port
    free = list(set(ports).difference(taken.values()))
    if not free:
        raise errors.LimitReached(f'chain {chain_id} has no free TCP port')
    # Not the lowest: an initiator may still be retrying a port just freed.
    port = random.choice(free)
    tx.execute(bindings.update().filter_by(id=binding_id).values(port=port))
    return port
