"""openstack storm middlebox ..."""

from storm import client
from storm.osc import base


class ListMiddlebox(base.ChainList):
    """List middle-boxes"""

    fields = (
        'id',
        'chain_id',
        'position',
        'provisioning_status',
        'operating_status',
    )

    def fetch(self, args: base.Arguments) -> list[client.Document]:
        return self.storm.middleboxes.list(**self.filters(args))


class ShowMiddlebox(base.Show):
    """Show a middle-box"""

    def add_arguments(self, parser: base.Parser) -> None:
        parser.add_argument(
            'id', metavar='<middlebox>', help="The middle-box's ID"
        )

    def fetch(self, args: base.Arguments) -> client.Document:
        return self.storm.middleboxes.get(args.id)
