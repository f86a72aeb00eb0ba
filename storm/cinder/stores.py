"""Keeps Cinder, which knows single volumes, from breaking up a store.

What a volume is to a store is in Cinder's own records, so this needs no StorM.
"""

from cinder import objects

from storm import client
from storm.cinder import errors
from storm.cinder import protocol
from storm.cinder import records
from storm.cinder.protocol import StoreRole

#: The property by which a volume's owner asks for one backup of a part.
WAIVER = 'storm_allow_part'

_INSTEAD = (
    'use "openstack storm snapshot" (create, clone, rollback) or '
    '"binding export"'
)
_REFUSALS = {
    StoreRole.PART: f'the volume holds only a part of a store; {_INSTEAD}',
    StoreRole.HANDLE: f"the volume is a clone's empty handle; {_INSTEAD}",
}
_MAX_NAMED = 3


def enter(volume_id: str, admission: client.Document) -> None:
    """Note what a volume is to the store of the binding that claims it."""
    role = admission.get('store_role')
    first_id = admission.get('store_volume_id')
    records.set_store_role(volume_id, role and StoreRole(role), first_id)


def leave(volume_id: str, binding: client.Document | None) -> None:
    """Undo ``enter``. A binding that StorM has forgotten leaves its data."""
    state = binding['format_state'] if binding else 'formatted'
    if state == 'formatted':
        keep(volume_id, volume_id)
    elif state == 'erased':
        records.set_property(volume_id, protocol.PART_OF, None)
    records.set_store_role(volume_id, None)


def keep(volume_id: str, first_id: str) -> None:
    """Label a part that is left to its owner, who may take the label off."""
    if records.store_role(volume_id) is StoreRole.PART:
        records.set_property(volume_id, protocol.PART_OF, first_id)


def require_whole(volume: objects.Volume) -> None:
    """Refuse a volume whose own bytes are not its data."""
    _refuse(records.store_role(volume.id))
    refuse_if_kept(volume)


def check(admission: client.Document) -> None:
    """The same, by StorM's word: a new handle has yet to be claimed."""
    if admission['binding']:
        _refuse(admission.get('store_role'))


def refuse_if_handle(volume_id: str) -> None:
    if records.store_role(volume_id) is StoreRole.HANDLE:
        _refuse(StoreRole.HANDLE)


def refuse_if_kept(volume: objects.Volume) -> None:
    if protocol.PART_OF in volume.metadata:
        raise errors.Refusal(
            'the volume holds only a part of a store; add it to a chain, with '
            f'--adopt, or unset its property {protocol.PART_OF} to use it as '
            'an ordinary volume'
        )


def refuse_if_cloned(volume: objects.Volume) -> None:
    """StorM refuses this too, unless its database has lost the clones."""
    if clones := records.handles(volume):
        named = ', '.join(each.id for each in clones[:_MAX_NAMED])
        more = ', ...' if len(clones) > _MAX_NAMED else ''
        raise errors.Refusal(
            'the volume holds the data of its clones; first delete the '
            f'volumes {named}{more}'
        )


def admits_part(volume: objects.Volume) -> bool:
    """Tell whether a backup is of a part, and its owner has insisted.

    Backups of all the parts are the way out when StorM is gone.
    """
    role = records.store_role(volume.id)
    kept = protocol.PART_OF in volume.metadata and records.is_chainable(volume)
    if not (role is StoreRole.PART or kept):
        return False
    if records.spend_waiver(volume, WAIVER):
        return True
    raise errors.Refusal(
        'the volume holds only a part of a store; back up a copy from '
        f'"openstack storm binding export", or set {WAIVER}=true on it and '
        'on each of its members to back up the parts'
    )


def _refuse(role: StoreRole | None) -> None:
    if role and role in _REFUSALS:
        raise errors.Refusal(_REFUSALS[role])
