"""The option ``--plot``."""

import argparse
from collections.abc import Callable
import pathlib
from typing import TYPE_CHECKING

from osc_lib import exceptions

if TYPE_CHECKING:
    from matplotlib import figure

_FORMATS = 'png', 'svg', 'pdf'


def add_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        '--plot',
        metavar='<file>',
        type=_file,
        help='Also draw it, in a .png, .svg or .pdf file (needs matplotlib)',
    )


class Plot:
    """Make it first, so that nobody waits for figures in vain."""

    def __init__(self, file: pathlib.Path) -> None:
        try:
            from storm.osc import plots
        except ModuleNotFoundError as error:
            raise exceptions.CommandError(
                f'--plot needs matplotlib ({error}); to install it: pip '
                'install matplotlib'
            ) from None
        self.kinds = plots
        self._file = file

    def save(self, page: 'figure.Figure', tell: Callable[[str], None]) -> None:
        picture = self.kinds.pages.render(page, _format(self._file))
        try:
            self._file.write_bytes(picture)
        except OSError as error:
            raise exceptions.CommandError(
                f'no plot was written: {str(self._file)!r}: {error.strerror}'
            ) from None
        tell(f'The plot is in {self._file}.')


def _format(file: pathlib.Path) -> str:
    return file.suffix.removeprefix('.').lower()


def _file(text: str) -> pathlib.Path:
    file = pathlib.Path(text)
    if _format(file) not in _FORMATS:
        raise argparse.ArgumentTypeError(
            f'{text!r} must end in .png, .svg or .pdf'
        )
    return file
