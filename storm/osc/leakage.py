"""openstack storm binding leakage"""

import argparse
from collections.abc import Callable
import pathlib
import textwrap

from osc_lib import exceptions

from storm import client
from storm import model
from storm.client import leakage
from storm.osc import arguments
from storm.osc import base
from storm.osc import display

_FORMATS = 'png', 'svg', 'pdf'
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
        parser.add_argument(
            '--plot',
            metavar='<file>',
            type=_plot_file,
            help='Also draw it, in a .png, .svg or .pdf file (needs '
            'matplotlib)',
        )
        arguments.add_wait_timeout(parser, 'the measurement takes longer')

    def fetch(self, args: base.Arguments) -> list[client.Document]:
        # First, so that nobody waits for a measurement in vain.
        self.draw = args.plot and _drawer()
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
        self.app.stdout.flush()
        notes = [*map(self._worded, leakage.caveats(self.result))]
        for note in [_COLUMNS, *notes] if self.as_table else notes:
            for line in textwrap.wrap(
                note, 79, initial_indent='* ', subsequent_indent='  '
            ):
                self.tell(line)
        if parsed_args.plot:
            self._plot(parsed_args.plot, parsed_args.captured, notes)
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

    def _plot(
        self, file: pathlib.Path, captured: int | None, notes: list[str]
    ) -> None:
        to_whom = ' to a thief with the key' * self.result['encrypted']
        picture = self.draw(
            self.result['rows'],
            title=f'What captured members would reveal{to_whom}',
            subject=model.printable(self._subject()),
            notes=[*map(model.printable, notes)],
            marked=captured,
            kind=_format(file),
        )
        try:
            file.write_bytes(picture)
        except OSError as error:
            raise exceptions.CommandError(
                f'no plot was written: {str(file)!r}: {error.strerror}'
            ) from None
        self.tell(f'The plot is in {file}.')


def _drawer() -> Callable[..., bytes]:
    try:
        from storm.osc import plot
    except ModuleNotFoundError as error:
        raise exceptions.CommandError(
            f'--plot needs matplotlib ({error}); to install it: pip install '
            'matplotlib'
        ) from None
    return plot.draw


def _format(file: pathlib.Path) -> str:
    return file.suffix.removeprefix('.').lower()


def _plot_file(text: str) -> pathlib.Path:
    file = pathlib.Path(text)
    if _format(file) not in _FORMATS:
        raise argparse.ArgumentTypeError(
            f'{text!r} must end in .png, .svg or .pdf'
        )
    return file
