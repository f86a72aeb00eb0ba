"""The version of a database's layout, and the way up from it."""

import pathlib

from alembic import command
from alembic import config
from alembic import script
from alembic.runtime import migration

from storm.db.engine import Database
from storm.model import errors

_MIGRATIONS = str(pathlib.Path(__file__).with_name('migrations'))


def revisions() -> list[str]:
    """List the versions this release knows, oldest first."""
    newest_first = script.ScriptDirectory(_MIGRATIONS).walk_revisions()
    return [step.revision for step in newest_first][::-1]


def version(database: Database) -> str | None:
    """Give the database's version, or None if it is empty."""
    with database.read() as tx:
        return migration.MigrationContext.configure(tx).get_current_revision()


def upgrade(database: Database, revision: str = 'head') -> None:
    """Create the tables, or bring them up to date."""
    _known_version(database)
    settings = config.Config()
    settings.set_main_option('script_location', _MIGRATIONS.replace('%', '%%'))
    with database.write() as tx:
        settings.attributes['connection'] = tx
        command.upgrade(settings, revision)


def check(database: Database) -> None:
    """Refuse a database that is not laid out as this release expects."""
    if _known_version(database) != revisions()[-1]:
        raise errors.SchemaMismatch(
            'the database is empty or out of date; run "storm-manage db sync"'
        )


def _known_version(database: Database) -> str | None:
    found = version(database)
    if found is not None and found not in revisions():
        raise errors.SchemaMismatch(
            f'the database is at version {found}, from a newer StorM; this '
            f'release knows versions up to {revisions()[-1]}'
        )
    return found
