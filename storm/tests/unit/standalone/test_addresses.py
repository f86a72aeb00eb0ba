import ipaddress

import pytest

from storm.model import errors
from storm.standalone import addresses


def test_the_last_free_subnet_is_found():
    free = ipaddress.IPv4Network('198.19.7.0/24')
    routes = [str(each) for each in addresses.POOL.address_exclude(free)]
    assert addresses.choose_subnet(routes) == str(free)
    with pytest.raises(errors.LimitReached):
        addresses.choose_subnet([*routes, '198.19.7.9/32'])


def test_a_vpn_s_default_route_takes_no_subnet():
    assert not addresses.clashes('198.18.0.0/24', ['128.0.0.0/1'])


def test_gateways_and_initiators_never_share_an_address():
    network = addresses.StorageNetwork('198.18.5.0/24')
    gateways = [
        place('chain', slot)
        for slot in range(addresses.MAX_CHAINS)
        for place in (network.ingress, network.egress)
    ]
    ports = [network.host, network.storage, *gateways]
    assert len({port.address for port in ports}) == len(ports)
    assert len({port.mac for port in ports}) == len(ports)
    assert '198.18.5.255' not in {port.address for port in ports}

    def within(spans):
        return [
            port
            for port in ports
            for span in spans
            if ipaddress.ip_address(port.address) in ipaddress.ip_network(span)
        ]

    assert within(network.gateways()) == gateways
    assert within(network.initiators()) == [network.host, network.storage]
