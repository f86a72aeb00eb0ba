"""What Nova does on another host's disk by SSH, done through /proc."""

import pathlib
import shutil
import subprocess
from typing import Any

from cloudlab import layout

_HOSTS = {
    alias: host for host in layout.HOSTS for alias in (host.name, host.address)
}


def _on(host: str, path: str) -> pathlib.Path:
    return _HOSTS[host].root / path.lstrip('/')


def _resolve(place: str) -> str:
    """Take ``PATH`` or ``HOST:PATH``, as scp does."""
    host, _, path = place.rpartition(':')
    return str(_on(host, path)) if host else path


class Driver:
    def create_file(self, host: str, path: str, **hooks: Any) -> None:
        _on(host, path).touch()

    def remove_file(self, host: str, path: str, **hooks: Any) -> None:
        _on(host, path).unlink()

    def create_dir(self, host: str, path: str, **hooks: Any) -> None:
        _on(host, path).mkdir(parents=True, exist_ok=True)

    def remove_dir(self, host: str, path: str, **hooks: Any) -> None:
        shutil.rmtree(_on(host, path), ignore_errors=True)

    def copy_file(self, source: str, destination: str, **hooks: Any) -> None:
        subprocess.check_call(
            ['cp', '--recursive', _resolve(source), _resolve(destination)]
        )
