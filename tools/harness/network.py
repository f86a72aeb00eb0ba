"""Network namespaces that have no name, and so cannot be left behind."""

from collections.abc import Iterator
import contextlib
import ctypes
import os
from typing import Self

from harness import process

_CLONE_NEWNET = 0x40000000
_CURRENT = '/proc/thread-self/ns/net'
_libc = ctypes.CDLL(None, use_errno=True)

# A bucket must hold a whole offloaded segment, or the shaper cuts each one up
# and its own work is measured. The queue holds all that a load has in flight.
_SHAPER = 'tbf rate {rate} burst 128k limit 8m'
_OPEN = 'pfifo limit 1000'


def _check(result: int) -> None:
    if result != 0:
        error = ctypes.get_errno()
        raise OSError(error, f'network namespace: {os.strerror(error)}')


class Namespace:
    """A handle on the namespace that the calling thread is in."""

    def __init__(self) -> None:
        self._file = open(_CURRENT, 'rb')

    @classmethod
    def create(cls) -> Self:
        """Make a namespace with nothing in it but a loopback device."""
        with cls() as origin, origin.entered():
            _check(_libc.unshare(_CLONE_NEWNET))
            process.run('ip', 'link', 'set', 'lo', 'up')
            return cls()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._file.close()

    @property
    def path(self) -> str:
        """What ``ip`` and ``nsenter`` accept in place of a name."""
        return f'/proc/{os.getpid()}/fd/{self._file.fileno()}'

    @contextlib.contextmanager
    def entered(self) -> Iterator[None]:
        """Move this thread here. What it starts or opens then stays here."""
        with Namespace() as origin:
            self._enter()
            try:
                yield
            finally:
                origin._enter()

    def _enter(self) -> None:
        _check(_libc.setns(self._file.fileno(), _CLONE_NEWNET))

    def ip(self, arguments: str) -> None:
        with self.entered():
            process.run('ip', *arguments.split())

    def connect(
        self, peer: 'Namespace', device: str, address: str, peer_address: str
    ) -> None:
        """Join two namespaces by a veth pair. Addresses are in CIDR form."""
        self.ip(f'link add {device} type veth peer {device} netns {peer.path}')
        for end, cidr in (self, address), (peer, peer_address):
            end.ip(f'address add {cidr} dev {device}')
            end.ip(f'link set {device} up')


@contextlib.contextmanager
def private_network() -> Iterator[Namespace]:
    """Run the block in a new namespace, where every port is free."""
    with Namespace.create() as namespace, namespace.entered():
        yield namespace


def shape(device: str, rate: str | None) -> None:
    """Limit what *device* sends to a *rate* such as 1gbit, or to none."""
    queue = _SHAPER.format(rate=rate) if rate else _OPEN
    process.run(*f'tc qdisc replace dev {device} root {queue}'.split())
