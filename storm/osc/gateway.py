"""openstack storm gateway list"""

from storm import client
from storm.osc import base


class ListGateway(base.List):
    """List the hosts that steer chains (admin only)

    Each host's steering agent is asked afresh. I/O through a host does not
    depend on its agent, but no volume can be attached there without it.
    """

    examples = ('gateway list', 'gateway list --long')
    fields = ('host', 'alive', 'chain_count', 'errors', 'reason')
    long_fields = ('chains',)

    def fetch(self, args: base.Arguments) -> list[client.Document]:
        return self.storm.gateways.list()

    def present(self, item: client.Document) -> client.Document:
        chains = item['chains']
        named = [f'{chain["name"]} ({chain["id"]})' for chain in chains]
        return item | {
            'chain_count': len(chains),
            'chains': chains if self.exact else named,
            'errors': [
                f'{chain["id"]}: {chain["error"]}'
                for chain in chains
                if chain['error']
            ],
        }
