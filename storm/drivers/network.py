"""A chain's own network, and its ports on the storage network."""

import abc
import dataclasses

from storm.model import steering


@dataclasses.dataclass(frozen=True, kw_only=True)
class ChainNetwork:
    #: The gateways' ports on the storage network.
    ingress: steering.Port
    egress: steering.Port
    #: br-storm's port on the chain's network.
    uplink: steering.Port
    #: Where those three are bound, if the driver binds ports to hosts.
    hosts: frozenset[str] = frozenset()


@dataclasses.dataclass(frozen=True, kw_only=True)
class BoxPort:
    port: steering.Port
    #: The port of br-storm that leads to the box.
    interface: str


class NetworkDriver(abc.ABC):
    @abc.abstractmethod
    def find_network(self, chain_id: str) -> ChainNetwork | None:
        """Return the chain's network, or None unless all of it exists."""

    @abc.abstractmethod
    def create_network(
        self, chain_id: str, project_id: str, gateway_host: str
    ) -> None:
        """Make what is missing, and bind it to that host.

        Addresses last until ``delete_network``.
        """

    @abc.abstractmethod
    def delete_network(self, chain_id: str) -> None:
        """Remove whatever exists of the network, with every port on it."""

    @abc.abstractmethod
    def find_port(self, chain_id: str, box_id: str) -> BoxPort | None:
        """Return the box's port, if it has one."""

    @abc.abstractmethod
    def create_port(self, chain_id: str, box_id: str) -> None:
        """Give the box a port on the chain's network, unless it has one."""

    @abc.abstractmethod
    def delete_port(self, chain_id: str, box_id: str) -> None:
        """Remove the box's port."""
