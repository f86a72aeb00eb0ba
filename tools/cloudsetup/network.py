"""The storage network, and the hosts' own ports on Neutron's networks."""

import dataclasses
import ipaddress
import subprocess
from typing import Any

from cloudsetup.site import SetupError
from cloudsetup.site import Site

#: The addresses before this one are for hosts and targets.
_FIRST_IN_POOL = 10
#: Seconds for a port to become active.
_PATIENCE = 600


def create(neutron: Any, name: str, cidr: str, shared: bool = False) -> Any:
    """Make a network of the caller's project, with no router and no DHCP."""
    network = neutron.find_network(
        name, project_id=neutron.get_project_id()
    ) or neutron.create_network(name=name, is_shared=shared)
    addresses = ipaddress.IPv4Network(cidr)
    if not network.subnet_ids:
        neutron.create_subnet(
            name=name,
            network_id=network.id,
            ip_version=4,
            cidr=cidr,
            gateway_ip=None,
            is_dhcp_enabled=False,
            allocation_pools=[
                {
                    'start': str(addresses[_FIRST_IN_POOL]),
                    'end': str(addresses[-2]),
                }
            ],
        )
    return network


def create_storage(neutron: Any, site: Site) -> Any:
    """StorM finds it by name, so *neutron* must be StorM's own connection."""
    return create(neutron, site.storage_network, site.storage_cidr)


@dataclasses.dataclass(frozen=True)
class Cable:
    """A veth pair, from an interface of a host to its integration bridge."""

    #: Of the interface, and of its port in Neutron.
    name: str
    address: ipaddress.IPv4Interface
    host: str
    #: What runs a command as root on that host.
    as_root: tuple[str, ...]
    bridge: str = 'br-int'
    #: The network namespace of the interface, if not the host's own.
    namespace: str | None = None

    @property
    def _outer(self) -> str:
        return f'{self.name}-p'

    @property
    def _ip(self) -> str:
        return f'ip -netns {self.namespace}' if self.namespace else 'ip'

    def _run(self, line: str, check: bool = True) -> bool:
        result = subprocess.run(
            [*self.as_root, *line.split()], capture_output=True, text=True
        )
        if check and result.returncode:
            raise SetupError(f'"{line}" failed: {result.stderr.strip()}')
        return not result.returncode

    def lay(self) -> None:
        """Give the host its address. This needs neither Neutron nor OVS."""
        if not self._run(f'ip link show {self._outer}', check=False):
            self._run(
                f'ip link add {self._outer} up type veth peer name {self.name}'
            )
            if self.namespace:
                self._run(f'ip netns add {self.namespace}')
                self._run(f'ip link set {self.name} netns {self.namespace}')
        self._run(f'{self._ip} address replace {self.address} dev {self.name}')
        self._run(f'{self._ip} link set {self.name} up')

    def plug(self, neutron: Any, network: Any) -> Any:
        """Join a network, and return the port. It is not yet active."""
        self.lay()
        port = neutron.find_port(
            self.name, network_id=network.id
        ) or neutron.create_port(
            name=self.name,
            network_id=network.id,
            fixed_ips=[{'ip_address': str(self.address.ip)}],
            is_port_security_enabled=False,
            device_owner='host:cable',
            binding_host_id=self.host,
        )
        self._run(f'ip link set {self._outer} mtu {network.mtu}')
        self._run(
            f'{self._ip} link set {self.name} '
            f'address {port.mac_address} mtu {network.mtu}'
        )
        self._run(
            f'ovs-vsctl --may-exist add-port {self.bridge} {self._outer} '
            f'-- set Interface {self._outer} external_ids:iface-id={port.id} '
            f'external_ids:attached-mac={port.mac_address} '
            'external_ids:iface-status=active external_ids:skip_cleanup=true'
        )
        return port


def wait_active(neutron: Any, port: Any) -> None:
    if port.binding_vif_type == 'binding_failed':
        raise SetupError(
            f'Neutron cannot bind the port {port.name} to '
            f'{port.binding_host_id}; is that host in "openstack network '
            'agent list"?'
        )
    neutron.wait_for_status(port, 'ACTIVE', interval=0.5, wait=_PATIENCE)
