"""The globs of a rule file: checking one, and writing a path as one.

Only the relay matches them.
"""

import re

MAX_BYTES = 1024

#: As many as may spell one character.
_BYTES = re.compile(r'(?:\\x[0-9A-Fa-f]{2}){1,4}')
_SPECIAL = frozenset('\\*?["\'# ')
#: In a range, the bytes that are not UTF-8 come after every character.
_STRAY_BYTES = 0x110000


class BadGlob(ValueError):
    pass


def check(glob: str) -> None:
    if not glob:
        raise BadGlob('a path is empty')
    if len(glob.encode()) > MAX_BYTES:
        raise BadGlob(f'a path is over {MAX_BYTES} bytes')
    for name in glob.split('/'):
        if name in ('.', '..'):
            raise BadGlob('a path cannot have . or .. in it')
        at = 0
        while at < len(name):
            if name[at] == '[':
                at = _skip_set(name, at + 1)
            else:
                _, at = _character(name, at)


def literal(path: bytes) -> str:
    """Write a path as one word that matches it alone, and is safe to show."""
    word = ''.join(map(_protected, path.decode(errors='surrogateescape')))
    # A blank at the end of a line is dropped, protected or not.
    return f'{word[:-1]}x20' if word.endswith(' ') else word


def quoted(glob: str) -> str:
    """Write a glob, which may have blanks, as one word of a rule file."""
    inner = re.sub(r'\\.|"', lambda m: r'\"' if m[0] == '"' else m[0], glob)
    return f'"{inner}"'


def _protected(character: str) -> str:
    if character in _SPECIAL:
        return f'\\{character}'
    if character.isprintable():
        return character
    encoded = character.encode(errors='surrogateescape')
    return ''.join(f'\\x{byte:02x}' for byte in encoded)


def _character(name: str, at: int) -> tuple[int, int]:
    """Read one character or escape. Return its value, and where it ends."""
    if name[at] != '\\':
        return ord(name[at]), at + 1
    if at + 1 == len(name):
        raise BadGlob('a name ends in a backslash')
    if name[at + 1] != 'x':
        return ord(name[at + 1]), at + 2
    escapes = _BYTES.match(name, at)
    data = bytes.fromhex(escapes[0].replace(r'\x', '')) if escapes else b'\0'
    if data[0] in b'\0/':
        raise BadGlob(r'\x needs two hex digits, other than 00 and 2f')
    first = data.decode(errors='surrogateescape')[0]
    spelt = first.encode(errors='ignore')
    value = ord(first) if spelt else _STRAY_BYTES + data[0]
    return value, at + len(r'\xHH') * (len(spelt) or 1)


def _skip_set(name: str, at: int) -> int:
    """Check a set from after its ``[``, and return where it ends."""
    first = at = at + name.startswith(('!', '^'), at)
    while at < len(name):
        if name[at] == ']' and at > first:
            return at + 1
        if name.startswith('[:', at):
            raise BadGlob('named classes are not supported in [ ]')
        low, at = _character(name, at)
        if name.startswith('-', at) and name[at + 1 : at + 2] not in ('', ']'):
            high, at = _character(name, at + 1)
            if high < low:
                raise BadGlob('a range in [ ] runs backwards')
    raise BadGlob('a [ is not closed')
