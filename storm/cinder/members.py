"""The volumes that StorM makes for a binding: its copies and witnesses.

That a volume is one is in Cinder's own records, so it is exported and guarded
while StorM's API is down. Its export is a claim in the name of its tag.
"""

from typing import Any

from cinder import objects
from cinder.db import api as db

from storm.cinder import errors
from storm.cinder import protocol
from storm.cinder import quotas
from storm.cinder import records


def is_storm(context: Any) -> bool:
    """The roles come from Keystone; a tenant could write anything else."""
    return bool(context.is_admin) and 'service' in context.roles


def refuse(volume_id: str) -> None:
    """Refuse if a volume is a member."""
    if member := records.membership(volume_id):
        raise errors.Refusal(
            f'StorM keeps the volume as a copy or witness of volume '
            f'{member.original_id}; see "openstack storm binding copy list"'
        )


def enrol(context: Any, volume: objects.Volume) -> None:
    """Guard a new volume if it is to be a member, and give it to its owner.

    Cinder puts a volume in the project of whoever asked for it.
    """
    asked = volume.metadata
    if not (protocol.OWNER in asked and is_storm(context)):
        return
    records.set_membership(
        volume.id,
        records.Membership(asked[protocol.TAG], asked[protocol.ORIGINAL]),
    )
    usage = {'volumes': 1, 'gigabytes': volume.size}
    quotas.hand_over(context, volume, asked[protocol.OWNER], usage)
    volume.delete_metadata_key(protocol.OWNER)


def discharge(context: Any, volume: objects.Volume) -> None:
    """Make a plain volume of a member that has no export."""
    for key in volume.metadata.keys() & protocol.MEMBER_PROPERTIES:
        db.volume_metadata_delete(context, volume.id, key)
    records.set_membership(volume.id, None)
