"""QEMU as the iSCSI initiator of a host."""

from collections.abc import Mapping
import json
import pathlib
import subprocess
import tempfile
from typing import Any

#: The "data" of Cinder's connection information.
Connection = Mapping[str, Any]


def initiator_name() -> str:
    text = pathlib.Path('/etc/iscsi/initiatorname.iscsi').read_text()
    return text.strip().removeprefix('InitiatorName=')


def options(target: Connection, scratch: str) -> tuple[list[str], str]:
    """QEMU's arguments for the CHAP secret, and its options for the disk.

    The secret is put in a file in the directory *scratch*.
    """
    disk = (
        f'driver=iscsi,transport=tcp,portal={target["target_portal"]},'
        f'target={target["target_iqn"]},lun={target["target_lun"]},'
        f'initiator-name={initiator_name()}'
    )
    if not target.get('auth_password'):
        return [], disk
    secret = pathlib.Path(scratch, 'secret')
    secret.write_text(target['auth_password'])
    return (
        ['--object', f'secret,id=chap,file={secret}'],
        f'{disk},user={target["auth_username"]},password-secret=chap',
    )


def size(target: Connection) -> int:
    """Log in and ask the disk how many bytes it has."""
    with tempfile.TemporaryDirectory() as scratch:
        secret, disk = options(target, scratch)
        command = ['qemu-img', 'info', '--output=json', *secret]
        answer = subprocess.check_output(
            [*command, '--image-opts', disk], timeout=120
        )
    return int(json.loads(answer)['virtual-size'])
