"""What can be refused, and the permanent code that names each refusal.

Clients act on ``code``, so a code never changes its meaning.
"""

from collections.abc import Iterator
import contextlib
from typing import Self


class StormError(Exception):
    """A failure whose message is fit to show to the user."""

    code = 'storm.internal_error'
    #: The keys and indexes that lead to the fault, in what was given.
    place: tuple[str | int, ...] = ()

    def at(self, *place: str | int) -> Self:
        """Say where the fault is, or where what holds it is."""
        self.place = (*place, *self.place)
        return self


@contextlib.contextmanager
def within(*place: str | int) -> Iterator[None]:
    """Have whatever a block refuses be about one place."""
    try:
        yield
    except StormError as error:
        error.at(*place)
        raise


class Invalid(StormError):
    """The request can never work as it is written."""

    code = 'storm.invalid'


class InvalidService(Invalid):
    code = 'storm.service.invalid'


class InvalidOrder(Invalid):
    code = 'storm.service.order'


class Unsupported(Invalid):
    """The request is well formed, but this release cannot carry it out."""

    code = 'storm.unsupported'


class DestinationRefused(Invalid):
    """The operator does not allow a webhook to be sent there."""

    code = 'storm.webhook.destination_refused'


class Forbidden(StormError):
    code = 'storm.forbidden'


class NotFound(StormError):
    code = 'storm.not_found'


class VolumeNotBound(NotFound):
    code = 'storm.volume.not_bound'


class Conflict(StormError):
    """The request could work, but not in the present state."""

    code = 'storm.conflict'


class Duplicate(Conflict):
    code = 'storm.duplicate'


class StaleGeneration(Conflict):
    code = 'storm.stale_generation'


class BeingDeleted(Conflict):
    code = 'storm.being_deleted'


class ChainInUse(Conflict):
    code = 'storm.chain.in_use'


class DataUnreadable(Conflict):
    code = 'storm.chain.data_unreadable'


class TypeInUse(Conflict):
    code = 'storm.service_type.in_use'


class VolumeBound(Conflict):
    code = 'storm.volume.bound'


class VolumeAttached(Conflict):
    code = 'storm.volume.attached'


class Converting(Conflict):
    code = 'storm.volume.converting'


class DispositionRequired(Conflict):
    code = 'storm.binding.disposition_required'


class KeyMissing(Conflict):
    code = 'storm.binding.key_missing'


class KeyNeeded(Conflict):
    code = 'storm.key.needed'


class NoCleanSnapshot(Conflict):
    code = 'storm.incident.no_clean_snapshot'


class SnapshotNeeded(Conflict):
    code = 'storm.snapshot.needed'


class HasClones(Conflict):
    code = 'storm.volume.has_clones'


class VolumeStale(Conflict):
    code = 'storm.volume.stale'


class NotReady(Conflict):
    code = 'storm.not_ready'


class LimitReached(Conflict):
    code = 'storm.limit_reached'


class Unavailable(StormError):
    """Something StorM depends on is away; the same request may work later."""

    code = 'storm.unavailable'


class SchemaMismatch(StormError):
    """The database was laid out by another release."""

    code = 'storm.schema_mismatch'
