"""Keeps Cinder from copying a volume whose latest data may be elsewhere."""

import contextlib

from cinder import objects

from storm import client
from storm.cinder import errors
from storm.cinder import link
from storm.cinder import members
from storm.cinder import patience
from storm.cinder import records
from storm.cinder import stores
from storm.client import errors as client_errors

#: The property by which a volume's owner asks for its bytes, however old.
WAIVER = 'storm_allow_stale'


def require(
    storm: link.Link, volume: objects.Volume, limit: patience.Patience | None
) -> None:
    """Refuse a volume that may lack a write which has been acknowledged.

    :param limit: how long to wait for the relay's word. None if the
        conductor asks, which has just had it.
    """
    members.refuse(volume.id)
    if not records.is_chainable(volume):
        return
    stores.require_whole(volume)
    if not records.has_members(volume):
        # Such a volume can be copied while StorM is down.
        with contextlib.suppress(client_errors.ClientError):
            check(volume, storm.admission(volume))
        return
    try:
        claim = records.claim_on(volume.id)
        if claim and limit:
            # What StorM has on record may be seconds old, or hours.
            storm.rescan(claim.binding_id, limit)
        check(volume, storm.admission(volume))
    except client_errors.ClientError as error:
        raise errors.Refusal(
            f'cannot tell if the volume is in sync: {errors.reason(error)}'
        ) from error


def check(volume: objects.Volume, admission: client.Document) -> None:
    """Refuse a volume that StorM knows to be stale."""
    stores.check(admission)
    reason = admission.get('stale')
    if reason and (admission['binding'] or not records.is_set(volume, WAIVER)):
        raise errors.Refusal(f'the volume may be stale: {reason}')


def require_for_backup(storm: link.Link, volume: objects.Volume) -> None:
    """A backup is the way out when StorM is gone, so its owner may insist."""
    stores.refuse_if_handle(volume.id)
    if stores.admits_part(volume) or records.spend_waiver(volume, WAIVER):
        return
    try:
        require(storm, volume, patience.Patience())
    except errors.Refusal as error:
        raise errors.Refusal(
            f'set {WAIVER}=true to insist: {error}'
        ) from error
