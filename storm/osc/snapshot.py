"""openstack storm snapshot ..."""

import abc

from storm import client
from storm import model
from storm.osc import arguments
from storm.osc import base
from storm.osc import display
from storm.osc import lists


class ListSnapshot(lists.BindingList):
    """List the snapshots that StorM has taken of monitored volumes"""

    examples = ('snapshot list --volume data',)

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
    long_fields = ('volume_id', 'chain_id', 'storage_id', 'ready_at')

    def add_arguments(self, parser: base.Parser) -> None:
        super().add_arguments(parser)
        parser.add_argument(
            '--incident',
            metavar='<incident>',
            help='List only those taken for this incident (ID)',
        )
        parser.add_argument(
            '--state',
            choices=[state.value for state in model.SnapshotState],
            help='List only those in this state',
        )
        arguments.add_limit(parser)

    def fetch(self, args: base.Arguments) -> list[client.Document]:
        return self.storm.snapshots.list(
            incident_id=args.incident,
            state=args.state,
            limit=args.limit,
            **self.filters(args),
        )


class ShowSnapshot(base.Show):
    """Show a snapshot that StorM has taken"""

    examples = ('snapshot show $SNAPSHOT',)

    def add_arguments(self, parser: base.Parser) -> None:
        _add_snapshot(parser)

    def fetch(self, args: base.Arguments) -> client.Document:
        return self.storm.snapshots.get(args.id)

    def present(self, item: client.Document) -> client.Document:
        return display.with_services(item, self.exact)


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
        arguments.add_wait(parser)

    @abc.abstractmethod
    def begin(
        self, args: base.Arguments, chain_id: str | None
    ) -> client.Document:
        """Ask for the new volume."""

    def fetch(self, args: base.Arguments) -> client.Document:
        chain_id = None
        if args.chain is not None:
            chain_id = self.find.chain(args.chain)['id']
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
            return self.wait(
                args,
                self.storm.bindings.wait_rotated,
                binding['id'],
                display.bound(binding),
            )
        return binding


class RestoreSnapshot(Restore):
    """Make a new bound volume from a snapshot

    The snapshot and its volume stay as they are.
    """

    examples = ('snapshot restore $SNAPSHOT --name data-monday --wait',)

    def add_arguments(self, parser: base.Parser) -> None:
        _add_snapshot(parser)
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

    examples = ('snapshot delete $SNAPSHOT --wait',)

    def add_arguments(self, parser: base.Parser) -> None:
        parser.add_argument(
            'ids', metavar='<snapshot>', nargs='+', help="The snapshots' IDs"
        )
        arguments.add_wait(parser)

    def take_action(self, parsed_args: base.Arguments) -> None:
        snapshots = self.storm.snapshots
        self.change_each(
            parsed_args,
            parsed_args.ids,
            snapshots.delete,
            snapshots.wait_deleted,
            'snapshot',
        )


def _add_snapshot(parser: base.Parser) -> None:
    parser.add_argument('id', metavar='<snapshot>', help="The snapshot's ID")
