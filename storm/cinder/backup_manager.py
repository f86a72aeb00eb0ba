"""cinder-backup's manager: ``[DEFAULT] backup_manager``.

A backup holds a volume's bytes as they are stored, so it stays encrypted and
can be made while StorM is down. Cinder's own manager is refused that access.
"""

from typing import Any

from cinder import objects
from cinder.backup import manager
from cinder.message import message_field
from cinder.volume import rpcapi

from storm.cinder import copies
from storm.cinder import currency
from storm.cinder import errors
from storm.cinder import link
from storm.cinder import permits
from storm.cinder import protocol
from storm.cinder import records
from storm.cinder import refusals


class BackupManager(manager.BackupManager):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.volume_rpcapi = _VolumeAPI()
        self._storm = link.Link()

    def create_backup(self, context: Any, backup: Any) -> None:
        volume = records.volume(backup.volume_id)
        try:
            # A snapshot was judged when it was taken.
            if volume.status == 'backing-up' and not backup.snapshot_id:
                currency.require_for_backup(self._storm, volume)
        except errors.Refusal as error:
            refusals.fail_backup(self._storm, backup, error)
            return
        super().create_backup(context, backup)

    def restore_backup(
        self, context: Any, backup: Any, volume_id: str, volume_is_new: bool
    ) -> None:
        volume = objects.Volume.get_by_id(context, volume_id)
        try:
            # In any other state, Cinder is about to refuse.
            if volume.status in ('restoring-backup', 'creating'):
                copies.prepare(
                    self._storm,
                    context,
                    volume,
                    backup.volume_id,
                    'backup',
                    backup.data_timestamp,
                )
        except errors.OBSTACLES as error:
            refusals.report(self._storm, volume_id, 'restore', error)
            self.message_api.create(
                context,
                message_field.Action.BACKUP_RESTORE,
                resource_uuid=volume_id,
                detail=message_field.Detail.BACKUP_RESTORE_ERROR,
            )
            # Nothing was written, so a volume that had data still has it.
            volume.status = 'error' if volume_is_new else 'available'
            volume.save()
            backup.status = 'available'
            backup.save()
            return
        super().restore_backup(context, backup, volume_id, volume_is_new)
        # An adoption must not take the copy of a part along with the part.
        records.set_property(volume_id, protocol.PART_OF, None)


class _VolumeAPI(rpcapi.VolumeAPI):
    """Asks for a chainable volume in Cinder's name instead of the user's."""

    def initialize_connection(
        self, ctxt: Any, volume: Any, connector: Any
    ) -> Any:
        context = _context(ctxt, volume)
        return super().initialize_connection(context, volume, connector)

    def terminate_connection(
        self, ctxt: Any, volume: Any, connector: Any, force: bool = False
    ) -> Any:
        context = _context(ctxt, volume)
        return super().terminate_connection(context, volume, connector, force)

    def initialize_connection_snapshot(
        self, ctxt: Any, snapshot: Any, connector: Any
    ) -> Any:
        context = _context(ctxt, records.volume(snapshot.volume_id))
        return super().initialize_connection_snapshot(
            context, snapshot, connector
        )


def _context(context: Any, volume: objects.Volume) -> Any:
    chainable = records.is_chainable(volume)
    return permits.own_context(context) if chainable else context
