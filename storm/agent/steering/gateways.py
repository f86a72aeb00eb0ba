"""Build and remove each chain's ingress and egress namespaces."""

from collections.abc import Callable
import dataclasses
import ipaddress
import logging
import pathlib

from storm.agent.steering import firewall
from storm.agent.steering import flows
from storm.agent.steering import guards as guarding
from storm.agent.steering import switch as switching
from storm.model import steering
from storm.privileged import links
from storm.privileged import namespaces
from storm.privileged import ovs

LOG = logging.getLogger(__name__)

#: For one end of each connection across the userspace datapath. That reads a
#: port through a socket that holds about 200 KiB and drops the rest, and each
#: burst that is dropped costs TCP a 200 ms time-out.
SMALL_WINDOWS = dict.fromkeys(
    ('ipv4/tcp_rmem', 'ipv4/tcp_wmem'), '4096 131072 131072'
)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Role:
    """What sets the ingress apart from the egress."""

    name: str
    mac: str
    address: str
    peer_address: str
    storage_place: Callable[[steering.Chain], steering.Port]
    rules: Callable[[steering.Chain], str]
    #: Named by their paths below /proc/sys/net.
    settings: dict[str, int]

    def chain_port(self, chain_id: str) -> str:
        return steering.port_name(f'{self.name[0]}c', chain_id)

    def storage_port(self, chain_id: str) -> str:
        return steering.port_name(f'{self.name[0]}s', chain_id)


def _mtu(chain: steering.Chain) -> int:
    """Return the smallest MTU between an initiator and the egress.

    The ingress has it on both sides, and clamps TCP's segment size to it. The
    clamp alone is not enough: the userspace datapath labels offloaded
    segments with the MTU of the port that it sends them to.
    """
    ports = chain.ingress, chain.uplink, *(hop.port for hop in chain.hops)
    return min(port.mtu for port in ports)


INGRESS = Role(
    name='ingress',
    mac=flows.INGRESS_MAC,
    address=steering.INGRESS_ADDRESS,
    peer_address=steering.EGRESS_ADDRESS,
    storage_place=lambda chain: dataclasses.replace(
        chain.ingress, mtu=_mtu(chain)
    ),
    rules=firewall.ingress_rules,
    settings={
        'ipv4/ip_forward': 1,
        # Follow a connection through what a restart of the switch has lost.
        'netfilter/nf_conntrack_tcp_be_liberal': 1,
    },
)
EGRESS = Role(
    name='egress',
    mac=flows.EGRESS_MAC,
    address=steering.EGRESS_ADDRESS,
    peer_address=steering.INGRESS_ADDRESS,
    storage_place=lambda chain: chain.egress,
    rules=firewall.egress_rules,
    settings={'ipv4/ip_forward': 0},
)
ROLES = (INGRESS, EGRESS)


def chain_ports(chain_id: str) -> tuple[str, str]:
    """Name the ports of br-storm that lead to the ingress and the egress."""
    return INGRESS.chain_port(chain_id), EGRESS.chain_port(chain_id)


class Gateways:
    def __init__(
        self, switch: switching.Switch, guards: guarding.Guards, prefix: str
    ) -> None:
        self._switch = switch
        self._guards = guards
        self._prefix = prefix
        #: For each namespace: the rules we loaded, and how nft listed them.
        self._loaded: dict[str, tuple[str, str]] = {}

    def chain_ids(self) -> set[str]:
        """Return the chains that have a namespace or a port here."""
        tags = ovs.list_ports(self._switch.ovs_run_dir).values()
        names = [*namespaces.names(self._prefix), *tags]
        return {
            name.removeprefix(stem)
            for stem in (self._namespace(role, '') for role in ROLES)
            for name in names
            if name.startswith(stem)
        }

    def build(self, chain: steering.Chain) -> None:
        """Make or mend both gateways, disturbing nothing that is right."""
        # Rules come before cables, so that a gateway is never open. The
        # egress is first, so that no other fault keeps a leg from closing.
        for role in EGRESS, INGRESS:
            namespace = self._namespace(role, chain.id)
            namespaces.create(namespace)
            if role is EGRESS:
                self._guards.set_legs(namespace, chain)
            self._load_rules(namespace, role.rules(chain))
            namespaces.configure(namespace, role.settings)
        egress = self._namespace(EGRESS, chain.id)
        namespaces.configure(egress, self._windows(chain))
        for role in ROLES:
            namespace = self._namespace(role, chain.id)
            self._plug_chain(namespace, role, chain)
            self._switch.plug_storage(
                role.storage_port(chain.id),
                namespace,
                firewall.STORAGE,
                role.storage_place(chain),
                tag=namespace,
            )
        self._switch.plug_uplink(chain, self._namespace(INGRESS, chain.id))

    def remove(self, chain_id: str) -> None:
        self._guards.remove(self._namespace(EGRESS, chain_id))
        self._switch.unplug_uplink(chain_id)
        for role in ROLES:
            namespace = self._namespace(role, chain_id)
            self._switch.unplug_storage(role.storage_port(chain_id))
            self._switch.unplug_chain(role.chain_port(chain_id))
            namespaces.remove(namespace)
            self._loaded.pop(namespace, None)
        LOG.info('Removed the gateways of chain %s.', chain_id)

    def _namespace(self, role: Role, chain_id: str) -> str:
        return f'{self._prefix}-{role.name}-{chain_id}'

    def _windows(self, chain: steering.Chain) -> dict[str, str]:
        """Return the egress's limits on TCP's windows.

        Where no box ends a connection, only the guard's end can limit them.
        """
        run_dir = self._switch.ovs_run_dir
        if (
            not chain.relays
            and ovs.datapath_type(run_dir, switching.BRIDGE) == 'netdev'
        ):
            return SMALL_WINDOWS
        host = pathlib.Path('/proc/sys/net')
        return {name: (host / name).read_text() for name in SMALL_WINDOWS}

    def _load_rules(self, namespace: str, rules: str) -> None:
        found = namespaces.list_rules(namespace)
        if self._loaded.get(namespace) != (rules, found):
            namespaces.load_rules(namespace, rules)
            self._loaded[namespace] = rules, namespaces.list_rules(namespace)
            LOG.info('Loaded the rules of %s.', namespace)

    def _plug_chain(
        self, namespace: str, role: Role, chain: steering.Chain
    ) -> None:
        mtu = _mtu(chain)
        subnet = ipaddress.IPv4Network(
            (chain.uplink.address, chain.uplink.prefix_length), strict=False
        )
        self._switch.plug_chain(
            role.chain_port(chain.id),
            namespace,
            firewall.CHAIN,
            mtu=mtu,
            tag=namespace,
        )
        # The flows choose each packet's destination, so ARP is not needed.
        links.bring_up(
            namespace,
            firewall.CHAIN,
            mtu=mtu,
            mac=role.mac,
            arp=False,
            address=f'{role.address}/32',
            routes={str(subnet): None, f'{role.peer_address}/32': None},
        )
