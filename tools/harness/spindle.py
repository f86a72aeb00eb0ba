"""A back end whose volumes each act as one 7,200 rpm disk. It is simulated.

A disk has one head, and takes commands in the order in which they come. One
that does not start where the last one ended costs a seek of 8 ms, however near
it is, and each byte costs its share of 120 MB/s. There is no cache and no
reading ahead, so a write is paid for before it ends. Flushes and discards are
free. spindle.c does the work, inside tgtd::

    with harness.SpinningDisks(directory) as disks:
        disk = disks.add_disk('disk', 1024 * harness.MIB)
        with disk.undelayed():
            fill(disk.url)
        before = disk.counters()
        work(disk.url)
        print((disk.counters() - before).seeks)
"""

from collections.abc import Iterator
import contextlib
import dataclasses
import operator
import pathlib
import struct
from typing import Any, Self

from harness import cache
from harness import process
from harness import tgt

_SOURCE = pathlib.Path(__file__).with_suffix('.c')
_PANEL = struct.Struct('9Q')


@dataclasses.dataclass(frozen=True)
class Counters:
    """What a disk has done, delayed or not. Subtract two for an interval.

    :ivar short_seeks: those of the seeks that went forward by under 960 kB,
        which a real disk does in less than 8 ms.
    :ivar busy_ns: the time that the model charges for all this.
    """

    reads: int
    bytes_read: int
    writes: int
    bytes_written: int
    flushes: int
    seeks: int
    short_seeks: int
    busy_ns: int

    def __sub__(self, earlier: Self) -> Self:
        fields = dataclasses.astuple(self), dataclasses.astuple(earlier)
        return type(self)(*map(operator.sub, *fields))


class SpinningDisk:
    """One volume of SpinningDisks."""

    def __init__(self, target: tgt.Target) -> None:
        self.target = target
        self.url = target.url
        self._panel = _panel_of(target.path)

    def counters(self) -> Counters:
        return Counters(*_PANEL.unpack(self._panel.read_bytes())[1:])

    @property
    def delayed(self) -> bool:
        """Whether commands take their time. It may be set at any moment."""
        return bool(_PANEL.unpack(self._panel.read_bytes())[0])

    @delayed.setter
    def delayed(self, value: bool) -> None:
        with self._panel.open('r+b') as panel:
            panel.write(struct.pack('Q', value))

    @contextlib.contextmanager
    def undelayed(self) -> Iterator[None]:
        """For what a benchmark does to set itself up."""
        was_delayed, self.delayed = self.delayed, False
        try:
            yield
        finally:
            self.delayed = was_delayed


class SpinningDisks(tgt.Tgtd):
    """A Tgtd in which each target is a disk of its own."""

    def __init__(
        self, directory: pathlib.Path, portal: str = '127.0.0.1:3261'
    ) -> None:
        library = cache.cached('spindle', [_SOURCE], _compile) / 'spindle.so'
        super().__init__(
            directory,
            portal,
            launcher=['env', f'LD_PRELOAD={library}'],
            options=['--nr_iothreads=1'],
        )

    def add_disk(
        self,
        name: str,
        size: int | None = 64 * tgt.MIB,
        *,
        delayed: bool = True,
        **options: Any,
    ) -> SpinningDisk:
        """As add_target, which by itself makes a disk that is undelayed."""
        disk = SpinningDisk(self.add_target(name, size, **options))
        disk.delayed = delayed
        return disk

    def _export(self, target: tgt.Target) -> None:
        with contextlib.suppress(FileExistsError):
            with _panel_of(target.path).open('xb') as panel:
                panel.write(bytes(_PANEL.size))
        super()._export(target)


def _panel_of(image: pathlib.Path) -> pathlib.Path:
    return pathlib.Path(f'{image.resolve()}.panel')


def _compile(directory: pathlib.Path) -> None:
    process.run(
        *('cc', '-O2', '-Wall', '-Wextra', '-Werror', '-shared', '-fPIC'),
        *('-o', directory / 'spindle.so', _SOURCE),
    )
