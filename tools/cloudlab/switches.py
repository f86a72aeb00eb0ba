"""Each host's Open vSwitch, and what programs it: Neutron's agent or OVN."""

import pathlib

from cloudlab import control
from cloudlab import layout
from cloudlab import services
import harness


def vsctl(host: layout.Host, arguments: str) -> str:
    return harness.run(
        *('on-host', host.name, 'ovs-vsctl', *arguments.split()),
        timeout=layout.PATIENCE,
    ).stdout


def _create_database(path: pathlib.Path, schema: str) -> None:
    if not path.exists():
        harness.run('ovsdb-tool', 'create', path, f'/usr/share/{schema}')


def start(host: layout.Host) -> None:
    """Start the switch, with the cable to the other host on a bridge."""
    _create_database(
        layout.DATA / host.name / 'switch.db', 'openvswitch/vswitch.ovsschema'
    )
    control.start(services.named('ovsdb', host))
    vsctl(
        host,
        '--no-wait init -- set Open_vSwitch . '
        # Else the user-space datapath passes on TCP without its checksums.
        'other_config:userspace-tso-enable=true '
        f'external_ids:system-id={host.name} '
        f'external_ids:hostname={host.name} '
        f'external_ids:ovn-remote=tcp:{layout.CONTROLLER.address}:6642 '
        'external_ids:ovn-bridge-datapath-type=netdev '
        'external_ids:ovn-bridge-mappings=trunk:br-trunk '
        # OVN insists on a tunnel, though VLANs leave it unused.
        'external_ids:ovn-encap-type=geneve '
        f'external_ids:ovn-encap-ip={host.address}',
    )
    control.start(
        services.named('ovs-vswitchd', host),
        services.named('raise-taps', host),
    )
    for bridge in 'br-int', 'br-trunk':
        vsctl(
            host,
            f'--may-exist add-br {bridge} '
            f'-- set Bridge {bridge} datapath_type=netdev',
        )
    vsctl(host, 'set-fail-mode br-int secure')
    vsctl(host, '--may-exist add-port br-trunk trunk')


def clear(host: layout.Host) -> None:
    """Remove the bridges, and so all that a mechanism driver put on them."""
    for bridge in 'br-int', 'br-trunk':
        vsctl(host, f'--if-exists del-br {bridge}')


def start_ovn() -> None:
    for name in 'ovn-nb', 'ovn-sb':
        _create_database(layout.DATA / f'{name}.db', f'ovn/{name}.ovsschema')
    control.start('ovn-nb', 'ovn-sb')
    # ovn-controller 23.03 crashes if it finds another host before the global
    # row, which ovn-northd would add in its own time.
    for command in 'ovn-nbctl', 'ovn-sbctl':
        harness.run(command, 'init', timeout=layout.PATIENCE)
    control.start('ovn-northd')
