"""Rule files on the user's side: reading them for upload, and showing them."""

from collections.abc import Sequence
import importlib.resources
import re
import sys

from osc_lib import exceptions

from storm import client
from storm.model import globs
from storm.model import rules
from storm.osc import display

BUILTIN = 'builtin:'
HELP = f'"-" is standard input, and {BUILTIN}ganiw comes with StorM'

_SHIPPED = importlib.resources.files('storm.osc') / 'shipped'
_VERSION = re.compile(r'^[ \t]*version[ \t].*\n', re.MULTILINE)


def load(names: Sequence[str]) -> str:
    """Read and check files, and join them into the text of one."""
    first, *others = map(_read, names)
    text = first + ''.join(_VERSION.sub('', other) for other in others)
    try:
        rules.parse(text.encode())
    except rules.BadRules as error:
        raise _refusal(' and '.join(names), error.cause) from None
    return text


def uploaded(service: client.Document) -> client.Document:
    """Put the text of a monitor's rule files in place of their names."""
    names = service['options'].get('rules')
    if service['name'] != 'monitor' or not names:
        return service
    return service | {'options': service['options'] | {'rules': [load(names)]}}


def harmless(text: str) -> str:
    """Spell out what a terminal would act on, without changing the rules."""

    def spell(found: re.Match[str]) -> str:
        character = found[0][-1]
        plain = character.isprintable() or character == '\t'
        return found[0] if plain else globs.literal(character.encode())

    return re.sub(r'\\?.', spell, _tidy(text))


def _read(name: str) -> str:
    try:
        data = _content(name)
        rules.parse(data)
    except OSError as error:
        raise _refusal(name, f'cannot read it: {error.strerror}') from None
    except rules.BadRules as error:
        raise _refusal(name, str(error)) from None
    return _tidy(data.decode())


def _content(name: str) -> bytes:
    if name == '-':
        return sys.stdin.buffer.read(rules.MAX_BYTES + 1)
    if not name.startswith(BUILTIN):
        with open(name, 'rb') as file:
            return file.read(rules.MAX_BYTES + 1)
    shipped = {
        BUILTIN + each.name.removesuffix('.rules'): each
        for each in _SHIPPED.iterdir()
    }
    if name not in shipped:
        raise _refusal(name, f'StorM has only {", ".join(sorted(shipped))}')
    return shipped[name].read_bytes()


def _tidy(text: str) -> str:
    """Drop what editors add and the monitor ignores."""
    lines = text.removeprefix('\ufeff').removesuffix('\n').split('\n')
    tidy = ''.join(line.rstrip(' \t\r') + '\n' for line in lines)
    # A file of the greatest size has no room for a last newline.
    return tidy if len(tidy.encode()) <= rules.MAX_BYTES else tidy[:-1]


def _refusal(name: str, cause: str) -> exceptions.CommandError:
    return exceptions.CommandError(display.printable(f'{name}: {cause}'))
