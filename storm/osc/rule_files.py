"""Rule files on the user's side: reading them for upload, and showing them."""

import codecs
from collections.abc import Callable, Sequence
import contextlib
import importlib.resources
import re
import sys

from osc_lib import exceptions

from storm import client
from storm.model import globs
from storm.model import rules
from storm.osc import display
from storm.osc import pitfalls

BUILTIN = 'builtin:'
HELP = f'"-" is standard input, and {BUILTIN}ganiw comes with StorM'

_SHIPPED = importlib.resources.files('storm.osc') / 'shipped'
_VERSION = re.compile(r'^[ \t]*version[ \t].*\n', re.MULTILINE)
#: Enough to tell that a file is too large, even in UTF-16.
_MAX_READ = 2 * (rules.MAX_BYTES + 2)

Warn = Callable[[str], None]


def load(names: Sequence[str], warn: Warn) -> str:
    """Read and check files, and join them into the text of one."""
    first, *others = map(_read, names)
    text = first + ''.join(_VERSION.sub('', other) for other in others)
    try:
        rules.parse(text.encode())
    except rules.BadRules as error:
        raise _refusal(' and '.join(names), error.cause) from None
    for warning in pitfalls.in_file(text):
        warn(warning)
    return text


def uploaded(service: client.Document, warn: Warn) -> client.Document:
    """Put the text of a monitor's rule files in place of their names."""
    options = service['options']
    if service['name'] == 'replicate':
        for warning in pitfalls.in_globs(options.get('only', [])):
            warn(warning)
    if service['name'] != 'monitor':
        return service
    for key in 'watch', 'alert':
        for warning in pitfalls.in_globs(options.get(key, [])):
            warn(warning)
    if names := options.get('rules'):
        options = options | {'rules': [load(names, warn)]}
    return service | {'options': options}


def harmless(text: str) -> str:
    """Spell out what a terminal would act on, without changing the rules."""

    def spell(found: re.Match[str]) -> str:
        character = found[0][-1]
        plain = character.isprintable() or character == '\t'
        return found[0] if plain else globs.literal(character.encode())

    return re.sub(r'\\?.', spell, _tidy(text))


def _read(name: str) -> str:
    try:
        data = _as_utf8(_content(name))
        rules.parse(data)
    except OSError as error:
        raise _refusal(name, f'cannot read it: {error.strerror}') from None
    except rules.BadRules as error:
        raise _refusal(name, _explained(error, data)) from None
    return _tidy(data.decode())


def _as_utf8(data: bytes) -> bytes:
    """Convert the UTF-16 that PowerShell's > and Notepad can write."""
    marks = codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE
    if data.startswith(marks):
        # What is not UTF-16 either is left for the parser to refuse.
        with contextlib.suppress(UnicodeDecodeError):
            return data.decode('utf-16').encode()
    return data


def _explained(error: rules.BadRules, data: bytes) -> str:
    if error.line is not None:
        lines = data.decode('utf-8-sig', 'replace').split('\n')
        if cause := pitfalls.cause(lines[error.line - 1]):
            return f'{error}; {cause}'
    return str(error)


def _content(name: str) -> bytes:
    if name == '-':
        return sys.stdin.buffer.read(_MAX_READ)
    if not name.startswith(BUILTIN):
        with open(name, 'rb') as file:
            return file.read(_MAX_READ)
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
