"""Turns verdicts into the statuses that the tenant sees."""

from collections.abc import Iterable, Mapping
import dataclasses
import math
from typing import Any

from storm import db
from storm import model
from storm.conductor import context
from storm.conductor.verdicts import Standing
from storm.conductor.verdicts import Verdict
from storm.conductor.verdicts.verdict import Report
from storm.model import ProvisioningStatus

_PARTS: dict[type[model.Record], db.Parts[Any]] = {
    model.ReplicaSet: db.replica_sets,
    model.Dispersal: db.dispersals,
    model.Member: db.members,
    model.Verification: db.verifications,
}


@dataclasses.dataclass
class _Trouble:
    """One generation of a resource that is not ready."""

    generation: int
    since: float
    first_failure: float = math.inf
    #: The latest failure, once there has been an ERROR to show for it.
    cause: str | None = None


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
        """Store what has changed. Tell whether nothing is awaited."""
        before, self._troubles = self._troubles, {}
        updates, alarms, stable = [], [], True
        reports: list[Report] = []
        for resource, verdict in verdicts:
            status, reason = self._status(resource, verdict, before, now)
            stable = stable and status is not None
            fields = {
                'provisioning_status': status or resource.provisioning_status,
                'status_reason': reason,
                **verdict.facts,
            }
            news = [(part, f) for part, f in verdict.parts if _news(part, f)]
            if news or _news(resource, fields):
                updates.append((resource, fields))
            reports += news
            if verdict.alarm:
                alarms.append((resource, 'monitor-silent', verdict.alarm))
            alarms += [
                (resource, 'unproven', str(facts['status_reason']))
                for part, facts in news
                if _becomes_unproven(part, facts)
            ]
        if updates:
            with self._ctx.write(lease) as tx:
                for resource, kind, cause in alarms:
                    _sound(tx, resource, kind, cause)
                for resource, fields in updates:
                    context.update(tx, resource, **fields)
                for part, facts in reports:
                    _PARTS[type(part)].update(tx, part.id, **facts)
        return stable

    def _status(
        self,
        resource: model.Resource,
        verdict: Verdict,
        before: dict[str, _Trouble],
        now: float,
    ) -> tuple[ProvisioningStatus | None, str | None]:
        """Return the status, None while the outcome is open, and a reason."""
        if verdict.standing is Standing.READY:
            return ProvisioningStatus.ACTIVE, verdict.reason
        if verdict.standing is Standing.FAILED:
            return ProvisioningStatus.ERROR, verdict.reason
        if verdict.standing is Standing.WORKING and not resource.deleting:
            status = resource.provisioning_status
            if status is not ProvisioningStatus.CREATING:
                status = ProvisioningStatus.UPDATING
            return status, verdict.reason
        trouble = before.get(resource.id)
        if trouble is None or trouble.generation != resource.generation:
            trouble = _Trouble(resource.generation, now)
        self._troubles[resource.id] = trouble
        options = self._ctx.conf.conductor
        if verdict.standing is Standing.FAILING:
            trouble.first_failure = min(trouble.first_failure, now)
            if now - trouble.first_failure >= options.failure_timeout:
                trouble.cause = verdict.reason
        # The cause stays on show while the next attempt is under way.
        if trouble.cause or now - trouble.since >= options.boot_timeout:
            return ProvisioningStatus.ERROR, trouble.cause or verdict.reason
        return None, verdict.reason


def _news(record: model.Record, fields: Mapping[str, object]) -> bool:
    return any(getattr(record, k) != v for k, v in fields.items())


def _becomes_unproven(part: model.Record, facts: Mapping[str, object]) -> bool:
    """The stored health is the memory of the alarm, so it sounds once."""
    return (
        isinstance(part, model.ReplicaSet)
        and part.health is not model.Health.UNPROVEN
        and facts['health'] is model.Health.UNPROVEN
    )


def _sound(
    tx: db.Transaction, binding: model.Resource, kind: str, cause: str
) -> None:
    assert isinstance(binding, model.Binding)
    db.chains.lock(tx, binding.chain_id)
    db.events.note(
        tx,
        binding,
        'storm',
        kind,
        severity=model.Severity.CRITICAL,
        reason=cause,
    )
