"""The wrapper: a back end's ``volume_driver``.

It calls nobody. It keeps a claimed volume's export in place, and lets nothing
near it without a permit from StorM's manager.
"""

import contextlib
from typing import Any

from cinder import exception
from cinder.volume import driver
from oslo_config import cfg
from oslo_utils import importutils

from storm.cinder import options
from storm.cinder import permits
from storm.cinder import protocol
from storm.cinder import records

_MANAGER = 'storm.cinder.volume_manager.VolumeManager'


class Driver:
    """Builds the real driver, then puts ``Wrapper`` in front of its class.

    In that order, since some drivers' ``__new__`` returns another class. A
    delegate would not do: it would miss the calls a driver makes on itself.
    """

    def __new__(cls, *args: Any, configuration: Any, **kwargs: Any) -> Any:
        _require_manager()
        configuration.append_config_values(options.BACKEND_OPTS)
        name = configuration.storm_wrapped_driver
        if not name or name == f'{cls.__module__}.{cls.__name__}':
            raise exception.VolumeDriverException(
                "StorM: set storm_wrapped_driver to the back end's own driver"
            )
        real = importutils.import_object(
            name, *args, configuration=configuration, **kwargs
        )
        if not isinstance(real, driver.BaseVD):
            raise exception.VolumeDriverException(
                f'StorM: cannot wrap {name}, which is not a BaseVD'
            )
        base: Any = type(real)
        real.__class__ = type(base)(
            base.__name__, (Wrapper, base), {'__module__': base.__module__}
        )
        return real


def _require_manager() -> None:
    manager = importutils.import_class(cfg.CONF.volume_manager)
    if not issubclass(manager, importutils.import_class(_MANAGER)):
        raise exception.VolumeDriverException(
            f'StorM: set [DEFAULT] volume_manager = {_MANAGER}. With another '
            'manager, volumes would be attached around their chains'
        )


class Wrapper(driver.BaseVD):
    def get_volume_stats(self, refresh: bool = False) -> Any:
        stats = super().get_volume_stats(refresh=refresh)
        if stats:
            for pool in stats.get('pools') or [stats]:
                pool[protocol.CAPABILITY] = True
                pool[protocol.REVISION_CAPABILITY] = protocol.REVISION
        return stats

    def create_export(
        self, context: Any, volume: Any, connector: Any, **kwargs: Any
    ) -> Any:
        permit = _check(volume)
        if permit and permit.splice:
            return None
        return super().create_export(context, volume, connector, **kwargs)

    def initialize_connection(
        self, volume: Any, connector: Any, **kwargs: Any
    ) -> Any:
        permit = _check(volume)
        if permit and permit.splice:
            return permit.splice
        return super().initialize_connection(volume, connector, **kwargs)

    def terminate_connection(
        self, volume: Any, connector: Any, **kwargs: Any
    ) -> Any:
        if not permits.current() and _is_claimed(volume):
            # The back end never met this host. True: the export is in use.
            return True
        return super().terminate_connection(volume, connector, **kwargs)

    def remove_export(self, context: Any, volume: Any) -> None:
        if not _is_claimed(volume):
            super().remove_export(context, volume)

    def remove_claimed_export(self, context: Any, volume: Any) -> None:
        super().remove_export(context, volume)

    def create_cloned_volume(self, volume: Any, src_vref: Any) -> Any:
        # An image whose location names a volume is cloned without a permit.
        _check(src_vref)
        return super().create_cloned_volume(volume, src_vref)

    def create_volume_from_backup(self, volume: Any, backup: Any) -> Any:
        if records.is_chainable(volume) or records.was_chainable(
            backup.volume_id
        ):
            # Cinder then asks cinder-backup, which sees to the keys.
            raise NotImplementedError
        return super().create_volume_from_backup(volume, backup)

    def get_backup_device(self, context: Any, backup: Any) -> Any:
        """Read a store at one instant, as Cinder does an attached volume.

        Its clones and its own upkeep write it while it is detached.
        """
        volume = records.volume(backup.volume_id)
        seen_to = backup.snapshot_id or volume.previous_status == 'in-use'
        if seen_to or not records.store_role(volume.id):
            return super().get_backup_device(context, backup)
        if is_snapshot := self.backup_use_temp_snapshot():
            device = self._create_temp_snapshot(context, volume)
            backup.temp_snapshot_id = device.id
        else:
            device = self._create_temp_cloned_volume(
                context, volume, status='backing-up'
            )
            backup.temp_volume_id = device.id
        backup.save()
        return device, is_snapshot

    def clean_volume_file_locks(self, volume_id: str) -> None:
        records.remove_lock(volume_id)
        super().clean_volume_file_locks(volume_id)


def _check(volume: Any) -> permits.Permit | None:
    permit = permits.current()
    if not permit and _is_claimed(volume):
        raise exception.InvalidVolume(
            reason='StorM: the volume can be reached only through its chain'
        )
    return permit


def _is_claimed(volume: Any) -> bool:
    # Some drivers pass themselves a snapshot in a volume's place.
    with contextlib.suppress(exception.VolumeNotFound):
        return records.claim_on(volume['id']) is not None
    return False
