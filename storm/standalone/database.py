"""A look into the daemon's database, for when there is no API to ask."""

import contextlib
import json
import sqlite3
from typing import Any

from storm.model import errors
from storm.standalone.layout import Layout


def has_binding(layout: Layout, volume_id: str) -> bool:
    """Tell whether a volume has a binding. This works on a full disk."""
    return _latest(layout, 'bindings', 'id', volume_id) is not None


def kept_services(layout: Layout, volume_id: str) -> list[str]:
    """Name the services whose data a volume kept when it left its chain."""
    stack = _latest(layout, 'kept_stacks', 'services', volume_id)
    return [service['name'] for service in json.loads(stack or '[]')]


def clones(layout: Layout) -> dict[str, str]:
    """Map the id of each clone's handle to that of its store's volume."""
    return dict(
        _select(
            layout,
            ('bindings', 'store_binding_id'),
            'SELECT clone.volume_id, first.volume_id FROM bindings clone '
            'JOIN bindings first ON first.id = clone.store_binding_id',
        )
    )


def _latest(layout: Layout, table: str, column: str, volume_id: str) -> Any:
    """Return a column of a volume's newest row, or None."""
    rows = _select(
        layout,
        (table, column),
        f'SELECT {column} FROM {table} WHERE volume_id = ? '
        'ORDER BY created_at DESC LIMIT 1',
        volume_id,
    )
    return rows[0][0] if rows else None


def _select(
    layout: Layout, needs: tuple[str, str], query: str, *values: str
) -> list[Any]:
    """Run a query, if the table and the column that it ``needs`` are there."""
    path = layout.state / 'storm.db'
    if not path.exists():
        return []
    # A reader would make a write-ahead log and its index, which take room.
    logged = layout.is_up() or path.with_suffix('.db-wal').exists()
    url = f'{path.as_uri()}?{"mode=ro" if logged else "immutable=1"}'
    try:
        with contextlib.closing(sqlite3.connect(url, uri=True)) as database:
            ask = database.execute
            # No "up" of this release may have got as far as making it.
            made = 'SELECT 1 FROM pragma_table_info(?) WHERE name = ?'
            if not ask(made, needs).fetchone():
                return []
            return ask(query, values).fetchall()
    except sqlite3.Error as error:
        raise errors.Unavailable(f'cannot read {path}: {error}') from error
