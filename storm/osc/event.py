"""openstack storm event ..."""

from storm import client
from storm import model
from storm.osc import base


class ListEvent(base.VolumeList):
    """List what services have reported, oldest first"""

    fields = (
        'id',
        'time',
        'volume_id',
        'service',
        'type',
        'severity',
        'details',
    )

    def add_arguments(self, parser: base.Parser) -> None:
        super().add_arguments(parser)
        parser.add_argument(
            '--service',
            metavar='<service>',
            help='List only events of this service, or of "relay"',
        )
        parser.add_argument(
            '--type', metavar='<type>', help='List only events of this type'
        )
        parser.add_argument(
            '--severity',
            choices=[severity.value for severity in model.Severity],
            help='List only events of this severity',
        )
        parser.add_argument(
            '--limit',
            metavar='<count>',
            type=base.positive,
            help='List only the newest <count> events',
        )

    def fetch(self, args: base.Arguments) -> list[client.Document]:
        newest_first = self.storm.events.list(
            limit=args.limit,
            sort_dir='desc',
            service=args.service,
            type=args.type,
            severity=args.severity,
            **self.filters(args),
        )
        return newest_first[::-1]


class ShowEvent(base.Show):
    """Show an event"""

    def add_arguments(self, parser: base.Parser) -> None:
        parser.add_argument('id', metavar='<event>', help="The event's ID")

    def fetch(self, args: base.Arguments) -> client.Document:
        return self.storm.events.get(args.id)
