"""The volumes that StorM makes for a binding: copies, witnesses and parts.

That a volume is one is in Cinder's own records, so it is exported and guarded
while StorM's API is down. Its export is a claim in the name of its tag.
"""

from typing import Any

from cinder import objects

from storm.cinder import errors
from storm.cinder import protocol
from storm.cinder import quotas
from storm.cinder import records
from storm.cinder import stores


def is_storm(context: Any) -> bool:
    """The roles come from Keystone; a tenant could write anything else."""
    return bool(context.is_admin) and 'service' in context.roles


def refuse(volume_id: str) -> None:
    """Refuse if a volume is a member."""
    member = records.membership(volume_id)
    if member is None:
        return
    if records.volume(volume_id).metadata.get(protocol.ROLE) == protocol.LOG:
        raise errors.Refusal(
            'StorM keeps the volume as the log of the cache of volume '
            f'{member.original_id}, until that no longer writes back'
        )
    if records.store_role(volume_id):
        kind, noun = 'member', 'member'
    else:
        kind, noun = 'copy or witness', 'copy'
    raise errors.Refusal(
        f'StorM keeps the volume as a {kind} of volume {member.original_id}; '
        f'see "openstack storm binding {noun} list"'
    )


def enrol(context: Any, volume: objects.Volume) -> None:
    """Guard a new volume if it is to be a member, and give it to its owner.

    Cinder puts a volume in the project of whoever asked for it.
    """
    asked = volume.metadata
    if not (protocol.OWNER in asked and is_storm(context)):
        return
    note_role(volume)
    records.set_membership(
        volume.id,
        records.Membership(asked[protocol.TAG], asked[protocol.ORIGINAL]),
    )
    usage = {'volumes': 1, 'gigabytes': volume.size}
    quotas.hand_over(context, volume, asked[protocol.OWNER], usage)
    volume.delete_metadata_key(protocol.OWNER)


def note_role(volume: objects.Volume) -> None:
    """Copy a member's role to where its owner cannot change it."""
    if volume.metadata.get(protocol.ROLE) == protocol.STORE_MEMBER:
        records.set_store_role(volume.id, protocol.StoreRole.PART)


def reenrol(volume_id: str, member: records.Membership) -> None:
    """Guard a kept part once more. This undoes ``discharge``."""
    records.set_store_role(volume_id, protocol.StoreRole.PART)
    for key, value in (
        (protocol.TAG, member.tag),
        (protocol.ROLE, protocol.STORE_MEMBER),
        (protocol.ORIGINAL, member.original_id),
        (protocol.MARK, None),
    ):
        records.set_property(volume_id, key, value)
    records.set_membership(volume_id, member)
    records.set_property(volume_id, protocol.PART_OF, None)


def discharge(volume: objects.Volume, member: records.Membership) -> None:
    """Make a plain volume of a member that has no export."""
    stores.keep(volume.id, member.original_id)
    for key in volume.metadata.keys() & protocol.MEMBER_PROPERTIES:
        records.set_property(volume.id, key, None)
    records.set_store_role(volume.id, None)
    records.set_membership(volume.id, None)
