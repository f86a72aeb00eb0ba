"""openstack storm middlebox ..."""

import contextlib

from osc_lib import exceptions

from storm import client
from storm import model
from storm.osc import arguments
from storm.osc import base
from storm.osc import display
from storm.osc import lists

_DEFAULT_LINES = 100


class _MiddleboxCommand(base.Command):
    def present(self, item: client.Document) -> client.Document:
        return display.with_services(item, self.exact)


class ListMiddlebox(_MiddleboxCommand, lists.ChainList):
    """List middle-boxes"""

    examples = ('middlebox list --chain vault',)

    fields = (
        'id',
        'chain_id',
        'position',
        'provisioning_status',
        'operating_status',
        'services',
        'standby',
    )
    long_fields = (
        'status_reason',
        'image',
        'compute_id',
        'address',
        'created_at',
    )

    def add_arguments(self, parser: base.Parser) -> None:
        super().add_arguments(parser)
        arguments.add_status(parser)
        arguments.add_limit(parser)

    def fetch(self, args: base.Arguments) -> list[client.Document]:
        boxes = self.storm.middleboxes.list(
            provisioning_status=args.status,
            limit=args.limit,
            **self.filters(args),
        )
        chains = list(dict.fromkeys(box['chain_id'] for box in boxes))
        return sorted(
            boxes, key=lambda b: (chains.index(b['chain_id']), b['position'])
        )


class ShowMiddlebox(_MiddleboxCommand, base.Show):
    """Show a middle-box"""

    examples = ('middlebox show $MIDDLEBOX',)

    def add_arguments(self, parser: base.Parser) -> None:
        parser.add_argument(
            'id', metavar='<middlebox>', help="The middle-box's ID"
        )

    def fetch(self, args: base.Arguments) -> client.Document:
        return self.storm.middleboxes.get(args.id)


class ShowLog(base.Command):
    """Show what the relays and the services of a middle-box have printed

    For a chain, the logs of its middle-boxes are merged by time.
    """

    examples = ('middlebox log show vault --volume data --lines 20',)

    def add_arguments(self, parser: base.Parser) -> None:
        parser.add_argument(
            'subject',
            metavar='<middlebox-or-chain>',
            help="A middle-box's ID, or a chain's name or ID",
        )
        parser.add_argument(
            '--volume',
            metavar='<volume>',
            help="Show only the lines of this volume's relay (name or ID)",
        )
        parser.add_argument(
            '--lines',
            metavar='<count>',
            type=arguments.positive,
            default=_DEFAULT_LINES,
            help='Show so many of the last lines, and at most 1000 from each '
            'middle-box (default: %(default)d)',
        )

    def take_action(self, parsed_args: base.Arguments) -> None:
        boxes = {box['id']: box for box in self._boxes(parsed_args.subject)}
        lines: list[tuple[str, str]] = []

        def fetch(box_id: str) -> None:
            position = boxes[box_id]['position']
            label = f'box {position}' if len(boxes) > 1 else None
            for line in self.storm.middleboxes.log(
                box_id, volume=parsed_args.volume, lines=parsed_args.lines
            ):
                volume = line['volume_name'] or line['volume_id']
                source = ', '.join(filter(None, (label, volume)))
                text = f'[{source}] {line["text"]}' if source else line['text']
                lines.append((line['time'], text))

        try:
            base.for_each(boxes, fetch)
        finally:
            # A box that cannot be asked must not hide the others' lines.
            lines.sort(key=lambda line: line[0])
            for time, text in lines[-parsed_args.lines :]:
                shown = model.printable(f'{time} {text}')
                print(shown, file=self.app.stdout)

    def _boxes(self, subject: str) -> list[client.Document]:
        with contextlib.suppress(client.errors.NotFound):
            return [self.storm.middleboxes.get(subject)]
        try:
            chain = self.storm.chains.find(subject)
        except client.errors.NotFound:
            raise exceptions.CommandError(
                f'there is no middle-box or chain {subject!r}'
            ) from None
        boxes = self.storm.middleboxes.list(**self.storm.chains.scope(chain))
        staying = [box for box in boxes if not box['deleting']]
        if not staying:
            raise exceptions.CommandError(
                f'chain {subject!r} has no middle-box'
            )
        return staying
