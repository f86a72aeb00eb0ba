"""Named network namespaces, their settings and their firewalls."""

from collections.abc import Iterator, Mapping
import contextlib
import os
import pathlib

from pyroute2 import netns

from storm import privileged
from storm.common import programs

DIRECTORY = pathlib.Path('/run/netns')


@contextlib.contextmanager
def inside(name: str | None) -> Iterator[None]:
    """Move the calling thread into a namespace for a while.

    Sockets that it opens and programs that it starts stay there. None stands
    for the namespace that the thread is in already.
    """
    if name is None:
        yield
        return
    with open('/proc/thread-self/ns/net', 'rb') as home:
        netns.setns(name, flags=0)
        try:
            yield
        finally:
            netns.setns(home.fileno(), flags=0)


def names(prefix: str) -> list[str]:
    """List the namespaces, whole or half made, that begin with a prefix."""
    return sorted(n for n in netns.listnetns() if n.startswith(prefix))


def exists(name: str) -> bool:
    # A crash can leave the file without the mount that makes it a namespace.
    return os.path.ismount(DIRECTORY / name)


@privileged.context.entrypoint
def create(name: str) -> None:
    """Make a namespace, unless it exists."""
    if not exists(name):
        remove(name)
        with contextlib.suppress(FileExistsError):
            # It is the whole host's, so our umask must not apply.
            DIRECTORY.mkdir()
            DIRECTORY.chmod(0o755)
        # pyroute2 would fork for this, which threads make unsafe.
        programs.run('ip', 'netns', 'add', name)
        programs.run('ip', '-netns', name, 'link', 'set', 'lo', 'up')


@privileged.context.entrypoint
def remove(name: str) -> None:
    with contextlib.suppress(FileNotFoundError):
        netns.remove(name)


@privileged.context.entrypoint
def configure(name: str | None, settings: Mapping[str, int | str]) -> None:
    """Write settings, each named by its path below /proc/sys/net."""
    with inside(name):
        for key, value in settings.items():
            pathlib.Path('/proc/sys/net', key).write_text(str(value))


@privileged.context.entrypoint
def load_rules(name: str, rules: str) -> None:
    """Replace the whole nftables rule set in one transaction."""
    with inside(name):
        programs.run('nft', '--file', '-', stdin=f'flush ruleset\n{rules}')


@privileged.context.entrypoint
def list_rules(name: str) -> str:
    with inside(name):
        return programs.run('nft', 'list', 'ruleset')
