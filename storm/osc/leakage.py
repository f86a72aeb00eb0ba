"""openstack storm binding leakage"""

from osc_lib import exceptions

from storm import client
from storm.client import leakage
from storm.osc import arguments
from storm.osc import base
from storm.osc import display
from storm.osc import plotting

_SHARES = (
    'blocks',
    'files',
    'model_files',
    'bytes',
    'model_bytes',
    'worst_blocks',
)
_COLUMNS = (
    '"Blocks" can be read. "Files" can be read whole, by where they lie, and '
    '"Bytes" is their share of all bytes. Each is the mean over every choice '
    'of so many members.'
)


class ShowLeakage(base.List):
    """Show how much of a dispersed volume captured members would reveal

    It measures where the blocks of the volume's ext2, ext3 and ext4 files
    lie, and gives HVSTO's model beside that. The volume may be attached, and
    no file's content is read. A table has percentages, and the other formats
    have shares from 0 to 1.
    """

    examples = (
        'binding leakage data',
        'binding leakage data --captured 2 -f json',
        'binding leakage data --plot leakage.png',
    )

    fields = ('captured', *_SHARES[:-1])
    long_fields = ('worst_blocks', 'members', 'parity', 'encrypted', 'basis')

    def add_arguments(self, parser: base.Parser) -> None:
        arguments.add_volume(parser)
        parser.add_argument(
            '--captured',
            metavar='<count>',
            type=arguments.positive,
            help='Show only the row for so many members, and mark it in a '
            'plot',
        )
        plotting.add_argument(parser)
        arguments.add_wait_timeout(parser, 'the measurement takes longer')

    def fetch(self, args: base.Arguments) -> list[client.Document]:
        self.plot = args.plot and plotting.Plot(args.plot)
        self.as_table = args.formatter == 'table'
        self.binding = self.find.binding(args.volume)
        self.result = self.wait(
            args,
            self.storm.dispersal.measure_leakage,
            self.binding['id'],
            display.bound(self.binding),
        )['result']
        members = self.result['members']
        if (args.captured or 0) > members:
            raise exceptions.CommandError(
                f'{display.bound(self.binding)} has only {members} members; '
                f'give --captured from 1 to {members}'
            )
        self.tell(f'Measured {self._subject()}.')
        return [
            self.result | row
            for row in self.result['rows']
            if args.captured in (None, row['captured'])
        ]

    def present(self, item: client.Document) -> client.Document:
        if not self.as_table:
            return item
        return item | {
            name: '' if item[name] is None else leakage.percent(item[name])
            for name in _SHARES
        }

    def run(self, parsed_args: base.Arguments) -> int:
        status = super().run(parsed_args)
        notes = [*map(self._worded, leakage.caveats(self.result))]
        self.tell_notes([_COLUMNS, *notes] if self.as_table else notes)
        if self.plot:
            to_whom = ' to a thief with the key' * self.result['encrypted']
            page = self.plot.kinds.leakage.draw(
                self.result['rows'],
                title=f'What captured members would reveal{to_whom}',
                subject=self._subject(),
                notes=notes,
                marked=parsed_args.captured,
            )
            self.plot.save(page, self.tell)
        return status

    def _subject(self) -> str:
        found = self.result
        files = display.count(found['files'], 'file')
        content = f'{files} with {display.size(found["bytes"])}, in '
        return (
            f'{display.bound(self.binding)}: '
            f'{content if found["files"] else ""}blocks of '
            f'{display.size(found["block_size"])} on {found["members"]} '
            f'members with parity {found["parity"]}'
        )

    def _worded(self, caveat: leakage.Caveat) -> str:
        blind = leakage.Caveat.NO_FILES, leakage.Caveat.SOME_FILES
        reason = caveat in blind and self.result['coverage_reason']
        return f'{caveat.text[:-1]}: {reason}.' if reason else caveat.text
