"""Write a gateway's nftables rules.

Both gateways do one job. They take TCP connections on their *near* side,
translate both addresses, and pass them out of their *far* side.
"""

from collections.abc import Iterable
import dataclasses
import ipaddress

from storm.model import steering

#: A gateway's two interfaces.
STORAGE = 'storage'
CHAIN = 'chain'


@dataclasses.dataclass(frozen=True)
class _Passage:
    """A port on the near side, who may use it, and where it leads."""

    port: int
    clients: tuple[str, ...]
    to_address: str
    to_port: int


def ingress_rules(chain: steering.Chain) -> str:
    relays = [hop.port.address for hop in chain.hops if hop.active]
    first = relays[0] if relays else steering.EGRESS_ADDRESS
    passages = [
        _Passage(way.port, way.clients, first, way.relay_port)
        for way in chain.entrances
        if way.clients
    ]
    # Box agents check their callers' certificates.
    passages += [
        _Passage(
            hop.management_port,
            ('0.0.0.0/0',),
            hop.port.address,
            hop.agent_port,
        )
        for hop in chain.hops
    ]
    return _rules(
        near=(STORAGE, chain.ingress.address),
        far=(CHAIN, steering.INGRESS_ADDRESS),
        passages=passages,
    )


def egress_rules(chain: steering.Chain) -> str:
    relays = [hop.port.address for hop in chain.hops if hop.active]
    last = relays[-1] if relays else steering.INGRESS_ADDRESS
    return _rules(
        near=(CHAIN, steering.EGRESS_ADDRESS),
        far=(STORAGE, chain.egress.address),
        passages=[
            _Passage(leg.port, (last,), leg.target_address, leg.target_port)
            for leg in chain.legs
        ],
    )


def _rules(
    near: tuple[str, str], far: tuple[str, str], passages: Iterable[_Passage]
) -> str:
    # Every value is parsed before it is written, so that none can be a rule.
    near_side, near_address = near[0], ipaddress.IPv4Address(near[1])
    far_side, far_address = far[0], ipaddress.IPv4Address(far[1])
    translations, permits = [], []
    for passage in passages:
        to_address = ipaddress.IPv4Address(passage.to_address)
        clients = ', '.join(
            str(network)
            for network in ipaddress.collapse_addresses(
                ipaddress.IPv4Network(client, strict=False)
                for client in passage.clients
            )
        )
        translations.append(
            f'iifname "{near_side}" ip saddr {{ {clients} }} '
            f'ip daddr {near_address} tcp dport {passage.port:d} '
            f'dnat ip to {to_address}:{passage.to_port:d}'
        )
        # Checked for each packet, so that closing a passage also ends the
        # connections that were made through it.
        permits.append(
            f'meta l4proto tcp ct status dnat '
            f'ct original proto-dst {passage.port:d} '
            f'ct original ip saddr {{ {clients} }} '
            f'ct reply ip saddr {to_address} '
            f'ct reply proto-src {passage.to_port:d} accept'
        )
    return _TEMPLATE.format(
        near=near_side,
        far=far_side,
        far_address=far_address,
        translations='\n    '.join(translations),
        permits='\n    '.join(permits),
    )


# A closed port answers with a reset, which spares its caller a long time-out.
_TEMPLATE = """\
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
    oifname "{far}" snat ip to {far_address}
  }}
  chain input {{
    type filter hook input priority filter; policy drop
    iifname "{near}" tcp flags & (syn | ack) == syn reject with tcp reset
  }}
  chain output {{
    type filter hook output priority filter; policy drop
    tcp flags & rst == rst accept
  }}
}}
"""
