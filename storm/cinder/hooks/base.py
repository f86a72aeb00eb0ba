"""What all the hooks share."""

from collections.abc import Iterable
from typing import Any

from cinder import objects
from cinder.volume import manager

from storm.cinder import admissions
from storm.cinder import claims
from storm.cinder import currency
from storm.cinder import driver
from storm.cinder import errors
from storm.cinder import link
from storm.cinder import members
from storm.cinder import patience
from storm.cinder import reads
from storm.cinder import records
from storm.cinder import refusals
from storm.cinder import splices
from storm.cinder import stores


class Hooks(manager.VolumeManager):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        # One manager class serves all of a host's back ends.
        self._wrapped = isinstance(self.driver, driver.Wrapper)
        if self._wrapped:
            self._storm = link.Link()
            self._claims = claims.Claims(self.driver, self._storm)
            self._splices = splices.Splices(self._storm)

    def _is_chainable(self, volume: objects.Volume) -> bool:
        return self._wrapped and records.is_chainable(volume)

    def _is_claimed(self, volume_id: str) -> bool:
        return self._wrapped and records.claim_on(volume_id) is not None

    def _is_member(self, volume_id: str) -> bool:
        return self._wrapped and records.membership(volume_id) is not None

    def _require_unbound(self, volume: objects.Volume, advice: str) -> Any:
        """Return the admission of a volume that no relay has or awaits."""
        members.refuse(volume.id)
        stores.refuse_if_handle(volume.id)
        admission = admissions.ask(self._storm, volume)
        if admission['binding'] or records.claim_on(volume.id):
            raise errors.Refusal(f'the volume is in a chain; {advice}')
        if admission['conversion_id']:
            raise errors.Refusal(errors.CONVERTING)
        return admission

    def _prepare_reads(self, volume_ids: Iterable[str]) -> None:
        limit = patience.Patience()
        for volume_id in filter(self._is_claimed, volume_ids):
            reads.prepare(self._storm, records.volume(volume_id), limit)

    def _prepare_snapshots(self, context: Any, volume_ids: list[str]) -> None:
        limit = None if members.is_storm(context) else patience.Patience()
        for volume_id in volume_ids if self._wrapped else ():
            currency.require(self._storm, records.volume(volume_id), limit)
        self._prepare_reads(volume_ids)

    def _refuse(
        self, volume_id: str, operation: str, error: Exception
    ) -> Exception:
        storm = self._storm if self._wrapped else None
        refusal: Exception = refusals.report(
            storm, volume_id, operation, error
        )
        return refusal


def set_status(resource: Any, status: str) -> None:
    resource.status = status
    resource.save()
