"""A chain that is joined to an integration bridge, as in a cloud."""

import dataclasses
import json
import socket

import pytest

import harness
from storm.agent.steering import gateways
from storm.agent.steering import switch
from storm.model import steering
from storm.privileged import namespaces
from storm.privileged import ovs
from storm.standalone import fabric

STORAGE_VLAN, CHAIN_VLAN = 1, 2
NEUTRON = {'integration_bridge': 'br-int', 'datapath_type': 'system'}


class Cloud:
    """Moves a host's storage and a box to br-int, and acts as Neutron."""

    def __init__(self, host, mtu):
        self.host = host
        run_dir = str(host.layout.ovs)
        ovs.create_bridge(run_dir, 'br-int', fabric.datapath_type())
        host.run('ovs-ofctl', 'add-flow', 'br-int', 'actions=normal')
        chain = host.new_chain(True, mtu=mtu)
        (hop,) = chain.hops
        self.chain = dataclasses.replace(
            chain,
            uplink=dataclasses.replace(chain.uplink, mtu=mtu),
            hops=(
                dataclasses.replace(
                    hop, interface=steering.uplink_interface(chain.id)
                ),
            ),
        )
        ovs.remove_port(run_dir, hop.interface)
        self.vsctl('add-port', 'br-int', hop.interface, f'tag={CHAIN_VLAN}')
        for port in 'host', 'storage':
            self.ip('link', 'set', port, 'nomaster')
            self.vsctl('add-port', 'br-int', port, f'tag={STORAGE_VLAN}')
        self.vlans = {
            chain.ingress.id: STORAGE_VLAN,
            chain.egress.id: STORAGE_VLAN,
            chain.uplink.id: CHAIN_VLAN,
        }
        host.wanted = [self.chain]

    def ip(self, *arguments):
        namespace = self.host.layout.switch_namespace
        return self.host.run('ip', '-netns', namespace, *arguments)

    def vsctl(self, *arguments):
        return self.host.run('ovs-vsctl', *arguments).strip()

    def ports(self):
        """Return the name of the interface that each Neutron port has."""
        columns = '--format=json', '--columns=name,external_ids'
        table = json.loads(self.vsctl(*columns, 'list', 'Interface'))
        return {
            dict(pairs)['iface-id']: name
            for name, (_, pairs) in table['data']
            if 'iface-id' in dict(pairs)
        }

    def wire(self):
        harness.wait_for(
            lambda: self.ports().keys() == self.vlans.keys(), 'three ports'
        )
        for port_id, name in self.ports().items():
            self.vsctl('set', 'Port', name, f'tag={self.vlans[port_id]}')


@pytest.fixture
def cloud(host):
    return Cloud(host, mtu=1442)


def test_a_chain_comes_and_goes_as_three_neutron_ports(host, cloud):
    def everything():
        return (
            cloud.vsctl('show'),
            cloud.ip('-brief', 'link').count('\n'),
            host.run('ovs-ofctl', 'dump-flows', '--no-stats', 'br-int'),
        )

    before, agent = everything(), host.new_agent(**NEUTRON)
    assert agent.sync()[0].error is None
    for name in cloud.ports().values():
        assert cloud.vsctl('get', 'Port', name, 'tag') == '4095'
    cloud.wire()
    assert host.carries(cloud.chain)
    assert everything()[2] == before[2]

    # A new agent leaves the VLANs as Neutron set them.
    assert host.new_agent(**NEUTRON).sync()[0].error is None
    assert host.carries(cloud.chain)
    host.wanted = []
    assert host.new_agent(**NEUTRON).sync() == []
    assert everything() == before


def test_ports_that_a_cleanup_removes_are_put_back(host, cloud):
    host.start_agent(**NEUTRON).sync()
    host.conductor_is_up = False
    for removals in (
        [('--', 'del-port', name) for name in cloud.ports().values()],
        [('--', 'del-br', switch.BRIDGE)],
    ):
        cloud.vsctl(*sum(removals, ()))
        cloud.wire()
        harness.wait_for(lambda: host.carries(cloud.chain, 1), 'the repair')


def test_a_missing_integration_bridge_is_named(host):
    host.wanted = [host.new_chain(True)]
    agent = host.start_agent(**NEUTRON)
    harness.wait_for(agent.get_reports, 'a report')
    assert 'br-int' in agent.get_reports()[0].error


def test_the_hosts_own_stack_hears_nothing_on_any_port(host, cloud):
    """Not even from a gateway that has lost its firewall."""
    host.new_agent(**NEUTRON).sync()
    own, outside = '198.19.0.1', host.layout.switch_namespace
    cloud.ip('address', 'add', own, 'dev', 'lo')
    cloud.ip('route', 'add', 'default', 'dev', fabric.STORAGE_BRIDGE)
    with namespaces.inside(outside):
        ear = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    with ear:
        ear.bind(('', 5000))
        for role in gateways.ROLES:
            inside = host.gateway(role.name, cloud.chain)
            namespaces.load_rules(inside, '')
            for interface, port in (
                ('chain', role.chain_port(cloud.chain.id)),
                ('storage', role.storage_port(cloud.chain.id)),
            ):
                (link,) = json.loads(
                    cloud.ip('-json', 'address', 'show', port)
                )
                assert (link['addr_info'], 'NOARP' in link['flags']) == (
                    [],
                    True,
                )
                there = f'ip -netns {inside}'
                for command in (
                    f'{there} route replace {own} dev {interface}',
                    f'{there} neighbour replace {own} dev {interface} '
                    f'lladdr {link["address"]}',
                ):
                    host.run(*command.split())
                send(inside, b'from a gateway', own)
        send(outside, b'from the host', own)
        assert ear.recv(100) == b'from the host'


def send(namespace, data, address):
    with namespaces.inside(namespace):
        with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as mouth:
            mouth.sendto(data, (address, 5000))
