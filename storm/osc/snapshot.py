"""openstack storm snapshot ..."""

from storm import client
from storm.osc import base


class ListSnapshot(base.VolumeList):
    """List the snapshots that StorM has taken of monitored volumes"""

    fields = (
        'id',
        'volume_name',
        'created_at',
        'state',
        'clean',
        'coverage',
        'incident_id',
        'status_reason',
    )

    def fetch(self, args: base.Arguments) -> list[client.Document]:
        return self.storm.snapshots.list(**self.filters(args))


class DeleteSnapshot(base.Command):
    """Delete snapshots that StorM has taken

    The last clean one before an incident is refused, until that is dismissed.
    """

    def add_arguments(self, parser: base.Parser) -> None:
        parser.add_argument(
            'ids', metavar='<snapshot>', nargs='+', help="The snapshots' IDs"
        )

    def take_action(self, parsed_args: base.Arguments) -> None:
        def delete(snapshot_id: str) -> None:
            self.storm.snapshots.delete(snapshot_id)

        base.for_each(parsed_args.ids, delete)
