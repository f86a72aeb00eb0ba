"""openstack storm binding import and export, and storm conversion ..."""

import contextlib

from storm import client
from storm.client.base import only
from storm.osc import arguments
from storm.osc import base
from storm.osc import display
from storm.osc import lists
from storm.osc import progress


class _Follow(base.Show):
    """Shows a conversion, after following it to its end if asked to."""

    def follow(
        self, conversion: client.Document, args: base.Arguments
    ) -> client.Document:
        try:
            with contextlib.closing(progress.Meter(self.app.stderr)) as meter:
                conversion = self.storm.conversions.wait(
                    conversion['id'], args.wait_timeout, meter.show
                )
        except (KeyboardInterrupt, client.errors.Timeout):
            self.tell_how_to_wait(conversion)
            raise
        except client.errors.Failed:
            self.tell(
                f'The source, {_ends(conversion)[0]}, has not been changed. '
                'To give up: openstack storm conversion delete '
                f'{conversion["id"]}'
            )
            raise
        self._tell_outcome(conversion)
        return conversion

    def tell_how_to_wait(self, conversion: client.Document) -> None:
        self.tell(
            f'The {conversion["direction"]} goes on. To wait for it: '
            f'openstack storm conversion show --wait {conversion["id"]}'
        )

    def _tell_outcome(self, conversion: client.Document) -> None:
        source, copy = _ends(conversion)
        plain, bound = 'is plain, and in no chain', 'is in the chain'
        if conversion['direction'] == 'import':
            source_is, copy_is = plain, bound
        else:
            source_is, copy_is = bound, plain
        self.tell('Copied and verified.')
        self.tell(f'The copy, {copy}, {copy_is}.')
        self.tell(
            f'The source, {source}, {source_is}. It is kept, unchanged, '
            'until you delete it.'
        )


class _Start(_Follow):
    """Starts a conversion, or joins the same one if it is under way."""

    def add_arguments(self, parser: base.Parser) -> None:
        arguments.add_volume(parser)
        parser.add_argument(
            '--name', metavar='<name>', help='A name for the new volume'
        )
        parser.add_argument(
            '--type',
            metavar='<volume-type>',
            help="The new volume's type in Cinder",
        )
        arguments.add_wait(parser, arguments.NO_PROGRESS)

    def start(self, args: base.Arguments) -> client.Document:
        raise NotImplementedError

    def under_way(self, args: base.Arguments) -> list[client.Document]:
        """List the conversions that go the same way as the one asked for."""
        raise NotImplementedError

    def fetch(self, args: base.Arguments) -> client.Document:
        try:
            conversion = self.start(args)
        except client.errors.Conflict:
            same = [c for c in self.under_way(args) if _repeats(args, c)]
            if len(same) != 1:
                raise
            (conversion,) = same
            self.tell(f'This {conversion["direction"]} is already under way.')
        source, copy = _ends(conversion)
        self.tell(f'Copying {source} to the new {copy}.')
        if args.wait:
            return self.follow(conversion, args)
        self.tell_how_to_wait(conversion)
        return conversion


class ImportVolume(_Start):
    """Copy a detached volume's data to a new volume in a chain

    The copy is verified, and resumes after a crash. The source is kept.
    """

    examples = ('binding import vault old --name data --wait',)

    def add_arguments(self, parser: base.Parser) -> None:
        arguments.add_chain(parser)
        super().add_arguments(parser)

    def start(self, args: base.Arguments) -> client.Document:
        return self.storm.conversions.import_volume(
            self.find.chain(args.chain)['id'],
            args.volume,
            name=args.name,
            volume_type=args.type,
        )

    def under_way(self, args: base.Arguments) -> list[client.Document]:
        chain_id = self.find.chain(args.chain)['id']
        listed = self.storm.conversions.list(chain_id=chain_id)
        return [each for each in listed if each['direction'] == 'import']


class ExportVolume(_Start):
    """Copy a detached volume's data out of its chain, to a new plain volume

    The copy is verified, and resumes after a crash. The source is kept.
    """

    examples = ('binding export data --name plain --wait',)

    def start(self, args: base.Arguments) -> client.Document:
        return self.storm.conversions.export_volume(
            args.volume, name=args.name, volume_type=args.type
        )

    def under_way(self, args: base.Arguments) -> list[client.Document]:
        listed = self.storm.conversions.list()
        return [each for each in listed if each['direction'] == 'export']


class ListConversion(lists.BindingList):
    """List imports and exports"""

    examples = ('conversion list --chain vault',)

    fields = (
        'id',
        'direction',
        'volume_name',
        'plain_volume_name',
        'phase',
        'bytes_done',
        'bytes_total',
        'provisioning_status',
    )
    long_fields = (
        'status_reason',
        'chain_id',
        'volume_id',
        'plain_volume_id',
        'created_at',
    )

    def add_arguments(self, parser: base.Parser) -> None:
        super().add_arguments(parser)
        parser.add_argument(
            '--plain-volume',
            metavar='<volume>',
            help='List only those from or to this plain volume (name or ID)',
        )
        arguments.add_status(parser)
        arguments.add_limit(parser)

    def fetch(self, args: base.Arguments) -> list[client.Document]:
        filters = self.filters(args) | {'provisioning_status': args.status}
        if args.plain_volume is not None:
            filters['plain_volume_id'] = self._plain_id(
                args.plain_volume, filters
            )
        return self.storm.conversions.list(limit=args.limit, **filters)

    def _plain_id(self, name: str, filters: client.Document) -> str:
        named = {
            each['plain_volume_id']: each
            for each in self.storm.conversions.list(**filters)
            if each['plain_volume_name'] == name
        }
        if not named:
            return name
        what, field = f'volumes are named {name!r}', 'plain_volume_id'
        return str(only(list(named.values()), what, field)[field])


class ShowConversion(_Follow):
    """Show an import or an export, or wait for it"""

    examples = ('conversion show $CONVERSION --wait',)

    def add_arguments(self, parser: base.Parser) -> None:
        parser.add_argument(
            'id', metavar='<conversion>', help="The conversion's ID"
        )
        arguments.add_wait(parser, arguments.NO_PROGRESS)

    def fetch(self, args: base.Arguments) -> client.Document:
        conversion = self.storm.conversions.get(args.id)
        return self.follow(conversion, args) if args.wait else conversion


class DeleteConversion(base.Command):
    """Stop imports or exports, or forget finished ones

    No volume is deleted. An unfinished import's new volume leaves the chain.
    """

    examples = ('conversion delete $CONVERSION --wait',)

    def add_arguments(self, parser: base.Parser) -> None:
        parser.add_argument(
            'ids',
            metavar='<conversion>',
            nargs='+',
            help="The conversions' IDs",
        )
        arguments.add_wait(parser)

    def take_action(self, parsed_args: base.Arguments) -> None:
        conversions = self.storm.conversions

        def delete(conversion_id: str) -> client.Document:
            conversion = conversions.delete(conversion_id)
            if conversion['phase'] != 'done':
                self.tell(
                    f'The copy, {_ends(conversion)[1]}, is incomplete and of '
                    'no use. Delete it once the conversion has gone.'
                )
            return conversion

        self.change_each(
            parsed_args,
            parsed_args.ids,
            delete,
            conversions.wait_deleted,
            'conversion',
        )


def _volumes(conversion: client.Document) -> list[tuple[str, str]]:
    """Give the name and id of the source, then of the copy."""
    ends = [
        (conversion['plain_volume_name'], conversion['plain_volume_id']),
        (conversion['volume_name'], conversion['volume_id']),
    ]
    return ends if conversion['direction'] == 'import' else ends[::-1]


def _ends(conversion: client.Document) -> list[str]:
    return [display.volume(*end) for end in _volumes(conversion)]


def _repeats(args: base.Arguments, conversion: client.Document) -> bool:
    source, (copy_name, _) = _volumes(conversion)
    return (
        conversion['phase'] != 'done'
        and not conversion['deleting']
        and args.volume in source
        and args.name in (None, copy_name)
    )
