"""Write a gateway's nftables rules.

Every value is parsed before it is written, so that none can be a rule. A
closed port answers with a reset, which spares its caller a long time-out.
"""

from collections.abc import Iterable
import ipaddress

from storm.model import steering

#: A gateway's two interfaces.
STORAGE = 'storage'
CHAIN = 'chain'


def ingress_rules(chain: steering.Chain) -> str:
    """Pass connections on to the chain, with both addresses translated."""
    relays = chain.relays
    first = relays[0].port.address if relays else steering.EGRESS_ADDRESS
    own = chain.ingress.address
    passages = [
        _passage(way.clients, (own, way.port), (first, way.relay_port))
        for way in chain.entrances
        if way.clients
    ]
    # Box agents check their callers' certificates.
    passages += [
        _passage(
            ['0.0.0.0/0'],
            (own, hop.management_port),
            (hop.port.address, hop.agent_port),
        )
        for hop in chain.hops
    ]
    return _INGRESS.format(
        storage=STORAGE,
        chain=CHAIN,
        address=steering.INGRESS_ADDRESS,
        translations=_lines(translation for translation, _ in passages),
        permits=_lines(permit for _, permit in passages),
    )


def egress_rules(chain: steering.Chain) -> str:
    """Let each leg's box talk to the guard, and the guard to the portals.

    Nothing is forwarded, and no connection is tracked, so a box has no table
    to fill.
    """
    portals = sorted(
        {
            (ipaddress.IPv4Address(leg.target_address), leg.target_port)
            for leg in chain.legs
        }
    )
    inward, outward = [], []
    if portals:
        doors = ', '.join(
            f'{ipaddress.IPv4Address(chain.source(leg))} . {leg.port:d}'
            for leg in chain.legs
        )
        places = ', '.join(f'{host} . {port:d}' for host, port in portals)
        inward = [
            f'iifname "{CHAIN}" ip saddr . tcp dport {{ {doors} }} accept',
            f'iifname "{STORAGE}" ip saddr . tcp sport {{ {places} }} '
            'tcp flags & (syn | ack) != syn accept',
        ]
        outward = [
            f'oifname "{CHAIN}" ip daddr . tcp sport {{ {doors} }} accept',
            f'oifname "{STORAGE}" ip daddr . tcp dport {{ {places} }} accept',
        ]
    return _EGRESS.format(inward=_lines(inward), outward=_lines(outward))


def _passage(
    clients: Iterable[str], door: tuple[str, int], goal: tuple[str, int]
) -> tuple[str, str]:
    """Return the rules that translate and permit one port of the ingress."""
    address, port = ipaddress.IPv4Address(door[0]), door[1]
    to_address, to_port = ipaddress.IPv4Address(goal[0]), goal[1]
    sources = ', '.join(
        str(network)
        for network in ipaddress.collapse_addresses(
            ipaddress.IPv4Network(client, strict=False) for client in clients
        )
    )
    translation = (
        f'iifname "{STORAGE}" ip saddr {{ {sources} }} '
        f'ip daddr {address} tcp dport {port:d} '
        f'dnat ip to {to_address}:{to_port:d}'
    )
    # Checked for each packet, so that closing a passage also ends the
    # connections that were made through it.
    permit = (
        f'meta l4proto tcp ct status dnat '
        f'ct original proto-dst {port:d} '
        f'ct original ip saddr {{ {sources} }} '
        f'ct reply ip saddr {to_address} '
        f'ct reply proto-src {to_port:d} accept'
    )
    return translation, permit


def _lines(rules: Iterable[str]) -> str:
    return '\n    '.join(rules)


_INGRESS = """\
table inet storm {{
  chain prerouting {{
    type nat hook prerouting priority dstnat
    {translations}
  }}
  chain forward {{
    type filter hook forward priority filter; policy drop
    tcp flags & syn == syn tcp option maxseg size set rt mtu
    {permits}
    ct state established meta l4proto tcp reject with tcp reset
  }}
  chain postrouting {{
    type nat hook postrouting priority srcnat
    oifname "{chain}" snat ip to {address}
  }}
  chain input {{
    type filter hook input priority filter; policy drop
    iifname "{storage}" tcp flags & (syn | ack) == syn reject with tcp reset
  }}
  chain output {{
    type filter hook output priority filter; policy drop
    tcp flags & rst == rst accept
  }}
}}
"""

_EGRESS = """\
table inet storm {{
  chain forward {{
    type filter hook forward priority filter; policy drop
  }}
  chain input {{
    type filter hook input priority filter; policy drop
    {inward}
    meta nfproto ipv4 meta l4proto tcp reject with tcp reset
  }}
  chain output {{
    type filter hook output priority filter; policy drop
    {outward}
    tcp flags & rst == rst accept
  }}
}}
"""
