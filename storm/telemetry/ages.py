"""For how long resources have been pending or in error.

The database has only the time of a resource's last change, and a failure whose
words keep changing would look new for ever. So the first sighting is kept.
"""

from collections.abc import Iterable
import datetime

from storm.db import tallies
from storm.model import ProvisioningStatus


class Ages:
    def __init__(self) -> None:
        self._since: dict[object, datetime.datetime] = {}

    def oldest(
        self, unsettled: Iterable[tallies.Unsettled], now: datetime.datetime
    ) -> dict[tuple[str, ...], float]:
        """Give the greatest age in seconds, by kind and status."""
        before, self._since = self._since, {}
        ages: dict[tuple[str, ...], float] = {}
        for each in unsettled:
            # A new wish of the tenant's is a new wait, but no new error.
            failed = each.status is ProvisioningStatus.ERROR
            spell = each.id, each.status, failed or each.generation
            since = self._since[spell] = before.get(spell, each.updated_at)
            group = each.kind, each.status
            ages[group] = max(
                ages.get(group, 0), (now - since).total_seconds()
            )
        return ages
