"""Where packets can go, and where they cannot."""

from concurrent import futures
import dataclasses
import socket

import pytest

from storm.model import steering
from storm.privileged import namespaces

#: How long to wait for what must not happen.
MOMENT = 0.7


def steer(host, agent, *chains):
    host.wanted = chains
    reports = agent.sync()
    assert reports == [
        steering.Report(chain_id=chain.id, generation=chain.generation)
        for chain in chains
    ]


def received(namespace):
    with namespaces.inside(namespace), open('/proc/thread-self/net/dev') as f:
        return next(int(line.split()[1]) for line in f if 'eth0:' in line)


@pytest.mark.parametrize(
    'boxes',
    [(), (True,), (False,), (True, True), (False, True, False, True, False)],
    ids=str,
)
def test_data_crosses_every_box_both_ways(host, boxes):
    chain = host.new_chain(*boxes)
    steer(host, host.new_agent(), chain)
    assert host.carries(chain)
    for hop in chain.hops:
        assert received(host.box(hop)) > 2 << 20
        management = chain.ingress.address, hop.management_port
        with host.dial(management) as connection:
            assert host.echoes(connection)


def test_neither_network_sees_the_addresses_of_the_other(host):
    chain = host.new_chain(True)
    steer(host, host.new_agent(), chain)
    assert host.carries(chain)
    assert host.callers == {
        host.box(chain.hops[0]): {steering.INGRESS_ADDRESS},
        host.layout.storage_namespace: {chain.egress.address},
    }


def test_a_box_reaches_its_own_legs_and_nothing_else(host):
    chain, other = host.new_chain(True, True), host.new_chain(True)
    other = dataclasses.replace(
        other, legs=(dataclasses.replace(other.legs[0], port=4001),)
    )
    steer(host, host.new_agent(), chain, other)
    first, last = map(host.box, chain.hops)
    leg = chain.legs[0]
    with host.log_in((steering.EGRESS_ADDRESS, leg.port), last) as connection:
        assert host.echoes(connection)

    for box, address in (
        (first, (steering.EGRESS_ADDRESS, leg.port)),
        (last, (steering.EGRESS_ADDRESS, 4001)),
        (last, (steering.EGRESS_ADDRESS, leg.target_port)),
        (last, (leg.target_address, leg.target_port)),
        (last, (other.ingress.address, other.entrances[0].port)),
        (first, (steering.INGRESS_ADDRESS, chain.entrances[0].port)),
    ):
        with pytest.raises(OSError):
            host.dial(address, box, MOMENT)


def test_a_gateway_is_no_router_for_the_storage_network(host):
    chain = host.new_chain(True)
    steer(host, host.new_agent(), chain)
    box = chain.hops[0].port.address
    for gateway in chain.ingress, chain.egress:
        host.run('ip', 'route', 'replace', box, 'via', gateway.address)
        with pytest.raises(OSError):
            host.dial((box, chain.entrances[0].relay_port), timeout=MOMENT)
    with pytest.raises(OSError):
        host.dial((chain.egress.address, chain.legs[0].port), timeout=MOMENT)
    assert not host.callers[host.box(chain.hops[0])]


@pytest.mark.parametrize(
    ('clients', 'admitted'),
    [
        ((), False),
        (('198.18.0.9',), False),
        (('198.18.0.9', '198.18.0.1'), True),
        (('198.18.0.1', '0.0.0.0/0'), True),
    ],
)
def test_an_entrance_admits_only_its_clients(host, clients, admitted):
    chain = host.new_chain(True)
    entrance = dataclasses.replace(chain.entrances[0], clients=clients)
    chain = dataclasses.replace(chain, entrances=(entrance,))
    steer(host, host.new_agent(), chain)
    if admitted:
        assert host.carries(chain)
    else:
        with pytest.raises(ConnectionRefusedError):
            host.connect(chain)


@pytest.mark.parametrize('withdrawn', ['entrances', 'legs'])
def test_withdrawing_a_passage_resets_its_connections(host, withdrawn):
    chain, agent = host.new_chain(False), host.new_agent()
    steer(host, agent, chain)
    with host.connect(chain) as connection:
        assert host.echoes(connection)
        steer(host, agent, dataclasses.replace(chain, **{withdrawn: ()}))
        with pytest.raises(ConnectionResetError):
            connection.sendall(b'too late')
            connection.recv(1)


def test_a_busy_connection_outlives_changes_to_other_passages(host):
    chain, agent = host.new_chain(True), host.new_agent()
    steer(host, agent, chain)

    def change():
        for port in range(5000, 5010):
            entrance = dataclasses.replace(chain.entrances[0], port=port)
            leg = dataclasses.replace(chain.legs[0], port=port)
            more = dataclasses.replace(
                chain,
                entrances=(entrance, *chain.entrances),
                legs=(leg, *chain.legs),
            )
            steer(host, agent, more)

    with host.connect(chain) as connection:
        with futures.ThreadPoolExecutor() as pool:
            changing = pool.submit(change)
            while not changing.done():
                assert host.echoes(connection)
        changing.result()
        assert host.echoes(connection)


def test_routing_boxes_come_and_go_under_a_live_connection(host):
    chain, agent = host.new_chain(False, True, False), host.new_agent()
    one, relay, two = chain.hops
    steer(host, agent, chain)
    with host.connect(chain) as connection:
        for hops in (relay,), (two, one, relay), (relay, one), chain.hops:
            steer(host, agent, dataclasses.replace(chain, hops=hops))
            assert host.echoes(connection)


def test_a_box_that_is_down_is_not_gone_around(host):
    chain = host.new_chain(False)
    steer(host, host.new_agent(), chain)
    host.ofctl('add-flow', 'priority=60000,actions=normal')
    host.ofctl('add-flow', 'priority=50000,actions=flood')
    namespaces.configure(host.box(chain.hops[0]), {'ipv4/ip_forward': 0})
    assert not host.carries(chain, MOMENT)
    assert not host.callers[host.layout.storage_namespace]
    namespaces.configure(host.box(chain.hops[0]), {'ipv4/ip_forward': 1})
    assert host.carries(chain)


def test_segments_are_cut_to_fit_the_narrowest_box(host):
    chain = host.new_chain(False, mtu=1300)
    steer(host, host.new_agent(), chain)
    with host.connect(chain) as connection:
        assert host.echoes(connection)
        assert (
            connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG)
            <= 1260
        )


def test_a_chain_that_cannot_be_built_spoils_no_other(host):
    bad, unplugged, good = (host.new_chain(True) for _ in range(3))
    entrance = dataclasses.replace(bad.entrances[0], clients=('} accept',))
    hop = dataclasses.replace(unplugged.hops[0], interface='mb-absent')
    host.wanted = [
        dataclasses.replace(bad, entrances=(entrance,)),
        dataclasses.replace(unplugged, hops=(hop,)),
        good,
    ]
    errors = [report.error for report in host.new_agent().sync()]
    assert '} accept' in errors[0]
    assert errors[1:] == ['br-storm has no port mb-absent.', None]
    assert host.carries(good)


def test_a_withdrawn_chain_leaves_nothing(host):
    def everything():
        switch = host.layout.switch_namespace
        return (
            host.flows(),
            namespaces.names(host.layout.name),
            host.run('ovs-vsctl', 'list-ports', 'br-storm'),
            host.run('ip', '-netns', switch, '-brief', 'link').count('\n'),
        )

    kept, withdrawn = host.new_chain(True), host.new_chain(True)
    agent = host.new_agent()
    steer(host, agent, kept)
    before = everything()
    with host.connect(kept) as connection:
        for remover in agent, host.new_agent():
            steer(host, agent, kept, withdrawn)
            assert everything() != before
            steer(host, remover, kept)
            assert everything() == before
            assert host.echoes(connection)
