"""Files that have gone from the disk while the instance still uses them."""

from collections.abc import Iterator
import contextlib
import dataclasses
import os
import pathlib
import stat

from storm.common import files
from storm.model import errors
from storm.rpc import box as box_rpc
from storm.standalone import boxes
from storm.standalone import processes
from storm.standalone import tgt
from storm.standalone import volumes
from storm.standalone.layout import Layout


@dataclasses.dataclass(frozen=True)
class Hazard:
    #: The cause, and what to do.
    text: str
    #: The file of which the instance has the last copy, if it has.
    last_copy_of: pathlib.Path | None = None


def find(layout: Layout) -> list[Hazard]:
    return [*_volume_files(layout), *_key_files(layout)]


def is_held_deleted(layout: Layout, path: pathlib.Path) -> bool:
    """Tell whether tgtd still serves a file that was deleted or replaced."""
    deleted = f'{path.resolve()} (deleted)'
    return any(name == deleted for _, name, _ in _served_files(layout))


def refuse_loss(layout: Layout, only: pathlib.Path | None = None) -> None:
    """Refuse to go on while the instance has the last copy of a file."""
    if causes := [
        hazard.text
        for hazard in find(layout)
        if hazard.last_copy_of and only in (None, hazard.last_copy_of)
    ]:
        raise errors.Conflict(
            '\n'.join(
                [*causes, 'Nothing was stopped. --force drops the copy.']
            )
        )


def restore_key(layout: Layout, volume_id: str) -> pathlib.Path:
    """Write a volume's key file again, from the copy that its box holds."""
    for owner, path, key in _held_keys(layout):
        if owner == volume_id:
            layout.keys.mkdir(mode=0o700, exist_ok=True)
            files.sync_directory(layout.state)
            files.create(path, key)
            if not _holds(path, key):
                raise errors.Conflict(
                    f'{path} holds something else; move it away first'
                )
            return path
    raise errors.NotFound('no running box holds a key for that volume')


def _volume_files(layout: Layout) -> Iterator[Hazard]:
    for handle, name, held in _served_files(layout):
        path = pathlib.Path(name.removesuffix(' (deleted)'))
        if held.st_nlink == 0:
            yield _deleted(path, handle, _role(layout, path))
        elif not any(_is(p, held) for p in _places(layout, path)):
            yield Hazard(
                f"A volume's file was moved while exported, and its writes "
                f'go to {name}. Move it back into {layout.volumes}.'
            )


def _deleted(
    path: pathlib.Path, handle: pathlib.Path, role: str | None
) -> Hazard:
    cause = f'{path} was deleted or replaced while exported'
    rescue = (
        f'Stop using the volume, copy {handle} to that path with '
        '"cp --sparse=always", then run "down --force" and "up".'
    )
    if role == 'witness':
        return Hazard(f'{cause}. It is a witness, which StorM replaces.')
    if role == 'log':
        text = (
            f'{cause}. It is the log of a cache, and tgtd has the last copy '
            'of its writes. Detach its volume, which drains it; then "down '
            '--force" loses nothing.'
        )
    elif role == 'member':
        text = (
            f'{cause}. Its volume is dispersed, and StorM moves its blocks to '
            'a new member. Once "openstack storm binding member list" shows '
            'that it has left, "down --force" loses nothing. Only if no '
            f'member can be made: {rescue}'
        )
    elif role:
        # Only the relay knows whether another copy is current.
        text = (
            f'{cause}. Its volume is replicated, and StorM makes a new copy '
            'if "openstack storm binding copy list" shows another that is '
            f'whole and in sync. Only if it shows none: {rescue}'
        )
    else:
        text = f'{cause}, and tgtd has the last copy of its data. {rescue}'
    return Hazard(text, last_copy_of=path)


def _role(layout: Layout, path: pathlib.Path) -> str | None:
    """Tell what a file is to a volume with members, if that can be read."""
    with contextlib.suppress(errors.StormError):
        catalogue = volumes.Volumes(layout)
        listed = catalogue.all()
        originals = {
            each.member.original_id
            for each in listed
            if each.member and each.member.role != 'log'
        }
        for each in listed:
            if not each.url and catalogue.path(each).resolve() == path:
                if each.member:
                    return each.member.role
                if catalogue.is_dispersed(each):
                    return 'member'
                return 'original' if each.id in originals else None
    return None


def _places(layout: Layout, path: pathlib.Path) -> Iterator[pathlib.Path]:
    """List where a file may belong: a volume's path can be a link."""
    yield layout.volumes / path.with_suffix('.img').name
    yield from layout.volumes.glob('*.img')


def _is(path: pathlib.Path, held: os.stat_result) -> bool:
    return path.exists() and os.path.samestat(path.stat(), held)


def _served_files(
    layout: Layout,
) -> Iterator[tuple[pathlib.Path, str, os.stat_result]]:
    """List tgtd's open volumes: the way to each, its name and its inode."""
    if not (pid := processes.Table(layout).pid(tgt.NAME)):
        return
    tmpfs = layout.run.stat().st_dev
    # tgtd may close a file, or die, at any moment.
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        for handle in pathlib.Path(f'/proc/{pid}/fd').iterdir():
            with contextlib.suppress(FileNotFoundError):
                held = handle.stat()
                # Its other files are its log, and locks on the tmpfs.
                if (
                    int(handle.name) > 2
                    and stat.S_ISREG(held.st_mode)
                    and held.st_dev != tmpfs
                ):
                    yield handle, os.readlink(handle), held


def _key_files(layout: Layout) -> Iterator[Hazard]:
    for volume_id, path, key in _held_keys(layout):
        if not _holds(path, key):
            fate = 'has changed' if path.exists() else 'is missing'
            yield Hazard(
                f'The key file {path} {fate}, and a box has the last copy. '
                f'Run "storm-standalone volume restore-key {volume_id}".',
                last_copy_of=path,
            )


def _held_keys(layout: Layout) -> Iterator[tuple[str, pathlib.Path, bytes]]:
    """List the keys in use: the volume's id, the key's file and the key."""
    for box in boxes.present(layout):
        for each in box.orders():
            if each.task is box_rpc.Task.SERVE and each.key_ref and each.key:
                key = bytes.fromhex(each.key)
                yield each.serial, layout.key(each.key_ref), key


def _holds(path: pathlib.Path, key: bytes) -> bool:
    return path.is_file() and path.read_bytes() == key
