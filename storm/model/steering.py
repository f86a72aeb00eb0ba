"""What a gateway host is asked to build, and what it reports back.

The conductor describes each chain with a :class:`Chain`. The steering agent
turns that into two gateways and the flows between them::

    initiator -> ingress -> hop -> ... -> hop -> egress -> target
    (storage)   |-------- the chain's network --------|   (storage)

Addresses are IPv4 in dotted form, and MACs are lower case with colons.
"""

from collections.abc import Mapping
import dataclasses
import ipaddress
from typing import Any, Self

#: The gateways as a box sees them, the same in every chain. They lie outside
#: the chain's subnet, so a box reaches them through the uplink, its router.
INGRESS_ADDRESS = '100.64.0.1'
EGRESS_ADDRESS = '100.64.0.2'
#: Every chain has this subnet. They never meet, so they need not differ.
CHAIN_SUBNET = ipaddress.IPv4Network('100.64.1.0/24')


def port_name(kind: str, owner_id: str) -> str:
    """Name a port after its owner, in the 15 characters that Linux allows."""
    return f'{kind}-{owner_id.replace("-", "")}'[:15]


def uplink_interface(chain_id: str) -> str:
    """Name the port of br-storm that leads to a chain's Neutron network."""
    return port_name('uc', chain_id)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Port:
    """A place on a network, as the network driver allocated it."""

    id: str
    mac: str
    address: str
    prefix_length: int
    #: The way to addresses outside the subnet, if there is one.
    router: str | None = None
    mtu: int = 1500


@dataclasses.dataclass(frozen=True, kw_only=True)
class Hop:
    """A middle-box, as the switch sees it."""

    id: str
    #: Its only interface, on the chain's network.
    port: Port
    #: The port of br-storm that leads to it. Boxes may share one.
    interface: str
    #: The ingress forwards this TCP port of its storage address ...
    management_port: int
    #: ... to this one on the box, where the box agent listens.
    agent_port: int
    #: False for a box that routes packets instead of ending connections.
    active: bool = True
    #: Its agent can be called, but no volume's traffic comes its way.
    standby: bool = False


@dataclasses.dataclass(frozen=True, kw_only=True)
class Entrance:
    """The way in to one binding, shared by all of its splices."""

    binding_id: str
    #: The TCP port on the ingress's storage address.
    port: int
    #: The TCP port on the first active hop (without one, on the egress).
    relay_port: int
    #: The addresses or networks that may connect. Empty admits nobody.
    clients: tuple[str, ...] = ('0.0.0.0/0',)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Leg:
    """The way out from the last relay to one volume.

    A binding may have several, each on a port of its own.
    """

    binding_id: str
    #: The TCP port on EGRESS_ADDRESS that the relay dials.
    port: int
    #: The real portal, on the storage network.
    target_address: str
    target_port: int
    #: The only login that the guard admits, and the only LUN. A leg that an
    #: older conductor published has none of these, and is not narrowed.
    target_iqn: str | None = None
    initiator_name: str | None = None
    lun: int | None = None
    #: The box that may dial it, if that is not the last relay's.
    hop_id: str | None = None
    #: The sessions are hosts' own. The guard logs them in under
    #: ``initiator_name``, and has the target refuse what is not allowed.
    passthrough: bool = False


@dataclasses.dataclass(frozen=True, kw_only=True)
class Chain:
    """Everything that a gateway host needs to know about one chain."""

    id: str
    #: Echoed in the report, so the conductor knows what has been built.
    generation: int
    #: The gateways' ports on the storage network.
    ingress: Port
    egress: Port
    #: br-storm's own port on the chain's network: the boxes' router.
    uplink: Port
    #: From the initiator towards the storage.
    hops: tuple[Hop, ...] = ()
    entrances: tuple[Entrance, ...] = ()
    legs: tuple[Leg, ...] = ()

    def __post_init__(self) -> None:
        boxes = {None, *(hop.id for hop in self.hops)}
        if any(leg.hop_id not in boxes for leg in self.legs):
            raise ValueError('a leg is for a box that the chain lacks')

    @property
    def relays(self) -> list[Hop]:
        """The hops that end a volume's connections."""
        return [hop for hop in self.hops if hop.active and not hop.standby]

    def dialler(self, leg: Leg) -> Hop | None:
        """Return the box that may dial a leg; None stands for the ingress."""
        if leg.hop_id is None:
            return self.relays[-1] if self.relays else None
        return next(hop for hop in self.hops if hop.id == leg.hop_id)

    def source(self, leg: Leg) -> str:
        """Tell where a leg's connections come from."""
        hop = self.dialler(leg)
        return hop.port.address if hop else INGRESS_ADDRESS

    def to_dict(self) -> dict[str, Any]:
        # An older agent refuses fields that it does not know.
        return dataclasses.asdict(
            self,
            dict_factory=lambda fields: {
                name: value
                for name, value in fields
                if value or name not in ('standby', 'hop_id', 'passthrough')
            },
        )

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        return cls(
            id=data['id'],
            generation=data['generation'],
            ingress=Port(**data['ingress']),
            egress=Port(**data['egress']),
            uplink=Port(**data['uplink']),
            hops=tuple(
                Hop(**{**hop, 'port': Port(**hop['port'])})
                for hop in data['hops']
            ),
            entrances=tuple(
                Entrance(**{**way, 'clients': tuple(way['clients'])})
                for way in data['entrances']
            ),
            legs=tuple(Leg(**leg) for leg in data['legs']),
        )


@dataclasses.dataclass(frozen=True, kw_only=True)
class Report:
    """How one chain stands on its host.

    A host reports every chain of which it holds anything, so a chain that is
    missing from its reports has left nothing behind.
    """

    chain_id: str
    #: The generation last attempted; None for a chain that is not wanted.
    generation: int | None
    #: Why that generation is not in place; None when it is.
    error: str | None = None
