"""openstack storm service type ..."""

from storm import client
from storm.osc import base


class ListServiceType(base.List):
    """List the kinds of service, and which of them can run"""

    fields = ('name', 'available', 'description')

    def fetch(self, args: base.Arguments) -> list[client.Document]:
        return self.storm.service_types.list()


class ShowServiceType(base.Show):
    """Show a kind of service and its options"""

    def add_arguments(self, parser: base.Parser) -> None:
        parser.add_argument('name', metavar='<name>', help="The type's name")

    def fetch(self, args: base.Arguments) -> client.Document:
        kind = self.storm.service_types.get(args.name)
        options = [
            '{name} ({expected}): {description}'.format(**option)
            for option in kind['options']
        ]
        return {**kind, 'options': options}
