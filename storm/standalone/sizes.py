"""Sizes as people type them."""

import fractions
import re

from storm.model import errors

_UNITS = 'KMGTP'
_SIZE = re.compile(
    r'(\d{1,20}(?:\.\d{1,20})?) ?(?:([KMGTP])(?:i?B?)|B)?',
    re.IGNORECASE | re.ASCII,
)


def parse(text: str) -> int:
    """Read ``512``, ``64M`` or ``1.5GiB``. Every unit is a power of 1024."""
    if match := _SIZE.fullmatch(text.strip()):
        power = _UNITS.index(match[2].upper()) + 1 if match[2] else 0
        size = fractions.Fraction(match[1]) * 1024**power
        if size.denominator == 1:
            return int(size)
    raise errors.Invalid(
        f'{text!r} is not a size: give a whole number of bytes, or a number '
        'with K, M, G, T or P, as in 10G'
    )


def show(size: int) -> str:
    """Write a size exactly, in the largest unit that allows it."""
    for power in range(len(_UNITS), 0, -1):
        if size and size % 1024**power == 0:
            return f'{size // 1024**power}{_UNITS[power - 1]}'
    return str(size)
