"""openstack storm splice ..."""

from storm import client
from storm.osc import base


class ListSplice(base.VolumeList):
    """List attached hosts' ways in to volumes"""

    fields = (
        'id',
        'chain_id',
        'volume_id',
        'host',
        'portal',
        'provisioning_status',
    )

    def fetch(self, args: base.Arguments) -> list[client.Document]:
        return self.storm.splices.list(**self.filters(args))


class ShowSplice(base.Show):
    """Show a splice"""

    def add_arguments(self, parser: base.Parser) -> None:
        parser.add_argument('id', metavar='<splice>', help="The splice's ID")

    def fetch(self, args: base.Arguments) -> client.Document:
        return self.storm.splices.get(args.id)
