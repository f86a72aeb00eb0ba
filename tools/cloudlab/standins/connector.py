"""An os-brick connector that makes a block device of an iSCSI volume.

qemu-storage-daemon logs in and shows the volume as a file, through FUSE. A
loop device on that file is what Cinder then copies images and backups with.
"""

import contextlib
import os
import pathlib
import stat
import subprocess
import tempfile
from typing import Any

from os_brick.initiator import connector
from os_brick.initiator.connectors import iscsi

from cloudlab.standins import qemu

_LOOP_MAJOR = 7

#: What undoes each connection, by the path of its device.
_connections: dict[str, contextlib.ExitStack] = {}


def _export(target: qemu.Connection, undo: contextlib.ExitStack) -> str:
    scratch = undo.enter_context(tempfile.TemporaryDirectory(dir='/run'))
    file, pid_file = pathlib.Path(scratch, 'disk'), f'{scratch}/pid'
    file.touch()
    secret, disk = qemu.options(target, scratch)
    daemon = undo.enter_context(
        subprocess.Popen(
            ['qemu-storage-daemon', '--pidfile', pid_file, *secret]
            + ['--blockdev', f'{disk},node-name=disk,discard=unmap']
            + ['--export']
            + [f'fuse,id=file,node-name=disk,mountpoint={file},writable=on']
        )
    )
    undo.callback(daemon.terminate)
    while not os.path.exists(pid_file):  # It is written after the export.
        with contextlib.suppress(subprocess.TimeoutExpired):
            status = daemon.wait(0.05)
            raise subprocess.CalledProcessError(status, 'qemu-storage-daemon')
    return str(file)


def _loop(file: str, undo: contextlib.ExitStack) -> str:
    # The lab's /dev is its own, so the kernel adds no nodes to it.
    for minor in range(256):
        with contextlib.suppress(FileExistsError):
            number = os.makedev(_LOOP_MAJOR, minor)
            os.mknod(f'/dev/loop{minor}', stat.S_IFBLK | 0o600, number)
    device = subprocess.check_output(
        ['losetup', '--find', '--show', file], text=True
    ).strip()
    # Detached while open, it lasts until it is closed, even by a kill.
    held = os.open(device, os.O_RDWR)
    undo.callback(os.close, held)
    undo.callback(os.fsync, held)
    subprocess.check_call(['losetup', '--detach', device])
    return device


class Connector(iscsi.ISCSIConnector):
    def connect_volume(self, target: qemu.Connection) -> dict[str, str]:
        with contextlib.ExitStack() as undo:
            device = _loop(_export(target, undo), undo)
            _connections[device] = undo.pop_all()
        return {'type': 'block', 'path': device}

    def disconnect_volume(
        self, target: qemu.Connection, device: Any, **options: bool
    ) -> None:
        if device:
            _connections.pop(device['path']).close()


def install() -> None:
    connector.get_connector_mapping()['ISCSI'] = f'{__name__}.Connector'
