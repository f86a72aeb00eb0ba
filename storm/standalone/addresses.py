"""The address plan of an instance's storage network and chains."""

from collections.abc import Iterable
import ipaddress
import random

from storm.model import errors
from storm.model import steering

#: Set aside for tests of networks (RFC 2544), so no real one should use it.
POOL = ipaddress.IPv4Network('198.18.0.0/15')

# .1 is the host, .2 the storage, and .3 to .15 are the user's, for guests.
_FIRST_GATEWAY = 16
MAX_CHAINS = (255 - _FIRST_GATEWAY) // 2
MAX_BOXES = 253


def clashes(subnet: str, routes: Iterable[str]) -> list[str]:
    """Return the routes that a subnet would take addresses from.

    One that is wider than the pool is a default route in all but name, such
    as the halves of the Internet that a VPN claims.
    """
    wanted = ipaddress.IPv4Network(subnet)
    return [
        str(route)
        for route in map(ipaddress.IPv4Network, routes)
        if route.subnet_of(POOL) and route.overlaps(wanted)
    ]


def choose_subnet(routes: list[str]) -> str:
    """Pick a free subnet.

    At random, because an instance that is down has no route to show which
    subnet it will want back.
    """
    subnets = [str(subnet) for subnet in POOL.subnets(new_prefix=24)]
    random.shuffle(subnets)
    for subnet in subnets:
        if not clashes(subnet, routes):
            return subnet
    raise errors.LimitReached(
        f'this host already has routes to all of {POOL}, from which StorM '
        'takes its storage network'
    )


def _port(
    subnet: ipaddress.IPv4Network,
    number: int,
    name: str,
    router: str | None = None,
) -> steering.Port:
    # The MAC follows from the address, so no ARP cache can ever be stale.
    address = subnet[number]
    return steering.Port(
        id=name,
        mac=(b'\x02\x53' + address.packed).hex(':'),
        address=str(address),
        prefix_length=subnet.prefixlen,
        router=router,
    )


def uplink(chain_id: str) -> steering.Port:
    return _port(steering.CHAIN_SUBNET, 1, f'uplink-{chain_id}')


def box(box_id: str, slot: int) -> steering.Port:
    subnet = steering.CHAIN_SUBNET
    return _port(subnet, 2 + slot, box_id, router=str(subnet[1]))


class StorageNetwork:
    def __init__(self, subnet: str) -> None:
        self.subnet = ipaddress.IPv4Network(subnet)
        self.host = _port(self.subnet, 1, 'host')
        self.storage = _port(self.subnet, 2, 'storage')

    def ingress(self, chain_id: str, slot: int) -> steering.Port:
        number = _FIRST_GATEWAY + 2 * slot
        return _port(self.subnet, number, f'ingress-{chain_id}')

    def egress(self, chain_id: str, slot: int) -> steering.Port:
        number = _FIRST_GATEWAY + 2 * slot + 1
        return _port(self.subnet, number, f'egress-{chain_id}')

    def initiators(self) -> list[str]:
        """The addresses of the host and its guests, as networks."""
        return self._span(0, _FIRST_GATEWAY - 1)

    def gateways(self) -> list[str]:
        return self._span(_FIRST_GATEWAY, -1)

    def _span(self, first: int, last: int) -> list[str]:
        ends = self.subnet[first], self.subnet[last]
        return [str(n) for n in ipaddress.summarize_address_range(*ends)]
