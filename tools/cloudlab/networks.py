"""Neutron's contents, and the hosts' own ports on its networks.

The storage network is one of Neutron's, so that iSCSI crosses br-int.
"""

import dataclasses
import ipaddress
from typing import Any

from cloudlab import clients
from cloudlab import layout
from cloudlab import switches
import harness


@dataclasses.dataclass(frozen=True)
class _Plug:
    """A Neutron port that is an interface of a host, or of a namespace."""

    name: str
    network: str
    address: str
    host: layout.Host = layout.CONTROLLER
    namespace: str | None = None


_PLUGS = (
    *(
        _Plug(f'storage-{host.name}', 'storage', host.storage_address, host)
        for host in layout.HOSTS
    ),
    _Plug('target', 'storage', layout.TARGET_ADDRESS, namespace='storage'),
    _Plug('guests-host1', 'guests', layout.GUESTS_ADDRESS),
)


def _create_network(neutron: Any, name: str, cidr: str, shared: bool) -> None:
    network = neutron.find_network(name) or neutron.create_network(
        name=name, is_shared=shared
    )
    addresses = ipaddress.ip_network(cidr)
    if not network.subnet_ids:
        neutron.create_subnet(
            name=name,
            network_id=network.id,
            ip_version=4,
            cidr=cidr,
            gateway_ip=None,
            is_dhcp_enabled=False,
            allocation_pools=[
                {'start': str(addresses[10]), 'end': str(addresses[-2])}
            ],
        )


def _admit_shell(cloud: str) -> None:
    neutron = clients.connect(cloud).network
    group = neutron.find_security_group('default')
    ports = {rule['port_range_min'] for rule in group.security_group_rules}
    if layout.SHELL_PORT not in ports:
        neutron.create_security_group_rule(
            security_group_id=group.id,
            direction='ingress',
            protocol='tcp',
            port_range_min=layout.SHELL_PORT,
            port_range_max=layout.SHELL_PORT,
            remote_ip_prefix=f'{layout.GUESTS_ADDRESS}/32',
        )


def _wire(plug: _Plug, port: Any) -> None:
    """Make a veth pair, or give the one there is to a new port."""

    def ip(arguments: str, check: bool = True) -> int:
        command = ('on-host', plug.host.name, 'ip', *arguments.split())
        return harness.run(*command, check=check).returncode

    inner, outer = plug.name, f'{plug.name}-p'
    there = f'-netns {plug.namespace}' if plug.namespace else ''
    if ip(f'link show {outer}', check=False) != 0:
        ip(f'link add {outer} up type veth peer name {inner}')
        if plug.namespace:
            ip(f'netns add {plug.namespace}')
            ip(f'link set {inner} netns {plug.namespace}')
        ip(f'{there} address add {plug.address}/24 dev {inner}')
    ip(f'{there} link set {inner} address {port.mac_address} up')
    switches.vsctl(
        plug.host,
        f'--may-exist add-port br-int {outer} -- set Interface {outer} '
        f'external_ids:iface-id={port.id} external_ids:iface-status=active '
        f'external_ids:attached-mac={port.mac_address}',
    )


def _plug(neutron: Any, plug: _Plug) -> Any:
    port = neutron.find_port(plug.name) or neutron.create_port(
        name=plug.name,
        network_id=neutron.find_network(plug.network).id,
        fixed_ips=[{'ip_address': plug.address}],
        is_port_security_enabled=False,
        device_owner='lab:host',
        binding_host_id=plug.host.name,
    )
    _wire(plug, port)
    return port


def populate() -> None:
    neutron = clients.connect().network
    _create_network(neutron, 'storage', layout.STORAGE_CIDR, shared=False)
    _create_network(neutron, 'guests', layout.GUESTS_CIDR, shared=True)
    for cloud in 'alice', 'bob':
        _admit_shell(cloud)
    # A port cannot be bound to a host that has not reported yet.
    harness.wait_for(
        lambda: (
            {agent.host for agent in neutron.agents() if agent.is_alive}
            >= {host.name for host in layout.HOSTS}
        ),
        "Neutron's agents",
        layout.PATIENCE,
    )
    ports = [_plug(neutron, plug) for plug in _PLUGS]
    harness.wait_for(
        lambda: all(neutron.get_port(p).status == 'ACTIVE' for p in ports),
        "the hosts' ports",
        layout.PATIENCE,
    )
