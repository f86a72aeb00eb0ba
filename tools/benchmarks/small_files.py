"""A load of small files, like a mail server's, through the kernel's ext4."""

import dataclasses
import pathlib
import random
import statistics
import sysconfig
import time

import harness

_FILES, _DIRECTORIES = 2000, 20
_SIZES = 500, 10_000


@dataclasses.dataclass(frozen=True)
class Report:
    """Like the load generator's. A time is that of a batch with its commit."""

    seconds: float
    reads: int
    writes: int
    iops: float
    bytes_per_second: float
    p50_us: float
    p99_us: float
    cpu_seconds: float


class Pool:
    """Files of text on a mounted *disk*, whose number stays the same."""

    def __init__(self, disk: harness.Disk) -> None:
        self._disk = disk
        library = pathlib.Path(sysconfig.get_path('stdlib'))
        self._text = (library / 'argparse.py').read_bytes()
        self._random = random.Random(0)
        self._made = self._bytes = 0
        for number in range(_DIRECTORIES):
            (disk.root / f'box{number}').mkdir()
        self._files = [self._create() for _ in range(_FILES)]
        disk.sync()

    def churn(self, batch: int, seed: int, seconds: float) -> Report:
        """Create, append, read and delete, and commit after each *batch*."""
        self._random.seed(seed)
        self._bytes = 0
        times: list[float] = []
        cpu, start = time.process_time(), time.monotonic()
        count, now = 0, start
        while now - start < seconds or count % 4 or len(times) < 2:
            for _ in range(batch):
                self._operate(count % 4)
                count += 1
            self._disk.sync()
            then, now = now, time.monotonic()
            times.append((now - then) * 1e6)
        return Report(
            seconds=now - start,
            reads=count // 4,
            writes=count - count // 4,
            iops=count / (now - start),
            bytes_per_second=self._bytes / (now - start),
            p50_us=statistics.median(times),
            p99_us=statistics.quantiles(times, n=100, method='inclusive')[-1],
            cpu_seconds=time.process_time() - cpu,
        )

    def _operate(self, turn: int) -> None:
        chosen = self._random.randrange(len(self._files))
        if turn == 0:
            self._files.append(self._create())
        elif turn == 1:
            self._append(self._files[chosen])
        elif turn == 2:
            self._bytes += len(self._files[chosen].read_bytes())
        else:
            self._files.pop(chosen).unlink()

    def _create(self) -> pathlib.Path:
        self._made += 1
        box = self._disk.root / f'box{self._random.randrange(_DIRECTORIES)}'
        path = box / f'message-{self._made}.txt'
        self._append(path)
        return path

    def _append(self, path: pathlib.Path) -> None:
        size = self._random.randint(*_SIZES)
        start = self._random.randrange(len(self._text) - size)
        with path.open('ab') as file:
            self._bytes += file.write(self._text[start : start + size])
