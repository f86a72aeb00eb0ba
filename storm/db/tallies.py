"""Counts over the whole cloud. Each takes one query, whatever its size."""

import datetime
from typing import Any, NamedTuple

import sqlalchemy as sa

from storm import model
from storm.db import tables
from storm.db.engine import Transaction

_CHAIN = tables.chains.c
_BINDING = tables.bindings.c
_INCIDENT = tables.incidents.c


def _count(*columns: sa.Column[Any]) -> sa.Select[Any]:
    return sa.select(*columns, sa.func.count()).group_by(*columns)


def _by_statuses(table: sa.Table) -> sa.Select[Any]:
    return _count(table.c.provisioning_status, table.c.operating_status)


def _total(table: sa.Table, *conditions: Any) -> sa.Select[Any]:
    return sa.select(sa.func.count()).select_from(table).where(*conditions)


def _sum(column: sa.Column[Any], *conditions: Any) -> sa.ScalarSelect[Any]:
    total = sa.func.coalesce(sa.func.sum(column), 0)
    return sa.select(total).where(*conditions).scalar_subquery()


#: A chain that only inspects a plugin is shown to nobody.
_SHOWN = _CHAIN.plugin_id.is_(None)
#: An incident outlives its binding, but then there is nothing to decide.
_STILL_BOUND = _INCIDENT.binding_id.in_(sa.select(_BINDING.id))

_QUERIES = {
    'chains': _by_statuses(tables.chains).where(_SHOWN),
    'middleboxes': _by_statuses(tables.middleboxes),
    'bindings': _by_statuses(tables.bindings),
    'splices': _count(tables.splices.c.provisioning_status),
    'conversions': _count(tables.conversions.c.provisioning_status),
    'attached_volumes': _count(_BINDING.operating_status).where(
        _BINDING.id.in_(sa.select(tables.splices.c.binding_id))
    ),
    'monitored_volumes': _count(_BINDING.coverage).where(
        _BINDING.coverage.is_not(None)
    ),
    'replica_sets': _count(tables.replica_sets.c.health),
    'members': _count(tables.members.c.role, tables.members.c.state),
    'rebuild_remaining_bytes': sa.select(
        _sum(
            tables.members.c.bytes_left,
            tables.members.c.state == model.MemberState.REBUILDING,
        )
        + _sum(tables.dispersals.c.bytes_to_move)
    ),
    'clones': _total(tables.bindings, _BINDING.store_binding_id.is_not(None)),
    'incidents': _count(_INCIDENT.state).where(_STILL_BOUND),
    'holding_incidents': _total(
        tables.incidents,
        _STILL_BOUND,
        _INCIDENT.held,
        _INCIDENT.state == model.IncidentState.OPEN,
    ),
    'snapshots': _count(tables.snapshots.c.state),
    'webhooks': _total(tables.webhooks),
    'failing_webhooks': _total(
        tables.webhooks, tables.webhooks.c.failures > 0
    ),
    # Between passes, this is when the conductor has promised to be back.
    'unattended_chains': _total(
        tables.chains,
        sa.func.coalesce(_CHAIN.lease_expires_at, _CHAIN.created_at)
        < sa.bindparam('now', type_=_CHAIN.created_at.type),
    ),
}

#: Each kind, and which of its resources are StorM's to settle. A refused
#: volume waits for its tenant, and an import may take days.
_AWAITED: dict[str, tuple[sa.Table, sa.ColumnElement[bool]]] = {
    'chain': (tables.chains, _SHOWN),
    'middlebox': (tables.middleboxes, sa.true()),
    'binding': (
        tables.bindings,
        (_BINDING.format_state != model.FormatState.REFUSED)
        & _BINDING.id.not_in(
            sa.select(tables.conversions.c.binding_id).where(
                tables.conversions.c.phase != model.Phase.DONE,
                tables.conversions.c.provisioning_status
                != model.ProvisioningStatus.ERROR,
            )
        ),
    ),
    'splice': (tables.splices, sa.true()),
}
KINDS = tuple(_AWAITED)


class Unsettled(NamedTuple):
    kind: str
    id: str
    status: model.ProvisioningStatus
    generation: int
    updated_at: datetime.datetime


def take(tx: Transaction, name: str) -> dict[tuple[str, ...], int]:
    """Give a tally's numbers, by the values that they are grouped by."""
    rows = tx.execute(_QUERIES[name], {'now': model.now()})
    return {tuple(row[:-1]): int(row[-1]) for row in rows}


def unsettled(tx: Transaction) -> list[Unsettled]:
    """List what is pending or in error, with a query for each kind."""
    found = []
    for kind, (table, awaited) in _AWAITED.items():
        status = table.c.provisioning_status
        query = sa.select(
            table.c.id, status, table.c.generation, table.c.updated_at
        ).where(status != model.ProvisioningStatus.ACTIVE, awaited)
        found += [Unsettled(kind, *row) for row in tx.execute(query)]
    return found


def stores(tx: Transaction) -> list[model.Store]:
    """List what relays last said of the stores. A clone is in another's."""
    query = sa.select(_BINDING.store).where(
        _BINDING.store.is_not(None), _BINDING.store_binding_id.is_(None)
    )
    return list(tx.scalars(query))


def gateway_hosts(tx: Transaction) -> dict[str, int]:
    """Give the number of chains on each host that has any."""
    query = _count(_CHAIN.gateway_host).where(_CHAIN.gateway_host.is_not(None))
    return {row[0]: row[-1] for row in tx.execute(query)}
