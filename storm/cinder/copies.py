"""Sees that a copy of a chain's data stays with its chain and its keys."""

import datetime
from typing import Literal

from cinder import context as cinder_context
from cinder import objects

from storm import client
from storm.cinder import admissions
from storm.cinder import errors
from storm.cinder import link
from storm.cinder import members
from storm.cinder import patience
from storm.cinder import records
from storm.cinder import stores
from storm.client import errors as client_errors

#: The property by which a volume's owner asks for a backup's stored bytes.
RAW = 'storm_raw'

Source = Literal['volume', 'snapshot', 'backup']


def prepare(
    storm: link.Link,
    context: cinder_context.RequestContext,
    volume: objects.Volume,
    source_volume_id: str,
    source: Source,
    taken_at: datetime.datetime | None = None,
) -> None:
    """Return once Cinder may fill a volume from another, or from its past.

    :param taken_at: when a snapshot or backup was made. The volume may have
        been encrypted only before that, or only since.
    """
    members.refuse(volume.id)
    if not records.is_chainable(volume):
        _check_leaving(storm, volume, source_volume_id, source, taken_at)
        return
    stores.require_whole(volume)
    stores.refuse_if_cloned(volume)
    limit = patience.Patience()
    target = admissions.ask(storm, volume)
    bound = target['binding']
    if bound:
        storm.await_closed_splices(volume.id, limit)
    else:
        records.refuse_if_orphaned(volume.id)
        origin = storm.api.volumes.admission(
            source_volume_id, volume.project_id, taken_at
        )
        # Plain data is news too, if it replaces what a plugin wrote.
        shaped = origin.get('has_kept_stack') or target.get('has_kept_stack')
        if not (shaped or holds_chained_data(origin, source)):
            return
        admissions.await_removal(storm, volume, limit)
    while True:
        try:
            storm.on_behalf(context).volumes.announce_copy(
                volume.id,
                volume_name=volume.display_name,
                project_id=volume.project_id,
                source_volume_id=source_volume_id,
                source=source,
                taken_at=taken_at,
            )
            break
        except client_errors.Conflict as error:
            if error.code != 'storm.not_ready':
                raise
            limit.wait(str(error))
    if bound:
        storm.api.volumes.wait_disconnected(
            volume.id, volume.project_id, limit.left
        )


def holds_chained_data(admission: client.Document, source: Source) -> bool:
    """Tell whether a volume has a chain, or it or its past has keys."""
    keys = 'has_keys' if source == 'volume' else 'has_earlier_keys'
    return bool(admission['binding'] or admission[keys])


def _check_leaving(
    storm: link.Link,
    volume: objects.Volume,
    source_id: str,
    source: Source,
    taken_at: datetime.datetime | None,
) -> None:
    # The way out with no StorM running, so it must not ask.
    if records.is_set(volume, RAW) and source == 'backup':
        return
    if not records.was_chainable(source_id):
        return
    origin = storm.api.volumes.admission(
        source_id, volume.project_id, taken_at
    )
    if holds_chained_data(origin, source) or origin.get('store_role'):
        raise errors.Refusal(
            f"the {source} holds a chain's data, so its copy needs a "
            'chainable type (--type)'
        )
