"""openstack storm snapshot ..."""

import abc

from storm import client
from storm.osc import base
from storm.osc import display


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


class Restore(base.Show):
    """What restoring a snapshot shares with restoring for an incident."""

    def add_arguments(self, parser: base.Parser) -> None:
        parser.add_argument(
            '--name',
            metavar='<name>',
            help='A name for the new volume (default: VOLUME-restored)',
        )
        parser.add_argument(
            '--chain',
            metavar='<chain>',
            help='Put the new volume in this chain, which must store data '
            "alike (name or ID; default: the old volume's)",
        )
        base.add_wait(parser)

    @abc.abstractmethod
    def begin(
        self, args: base.Arguments, chain_id: str | None
    ) -> client.Document:
        """Ask for the new volume."""

    def fetch(self, args: base.Arguments) -> client.Document:
        chain_id = None
        if args.chain is not None:
            chain_id = self.storm.chains.find(args.chain)['id']
        restore = self.begin(args, chain_id)
        binding: client.Document = restore['binding']
        snapshot = restore['snapshot']
        new = display.volume(binding['volume_name'], binding['volume_id'])
        self.tell(
            f'Restoring the snapshot of {snapshot["created_at"]} to the new '
            f'{new}.'
        )
        if not snapshot['clean']:
            self.tell('That snapshot may hold damaged files.')
        if args.wait:
            return self.storm.bindings.wait_rotated(
                binding['id'], args.wait_timeout
            )
        return binding


class RestoreSnapshot(Restore):
    """Make a new bound volume from a snapshot

    The snapshot and its volume stay as they are.
    """

    def add_arguments(self, parser: base.Parser) -> None:
        parser.add_argument(
            'id', metavar='<snapshot>', help="The snapshot's ID"
        )
        super().add_arguments(parser)

    def begin(
        self, args: base.Arguments, chain_id: str | None
    ) -> client.Document:
        return self.storm.snapshots.restore(
            args.id, name=args.name, chain_id=chain_id
        )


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
