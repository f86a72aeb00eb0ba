"""Plug namespaces into br-storm and into the storage network."""

from collections.abc import Callable
import dataclasses

from storm.model import steering
from storm.privileged import links
from storm.privileged import ovs

BRIDGE = 'br-storm'

#: Until Neutron's agent has seen it, a port without a VLAN would be on all.
_DEAD_VLAN = 4095


@dataclasses.dataclass(frozen=True, kw_only=True)
class Switch:
    """The two bridges of a gateway host.

    A cable is a veth pair. Its outer end, the *port*, is on a bridge, and its
    inner end, the *interface*, is in the namespace that is plugged in.
    """

    #: Where the bridges are; None for the host's own namespace.
    namespace: str | None
    ovs_run_dir: str
    #: A Linux bridge on the storage network.
    storage_bridge: str

    def datapath_type(self, configured: str) -> str:
        return configured

    def plug_uplink(self, chain: steering.Chain, tag: str) -> None:
        """Join br-storm to a chain's boxes. Here they are on it already."""

    def unplug_uplink(self, chain_id: str) -> None:
        pass

    def plug_chain(
        self,
        port: str,
        namespace: str,
        interface: str,
        *,
        mtu: int,
        tag: str,
    ) -> None:
        """Cable a namespace to br-storm. The caller sets the interface up."""
        self._cable_for_ovs(port, namespace, interface, mtu)
        ovs.add_port(self.ovs_run_dir, BRIDGE, port, tag)

    def unplug_chain(self, port: str) -> None:
        links.remove(self.namespace, port)
        ovs.remove_port(self.ovs_run_dir, port)

    def plug_storage(
        self,
        port: str,
        namespace: str | None,
        interface: str,
        place: steering.Port,
        tag: str = '',
    ) -> None:
        """Put a namespace on the storage network. Only OVS keeps a tag."""
        self._cable(port, namespace, interface, self.unplug_storage)
        links.bring_up(
            self.namespace, port, mtu=place.mtu, bridge=self.storage_bridge
        )
        set_up(namespace, interface, place)

    def unplug_storage(self, port: str) -> None:
        links.remove(self.namespace, port)

    def _cable_for_ovs(
        self, port: str, namespace: str | None, interface: str, mtu: int
    ) -> None:
        # Open vSwitch would go on using a cable that had this name.
        self._cable(port, namespace, interface, self.unplug_chain)
        # The kernel also sees what arrives at a port of the userspace
        # datapath, or at one that has fallen off its bridge.
        links.deafen(self.namespace, port)
        links.bring_up(self.namespace, port, mtu=mtu, arp=False)

    def _cable(
        self,
        port: str,
        namespace: str | None,
        interface: str,
        unplug: Callable[[str], None],
    ) -> None:
        # The port alone proves nothing: it can lead to a namespace that has
        # lost its name.
        ends = (self.namespace, port), (namespace, interface)
        if not all(links.exists(*end) for end in ends):
            unplug(port)
            links.create_pair(self.namespace, port, namespace, interface)


@dataclasses.dataclass(frozen=True, kw_only=True)
class NeutronSwitch(Switch):
    """A host whose ``storage_bridge`` is Neutron's integration bridge.

    Whatever joins that bridge does so as a Neutron port, which Neutron's
    agent or ovn-controller then connects to its network.
    """

    def datapath_type(self, configured: str) -> str:
        # Only bridges of one datapath can be patched together.
        return ovs.datapath_type(self.ovs_run_dir, self.storage_bridge)

    def plug_uplink(self, chain: steering.Chain, tag: str) -> None:
        # A patch is no interface, so boxes never meet the host's IP stack.
        ours, theirs = _uplink_ports(chain.id)
        ovs.add_port(self.ovs_run_dir, BRIDGE, ours, tag, peer=theirs)
        self._add_neutron_port(theirs, chain.uplink, tag, peer=ours)

    def unplug_uplink(self, chain_id: str) -> None:
        for port in _uplink_ports(chain_id):
            ovs.remove_port(self.ovs_run_dir, port)

    def plug_storage(
        self,
        port: str,
        namespace: str | None,
        interface: str,
        place: steering.Port,
        tag: str = '',
    ) -> None:
        self._cable_for_ovs(port, namespace, interface, place.mtu)
        set_up(namespace, interface, place)
        self._add_neutron_port(port, place, tag)

    def unplug_storage(self, port: str) -> None:
        self.unplug_chain(port)

    def _add_neutron_port(
        self,
        port: str,
        place: steering.Port,
        tag: str,
        peer: str | None = None,
    ) -> None:
        ovs.add_port(
            self.ovs_run_dir,
            self.storage_bridge,
            port,
            tag,
            peer=peer,
            first_vlan=_DEAD_VLAN,
            external_ids={
                'iface-id': place.id,
                'iface-status': 'active',
                'attached-mac': place.mac,
                'skip_cleanup': 'true',
            },
        )


def _uplink_ports(chain_id: str) -> tuple[str, str]:
    """Name the uplink's ends: on br-storm, and on the integration bridge."""
    ours = steering.uplink_interface(chain_id)
    return ours, steering.port_name('ui', chain_id)


def set_up(
    namespace: str | None, interface: str, place: steering.Port
) -> None:
    """Give an interface its addresses and its default route."""
    links.bring_up(
        namespace,
        interface,
        mtu=place.mtu,
        mac=place.mac,
        address=f'{place.address}/{place.prefix_length}',
        routes={'0.0.0.0/0': place.router} if place.router else {},
    )
