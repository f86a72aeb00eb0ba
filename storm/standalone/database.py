"""A look into the daemon's database, for when there is no API to ask."""

import contextlib
import sqlite3

from storm.model import errors
from storm.standalone.layout import Layout


def has_binding(layout: Layout, volume_id: str) -> bool:
    """Tell whether a volume has a binding. This works on a full disk."""
    path = layout.state / 'storm.db'
    if not path.exists():
        return False
    # A reader would make a write-ahead log and its index, which take room.
    logged = layout.is_up() or path.with_suffix('.db-wal').exists()
    url = f'{path.as_uri()}?{"mode=ro" if logged else "immutable=1"}'
    try:
        with contextlib.closing(sqlite3.connect(url, uri=True)) as database:
            ask = database.execute
            return bool(
                # The first "up" may have ended before it made the tables.
                ask('SELECT 1 FROM sqlite_master').fetchone()
                and ask(
                    'SELECT 1 FROM bindings WHERE volume_id = ?', [volume_id]
                ).fetchone()
            )
    except sqlite3.Error as error:
        raise errors.Unavailable(f'cannot read {path}: {error}') from error
