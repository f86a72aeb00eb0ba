"""The steering that the conductor has published for each chain."""

import sqlalchemy as sa

from storm.db import tables
from storm.db.engine import Transaction
from storm.model import steering

_CHAIN = tables.chains.c
_GET = sa.select(_CHAIN.steering).filter_by(id=sa.bindparam('chain_id'))


def get(tx: Transaction, chain_id: str) -> steering.Chain | None:
    document = tx.scalar(_GET, {'chain_id': chain_id})
    return steering.Chain.from_dict(document) if document else None


def for_host(tx: Transaction, host: str) -> list[steering.Chain]:
    query = sa.select(_CHAIN.steering).filter_by(gateway_host=host)
    documents = tx.scalars(query.order_by(_CHAIN.id))
    return [steering.Chain.from_dict(each) for each in documents if each]


def put(
    tx: Transaction, chain_id: str, gateways: steering.Chain | None
) -> None:
    document = gateways.to_dict() if gateways else None
    query = tables.chains.update().filter_by(id=chain_id)
    tx.execute(query.values(steering=document))
