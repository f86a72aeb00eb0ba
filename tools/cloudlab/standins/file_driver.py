"""A Cinder driver that keeps sparse files and exports them with tgt.

It is to Cinder's LVM driver what a file is to a logical volume. A volume type
with the spec ``lab:mib_per_gib`` gets smaller files, which are quick to copy.
"""

import os
import pathlib
import shutil
from typing import Any

from cinder import exception
from cinder.volume import driver
from cinder.volume import volume_types
from cinder.volume.targets import tgt
from oslo_utils import units

from cloudlab import layout


def _path(stored: Any) -> pathlib.Path:
    """The file of a volume or a snapshot."""
    return layout.VOLUMES / str(stored.name)


def _unit(volume: Any) -> int:
    specs = volume_types.get_volume_type_extra_specs(volume.volume_type_id)
    return int(specs.get('lab:mib_per_gib', 1024)) * int(units.Mi)


def _grow(volume: Any, size: int) -> None:
    path = _path(volume)
    path.touch()
    os.truncate(path, max(path.stat().st_size, size * _unit(volume)))


class FileDriver(driver.VolumeDriver):
    VERSION = '1.0'

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.target_driver = tgt.TgtAdm(
            configuration=self.configuration, executor=self._execute
        )
        self.protocol = self.target_driver.protocol

    def check_for_setup_error(self) -> None:
        layout.VOLUMES.mkdir(exist_ok=True)

    def _update_volume_stats(self) -> None:
        disk = shutil.disk_usage(layout.VOLUMES)
        self._stats = {
            'volume_backend_name': self.configuration.volume_backend_name,
            'vendor_name': 'StorM lab',
            'driver_version': self.VERSION,
            'storage_protocol': self.protocol,
            'total_capacity_gb': disk.total // units.Gi,
            # The files are sparse, so a nearly full disk is no obstacle.
            'free_capacity_gb': 'infinite',
            'reserved_percentage': 0,
            'multiattach': True,
        }

    def _copy(self, source: Any, destination: Any) -> None:
        self._execute(
            'cp', '--sparse=always', _path(source), _path(destination)
        )

    def create_volume(self, volume: Any) -> None:
        _grow(volume, volume.size)

    def create_cloned_volume(self, volume: Any, source: Any) -> None:
        self._copy(source, volume)
        _grow(volume, volume.size)

    def create_volume_from_snapshot(self, volume: Any, snapshot: Any) -> None:
        self._copy(snapshot, volume)
        _grow(volume, volume.size)

    def extend_volume(self, volume: Any, new_size: int) -> None:
        _grow(volume, new_size)
        self.target_driver.extend_target(volume)

    def delete_volume(self, volume: Any) -> None:
        _path(volume).unlink(missing_ok=True)

    def create_snapshot(self, snapshot: Any) -> None:
        self._copy(snapshot.volume, snapshot)

    def delete_snapshot(self, snapshot: Any) -> None:
        _path(snapshot).unlink(missing_ok=True)

    def revert_to_snapshot(
        self, context: Any, volume: Any, snapshot: Any
    ) -> None:
        self._copy(snapshot, volume)

    def snapshot_revert_use_temp_snapshot(self) -> bool:
        return False

    def _existing(self, reference: dict[str, str]) -> pathlib.Path:
        path = layout.VOLUMES / os.path.basename(reference['source-name'])
        if not path.is_file():
            raise exception.ManageExistingInvalidReference(
                existing_ref=reference, reason='there is no such file'
            )
        return path

    def manage_existing_get_size(
        self, volume: Any, reference: dict[str, str]
    ) -> int:
        return -(-self._existing(reference).stat().st_size // _unit(volume))

    def manage_existing(self, volume: Any, reference: dict[str, str]) -> None:
        self._existing(reference).rename(_path(volume))

    def create_export(
        self, context: Any, volume: Any, connector: Any
    ) -> dict[str, str]:
        if not _path(volume).exists():
            raise exception.ExportFailure(reason='the file is missing')
        export = self.target_driver.create_export(
            context, volume, str(_path(volume))
        )
        return {
            'provider_location': export['location'],
            'provider_auth': export['auth'],
        }

    def ensure_export(self, context: Any, volume: Any) -> None:
        self.target_driver.ensure_export(context, volume, str(_path(volume)))

    def remove_export(self, context: Any, volume: Any) -> None:
        self.target_driver.remove_export(context, volume)

    def validate_connector(self, connector: Any) -> None:
        self.target_driver.validate_connector(connector)

    def initialize_connection(self, volume: Any, connector: Any) -> Any:
        return self.target_driver.initialize_connection(volume, connector)

    def terminate_connection(
        self, volume: Any, connector: Any, **kwargs: Any
    ) -> bool:
        """Answer whether another attachment still needs the export."""
        self.target_driver.terminate_connection(volume, connector, **kwargs)
        return len(volume.volume_attachment) > 1
