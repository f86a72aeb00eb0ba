"""openstack storm splice ..."""

from storm import client
from storm.osc import arguments
from storm.osc import base
from storm.osc import lists


class ListSplice(lists.BindingList):
    """List attached hosts' ways in to volumes"""

    examples = ('splice list --volume data',)

    fields = (
        'id',
        'chain_id',
        'volume_id',
        'host',
        'portal',
        'provisioning_status',
    )
    long_fields = (
        'status_reason',
        'binding_id',
        'initiator_address',
        'created_at',
    )

    def add_arguments(self, parser: base.Parser) -> None:
        super().add_arguments(parser)
        parser.add_argument(
            '--host',
            metavar='<host>',
            help='List only those of this host (admin only)',
        )
        arguments.add_status(parser)
        arguments.add_limit(parser)

    def fetch(self, args: base.Arguments) -> list[client.Document]:
        return self.storm.splices.list(
            host=args.host,
            provisioning_status=args.status,
            limit=args.limit,
            **self.filters(args),
        )


class ShowSplice(base.Show):
    """Show a splice"""

    examples = ('splice show $SPLICE',)

    def add_arguments(self, parser: base.Parser) -> None:
        parser.add_argument('id', metavar='<splice>', help="The splice's ID")

    def fetch(self, args: base.Arguments) -> client.Document:
        return self.storm.splices.get(args.id)


class DeleteSplice(base.Command):
    """Cut hosts off from volumes (admin only)

    It is a repair, for a splice whose volume or attachment Cinder no longer
    has. A VM that still uses the volume loses it. Detaching a volume deletes
    its splice.
    """

    examples = ('splice delete $SPLICE --wait',)

    def add_arguments(self, parser: base.Parser) -> None:
        parser.add_argument(
            'ids', metavar='<splice>', nargs='+', help="The splices' IDs"
        )
        arguments.add_wait(parser)

    def take_action(self, parsed_args: base.Arguments) -> None:
        splices = self.storm.splices
        self.change_each(
            parsed_args,
            parsed_args.ids,
            splices.delete,
            splices.wait_deleted,
            'splice',
        )
