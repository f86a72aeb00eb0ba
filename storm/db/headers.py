"""Each binding's header backup, which goes when the binding does."""

import sqlalchemy as sa

from storm import model
from storm.db import tables
from storm.db.engine import Transaction

_HEADER = tables.headers.c
_DIGESTS = (
    sa.select(_HEADER.binding_id, _HEADER.digest)
    .join(tables.bindings)
    .where(tables.bindings.c.chain_id == sa.bindparam('chain_id'))
)


def get(tx: Transaction, binding_id: str) -> model.Header | None:
    query = sa.select(_HEADER.header).filter_by(binding_id=binding_id)
    document = tx.scalar(query)
    return model.Header.from_dict(document) if document else None


def digests(tx: Transaction, chain_id: str) -> dict[str, str]:
    """Give the digests of a chain's backups, by binding."""
    rows = tx.execute(_DIGESTS, {'chain_id': chain_id})
    return {row.binding_id: row.digest for row in rows}


def put(
    tx: Transaction, binding_id: str, header: model.Header, digest: str
) -> None:
    """Replace the backup. ``digest`` is the relay's name for this header."""
    delete(tx, binding_id)
    tx.execute(
        tables.headers.insert().values(
            binding_id=binding_id, digest=digest, header=header.to_dict()
        )
    )


def delete(tx: Transaction, binding_id: str) -> None:
    tx.execute(tables.headers.delete().filter_by(binding_id=binding_id))
