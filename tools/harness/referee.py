"""Judging I/O classes against content that describes itself.

The programs in tools/guest/programs write files whose every block carries a
label. A plugin below ``insight`` logs that label beside the class which the
block was given, so the truth owes nothing to the view or the tap.
"""

import dataclasses
import functools
import pathlib

from harness import cache
from harness import process

METADATA = 5

_BLOCK = 4096
_SOURCES = pathlib.Path(__file__).parent.parent / 'guest' / 'programs'
_RELAY = _SOURCES.parents[2] / 'relay'
_IIO = _RELAY / 'tap' / 'iio'


def _compile(directory: pathlib.Path) -> None:
    recipes = {
        'mail': ['mail.c'],
        'ways': ['ways.c', f'-I{_IIO}', f'{_IIO}/iio.c'],
        'referee.so': ['referee.c', f'-I{_RELAY}/include', '-shared', '-fPIC'],
    }
    for output, inputs in recipes.items():
        process.run(
            *('cc', '-O2', '-Wall', '-Wextra', '-Werror', '-D_GNU_SOURCE'),
            *('-Wno-unused-parameter', '-o', directory / output),
            *inputs,
            cwd=_SOURCES,
        )


@functools.cache
def _built() -> pathlib.Path:
    sources = [*_SOURCES.iterdir(), *_IIO.iterdir()]
    sources.append(_RELAY / 'include/storm/service.h')
    return cache.cached('referee', sources, _compile)


def programs() -> dict[str, pathlib.Path]:
    """``mail`` and ``ways``, as files for a guest."""
    return {name: _built() / name for name in ('mail', 'ways')}


@dataclasses.dataclass
class Passage:
    """One block, read or written once."""

    op: str
    block: int
    #: None for anything but labelled content.
    label: str | None
    #: The class with which it passed, and then each late one.
    classes: list[int]
    hints: int


class Referee:
    def __init__(self, directory: pathlib.Path) -> None:
        self._log = directory / 'referee.log'
        #: The relay's arguments that add it.
        self.service = '--service', f'{_built()}/referee.so,log={self._log}'

    def passages(self) -> list[Passage]:
        """All so far, in their order."""
        found = []
        latest: dict[int, Passage] = {}
        for line in self._log.read_text('latin-1').split('\n')[:-1]:
            op, *numbers, label = line.split(' ')
            offset, length, io_class, hints = map(int, numbers)
            first, end = offset // _BLOCK, -(-(offset + length) // _BLOCK)
            if op == 'classify':
                for block in filter(latest.__contains__, range(first, end)):
                    latest[block].classes.append(io_class)
                continue
            latest[first] = Passage(
                op=op,
                block=first,
                label=None if label == '-' else label,
                classes=[io_class],
                hints=hints,
            )
            found.append(latest[first])
        return found
