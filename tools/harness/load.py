"""Running storm-load, which is built from tools/load on first use.

Keyword arguments are its options: ``depth=8, header_digest=True`` means
``--depth=8 --header-digest``.
"""

import dataclasses
import functools
import json
import pathlib
import signal
import tempfile
from typing import Self

from harness import cache
from harness import process
from harness import wait

#: Every sector that a verifying load writes starts with this.
LOAD_MARKER = b'storm-load data\n'

_SOURCES = pathlib.Path(__file__).parent.parent / 'load'


@dataclasses.dataclass(frozen=True)
class Report:
    """One line of storm-load's output."""

    final: bool
    seconds: float
    reads: int
    writes: int
    flushes: int
    iops: float
    bytes_per_second: int
    p50_us: float
    p99_us: float
    p999_us: float
    longest_pause: float
    cpu_seconds: float
    discards: int
    zeroes: int
    reconnects: int
    errors: int
    verified: int
    mismatches: int


def _compile(directory: pathlib.Path) -> None:
    process.run(
        *('cc', '-O2', '-g', '-Wall', '-Wextra', '-Werror'),
        *('-o', directory / 'storm-load'),
        *sorted(_SOURCES.glob('*.c')),
        *('-liscsi', '-lnbd'),
    )


@functools.cache
def program() -> pathlib.Path:
    sources = _SOURCES.glob('*.[ch]')
    return cache.cached('load', sources, _compile) / 'storm-load'


class Load:
    """A load in the background, which by default runs until finish()."""

    def __init__(self, url: str, **options: object) -> None:
        command: list[process.Argument] = [program()]
        options = {'seconds': 600, 'progress': True} | options
        for name, value in options.items():
            option = '--' + name.replace('_', '-')
            if value is True:
                command.append(option)
            elif value is not False:
                command.append(f'{option}={value}')
        self._scratch = tempfile.TemporaryDirectory(prefix='load-')
        self._reports = pathlib.Path(self._scratch.name, 'reports')
        with self._reports.open('wb') as reports:
            self.process = process.Process(
                [*command, url],
                self._reports.with_name('log'),
                stdout=reports,
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.process.kill()
        self._scratch.cleanup()

    def progress(self) -> Report:
        """The latest report."""
        self.process.wait_until(self._lines, 'the load starts')
        return Report(**json.loads(self._lines()[-1]))

    def wait_for_writes(self, count: int = 200) -> Report:
        """Wait until *count* writes that are yet to be sent have completed."""
        # The latest report may be older than whatever the caller just did.
        self.progress()
        seen = len(self._lines())
        self.process.wait_until(
            lambda: len(self._lines()) > seen, 'the load reports'
        )
        goal = self.progress().writes + count
        self.process.wait_until(
            lambda: self.progress().writes >= goal, 'writes complete'
        )
        return self.progress()

    def finish(self) -> Report:
        """End the load now, and return result()."""
        self.progress()
        self.process.signal(signal.SIGTERM)
        return self.result()

    def result(self, timeout: float = 5 * wait.PATIENCE) -> Report:
        """Wait for the end. Wrong data or an error raises CommandFailed."""
        if (status := self.process.wait(timeout)) != 0:
            raise process.CommandFailed(
                f'storm-load ended with status {status}:\n'
                f'{self.process.output}'
            )
        return self.progress()

    def _lines(self) -> list[str]:
        return self._reports.read_text().split('\n')[:-1]


def run_load(url: str, seconds: float = 1, **options: object) -> Report:
    """Run a load to its end. Wrong data or an error raises CommandFailed."""
    with Load(url, seconds=seconds, progress=False, **options) as load:
        return load.result()
