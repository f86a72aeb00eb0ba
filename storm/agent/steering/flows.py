"""Plan the flows that carry a chain across br-storm.

Nothing is learned or flooded. Each flow takes TCP from one member of a chain
to the next, and everything else that a member sends is dropped.
"""

from collections.abc import Iterator, Sequence
import dataclasses
import itertools

from storm.model import steering

INGRESS_MAC = '02:00:00:00:00:01'
EGRESS_MAC = '02:00:00:00:00:02'

# The top of the range, so that a stray flow can neither open a way around a
# box nor block the way through it.
SHORTCUT = 0xFFFF
DATA = 0xFFFE
DROP = 0xFFFD

_IPV4, _ARP, _TCP = 0x0800, 0x0806, 6
_ARP_REQUEST, _ARP_REPLY = 1, 2

Fields = dict[str, int | str]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Flow:
    """One rule. Ports go by name, and fields by their OpenFlow names."""

    priority: int
    in_port: str
    match: Fields = dataclasses.field(default_factory=dict)
    rewrite: Fields = dataclasses.field(default_factory=dict)
    #: None drops the packet.
    out_port: str | None = None


@dataclasses.dataclass(frozen=True)
class _Member:
    """A gateway or a box."""

    interface: str
    mac: str
    address: str
    ends_connections: bool = True


def plan(
    chain: steering.Chain, ingress_port: str, egress_port: str
) -> list[Flow]:
    ingress = _Member(ingress_port, INGRESS_MAC, steering.INGRESS_ADDRESS)
    egress = _Member(egress_port, EGRESS_MAC, steering.EGRESS_ADDRESS)
    boxes = [_member(hop) for hop in chain.hops]
    on_duty = [_member(hop) for hop in chain.hops if not hop.standby]
    router = chain.uplink

    interfaces = {member.interface for member in (ingress, *boxes, egress)}
    flows = [Flow(priority=DROP, in_port=name) for name in sorted(interfaces)]
    for path in _connections([ingress, *on_duty, egress]):
        flows += _carry(path, router, DATA, {})
        flows += _carry(path[::-1], router, DATA, {})
    for leg in chain.legs:
        if leg.hop_id and (dialler := chain.dialler(leg)):
            flows += _shortcut(_member(dialler), egress, leg.port, router)
    for hop, box in zip(chain.hops, boxes, strict=True):
        flows += _shortcut(ingress, box, hop.agent_port, router)
        neighbours = [other.address for other in boxes if other is not box]
        flows += [
            _answer_arp(box, address, router)
            for address in (router.address, *neighbours)
        ]
    return flows


def _member(hop: steering.Hop) -> _Member:
    return _Member(hop.interface, hop.port.mac, hop.port.address, hop.active)


def _shortcut(
    client: _Member, server: _Member, port: int, router: steering.Port
) -> Iterator[Flow]:
    """Join two members directly, for one TCP port."""
    yield from _carry([client, server], router, SHORTCUT, {'tcp_dst': port})
    yield from _carry([server, client], router, SHORTCUT, {'tcp_src': port})


def _connections(members: Sequence[_Member]) -> Iterator[Sequence[_Member]]:
    """Cut a chain into the stretches that one TCP connection spans."""
    ends = [n for n, member in enumerate(members) if member.ends_connections]
    for first, last in itertools.pairwise(ends):
        yield members[first : last + 1]


def _carry(
    path: Sequence[_Member], router: steering.Port, priority: int, only: Fields
) -> Iterator[Flow]:
    """Take packets from the first member to the last, through the rest."""
    for sender, receiver in itertools.pairwise(path):
        yield Flow(
            priority=priority,
            in_port=sender.interface,
            match={
                'eth_src': sender.mac,
                'eth_type': _IPV4,
                'ip_proto': _TCP,
                'ipv4_src': path[0].address,
                'ipv4_dst': path[-1].address,
                **only,
            },
            rewrite={'eth_src': router.mac, 'eth_dst': receiver.mac},
            out_port=receiver.interface,
        )


def _answer_arp(box: _Member, address: str, router: steering.Port) -> Flow:
    """Turn a box's question about an address into the router's answer."""
    return Flow(
        priority=DATA,
        in_port=box.interface,
        match={
            'eth_src': box.mac,
            'eth_type': _ARP,
            'arp_op': _ARP_REQUEST,
            'arp_tpa': address,
        },
        rewrite={
            'eth_src': router.mac,
            'eth_dst': box.mac,
            'arp_op': _ARP_REPLY,
            'arp_sha': router.mac,
            'arp_spa': address,
            'arp_tha': box.mac,
            'arp_tpa': box.address,
        },
        out_port=box.interface,
    )
