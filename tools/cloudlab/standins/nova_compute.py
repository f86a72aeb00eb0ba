"""nova-compute, whose guests' own QEMU logs in to their iSCSI volumes."""

# isort: off
from nova.cmd import compute  # First, as it chooses threads or eventlet.

# isort: on
import sys
from typing import Any
import uuid

from lxml import etree
from nova.virt.libvirt import config
from nova.virt.libvirt import driver
from nova.virt.libvirt.volume import remotefs
from nova.virt.libvirt.volume import volume

from cloudlab.standins import qemu
from cloudlab.standins import remote_files


def _secret_id(target: qemu.Connection) -> str:
    # The same on each host, as a migration's source describes the disk.
    name = '{target_portal}/{target_iqn}/{target_lun}'.format_map(target)
    return str(uuid.uuid5(uuid.NAMESPACE_URL, name))


class _Disk(config.LibvirtConfigGuestDisk):
    initiator_name = ''

    def format_dom(self) -> Any:
        disk = super().format_dom()
        initiator = etree.SubElement(disk.find('source'), 'initiator')
        etree.SubElement(initiator, 'iqn', name=self.initiator_name)
        return disk


class VolumeDriver(volume.LibvirtBaseVolumeDriver):
    def __init__(self, host: Any) -> None:
        super().__init__(host, is_block_dev=False)

    def connect_volume(self, connection_info: Any, instance: Any) -> None:
        target = connection_info['data']
        qemu.size(target)  # With os-brick too, this is where a login fails.
        target['initiator_name'] = qemu.initiator_name()
        if password := target.get('auth_password'):
            name = _secret_id(target)
            self.host.create_secret('iscsi', name, password, uuid=name)

    def disconnect_volume(
        self, connection_info: Any, instance: Any, force: bool = False
    ) -> None:
        self.host.delete_secret('iscsi', _secret_id(connection_info['data']))

    def extend_volume(
        self, connection_info: Any, instance: Any, requested_size: int
    ) -> int:
        """Like os-brick, answer with what the disk says, not what is asked."""
        return qemu.size(connection_info['data'])

    def get_config(self, connection_info: Any, disk_info: Any) -> _Disk:
        target = connection_info['data']
        address, port = target['target_portal'].rsplit(':', 1)
        disk = _Disk()
        disk.__dict__ |= vars(super().get_config(connection_info, disk_info))
        disk.initiator_name = target.get(
            'initiator_name', qemu.initiator_name()
        )
        disk.source_type = 'network'
        disk.source_protocol = 'iscsi'
        disk.source_name = '{target_iqn}/{target_lun}'.format_map(target)
        disk.source_hosts, disk.source_ports = [address], [port]
        if target.get('auth_password'):
            disk.auth_username = target['auth_username']
            disk.auth_secret_type = 'iscsi'
            disk.auth_secret_uuid = _secret_id(target)
        return disk


if __name__ == '__main__':
    driver.VOLUME_DRIVERS['iscsi'] = '__main__.VolumeDriver'
    remotefs.SshDriver = remote_files.Driver
    sys.exit(compute.main())
