"""Projects' settings and quotas. One without a row has the defaults."""

import dataclasses

import sqlalchemy as sa

from storm import model
from storm.db import repository
from storm.db import tables
from storm.db.engine import Transaction


def get(tx: Transaction, project_id: str) -> model.Project:
    query = tables.projects.select().filter_by(id=project_id)
    row = tx.execute(query).mappings().first()
    return model.Project(**row) if row else model.Project(id=project_id)


def lock(tx: Transaction, project_id: str) -> model.Project:
    """Read a project, and hold off others who lock it until ``tx`` ends.

    A writer that locks a chain too locks the project first.
    """
    row = dataclasses.asdict(model.Project(id=project_id))
    repository.make_or_lock(tx, tables.projects, row)
    return get(tx, project_id)


def update(
    tx: Transaction, project_id: str, **changes: object
) -> model.Project:
    lock(tx, project_id)
    if changes:
        query = tables.projects.update().filter_by(id=project_id)
        tx.execute(query.values(changes))
    return get(tx, project_id)


def ids(tx: Transaction) -> list[str]:
    """List the projects that have anything which does not go by itself."""
    lasting = (
        tables.chains,
        tables.plugins,
        tables.webhooks,
        tables.kept_keys,
        tables.kept_stacks,
    )
    owners = (sa.select(table.c.project_id) for table in lasting)
    return sorted(
        tx.scalars(sa.union(sa.select(tables.projects.c.id), *owners))
    )


def delete(tx: Transaction, project_id: str) -> None:
    """Forget the settings and quotas of a project that has no chain."""
    for table in tables.projects, tables.event_streams:
        tx.execute(table.delete().filter_by(id=project_id))
