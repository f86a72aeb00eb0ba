"""Text files that users name on a command line."""

import json
import sys

from osc_lib import exceptions

from storm import model


class Mistake(exceptions.CommandError):
    """What is wrong with a file, and in which line if that is known."""

    def __init__(self, name: str, cause: str, line: int | None = None) -> None:
        place = name if line is None else f'{name}: line {line}'
        super().__init__(model.printable(f'{place}: {cause}'))
        self.cause, self.line = cause, line


def read(name: str, most: int) -> str:
    """Read up to ``most`` bytes of text, with any line ends as newlines.

    "-" is standard input.
    """
    # Enough to tell that it is too large, even in UTF-16.
    enough = 2 * (most + 2)
    try:
        if name == '-':
            data = sys.stdin.buffer.read(enough)
        else:
            with open(name, 'rb') as file:
                data = file.read(enough)
    except (OSError, ValueError) as error:
        cause = getattr(error, 'strerror', error)
        raise Mistake(name, f'cannot read it: {cause}') from None
    if (
        len(data) == enough
        or len((text := _decode(name, data)).encode()) > most
    ):
        raise Mistake(name, f'is larger than {most} bytes')
    lines = (line.rstrip('\r') for line in text.split('\n'))
    return '\n'.join(lines).replace('\r', '\n')


def tidy(text: str) -> str:
    """End each line alike, with none of the blanks that editors leave."""
    lines = text.rstrip(' \t\r\n').split('\n')
    return ''.join(line.rstrip(' \t\r') + '\n' for line in lines)


def _decode(name: str, data: bytes) -> str:
    try:
        # UTF-16 too, which is what PowerShell's > writes.
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = error.object.count(b'\n', 0, error.start) + 1
        cause = 'it is not UTF-8; save the file as that'
        raise Mistake(name, cause, line) from None
