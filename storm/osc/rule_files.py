"""Rule files on the user's side: reading them for upload, and showing them."""

import codecs
from collections.abc import Callable, Sequence
import importlib.resources
import os
import re
from typing import TextIO

from storm import client
from storm.model import rules
from storm.osc import pitfalls
from storm.osc import text_files
from storm.osc.text_files import Mistake

BUILTIN = 'builtin:'
HELP = f'"-" is standard input, and {BUILTIN}ganiw comes with StorM'

_SHIPPED = importlib.resources.files('storm.osc') / 'shipped'
_VERSION = re.compile(r'^[ \t]*version[ \t].*\n', re.MULTILINE)

Warn = Callable[[str], None]


def load(names: Sequence[str], warn: Warn, folder: str = '') -> str:
    """Read and check files, and join them into the text of one.

    :param folder: where a relative name starts.
    """
    first, *others = (_read(name, folder) for name in names)
    text = first + ''.join(_VERSION.sub('', other) for other in others)
    try:
        rules.parse(text.encode())
    except rules.BadRules as error:
        raise Mistake(' and '.join(names), error.cause) from None
    for warning in pitfalls.in_file(text):
        warn(warning)
    return text


def uploaded(
    service: client.Document, warn: Warn, folder: str = ''
) -> client.Document:
    """Put the text of a monitor's rule files in place of their names."""
    for warning in pitfalls.in_service(service):
        warn(warning)
    options = service['options']
    if service['name'] == 'monitor' and (names := options.get('rules')):
        options = options | {'rules': [load(names, warn, folder)]}
    return service | {'options': options}


def write(text: str, stream: TextIO) -> None:
    """Spell out what a terminal would act on, without changing the rules.

    Likewise all but ASCII, unless the stream takes the UTF-8 of a rule file.
    """
    unicode = codecs.lookup(stream.encoding).name == 'utf-8'

    def spell(found: re.Match[str]) -> str:
        character = found[0][-1]
        plain = character.isprintable() or character == '\t'
        if plain and (unicode or character.isascii()):
            return found[0]
        return ''.join(f'\\x{byte:02x}' for byte in character.encode())

    stream.write(re.sub(r'\\?.', spell, _tidy(text)))


def explained(error: rules.BadRules, text: str) -> str:
    """Give the cause of a mistake, and what is likely to be behind it."""
    line = '' if error.line is None else text.split('\n')[error.line - 1]
    return '; '.join(filter(None, (error.cause, pitfalls.cause(line))))


def _read(name: str, folder: str) -> str:
    if name.startswith(BUILTIN):
        return _shipped(name)
    if name != '-':
        name = os.path.join(folder, os.path.expanduser(name))
    text = text_files.read(name, rules.MAX_BYTES)
    try:
        rules.parse(text.encode())
    except rules.BadRules as error:
        raise Mistake(name, explained(error, text), error.line) from None
    return _tidy(text)


def _shipped(name: str) -> str:
    shipped = {
        BUILTIN + each.name.removesuffix('.rules'): each
        for each in _SHIPPED.iterdir()
    }
    if name not in shipped:
        raise Mistake(name, f'StorM has only {", ".join(sorted(shipped))}')
    return shipped[name].read_text('utf-8')


def _tidy(text: str) -> str:
    """Drop what editors add and the monitor ignores."""
    tidy = text_files.tidy(text.removeprefix('\ufeff'))
    # A file of the greatest size has no room for a last newline.
    return tidy if len(tidy.encode()) <= rules.MAX_BYTES else tidy[:-1]
