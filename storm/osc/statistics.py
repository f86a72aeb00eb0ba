"""openstack storm binding stats ..."""

from osc_lib import exceptions

from storm import client
from storm.client import statistics
from storm.osc import arguments
from storm.osc import base
from storm.osc import moments


class _Statistics(base.Command):
    default_since: str

    def add_arguments(self, parser: base.Parser) -> None:
        arguments.add_volume(parser)
        parser.add_argument(
            '--since',
            metavar='<time>',
            type=moments.parse,
            default=self.default_since,
            help=f'Go back to then, by an hour at most: {moments.HELP} '
            '(default: %(default)s)',
        )

    def samples(self, args: base.Arguments) -> list[client.Document]:
        binding = self.find.binding(args.volume)
        found = self.storm.bindings.statistics(binding['id'], since=args.since)
        if found['reason']:
            raise exceptions.CommandError(
                f'volume {args.volume!r} has no statistics: {found["reason"]}'
            )
        samples: list[client.Document] = found['samples']
        return samples

    def present(self, item: client.Document) -> client.Document:
        rates = 'read_bytes_per_second', 'write_bytes_per_second'
        return (
            item if self.exact else item | {r: round(item[r]) for r in rates}
        )


class ShowStatistics(_Statistics, base.Show):
    """Show a volume's mean IOPS, throughput and latency

    They are measured where requests enter the chain, so a latency includes
    every service and the storage. "seconds" is how long was measured.
    """

    examples = (
        'binding stats show data',
        'binding stats show data --since 1h',
    )
    default_since = '1m'

    def fetch(self, args: base.Arguments) -> client.Document:
        if not (samples := self.samples(args)):
            raise exceptions.CommandError(
                f'volume {args.volume!r} has not been served for long enough '
                'in that time; try again shortly, or give an earlier --since'
            )
        return statistics.combine(samples)


class ListStatistics(_Statistics, base.List):
    """List a volume's IOPS, throughput and latency, every 10 seconds

    A time in which the volume was not served has no row.
    """

    examples = ('binding stats list data --since 1h --long -f csv',)
    default_since = '5m'
    fields = (
        'time',
        'read_iops',
        'write_iops',
        'read_bytes_per_second',
        'write_bytes_per_second',
        'read_latency_ms',
        'write_latency_ms',
    )
    long_fields = ('errors', 'seconds')

    def fetch(self, args: base.Arguments) -> list[client.Document]:
        return self.samples(args)
