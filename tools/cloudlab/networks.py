"""Neutron's contents, and the hosts' own ports on its networks.

The storage network is one of Neutron's, so that iSCSI crosses br-int.
"""

import ipaddress

from cloudlab import clients
from cloudlab import layout
from cloudsetup import identity
from cloudsetup import network
from cloudsetup import resources
import harness


def _cable(
    name: str,
    address: str,
    host: layout.Host = layout.CONTROLLER,
    namespace: str | None = None,
) -> network.Cable:
    return network.Cable(
        name,
        ipaddress.IPv4Interface(f'{address}/24'),
        host.name,
        ('on-host', host.name),
        namespace=namespace,
    )


_ON_STORAGE = (
    *(
        _cable(f'storage-{host.name}', host.storage_address, host)
        for host in layout.HOSTS
    ),
    _cable('target', layout.TARGET_ADDRESS, namespace='storage'),
)
_ON_GUESTS = _cable('guests-host1', layout.GUESTS_ADDRESS)


def admit_shell(cloud: str) -> None:
    """Let the controller reach the shells of a project's guests."""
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


def populate() -> None:
    neutron, storm = clients.connect().network, identity.connect(layout.SITE)
    resources.prepare_neutron(storm)
    storage = network.create_storage(storm.network, layout.SITE)
    guests = network.create(neutron, 'guests', layout.GUESTS_CIDR, shared=True)
    for cloud in 'alice', 'bob':
        admit_shell(cloud)
    # A port cannot be bound to a host that has not reported yet.
    harness.wait_for(
        lambda: (
            {agent.host for agent in neutron.agents() if agent.is_alive}
            >= {host.name for host in layout.HOSTS}
        ),
        "Neutron's agents",
        layout.PATIENCE,
    )
    ports = [cable.plug(neutron, storage) for cable in _ON_STORAGE]
    for port in *ports, _ON_GUESTS.plug(neutron, guests):
        network.wait_active(neutron, port)
