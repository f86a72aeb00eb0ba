"""The names of a guest's files, which are bytes that anybody may have chosen.

In JSON a name is a text field such as ``path``. One that is not UTF-8 has its
exact bytes in ``path_hex`` as well.
"""

from collections.abc import Mapping
import contextlib
from typing import Any


def exact(fields: Mapping[str, Any], name: str = 'path') -> bytes | None:
    """Give the bytes of the name in a field, or None if it holds none."""
    with contextlib.suppress(KeyError, TypeError, ValueError):
        return bytes.fromhex(fields[f'{name}_hex'])
    text = fields.get(name)
    if not isinstance(text, str):
        return None
    return text.encode(errors='surrogatepass')


def spell(name: bytes) -> str:
    r"""Write a name on one harmless line, from which it can be read back.

    A backslash is doubled. Each byte that is not part of a visible character
    becomes ``\xNN``, as does a blank at either end.
    """
    text = name.decode(errors='surrogateescape')
    ends = 0, len(text) - 1
    return ''.join(
        _spell(char, place in ends) for place, char in enumerate(text)
    )


def _spell(char: str, at_an_end: bool) -> str:
    if char == '\\':
        return '\\\\'
    if char.isprintable() and not (at_an_end and char == ' '):
        return char
    data = char.encode(errors='surrogateescape')
    return ''.join(f'\\x{byte:02x}' for byte in data)
