"""Find everything that a host lacks, before anything is started."""

import os
import shutil
import sysconfig

from storm.common import programs
from storm.model import errors
from storm.privileged import guards
from storm.standalone import fabric

#: The programs that are run, by Debian package.
PACKAGES = {
    'cryptsetup-bin': ['cryptsetup'],
    'iproute2': ['ip', 'ss'],
    'mount': ['mount', 'umount'],
    'nftables': ['nft'],
    'openvswitch-switch': [
        'ovs-vsctl',
        'ovs-vswitchd',
        'ovsdb-server',
        'ovsdb-tool',
    ],
    'tgt': ['tgtadm', 'tgtd'],
    'util-linux': ['nsenter', 'unshare'],
}

_TUN = '/dev/net/tun'
_NAT = (
    'add table inet t; '
    'add chain inet t c { type nat hook prerouting priority 0; }; '
    'add rule inet t c ct state new dnat ip to 100.64.0.1'
)
#: What the kernel must have, and a command that shows it does.
_KERNEL = {
    'veth devices': ['ip', 'link', 'add', 'type', 'veth'],
    'bridges': ['ip', 'link', 'add', 'type', 'bridge'],
    'nftables with NAT': ['nft', _NAT],
}


def relay_program() -> str:
    return os.path.join(sysconfig.get_path('scripts'), 'storm-relay')


def check() -> None:
    """Raise one error that lists all that is missing."""
    absent = {
        package: missing
        for package, names in PACKAGES.items()
        if (missing := [name for name in names if not shutil.which(name)])
    }
    lines = [
        f'{", ".join(names)} (package {package})'
        for package, names in absent.items()
    ]
    lines += [
        f'{program} ("pip install" of StorM builds it)'
        for program in (relay_program(), guards.program())
        if not os.access(program, os.X_OK)
    ]
    if os.geteuid() != 0:
        lines.append('root privileges, to make network namespaces')
    elif shutil.which('unshare'):
        lines += _missing_from_kernel()
    if lines:
        message = '\n  '.join(['cannot start without:', *lines])
        if absent:
            message += f'\nOn Debian: apt-get install {" ".join(absent)}'
        raise errors.Unavailable(message)


def _missing_from_kernel() -> list[str]:
    if cause := _try_in_namespace(['unshare', '--version']):
        return [f'the right to make network namespaces ({cause})']
    missing = [
        f"the kernel's {feature} ({cause})"
        for feature, command in _KERNEL.items()
        if shutil.which(command[0]) and (cause := _try_in_namespace(command))
    ]
    if fabric.datapath_type() == 'netdev' and not os.path.exists(_TUN):
        missing.append(f"the kernel's openvswitch module, or else {_TUN}")
    return missing


def _try_in_namespace(command: list[str]) -> str | None:
    try:
        programs.run('unshare', '--net', *command)
    except errors.Unavailable as error:
        return str(error).partition(': ')[2]
    return None
