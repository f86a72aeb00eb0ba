"""The service ``cache``: its file on the box's disk, and its log."""

from collections.abc import Iterable
import contextlib
import os
import pathlib

from storm.agent.middlebox import control
from storm.agent.middlebox import memory
from storm.agent.middlebox import monitor
from storm.agent.middlebox import stores
from storm.rpc import box

#: Among a volume's services, where plugins go by their paths.
NAME = 'cache'
USUAL_SIZE = 1024 * memory.MIB
LEAST_SIZE = memory.MIB
#: How much of a disk's free space the caches may have: if it is theirs alone,
#: and if not. They then also stop growing while less than KEEP_FREE is left.
OWN_PERCENT, SHARED_PERCENT = 95, 10
KEEP_FREE = 1024 * memory.MIB
#: A cache needs 15 MiB of memory for each GiB. With so many bytes for each
#: byte of the limit, all of them need less than a quarter of that.
SIZE_PER_MEMORY = 16

_SUFFIX = '.cache'


def place(volume: box.Volume) -> int | None:
    names = [box.service_name(each) for each in volume.services]
    return names.index(NAME) if NAME in names else None


def said(volume: box.Volume, status: control.Reply) -> control.Reply | None:
    """Pick the cache's part out of a relay's status."""
    at = place(volume)
    return None if at is None else status['services'][at]


def log_error(volume: box.Volume, status: control.Reply) -> str | None:
    cache = said(volume, status) if volume.log else None
    if cache and cache['log'] == box.LogState.LOST:
        return 'another relay has taken it'
    return monitor.clipped(cache['log_reason']) if cache else None


class Disk:
    """The directory of a box's caches. Its supervisors share it."""

    def __init__(
        self, directory: pathlib.Path, memory_limit: int, *, is_own: bool
    ) -> None:
        self._directory = directory
        self._most = memory_limit * SIZE_PER_MEMORY
        self._is_own = is_own
        self._count = 1

    def want(self, wanted: box.Wanted) -> None:
        """A volume that is paused has no services, but is about to."""
        self._count = sum(
            each.task is box.Task.PAUSE or place(each) is not None
            for each in wanted.volumes
        )

    def prepare(
        self, volume: box.Volume, services: Iterable[str]
    ) -> list[str]:
        """Return the services for a new relay. The last one has ended."""
        at = place(volume)
        return [
            self._complete(volume, each) if number == at else each
            for number, each in enumerate(services)
        ]

    def release(self, binding_id: str) -> None:
        # A disk that has failed must not keep a relay from starting.
        with contextlib.suppress(OSError):
            self._file(binding_id).unlink()

    def sweep(self, keep: set[str]) -> None:
        """Remove what relays have left that ended with the last boot."""
        for path in self._files():
            if path.stem not in keep:
                self.release(path.stem)

    def _complete(self, volume: box.Volume, service: str) -> str:
        options = stores.options(service)
        asked = stores.size(options.get('size', '')) or USUAL_SIZE
        options['size'] = f'{max(min(asked, self._share()), LEAST_SIZE)}'
        options['file'] = f'{self._file(volume.binding_id)}'
        if not self._is_own:
            options['keep-free'] = f'{KEEP_FREE}'
        if log := volume.log:
            options |= {
                'write': 'back',
                'log': log.url,
                # The LUN's own name may change when it is exported anew.
                'volume': volume.serial,
            }
        return NAME + ''.join(monitor.option(*o) for o in options.items())

    def _share(self) -> int:
        percent = OWN_PERCENT if self._is_own else SHARED_PERCENT
        total = min(self._room() * percent // 100, self._most)
        share = total // max(self._count, 1)
        return share - share % memory.MIB

    def _room(self) -> int:
        """Tell how much would be free without the caches."""
        room = 0
        with contextlib.suppress(OSError):
            disk = os.statvfs(self._directory)
            room += disk.f_bavail * disk.f_frsize
        for path in self._files():
            with contextlib.suppress(OSError):
                room += path.stat().st_blocks * 512
        return room

    def _file(self, binding_id: str) -> pathlib.Path:
        return self._directory / f'{binding_id}{_SUFFIX}'

    def _files(self) -> list[pathlib.Path]:
        try:
            return list(self._directory.glob(f'*{_SUFFIX}'))
        except OSError:
            return []
