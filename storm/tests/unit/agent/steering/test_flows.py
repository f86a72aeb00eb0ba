"""Walk packets through the flows of random chains."""

import dataclasses
import itertools
import json
import random

import pytest

from storm.agent.steering import flows
from storm.model import steering
from storm.standalone import addresses

INGRESS = 'in', flows.INGRESS_MAC, steering.INGRESS_ADDRESS
EGRESS = 'out', flows.EGRESS_MAC, steering.EGRESS_ADDRESS
AGENT_PORT = 9443


def random_chain(seed):
    dice = random.Random(seed)
    network = addresses.StorageNetwork('198.18.0.0/24')
    shared = dice.random() < 0.5
    return steering.Chain(
        id='chain',
        generation=seed,
        ingress=network.ingress('chain', 0),
        egress=network.egress('chain', 0),
        uplink=addresses.uplink('chain'),
        hops=tuple(
            steering.Hop(
                id=f'box{slot}',
                port=addresses.box(f'box{slot}', slot),
                interface='uplink' if shared else f'box{slot}',
                management_port=AGENT_PORT + slot,
                agent_port=AGENT_PORT,
                active=dice.random() < 0.5,
            )
            for slot in dice.sample(range(9), dice.randrange(6))
        ),
        entrances=(steering.Entrance(binding_id='b', port=1, relay_port=2),),
        legs=(
            steering.Leg(
                binding_id='b',
                port=3,
                target_address='192.0.2.1',
                target_port=4,
            ),
        ),
    )


def members(chain):
    boxes = [(h.interface, h.port.mac, h.port.address) for h in chain.hops]
    return [INGRESS, *boxes, EGRESS]


def walk(chain, sender, source, destination, **ports):
    """List who receives a packet, if every box on the way passes it on."""
    plan = flows.plan(chain, 'in', 'out')
    by_mac = {member[1]: member for member in members(chain)}
    visited = []
    while sender[2] != destination:
        packet = {
            'eth_src': sender[1],
            'eth_type': 0x0800,
            'ip_proto': 6,
            'ipv4_src': source,
            'ipv4_dst': destination,
            **ports,
        }
        hits = [
            flow
            for flow in plan
            if flow.in_port == sender[0]
            and flow.match.items() <= packet.items()
        ]
        # A switch is free to choose among flows of one priority.
        assert len({flow.priority for flow in hits}) == len(hits)
        flow = max(hits, key=lambda flow: flow.priority)
        if flow.out_port is None:
            break
        sender = by_mac[flow.rewrite['eth_dst']]
        assert flow.out_port == sender[0]
        assert sender not in visited
        visited.append(sender)
    return visited


@pytest.fixture(params=range(25))
def chain(request):
    return random_chain(request.param)


def test_only_neighbours_connect_and_no_box_between_is_skipped(chain):
    line = members(chain)
    ends = [0, *(n + 1 for n, h in enumerate(chain.hops) if h.active), -1]
    ends = [n % len(line) for n in ends]
    wanted = {}
    for first, last in itertools.pairwise(ends):
        wanted[first, last] = line[first + 1 : last + 1]
        wanted[last, first] = line[first:last][::-1]
    for a, b in itertools.permutations(range(len(line)), 2):
        path = walk(chain, line[a], line[a][2], line[b][2])
        assert path == wanted.get((a, b), [])


def test_whatever_source_is_claimed_a_packet_moves_one_place(chain):
    line = members(chain)
    for sender, source, goal in itertools.product(line, repeat=3):
        for receiver in walk(chain, sender, source[2], goal[2])[:1]:
            assert abs(line.index(receiver) - line.index(sender)) == 1


def test_every_box_agent_is_one_step_from_the_ingress(chain):
    for box in members(chain)[1:-1]:
        there = walk(chain, INGRESS, INGRESS[2], box[2], tcp_dst=AGENT_PORT)
        back = walk(chain, box, box[2], INGRESS[2], tcp_src=AGENT_PORT)
        assert (there, back) == ([box], [INGRESS])


def test_a_standby_box_is_called_but_carries_nothing(chain):
    spare = steering.Hop(
        id='spare',
        port=addresses.box('spare', 9),
        interface='spare',
        management_port=AGENT_PORT + 9,
        agent_port=AGENT_PORT,
        standby=True,
    )
    grown = dataclasses.replace(chain, hops=(spare, *chain.hops))
    box = members(grown)[1]
    for a, b in itertools.permutations(members(chain), 2):
        assert walk(grown, a, a[2], b[2]) == walk(chain, a, a[2], b[2])
        assert walk(grown, a, a[2], box[2]) == []
        assert walk(grown, box, box[2], a[2]) == []
    assert walk(grown, INGRESS, INGRESS[2], box[2], tcp_dst=AGENT_PORT)


def test_a_leg_of_one_box_is_one_step_from_it(chain):
    for hop, box in zip(chain.hops, members(chain)[1:], strict=False):
        leg = dataclasses.replace(chain.legs[0], port=5, hop_id=hop.id)
        both = dataclasses.replace(chain, legs=(*chain.legs, leg))
        assert walk(both, box, box[2], EGRESS[2], tcp_dst=5) == [EGRESS]
        assert walk(both, EGRESS, EGRESS[2], box[2], tcp_src=5) == [box]
        usual = box, box[2], EGRESS[2]
        assert walk(both, *usual, tcp_dst=3) == walk(chain, *usual, tcp_dst=3)


def test_a_chain_survives_the_message_bus(chain):
    sent = json.loads(json.dumps(chain.to_dict()))
    assert steering.Chain.from_dict(sent) == chain
