"""What changes a volume's size, type, place or owner, or ends it."""

from typing import Any

from cinder import exception
from cinder import objects
from cinder import quota
from cinder.db import api as db
from cinder.message import message_field
from cinder.volume import volume_types

from storm.cinder import copies
from storm.cinder import errors
from storm.cinder import members
from storm.cinder import permits
from storm.cinder import records
from storm.cinder import refusals
from storm.cinder import stores
from storm.cinder.hooks import base
from storm.cinder.protocol import StoreRole

_REMOVE_IT = 'remove it from the chain first'


class Lifecycle(base.Hooks):
    def extend_volume(
        self, context: Any, volume: Any, new_size: int, reservations: Any
    ) -> None:
        try:
            if self._is_member(volume.id):
                if not members.is_storm(context):
                    members.refuse(volume.id)
            elif self._is_claimed(volume.id):
                # With StorM down, no server would see the new size.
                if self._storm.admission(volume)['converting']:
                    raise errors.Refusal(errors.CONVERTING)
        except errors.OBSTACLES as error:
            self._refuse(volume.id, 'extend', error)
            self.message_api.create(
                context,
                message_field.Action.EXTEND_VOLUME,
                resource_uuid=volume.id,
                detail=message_field.Detail.DRIVER_FAILED_EXTEND,
            )
            _roll_back(context, volume, reservations)
            db.volume_update_status_based_on_attachment(context, volume.id)
            return
        super().extend_volume(context, volume, new_size, reservations)

    def extend_volume_completion(
        self,
        context: Any,
        volume: Any,
        new_size: int,
        reservations: Any,
        error: bool,
    ) -> None:
        """The back end has grown the volume, and Nova is told next."""
        try:
            if not error and self._is_claimed(volume.id):
                # Cinder would note it only afterwards, but the conductor
                # must read it there to extend the volume's copies.
                records.set_size(volume.id, new_size)
                self._claims.show_growth(volume)
        except errors.OBSTACLES as obstacle:
            late = errors.Refusal(
                'the volume has grown, but a server may see that only after '
                f'a hard reboot: {errors.reason(obstacle)}'
            )
            self._refuse(volume.id, 'rescan', late)
        finally:
            super().extend_volume_completion(
                context, volume, new_size, reservations, error
            )

    def retype(
        self,
        context: Any,
        volume: Any,
        new_type_id: str,
        host: Any,
        migration_policy: str = 'never',
        reservations: Any = None,
        old_reservations: Any = None,
    ) -> None:
        try:
            if self._is_chainable(volume):
                self._check_retype(context, volume, new_type_id)
        except errors.OBSTACLES as error:
            self._refuse(volume.id, 'retype', error)
            _roll_back(context, volume, reservations, old_reservations)
            base.set_status(volume, volume.previous_status)
            return
        super().retype(
            context,
            volume,
            new_type_id,
            host,
            migration_policy,
            reservations,
            old_reservations,
        )

    def _check_retype(self, context: Any, volume: Any, type_id: str) -> None:
        recrypts = volume_types.volume_types_encryption_changed(
            context, volume.volume_type_id, type_id
        )
        if records.is_chainable_type(type_id) and not recrypts:
            # It keeps its id, and so its keys.
            self._require_unbound(volume, _REMOVE_IT)
        else:
            self._require_unchained(volume)

    def _require_unchained(self, volume: objects.Volume) -> None:
        """Refuse if StorM would lose sight of data that needs its keys.

        A spent key counts too. Every later snapshot or backup would seem to
        need it, so it could not be pruned, nor they restored by a new owner.
        """
        admission = self._require_unbound(volume, _REMOVE_IT)
        stores.refuse_if_kept(volume)
        if copies.holds_chained_data(admission, 'backup'):
            raise errors.Refusal(
                'the volume has a key kept by StorM; "openstack storm key '
                'list" shows what needs it, and "key prune" deletes it if '
                'nothing does'
            )

    def migrate_volume(
        self, ctxt: Any, volume: Any, *args: Any, **kwargs: Any
    ) -> None:
        try:
            if self._is_chainable(volume):
                self._require_unbound(volume, _REMOVE_IT)
        except errors.OBSTACLES as error:
            refusal = self._refuse(volume.id, 'migrate', error)
            volume.migration_status = 'error'
            if volume.status in ('retyping', 'maintenance'):
                volume.status = volume.previous_status
            volume.save()
            # A retype that led here must give its quota back.
            raise refusal from None
        with permits.raw():
            super().migrate_volume(ctxt, volume, *args, **kwargs)

    def accept_transfer(
        self, context: Any, volume_id: str, *args: Any, **kwargs: Any
    ) -> Any:
        volume = records.volume(volume_id)
        try:
            if self._is_chainable(volume):
                self._require_unchained(volume)
        except errors.OBSTACLES as error:
            refusal = self._refuse(volume_id, 'transfer', error)
            raise refusals.for_caller(refusal) from None
        return super().accept_transfer(context, volume_id, *args, **kwargs)

    @objects.Volume.set_workers  # type: ignore[untyped-decorator]
    def delete_volume(
        self,
        context: Any,
        volume: Any,
        unmanage_only: bool = False,
        cascade: bool = False,
    ) -> Any:
        try:
            if not unmanage_only:
                self._unbind(context, volume.id)
            elif self._is_chainable(volume):
                self._require_unchained(volume)
        except errors.OBSTACLES as error:
            operation = 'unmanage' if unmanage_only else 'delete'
            self._refuse(volume.id, operation, error)
            if cascade:
                _spare_snapshots(context, volume)
            _spare(volume)
            # To Cinder, this means that the volume is still there.
            return True
        return super().delete_volume(context, volume, unmanage_only, cascade)

    def delete_snapshot(
        self, context: Any, snapshot: Any, unmanage_only: bool = False
    ) -> Any:
        try:
            volume = records.volume(snapshot.volume_id)
            if unmanage_only and self._is_chainable(volume):
                self._require_unchained(volume)
        except errors.OBSTACLES as error:
            self._refuse(snapshot.volume_id, 'unmanage a snapshot of', error)
            base.set_status(snapshot, 'available')
            return True
        return super().delete_snapshot(context, snapshot, unmanage_only)

    def delete_group(self, context: Any, group: Any) -> None:
        """An array deletes a group's volumes without ``delete_volume``."""
        volumes = objects.VolumeList.get_all_by_generic_group(
            context.elevated(), group.id
        )
        roles = {each.id: records.store_role(each.id) for each in volumes}
        emptied = set()
        try:
            # An unbind cannot be taken back, so what can refuse comes first.
            for volume in volumes:
                self._check_unbind(context, volume)
            for volume in sorted(
                volumes, key=lambda v: roles[v.id] is not StoreRole.HANDLE
            ):
                self._unbind(context, volume.id)
                if roles[volume.id] in (StoreRole.PART, StoreRole.HANDLE):
                    emptied.add(volume.id)
        except errors.OBSTACLES as error:
            for volume in volumes:
                self._refuse(volume.id, 'delete', error)
                if volume.id in emptied:
                    base.set_status(volume, 'error')
                else:
                    _spare(volume)
            base.set_status(group, 'available')
            return
        super().delete_group(context, group)

    def _check_unbind(self, context: Any, volume: objects.Volume) -> None:
        if self._is_member(volume.id):
            # Its owner may delete one that StorM has forgotten.
            if not members.is_storm(context):
                if self._storm.admission(volume).get('member_of'):
                    members.refuse(volume.id)
        elif self._is_chainable(volume):
            stores.refuse_if_cloned(volume)

    def _unbind(self, context: Any, volume_id: str) -> None:
        try:
            volume = records.volume(volume_id)
        except exception.VolumeNotFound:
            return
        self._check_unbind(context, volume)
        if self._is_member(volume_id):
            self._claims.revoke(volume_id)
        # Cinder is about to refuse one that is attached.
        elif self._is_chainable(volume) and volume.attach_status != 'attached':
            self._claims.unbind(volume)


def _roll_back(context: Any, volume: Any, *reservations: Any) -> None:
    for held in filter(None, reservations):
        quota.QUOTAS.rollback(context, held, project_id=volume.project_id)


def _spare(volume: objects.Volume) -> None:
    """Undo a request to delete, in a way that lets its owner ask again."""
    base.set_status(volume, 'available' if volume.launched_at else 'error')


def _spare_snapshots(context: Any, volume: objects.Volume) -> None:
    for snapshot in objects.SnapshotList.get_all_for_volume(
        context, volume.id
    ):
        # One that was never completed stays in error.
        made = snapshot.progress == '100%'
        base.set_status(snapshot, 'available' if made else 'error')
