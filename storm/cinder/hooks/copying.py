"""Every way in which Cinder copies a volume's bytes, below any chain."""

import contextlib
from typing import Any

from cinder import objects
from cinder.image import glance
from cinder.message import message_field

from storm.cinder import copies
from storm.cinder import currency
from storm.cinder import errors
from storm.cinder import members
from storm.cinder import patience
from storm.cinder import permits
from storm.cinder import records
from storm.cinder import refusals
from storm.cinder import snapshots
from storm.cinder import stores
from storm.cinder.hooks import base


class Copying(base.Hooks):
    @objects.Volume.set_workers  # type: ignore[untyped-decorator]
    def create_volume(
        self, context: Any, volume: Any, *args: Any, **kwargs: Any
    ) -> Any:
        if not self._wrapped:
            return super().create_volume(context, volume, *args, **kwargs)
        is_clone = volume.snapshot_id or volume.source_volid
        try:
            if is_clone:
                self._prepare_clone(context, volume)
            else:
                members.enrol(context, volume)
        except errors.OBSTACLES as error:
            self._refuse(volume.id, 'create', error)
            # Deleting the volume gives this back, with its quota.
            self._update_allocated_capacity(volume)
            base.set_status(volume, 'error')
            return volume.id
        with permits.raw() if is_clone else contextlib.nullcontext():
            return super().create_volume(context, volume, *args, **kwargs)

    def create_group_from_src(
        self, context: Any, group: Any, *args: Any, **kwargs: Any
    ) -> Any:
        volumes = objects.VolumeList.get_all_by_generic_group(
            context, group.id
        )
        try:
            for volume in volumes if self._wrapped else ():
                self._prepare_clone(context, volume)
        except errors.OBSTACLES as error:
            for volume in volumes:
                self._refuse(volume.id, 'create', error)
                base.set_status(volume, 'error')
            base.set_status(group, 'error')
            return group
        with permits.raw():
            return super().create_group_from_src(
                context, group, *args, **kwargs
            )

    def _prepare_clone(self, context: Any, volume: objects.Volume) -> None:
        if volume.snapshot_id:
            snapshot = objects.Snapshot.get_by_id(context, volume.snapshot_id)
            copies.prepare(
                self._storm,
                context,
                volume,
                snapshot.volume_id,
                'snapshot',
                snapshot.created_at,
            )
        else:
            source = records.volume(volume.source_volid)
            currency.require(self._storm, source, patience.Patience())
            copies.prepare(
                self._storm, context, volume, volume.source_volid, 'volume'
            )

    @objects.Snapshot.set_workers  # type: ignore[untyped-decorator]
    def create_snapshot(self, context: Any, snapshot: Any) -> Any:
        try:
            snapshots.hand_over(context, snapshot)
            self._prepare_snapshots(context, [snapshot.volume_id])
        except errors.Refusal as error:
            self._refuse(snapshot.volume_id, 'snapshot', error)
            base.set_status(snapshot, 'error')
            return snapshot.id
        return super().create_snapshot(context, snapshot)

    def create_group_snapshot(self, context: Any, group_snapshot: Any) -> Any:
        """An array takes a group's snapshots without ``create_snapshot``."""
        taken = objects.SnapshotList.get_all_for_group_snapshot(
            context.elevated(), group_snapshot.id
        )
        try:
            self._prepare_snapshots(
                context, [each.volume_id for each in taken]
            )
        except errors.Refusal as error:
            for snapshot in taken:
                self._refuse(snapshot.volume_id, 'snapshot', error)
                base.set_status(snapshot, 'error')
            base.set_status(group_snapshot, 'error')
            return group_snapshot
        return super().create_group_snapshot(context, group_snapshot)

    def revert_to_snapshot(
        self, context: Any, volume: Any, snapshot: Any
    ) -> None:
        try:
            if self._is_chainable(volume):
                copies.prepare(
                    self._storm,
                    context,
                    volume,
                    volume.id,
                    'snapshot',
                    snapshot.created_at,
                )
                self._claims.release(volume.id)
                volume.refresh()
        except errors.OBSTACLES as error:
            self._refuse(volume.id, 'revert', error)
            base.set_status(snapshot, 'available')
            base.set_status(volume, 'available')
            return
        with permits.raw():
            super().revert_to_snapshot(context, volume, snapshot)

    def get_backup_device(
        self, ctxt: Any, backup: Any, *args: Any, **kwargs: Any
    ) -> Any:
        """This may make a temporary clone, which nobody can attach."""
        if self._wrapped and not backup.snapshot_id:
            try:
                # An earlier release's cinder-backup knows of no handles.
                stores.refuse_if_handle(backup.volume_id)
                self._prepare_reads([backup.volume_id])
            except errors.Refusal as error:
                refusals.fail_backup(self._storm, backup, error)
                return None
        with permits.raw():
            return super().get_backup_device(ctxt, backup, *args, **kwargs)

    def reimage(
        self,
        context: Any,
        volume: Any,
        image_meta: Any,
        image_snap: Any = None,
    ) -> None:
        try:
            if self._is_chainable(volume):
                self._require_unbound(
                    volume, 'make a volume from the image, and import that'
                )
                stores.refuse_if_kept(volume)
            if self._wrapped and image_snap:
                source_id = image_snap.volume_id
                copies.prepare(
                    self._storm,
                    context,
                    volume,
                    source_id,
                    'snapshot',
                    image_snap.created_at,
                )
        except errors.OBSTACLES as error:
            self._refuse(volume.id, 'reimage', error)
            self.message_api.create(
                context,
                message_field.Action.REIMAGE_VOLUME,
                resource_uuid=volume.id,
                detail=message_field.Detail.REIMAGE_VOLUME_FAILED,
            )
            base.set_status(volume, volume.previous_status)
            return
        with permits.raw():
            super().reimage(context, volume, image_meta, image_snap)

    def copy_volume_to_image(
        self, context: Any, volume_id: str, image_meta: Any
    ) -> None:
        volume = records.volume(volume_id)
        try:
            if self._is_chainable(volume):
                self._require_unbound(
                    volume,
                    'upload a copy from "openstack storm binding export"',
                )
                stores.refuse_if_kept(volume)
        except errors.OBSTACLES as error:
            self._refuse(volume_id, 'upload', error)
            self.message_api.create(
                context,
                message_field.Action.COPY_VOLUME_TO_IMAGE,
                resource_uuid=volume_id,
                detail=message_field.Detail.FAILED_TO_UPLOAD_VOLUME,
            )
            images, image_id = glance.get_remote_image_service(
                context, image_meta['id']
            )
            self._delete_image(context, image_id, images)
            self.db.volume_update_status_based_on_attachment(
                context, volume_id
            )
            return
        super().copy_volume_to_image(context, volume_id, image_meta)
