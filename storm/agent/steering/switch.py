"""Plug namespaces into br-storm and into the storage network."""

import dataclasses

from storm.model import steering
from storm.privileged import links
from storm.privileged import ovs

BRIDGE = 'br-storm'


def port_name(kind: str, owner_id: str) -> str:
    """Name a port after its owner, in the 15 characters that Linux allows."""
    return f'{kind}-{owner_id.replace("-", "")}'[:15]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Switch:
    """The two bridges of a gateway host.

    A cable is a veth pair. Its outer end, the *port*, is on a bridge, and its
    inner end, the *interface*, is in the namespace that is plugged in.
    """

    #: Where the bridges are; None for the host's own namespace.
    namespace: str | None
    ovs_run_dir: str
    storage_bridge: str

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
        if not self._is_cabled(port, namespace, interface):
            # Open vSwitch would go on using the cable that had this name.
            self.unplug_chain(port)
            links.create_pair(self.namespace, port, namespace, interface)
        links.bring_up(self.namespace, port, mtu=mtu, arp=False)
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
    ) -> None:
        """Put a namespace on the storage network."""
        if not self._is_cabled(port, namespace, interface):
            self.unplug_storage(port)
            links.create_pair(self.namespace, port, namespace, interface)
        links.bring_up(
            self.namespace, port, mtu=place.mtu, bridge=self.storage_bridge
        )
        set_up(namespace, interface, place)

    def unplug_storage(self, port: str) -> None:
        links.remove(self.namespace, port)

    def _is_cabled(
        self, port: str, namespace: str | None, interface: str
    ) -> bool:
        # The port alone proves nothing: it can lead to a namespace that has
        # lost its name.
        return links.exists(self.namespace, port) and links.exists(
            namespace, interface
        )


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
