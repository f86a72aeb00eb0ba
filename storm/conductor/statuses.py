"""Turns verdicts into the statuses that the tenant sees."""

from collections.abc import Iterable
import dataclasses
from typing import Any

from storm import db
from storm import model
from storm.conductor import context
from storm.conductor.verdicts import Standing
from storm.conductor.verdicts import Verdict
from storm.model import ProvisioningStatus

_TABLES: dict[type[model.Resource], db.Resources[Any]] = {
    model.Chain: db.chains,
    model.Middlebox: db.middleboxes,
    model.Binding: db.bindings,
    model.Splice: db.splices,
}


@dataclasses.dataclass(frozen=True)
class _Trouble:
    """Since when one generation of a resource has not been ready."""

    generation: int
    since: float
    failing_since: float | None


class Statuses:
    def __init__(self, ctx: context.Context) -> None:
        self._ctx = ctx
        self._troubles: dict[str, _Trouble] = {}

    @property
    def newest_trouble(self) -> float | None:
        """When the latest of the resources still awaited began to wait."""
        return max((t.since for t in self._troubles.values()), default=None)

    def record(
        self,
        lease: db.leases.Lease,
        verdicts: Iterable[tuple[model.Resource, Verdict]],
        now: float,
    ) -> bool:
        """Store what has changed. Tell whether all is ACTIVE or in ERROR."""
        before, self._troubles = self._troubles, {}
        updates, stable = [], True
        for resource, verdict in verdicts:
            status = self._status(resource, verdict, before, now)
            stable = stable and status is not None
            fields = {
                'provisioning_status': status or resource.provisioning_status,
                'status_reason': verdict.reason,
                **verdict.facts,
            }
            if any(getattr(resource, k) != v for k, v in fields.items()):
                updates.append((resource, fields))
        if updates:
            with self._ctx.write(lease) as tx:
                for resource, fields in updates:
                    _TABLES[type(resource)].update(
                        tx,
                        resource.id,
                        if_generation=resource.generation,
                        **fields,
                    )
        return stable

    def _status(
        self,
        resource: model.Resource,
        verdict: Verdict,
        before: dict[str, _Trouble],
        now: float,
    ) -> ProvisioningStatus | None:
        """Return the new status, or None while the outcome is open."""
        if verdict.standing is Standing.READY:
            return ProvisioningStatus.ACTIVE
        if verdict.standing is Standing.FAILED:
            return ProvisioningStatus.ERROR
        last = before.get(resource.id)
        if last is None or last.generation != resource.generation:
            last = _Trouble(resource.generation, now, None)
        failing_since = None
        if verdict.standing is Standing.FAILING:
            failing_since = last.failing_since or now
        self._troubles[resource.id] = dataclasses.replace(
            last, failing_since=failing_since
        )
        options = self._ctx.conf.conductor
        if now - last.since >= options.boot_timeout or (
            failing_since and now - failing_since >= options.failure_timeout
        ):
            return ProvisioningStatus.ERROR
        return None
