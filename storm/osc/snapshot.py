"""openstack storm snapshot create, list, show and delete"""

from collections.abc import Iterable, Sequence
from typing import Any

from storm import client
from storm import model
from storm.osc import arguments
from storm.osc import base
from storm.osc import display
from storm.osc import family
from storm.osc import lists


class _Show(base.Show):
    def present(self, item: client.Document) -> client.Document:
        return display.with_services(item, self.exact)


class CreateSnapshot(_Show):
    """Take a snapshot of a volume whose chain has dedup or disperse

    The volume may be attached, and the snapshot is what a power cut would
    leave. It shares the volume's storage, so it is no backup.
    """

    examples = ('snapshot create data --name monday --wait',)

    def add_arguments(self, parser: base.Parser) -> None:
        arguments.add_volume(parser)
        parser.add_argument(
            '--name', metavar='<name>', help='A name for the snapshot'
        )
        arguments.add_wait(parser)

    def fetch(self, args: base.Arguments) -> client.Document:
        snapshots = self.storm.snapshots
        taken = snapshots.create(
            self.find.binding(args.volume)['id'], args.name
        )
        if args.wait:
            subject = display.snapshot(taken)
            return self.wait(args, snapshots.wait, taken['id'], subject)
        return taken


class ListSnapshot(lists.BindingList):
    """List the snapshots that StorM has taken"""

    examples = ('snapshot list --volume data', 'snapshot list --tree')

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
    long_fields = (
        'volume_id',
        'chain_id',
        'storage_id',
        'ready_at',
        'name',
        'kind',
        'manual',
        'parent_id',
    )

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
        parser.add_argument(
            '--name', metavar='<name>', help='List only those with this name'
        )
        parser.add_argument(
            '--kind',
            choices=[kind.value for kind in model.SnapshotKind],
            help="List only those that the volume service, or a chain's "
            'store, keeps',
        )
        parser.add_argument(
            '--tree',
            action='store_true',
            help="Draw each store's snapshots and clones, with what descends "
            'from what',
        )
        arguments.add_limit(parser)

    def columns(self, args: base.Arguments) -> list[str]:
        """Only a table gains the name unasked: scripts count the columns."""
        named = ['name'] if args.formatter == 'table' else []
        return list(dict.fromkeys([*super().columns(args), *named]))

    def fetch(self, args: base.Arguments) -> list[client.Document]:
        if args.tree and (args.formatter != 'table' or args.columns):
            raise base.Misuse(
                '--tree prints a drawing; leave out -f and -c, or use --long, '
                'which has each parent'
            )
        self.scope = self.filters(args)
        self.listed = self.storm.snapshots.list(
            incident_id=args.incident,
            state=args.state,
            name=args.name,
            kind=args.kind,
            limit=args.limit,
            **self.scope,
        )
        return self.listed

    def produce_output(
        self,
        parsed_args: base.Arguments,
        column_names: Sequence[str],
        data: Iterable[Any],
    ) -> int:
        if not parsed_args.tree:
            return super().produce_output(parsed_args, column_names, data)
        apart = sum(not each.get('store_binding_id') for each in self.listed)
        if apart:
            self.tell(
                f'Left out: {display.count(apart, "snapshot")} of the volume '
                'service, or of volumes that are in no chain.'
            )
        stores = family.read(
            self.storm, self.listed, self.scope['all_projects']
        )
        encoding = display.encoding_of(self.app.stdout)
        self.app.stdout.write(family.draw(stores, encoding))
        return 0


class ShowSnapshot(_Show):
    """Show a snapshot that StorM has taken"""

    examples = ('snapshot show monday',)

    def add_arguments(self, parser: base.Parser) -> None:
        arguments.add_snapshot(parser)

    def fetch(self, args: base.Arguments) -> client.Document:
        return self.find.snapshot(args.snapshot, args.volume)


class DeleteSnapshot(base.Command):
    """Delete snapshots that StorM has taken

    The last clean one before an incident is refused, until that is dismissed.
    Clones and later snapshots lose nothing.
    """

    examples = ('snapshot delete monday $SNAPSHOT --wait',)

    def add_arguments(self, parser: base.Parser) -> None:
        parser.add_argument(
            'snapshots',
            metavar='<snapshot>',
            nargs='+',
            help='The snapshots (name or ID)',
        )
        parser.add_argument(
            '--volume',
            metavar='<volume>',
            help='Their volume, if several have those names (name or ID)',
        )
        arguments.add_wait(parser)

    def take_action(self, parsed_args: base.Arguments) -> None:
        snapshots = self.storm.snapshots
        self.change_each(
            parsed_args,
            parsed_args.snapshots,
            lambda name: snapshots.delete(
                self.find.snapshot(name, parsed_args.volume)['id']
            ),
            snapshots.wait_deleted,
            'snapshot',
        )
