"""Snapshots of volumes that are files. Each is a copy of the file."""

from collections.abc import Iterator
import contextlib
import os
import pathlib
import shutil
import time

from oslo_utils import uuidutils

from storm.common import files
from storm.drivers.volume import Still
from storm.model import errors
from storm.standalone import mirroring
from storm.standalone import records
from storm.standalone import volumes
from storm.standalone.layout import Layout

#: How long a volume's writes may wait while its copy catches up.
CATCH_UP_SECONDS = 15
#: No file system's clock is coarser. Within it, a write may leave no trace.
_TICK_SECONDS = 2
#: Bytes. A snapshot leaves more room, since it can wait.
_LEFT_BY_RESTORE = 64 << 20


class Snapshots:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._volumes = volumes.Volumes(layout)

    def paths(self, volume_id: str) -> list[pathlib.Path]:
        """List a volume's complete snapshots."""
        return sorted(self._directory(volume_id).glob('*.img'))

    def exists(self, volume_id: str, tag: str) -> bool:
        return self._path(volume_id, tag).exists()

    def take(self, volume_id: str, tag: str, still: Still) -> None:
        volume = self._volumes.get(volume_id)
        if volume.url:
            raise errors.Conflict(
                f'volume {volume.name} is an existing LUN; only a volume '
                'that is a file has snapshots'
            )
        if self._volumes.is_dispersed(volume):
            raise errors.Conflict(
                f'volume {volume.name} is dispersed, so its file holds only a '
                'part of it; its store keeps its snapshots'
            )
        path = self._path(volume.id, tag)
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with _staging(path) as staged:
            if path.exists():
                return
            with _copying(self._volumes.path(volume), staged) as ends:
                _copy_in_use(*ends, still)
            staged.rename(path)
        for directory in path.parents[:3]:
            files.sync_directory(directory)

    def restore(self, volume_id: str, tag: str, name: str) -> volumes.Volume:
        """Make a new volume of a snapshot, which stays as it is."""
        origin = self._volumes.get(volume_id)
        self._volumes.check_name(name)
        path = self._path(origin.id, tag)
        if not path.exists():
            raise errors.NotFound(f'the snapshot {path} is missing')
        with _staging(path) as staged:
            with _copying(path, staged) as (source, target):
                if not mirroring.share(source, target):
                    _check_room(source, target, _LEFT_BY_RESTORE)
                    mirroring.mirror(source, target)
            return self._volumes.add_copy(name, staged, origin)

    def delete(self, volume_id: str, tag: str) -> None:
        path = self._path(volume_id, tag)
        if path.parent.is_dir():
            with _staging(path):
                path.unlink(missing_ok=True)

    def delete_all(self, volume_id: str) -> None:
        with contextlib.suppress(FileNotFoundError):
            shutil.rmtree(self._directory(volume_id))

    def _directory(self, volume_id: str) -> pathlib.Path:
        return self._layout.snapshots / _checked(volume_id)

    def _path(self, volume_id: str, tag: str) -> pathlib.Path:
        return self._directory(volume_id) / f'{_checked(tag)}.img'


def _checked(name: str) -> str:
    if not uuidutils.is_uuid_like(name):
        raise errors.NotFound(f'{name!r} is not a UUID')
    return name


@contextlib.contextmanager
def _staging(snapshot: pathlib.Path) -> Iterator[pathlib.Path]:
    """Have a snapshot to oneself, and a free name for a copy in the making."""
    lock, staged = map(snapshot.with_suffix, ('.lock', '.partial'))
    with records.locked(lock):
        staged.unlink(missing_ok=True)
        try:
            yield staged
        finally:
            staged.unlink(missing_ok=True)
            lock.unlink()


@contextlib.contextmanager
def _copying(
    source: pathlib.Path, target: pathlib.Path
) -> Iterator[tuple[int, int]]:
    target.touch(mode=0o600)
    with open(source, 'rb') as original, open(target, 'r+b') as copy:
        yield original.fileno(), copy.fileno()
        os.fsync(copy.fileno())


def _copy_in_use(source: int, target: int, still: Still) -> None:
    """Copy while writes go on, then stop them to catch up."""
    with still():
        if mirroring.share(source, target):
            return
        before = os.fstat(source)
        at_rest = time.time() - before.st_ctime > _TICK_SECONDS
    _check_room(source, target, before.st_blocks * 512)
    mirroring.mirror(source, target)
    with still():
        if at_rest and os.fstat(source).st_ctime_ns == before.st_ctime_ns:
            return
        if not mirroring.mirror(source, target, CATCH_UP_SECONDS):
            raise errors.Conflict(
                f'a copy of the volume takes over {CATCH_UP_SECONDS} s to '
                'catch up with its writes; keep the state directory on XFS '
                'or Btrfs, where a snapshot takes no copying'
            )


def _check_room(source: int, target: int, spare: int) -> None:
    """Volumes are sparse, so a full disk would fail their writes."""
    needed, disk = os.fstat(source).st_blocks * 512, os.fstatvfs(target)
    free = disk.f_bavail * disk.f_frsize
    if free < needed + spare:
        raise errors.Conflict(
            f'a copy needs {needed >> 20} MiB and must leave {spare >> 20} '
            f'MiB for the volumes, but only {free >> 20} MiB is free'
        )
