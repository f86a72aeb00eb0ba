"""A chain's network is a set of ports on br-storm.

This driver only hands out addresses. The steering agent plugs the gateways
in, and the compute driver the boxes.
"""

from collections.abc import Iterable

from oslo_config import cfg

from storm.drivers import errors
from storm.drivers import network
from storm.standalone import addresses
from storm.standalone import boxes
from storm.standalone import records
from storm.standalone.drivers import base
from storm.standalone.settings import Settings


def _free_slot(taken: Iterable[int], limit: int, what: str) -> int:
    free = set(range(limit)).difference(taken)
    if not free:
        raise errors.Refused(f'there is room for only {limit} {what}')
    return min(free)


class BridgeDriver(base.Driver, network.NetworkDriver):
    def __init__(self, conf: cfg.ConfigOpts) -> None:
        super().__init__(conf)
        self._storage = Settings.load(self._layout).network
        #: For each chain, its slot and those of its boxes.
        self._records = records.Records(self._layout.state / 'networks.json')

    @base.failures()
    def find_network(self, chain_id: str) -> network.ChainNetwork | None:
        chain = self._records.read().get(chain_id)
        if chain is None:
            return None
        return network.ChainNetwork(
            ingress=self._storage.ingress(chain_id, chain['slot']),
            egress=self._storage.egress(chain_id, chain['slot']),
            uplink=addresses.uplink(chain_id),
        )

    @base.failures()
    def create_network(
        self, chain_id: str, project_id: str, gateway_host: str
    ) -> None:
        with self._records.lock():
            chains = self._records.read()
            if chain_id not in chains:
                taken = (chain['slot'] for chain in chains.values())
                slot = _free_slot(taken, addresses.MAX_CHAINS, 'chains')
                chains[chain_id] = {'slot': slot, 'boxes': {}}
                self._records.write(chains)

    @base.failures()
    def delete_network(self, chain_id: str) -> None:
        with self._records.lock():
            chains = self._records.read()
            if chains.pop(chain_id, None):
                self._records.write(chains)

    @base.failures()
    def find_port(self, chain_id: str, box_id: str) -> network.BoxPort | None:
        chain = self._records.read().get(chain_id)
        if chain is None or box_id not in chain['boxes']:
            return None
        return network.BoxPort(
            port=addresses.box(box_id, chain['boxes'][box_id]),
            interface=boxes.port_name(box_id),
        )

    @base.failures()
    def create_port(self, chain_id: str, box_id: str) -> None:
        with self._records.lock():
            chains = self._records.read()
            if chain_id not in chains:
                raise errors.NotFound(f'chain {chain_id} has no network')
            slots = chains[chain_id]['boxes']
            if box_id not in slots:
                slots[box_id] = _free_slot(
                    slots.values(), addresses.MAX_BOXES, 'boxes in a chain'
                )
                self._records.write(chains)

    @base.failures()
    def delete_port(self, chain_id: str, box_id: str) -> None:
        with self._records.lock():
            chains = self._records.read()
            if chain_id in chains:
                chains[chain_id]['boxes'].pop(box_id, None)
                self._records.write(chains)
