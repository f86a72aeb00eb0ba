"""Storage servers that fail apart from each other."""

from collections.abc import Iterator
import contextlib
import pathlib
import signal
from typing import Any, NamedTuple, Self

import psutil

from harness import network
from harness import process
from harness import tgt

WITNESS_SIZE = 8 * tgt.MIB

_PARTITION = """table ip partition {
    chain in { type filter hook input priority 0; policy drop; }
    chain out { type filter hook output priority 0; policy drop; }
}"""


class Traffic(NamedTuple):
    """The bytes that have crossed a store's link, as the store sees them."""

    received: int
    sent: int


class Store:
    """A tgtd in a namespace of its own, on a link from the caller's.

    :param number: from 1 to 254, and different for each of the caller's.
    :ivar volume: a blank one of *size* bytes. *options* are add_target's.
    :ivar witness: a small blank one beside it.
    """

    def __init__(
        self,
        directory: pathlib.Path,
        number: int,
        size: int = 64 * tgt.MIB,
        **options: Any,
    ) -> None:
        self.name = f'store{number}'
        home = directory / self.name
        home.mkdir()
        with contextlib.ExitStack() as stack:
            self._near = stack.enter_context(network.Namespace())
            self.namespace = stack.enter_context(network.Namespace.create())
            subnet = f'198.18.{number}'
            self._near.connect(
                self.namespace, self.name, f'{subnet}.1/30', f'{subnet}.2/30'
            )
            stack.callback(self._near.ip, f'link delete {self.name}')
            with self.namespace.entered():
                self.tgtd = stack.enter_context(
                    tgt.Tgtd(home, f'{subnet}.2:3260')
                )
            self.volume = self.tgtd.add_target(
                f'copy{number}', size, **options
            )
            self.witness = self.tgtd.add_target(
                f'witness{number}', WITNESS_SIZE
            )
            self._stack = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._stack.close()

    def kill(self) -> None:
        """Break its connections, and refuse new ones until start()."""
        self.tgtd.kill()

    def start(self) -> None:
        self.tgtd.start()

    def restart(self) -> None:
        self.tgtd.restart()

    def hang(self) -> None:
        """Take requests, and carry none out until resume()."""
        server = self.tgtd.process
        server.signal(signal.SIGSTOP)
        server.wait_until(
            lambda: all(
                psutil.Process(thread.id).status() == psutil.STATUS_STOPPED
                for thread in psutil.Process(server.pid).threads()
            ),
            'tgtd stops',
        )

    def resume(self) -> None:
        self.tgtd.process.signal(signal.SIGCONT)

    def cut(self) -> None:
        """Lose every packet, and tell nobody, until mend()."""
        with self.namespace.entered():
            process.run('nft', _PARTITION)

    def mend(self) -> None:
        with self.namespace.entered():
            process.run('nft', 'delete table ip partition')

    def limit(self, rate: str | None) -> None:
        """Limit each direction to a *rate* such as 200mbit, or neither."""
        for end in self._near, self.namespace:
            with end.entered():
                network.shape(self.name, rate)

    def traffic(self) -> Traffic:
        with self.namespace.entered():
            table = pathlib.Path('/proc/thread-self/net/dev').read_text()
        counters = table.partition(f'{self.name}:')[2].split()
        return Traffic(received=int(counters[0]), sent=int(counters[8]))


@contextlib.contextmanager
def stores(
    directory: pathlib.Path,
    count: int = 3,
    size: int = 64 * tgt.MIB,
    **options: Any,
) -> Iterator[list[Store]]:
    """Run *count* stores, numbered from 1."""
    with contextlib.ExitStack() as stack:
        yield [
            stack.enter_context(Store(directory, number, size, **options))
            for number in range(1, count + 1)
        ]
