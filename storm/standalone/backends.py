"""The directories that hold volumes' files: ideally, one on each disk.

A file in any but the default one is reached by a link in that.
"""

import contextlib
import dataclasses
import os
import pathlib
import re
import shutil
import uuid

from storm.common import files
from storm.model import errors
from storm.standalone import records
from storm.standalone.layout import Layout

DEFAULT = 'default'
MAX_BACKENDS = 32

_NAME = re.compile(r'[A-Za-z0-9][A-Za-z0-9._-]{0,31}')
_MARKER = '.storm-backend'


@dataclasses.dataclass(frozen=True, kw_only=True)
class Backend:
    name: str
    directory: pathlib.Path
    #: What its marker file holds. The default back end has none.
    mark: str | None = None
    #: The files that were deleted while it was away.
    leftovers: tuple[str, ...] = ()

    def is_present(self) -> bool:
        """Tell it from the empty mount point of a disk that is away."""
        if self.mark is None:
            return True
        try:
            return (
                self.directory / _MARKER
            ).read_bytes() == self.mark.encode()
        except OSError:
            return False

    def free(self) -> int:
        return shutil.disk_usage(self._nearest()).free

    def device(self) -> int:
        return self._nearest().stat().st_dev

    def _nearest(self) -> pathlib.Path:
        # The default directory is made with the first volume.
        places = self.directory, *self.directory.parents
        return next(each for each in places if each.exists())


class Backends:
    """Make changes only under the lock of the list of volumes."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._records = records.Records(layout.state / 'backends.json')

    def all(self) -> list[Backend]:
        named = [
            Backend(
                name=name,
                directory=pathlib.Path(entry['directory']),
                mark=entry['mark'],
                leftovers=tuple(entry['leftovers']),
            )
            for name, entry in sorted(self._records.read().items())
        ]
        return [Backend(name=DEFAULT, directory=self._layout.volumes), *named]

    def get(self, name: str) -> Backend:
        for backend in self.all():
            if backend.name == name:
                return backend
        raise errors.NotFound(f'there is no back end {name!r}')

    def holding(self, path: pathlib.Path) -> Backend:
        """Find the back end of a path in the default directory."""
        default, *named = self.all()
        place = path.readlink().parent if path.is_symlink() else None
        return next((b for b in named if b.directory == place), default)

    def add(self, name: str, directory: pathlib.Path) -> Backend:
        directory = directory.resolve()
        self._check_new(name, directory)
        mark = str(uuid.uuid4())
        backend = Backend(name=name, directory=directory, mark=mark)
        files.create(directory / _MARKER, mark.encode())
        if not backend.is_present():
            raise errors.Conflict(
                f'{directory} is already a back end, perhaps another '
                f"instance's; if none uses it, delete its {_MARKER}"
            )
        self._save(backend)
        return backend

    def remove(self, backend: Backend) -> None:
        """Forget a back end that holds no volume."""
        if backend.name == DEFAULT:
            raise errors.Invalid('the default back end cannot be removed')
        self.sweep()
        if backend.is_present():
            (backend.directory / _MARKER).unlink()
        remaining = self._records.read()
        del remaining[backend.name]
        self._records.write(remaining)

    def create_file(
        self, backend: Backend, path: pathlib.Path, size: int
    ) -> None:
        """Make a sparse file, to which a path in the default one leads."""
        self._layout.volumes.mkdir(mode=0o700, exist_ok=True)
        if backend.name == DEFAULT:
            _create_file(path, size)
            return
        if not backend.is_present():
            raise errors.Conflict(
                f'back end {backend.name} is away: {backend.directory} lacks '
                f'its {_MARKER}'
            )
        self.sweep()
        real = backend.directory / path.name
        for each in path, real:
            if os.path.lexists(each):
                raise in_the_way(each)
        # First, so that no crash leaves a file to which nothing leads.
        path.symlink_to(real)
        files.sync_directory(path.parent)
        try:
            _create_file(real, size)
        except (OSError, errors.StormError):
            path.unlink()
            raise

    def delete_file(self, path: pathlib.Path) -> None:
        """Delete a file now, or else when its back end is back."""
        backend = self.holding(path)
        if backend.name != DEFAULT:
            name = path.readlink().name
            if not _delete(backend, name):
                leftovers = (*backend.leftovers, name)
                self._save(dataclasses.replace(backend, leftovers=leftovers))
        path.unlink(missing_ok=True)

    def sweep(self) -> None:
        """Delete what back ends that were away still hold."""
        for backend in self.all():
            left = tuple(
                n for n in backend.leftovers if not _delete(backend, n)
            )
            if left != backend.leftovers:
                self._save(dataclasses.replace(backend, leftovers=left))

    def _check_new(self, name: str, directory: pathlib.Path) -> None:
        if not _NAME.fullmatch(name):
            raise errors.Invalid(
                f'{name!r} cannot name a back end: use up to 32 letters, '
                'digits, dots, dashes and underscores, and begin with a '
                'letter or digit'
            )
        if not directory.is_dir():
            raise errors.Invalid(f'{directory} is not a directory')
        others = self.all()
        for other in others:
            if other.name == name:
                raise errors.Duplicate(f'back end {name} already exists')
            if other.directory.resolve() == directory:
                raise errors.Duplicate(
                    f'{directory} is already back end {other.name}'
                )
        if len(others) >= MAX_BACKENDS:
            raise errors.LimitReached(
                f'an instance has at most {MAX_BACKENDS} back ends'
            )

    def _save(self, backend: Backend) -> None:
        entry = {
            'directory': str(backend.directory),
            'mark': backend.mark,
            'leftovers': backend.leftovers,
        }
        self._records.write(self._records.read() | {backend.name: entry})


def in_the_way(path: pathlib.Path) -> errors.Conflict:
    return errors.Conflict(
        f'{path} exists but belongs to no volume; move it away first'
    )


def _delete(backend: Backend, name: str) -> bool:
    # A failing disk may have been made read-only.
    with contextlib.suppress(OSError):
        if backend.is_present():
            (backend.directory / name).unlink(missing_ok=True)
            files.sync_directory(backend.directory)
            return True
    return False


def _create_file(path: pathlib.Path, size: int) -> None:
    try:
        file = open(path, 'xb')
    except FileExistsError:
        raise in_the_way(path) from None
    with file:
        try:
            file.truncate(size)
            os.fsync(file.fileno())
        except OSError as error:
            path.unlink()
            raise errors.Invalid(
                f'cannot make {path} {size} bytes long: {error.strerror}'
            ) from error
    files.sync_directory(path.parent)
