"""What Cinder's own database says about a volume. None of it needs StorM."""

from collections.abc import Iterator
import contextlib
import dataclasses
import json

from cinder import context as cinder_context
from cinder import coordination
from cinder import exception
from cinder import objects
from cinder.db import api as db
from oslo_utils import strutils

from storm.cinder import errors
from storm.cinder import patience
from storm.cinder import protocol

# Admin metadata, which unlike a volume's properties no tenant can write.
_CLAIM = 'storm_claim'
_STORE_ROLE = 'storm_store_role'
_HANDLE_OF = 'storm_handle_of'


@dataclasses.dataclass(frozen=True)
class Claim:
    """A binding's hold on a volume: the export is its relay's alone."""

    #: On a member, its tag.
    binding_id: str
    initiator: str


@dataclasses.dataclass(frozen=True)
class Membership:
    """What makes a volume a copy, a witness or a part of another."""

    tag: str
    original_id: str


def claim_on(volume_id: str) -> Claim | None:
    text = db.volume_admin_metadata_get(_admin(), volume_id).get(_CLAIM)
    return Claim(*text.split()) if text else None


def set_claim(volume_id: str, claim: Claim | None) -> None:
    if claim:
        entry = {_CLAIM: f'{claim.binding_id} {claim.initiator}'}
        db.volume_admin_metadata_update(_admin(), volume_id, entry, False)
    else:
        db.volume_admin_metadata_delete(_admin(), volume_id, _CLAIM)


def membership(volume_id: str) -> Membership | None:
    entries = db.volume_admin_metadata_get(_admin(), volume_id)
    tag = entries.get(protocol.MEMBER)
    return Membership(tag, entries.get(protocol.MEMBER_OF)) if tag else None


def set_membership(volume_id: str, member: Membership | None) -> None:
    if member:
        entries = {
            protocol.MEMBER: member.tag,
            protocol.MEMBER_OF: member.original_id,
        }
        db.volume_admin_metadata_update(_admin(), volume_id, entries, False)
    else:
        for key in protocol.MEMBER_OF, protocol.MEMBER:
            db.volume_admin_metadata_delete(_admin(), volume_id, key)


def has_members(volume: objects.Volume) -> bool:
    return bool(_naming(volume, protocol.MEMBER_OF))


def store_role(volume_id: str) -> protocol.StoreRole | None:
    role = db.volume_admin_metadata_get(_admin(), volume_id).get(_STORE_ROLE)
    return protocol.StoreRole(role) if role else None


def set_store_role(
    volume_id: str,
    role: protocol.StoreRole | None,
    handle_of: str | None = None,
) -> None:
    entries = {_HANDLE_OF: handle_of, _STORE_ROLE: role and role.value}
    for key, value in entries.items():
        if value:
            entry = {key: value}
            db.volume_admin_metadata_update(_admin(), volume_id, entry, False)
        else:
            db.volume_admin_metadata_delete(_admin(), volume_id, key)


def handles(volume: objects.Volume) -> list[objects.Volume]:
    """List the volumes by which the clones in its store are attached."""
    return _naming(volume, _HANDLE_OF)


def _naming(volume: objects.Volume, key: str) -> list[objects.Volume]:
    found = objects.VolumeList.get_all_by_project(
        _admin(), volume.project_id, filters={'metadata': {key: volume.id}}
    )
    return [each for each in found if each.status != 'deleting']


def set_property(volume_id: str, key: str, value: str | None) -> None:
    if value is None:
        db.volume_metadata_delete(_admin(), volume_id, key)
    else:
        db.volume_metadata_update(_admin(), volume_id, {key: value}, False)


def is_set(volume: objects.Volume, key: str) -> bool:
    return bool(strutils.bool_from_string(volume.metadata.get(key)))


def spend_waiver(volume: objects.Volume, key: str) -> bool:
    """Tell whether a property that is good for one backup was set."""
    if waived := is_set(volume, key):
        # It would otherwise be backed up, and restored to another volume.
        set_property(volume.id, key, None)
    return waived


def has_snapshots(volume_id: str) -> bool:
    """Those that were refused hold nothing, and do not count."""
    found = objects.SnapshotList.get_all_for_volume(_admin(), volume_id)
    return any(each.status not in ('error', 'deleting') for each in found)


def set_size(volume_id: str, size: int) -> None:
    db.volume_update(_admin(), volume_id, {'size': size})


def refuse_if_orphaned(volume_id: str) -> None:
    """Check a volume that StorM calls unbound: it may have lost its record."""
    if claim := claim_on(volume_id):
        raise errors.Refusal(
            f'Cinder holds the volume for binding {claim.binding_id}, which '
            'StorM does not know; add it to a chain again, with --adopt'
        )


def is_chainable_type(type_id: str) -> bool:
    found = db.volume_type_get(_admin(), type_id)
    return protocol.is_chainable(found['extra_specs'])


def is_chainable(volume: objects.Volume) -> bool:
    # An operator can let the specs of a type in use be edited.
    return is_chainable_type(volume.volume_type_id) or bool(
        claim_on(volume.id)
    )


def volume(volume_id: str) -> objects.Volume:
    """Read a volume afresh: the one in a request may be long out of date."""
    return objects.Volume.get_by_id(_admin(), volume_id)


def was_chainable(volume_id: str) -> bool:
    """Judge the source of a copy, which may have been deleted since."""
    try:
        return is_chainable(objects.Volume.get_by_id(_admin('yes'), volume_id))
    except exception.NotFound:
        return False


def attachments(volume_id: str) -> list[objects.VolumeAttachment]:
    return list(
        objects.VolumeAttachmentList.get_all_by_volume_id(_admin(), volume_id)
    )


def is_attached(volume_id: str) -> bool:
    """A mere reservation does not count: it has yet to ask for its way in."""
    return any(
        each.connector or each.attach_status == 'attached'
        for each in attachments(volume_id)
    )


def set_connector(attachment_id: str, connector: object) -> None:
    text = json.dumps(connector) if connector else None
    # Cinder's API deletes a reserved attachment without telling anybody.
    with contextlib.suppress(exception.VolumeAttachmentNotFound):
        db.volume_attachment_update(
            _admin(), attachment_id, {'connector': text}
        )


@contextlib.contextmanager
def locked(
    volume_id: str, limit: patience.Patience | None = None
) -> Iterator[None]:
    """Keep a volume's claim and attachments from changing.

    Never wait for the conductor under it: that may be waiting for the lock.
    """
    lock = coordination.COORDINATOR.get_lock(_lock_name(volume_id))
    if not lock.acquire(blocking=(limit or patience.Patience()).left):
        raise errors.Busy('another operation on the volume is under way')
    try:
        yield
    finally:
        lock.release()


def remove_lock(volume_id: str) -> None:
    coordination.synchronized_remove(_lock_name(volume_id))


def _lock_name(volume_id: str) -> str:
    return f'{volume_id}-storm'


def _admin(read_deleted: str = 'no') -> cinder_context.RequestContext:
    return cinder_context.get_admin_context(read_deleted)
