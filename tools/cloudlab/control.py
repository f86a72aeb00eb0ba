"""Starting and stopping the lab's services, by name."""

import contextlib
import os
import signal
import socket
import subprocess

import kombu
import psutil
import requests

from cloudlab import layout
from cloudlab import services
from cloudlab import state
import harness

#: Seconds between SIGTERM and SIGKILL.
_GRACE = 15


class ServiceError(Exception):
    """A service does not exist, or did not start."""


def catalogue() -> dict[str, services.Service]:
    return services.catalogue(state.network())


def _find(name: str) -> services.Service:
    if name not in (known := catalogue()):
        raise ServiceError(
            f"no service is called '{name}'; there are: {', '.join(known)}"
        )
    return known[name]


def process(name: str) -> psutil.Process | None:
    """The service's first process, if it is running."""
    with contextlib.suppress(FileNotFoundError, psutil.NoSuchProcess):
        pid, started = (layout.PIDS / name).read_text().split()
        found = psutil.Process(int(pid))
        if _started(found) == started and found.status() != 'zombie':
            return found
    return None


def _started(found: psutil.Process) -> str:
    """What tells a process from a later one with the same id."""
    return f'{found.create_time() - psutil.boot_time():.2f}'


def _launch(service: services.Service) -> None:
    if service.before:
        harness.run(*service.before.split(), timeout=layout.PATIENCE, cwd='/')
    with (layout.LOGS / f'{service.name}.log').open('ab') as log:
        # Through a shell that ends at once, so that init becomes its parent.
        pid = subprocess.check_output(
            ['sh', '-c', 'setsid "$@" >&2 & echo $!', 'sh', *service.command],
            stdin=subprocess.DEVNULL,
            stderr=log,
            cwd='/',
            env={**os.environ, **service.environment},
        )
    with contextlib.suppress(psutil.NoSuchProcess):
        found = psutil.Process(int(pid))
        (layout.PIDS / service.name).write_text(
            f'{found.pid} {_started(found)}\n'
        )


def _consumed(queue: str) -> bool:
    """The broker drops a call that comes before its queue exists."""
    with kombu.Connection(
        layout.CONTROLLER.address, 'lab', layout.PASSWORD
    ) as broker:
        try:
            found = broker.channel().queue_declare(queue, passive=True)
        except broker.channel_errors:
            return False
    return bool(found.consumer_count)


def _answers(service: services.Service) -> bool:
    try:
        match service.ready:
            case int(port):
                socket.create_connection((service.host.address, port)).close()
            case str(url) if url.startswith('http:'):
                return requests.get(url, timeout=10).status_code < 500
            case str(name) if name.startswith('queue:'):
                return _consumed(name.removeprefix('queue:'))
            case str(path):
                with socket.socket(socket.AF_UNIX) as probe:
                    probe.connect(f'{service.host.root}{path}')
    except OSError:
        return False
    return True


def require(*names: str) -> None:
    """Raise ServiceError if one of the services has ended."""
    for name in names:
        if not process(name):
            log = (layout.LOGS / f'{name}.log').read_text(errors='replace')
            ending = '\n'.join(log.splitlines()[-20:])
            raise ServiceError(f'{name} has ended. Its log says:\n{ending}')


def _wait_ready(service: services.Service) -> None:
    def ready() -> bool:
        require(service.name)
        return _answers(service)

    harness.wait_for(ready, f'{service.name} to answer', layout.PATIENCE)


def start(*names: str) -> None:
    """Start those that are not running. Wait for those that listen."""
    wanted = [_find(name) for name in names]
    for service in wanted:
        if not process(service.name):
            _launch(service)
    for service in wanted:
        _wait_ready(service)


def _wait_ended(names: tuple[str, ...], timeout: float) -> None:
    harness.wait_for(
        lambda: not any(map(process, names)), f'{names} to end', timeout
    )


def stop(*names: str, grace: float = _GRACE) -> None:
    """End services, with SIGKILL if SIGTERM has not worked in time."""
    running = [found for name in names if (found := process(_find(name).name))]
    if grace:
        for found in running:
            found.terminate()
        with contextlib.suppress(TimeoutError):
            _wait_ended(names, grace)
    for found in running:
        # Its workers are in its group. What is meant to outlive it is not.
        with contextlib.suppress(ProcessLookupError):
            os.killpg(found.pid, signal.SIGKILL)
    _wait_ended(names, layout.PATIENCE)


def kill(*names: str) -> None:
    stop(*names, grace=0)


def restart(*names: str) -> None:
    stop(*names)
    start(*names)
