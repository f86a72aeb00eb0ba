import pytest

from storm.agent.middlebox import config_drive

INTERFACES = {'fa:16:3e:00:00:01': 'eth0'}
LINK = {'id': 'tap', 'ethernet_mac_address': 'FA:16:3E:00:00:01', 'mtu': 1442}
ANYWHERE = {'network': '0.0.0.0', 'netmask': '0.0.0.0', 'gateway': '10.0.0.1'}
NETWORK = {
    'type': 'ipv4',
    'link': 'tap',
    'ip_address': '10.0.0.9',
    'netmask': '255.255.255.240',
    'routes': [ANYWHERE],
}


def commands(link=LINK, networks=(NETWORK,)):
    data = {'links': [link], 'networks': networks}
    return list(map(' '.join, config_drive.ip_commands(data, INTERFACES)))


def test_the_mtu_address_and_route_are_set():
    assert commands(networks=[{'type': 'ipv6_slaac'}, NETWORK]) == [
        'link set lo up',
        'link set eth0 mtu 1442 up',
        'address add 10.0.0.9/28 dev eth0',
        'route replace 0.0.0.0/0 via 10.0.0.1 dev eth0',
    ]


def test_a_network_without_an_mtu_gets_the_usual_one():
    assert 'link set eth0 mtu 1500 up' in commands(LINK | {'mtu': None})


def test_what_cannot_work_is_named():
    with pytest.raises(ValueError, match='DHCP'):
        commands(networks=[{'type': 'ipv4_dhcp', 'link': 'tap'}])
    with pytest.raises(ValueError, match='no virtio interface'):
        commands(LINK | {'ethernet_mac_address': 'fa:16:3e:00:00:02'})
