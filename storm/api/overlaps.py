"""Refusals of what must not run beside other work on the same volume.

The caller holds the lock of the binding's chain.
"""

from typing import Any

from storm import db
from storm import model
from storm.api.request import Request
from storm.model import errors


def named(binding: model.Binding) -> str:
    return f'volume {binding.volume_name or binding.volume_id!r}'


def unfinished(tx: db.Transaction, **filters: Any) -> model.Conversion | None:
    """Find a conversion that still holds its volumes."""
    conversions = db.conversions.list(tx, **filters)
    return next((each for each in conversions if not each.finished), None)


def refuse_if_attached(tx: db.Transaction, binding: model.Binding) -> None:
    if db.splices.count(tx, binding_id=binding.id, deleting=False):
        raise attached(binding)


def attached(binding: model.Binding) -> errors.Conflict:
    return errors.VolumeAttached(
        f'{named(binding)} is attached; detach it first'
    )


def refuse_if_converting(tx: db.Transaction, binding: model.Binding) -> None:
    if conversion := unfinished(tx, binding_id=binding.id):
        raise converting(named(binding), conversion)


def refuse_if_plain_end(tx: db.Transaction, volume_id: str) -> None:
    if conversion := unfinished(tx, plain_volume_id=volume_id):
        raise converting(f'volume {volume_id!r}', conversion)


def converting(volume: str, conversion: model.Conversion) -> errors.Conflict:
    return errors.Converting(
        f'{volume} is in an unfinished {conversion.direction}; wait for '
        f'conversion {conversion.id}, or delete it'
    )


def refuse_if_reopening(binding: model.Binding) -> None:
    if binding.reopening:
        raise errors.NotReady(
            f'the data on {named(binding)} is being replaced by a restore or '
            'a revert'
        )


def refuse_if_rolling_back(binding: model.Binding) -> None:
    if binding.rollback_snapshot_id:
        raise errors.NotReady(
            f'{named(binding)} is being rolled back to snapshot '
            f'{binding.rollback_snapshot_id}; wait until it has been'
        )


def refuse_unless_opened(binding: model.Binding) -> None:
    refuse_if_reopening(binding)
    refuse_if_rolling_back(binding)
    if not binding.opened:
        reason = f': {binding.status_reason}' if binding.status_reason else ''
        raise errors.NotReady(
            f'{named(binding)} has not been formatted or adopted{reason}'
        )


def refuse_if_rotating(binding: model.Binding) -> None:
    if binding.rotation:
        raise errors.NotReady(
            f'{named(binding)} is changing its key; wait until it has'
        )


def refuse_if_being_copied(tx: db.Transaction, binding: model.Binding) -> None:
    """Leave a header alone while Cinder may be reading it.

    The copy has inherited only the keys that there were when it began.
    """
    for copy in db.bindings.list(tx, source_volume_id=binding.volume_id):
        if copy.awaits_copy and not copy.deleting:
            raise errors.NotReady(
                f'{named(binding)} is being copied to {named(copy)}; wait '
                'until that is available or, if the copy has failed, remove '
                'that from its chain'
            )


class Steady:
    """Makes sure that no backup, snapshot or clone reads a changing header.

    Make one outside a transaction, from the binding as it was just read.
    Cinder shows a copy as under way before it tells StorM of the read, which
    starts a new generation of the binding. So a copy that the volume service
    did not yet show is caught by ``confirm``.
    """

    def __init__(self, req: Request, seen: model.Binding) -> None:
        self._generation = seen.generation
        self._copy = req.backend.volumes.copy_under_way(
            seen.project_id, seen.volume_id
        )

    def confirm(self, binding: model.Binding) -> None:
        if self._copy:
            raise errors.NotReady(
                f'{self._copy} of {named(binding)} is being made; wait until '
                'it is done'
            )
        if binding.generation != self._generation:
            raise errors.StaleGeneration(
                f'{named(binding)} has just changed; try again'
            )
