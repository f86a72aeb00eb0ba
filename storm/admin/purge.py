"""Deletes old history, in transactions short enough for a running cloud."""

from collections.abc import Iterator
import dataclasses
import datetime
from typing import Any

from storm import db
from storm.admin.site import Site
from storm.db import history

BATCH = 1000
LARGEST_BATCH = 10_000


@dataclasses.dataclass(frozen=True)
class Purge:
    site: Site
    before: datetime.datetime
    batch: int = BATCH
    dry_run: bool = False

    def run(self) -> Iterator[tuple[str, int]]:
        """Give how many of each kind of record went, or would go."""
        before, batch = self.before, self.batch
        yield 'events', self._empty(db.events, history.events(before), batch)
        # Each takes the names of its damaged files with it.
        old = history.incidents(before)
        yield 'incidents', self._empty(db.incidents, old, 1)
        old = history.conversions(before)
        yield 'conversions', self._empty(db.conversions, old, batch)
        yield 'formats of deleted volumes', self._formats()

    def _empty(
        self, records: db.Records[Any], old: history.Old, most: int
    ) -> int:
        if self.dry_run:
            with self.site.database.read() as tx:
                return old.count(tx)
        deleted = 0
        while True:
            with self.site.database.write() as tx:
                found = old.oldest(tx, most)
                records.delete_many(tx, found)
            deleted += len(found)
            if len(found) < most:
                return deleted

    def _formats(self) -> int:
        """A backup outlasts its volume, and needs its format as much."""
        with self.site.database.read() as tx:
            idle = history.idle_formats(tx, self.before)
        deleted = 0
        for volume in idle:
            if self.site.has_data(*volume):
                continue
            deleted += 1
            if not self.dry_run:
                project_id, volume_id = volume
                with self.site.database.write() as tx:
                    db.kept_stacks.delete_all(
                        tx, project_id=project_id, volume_id=volume_id
                    )
        return deleted
