"""This host's own ext4 driver on an iSCSI volume, without kernel iSCSI.

qemu-storage-daemon logs in and shows the volume as a file, and a loop device
passes on the requests of the file system, one at a time. The loop device must
not use direct I/O: QEMU 7.2 garbles writes to that file if they overlap in
time.
"""

import contextlib
import os
import pathlib
import tempfile
from typing import Self
import urllib.parse

from harness import mounts
from harness import process


class Disk:
    """The volume at an iSCSI *url*, which may hold ``USER%SECRET@``.

    Its mounts are seen by this thread and by what it starts afterwards.
    Leaving the ``with`` block is a power cut, and so works even while writes
    are held; call unmount() first for a clean file system.

    :ivar path: the volume as a file, for debugfs, sfdisk and the like.
    :ivar root: where mount() puts the file system.
    :ivar device: the loop device, while the file system is mounted.
    """

    def __init__(self, url: str, directory: pathlib.Path) -> None:
        self._home = pathlib.Path(tempfile.mkdtemp('', 'disk-', directory))
        self.path = self._home / 'volume'
        self.root = self._home / 'root'
        self.device: str | None = None
        self.path.touch()
        self.root.mkdir()
        with contextlib.ExitStack() as stack:
            stack.enter_context(mounts.private_mounts())
            self._initiator = stack.enter_context(self._log_in(url))
            # The initiator must not share a namespace with the file system,
            # or its own exit could wait for it to serve the unmount.
            stack.enter_context(mounts.private_mounts())
            stack.callback(self.cut_power)
            self._stack = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._stack.close()

    @property
    def pid(self) -> int:
        """That of the initiator."""
        return self._initiator.pid

    def mkfs(self, options: str = '-t ext4', size: str | None = None) -> None:
        """Run mke2fs with these *options*, over *size* or the whole volume."""
        command = ['mke2fs', '-qF', *options.split(), str(self.path)]
        process.run(*command, *([size] if size else []))

    def mount(
        self, options: str = 'defaults', offset: int = 0
    ) -> pathlib.Path:
        """Mount the file system at a byte *offset*, and return its root."""
        device = process.run(
            *('losetup', '--find', '--show', f'--offset={offset}'),
            self.path,
        ).stdout.strip()
        try:
            process.run('mount', '-o', options, device, self.root)
        finally:
            # If it is in use, this frees it as soon as it no longer is.
            process.run('losetup', '--detach', device)
        self.device = device
        return self.root

    def sync(self) -> None:
        """Return once all that was done so far is committed to the volume."""
        mounts.syncfs(self.root)

    def forget(self, file: pathlib.Path) -> None:
        """Make the next read of a synced *file* reach the volume."""
        for cached in file, self.path:
            with cached.open('rb') as opened:
                os.posix_fadvise(opened.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)

    def unmount(self) -> None:
        process.run('umount', self.root)
        self.device = None

    def cut_power(self) -> None:
        """Drop the session. What waits for the volume gets an I/O error."""
        self._initiator.kill()
        if self.device:
            process.run('umount', '--lazy', self.root)
            self.device = None

    def _log_in(self, url: str) -> process.Process:
        parts = urllib.parse.urlsplit(url)
        account, _, portal = parts.netloc.rpartition('@')
        _, target, lun = parts.path.split('/')
        volume = f'iscsi,transport=tcp,portal={portal},target={target}'
        volume += f',lun={lun},node-name=lun,discard=unmap'
        export = f'fuse,id=lun,node-name=lun,mountpoint={self.path}'
        command = ['setpriv', '--pdeathsig=KILL', 'qemu-storage-daemon']
        if account:
            user, secret = account.split('%', 1)
            (self._home / 'chap').write_text(secret)
            command += ['--object', f'secret,id=chap,file={self._home}/chap']
            volume += f',user={user},password-secret=chap'
        command += ['--blockdev', volume, '--export', f'{export},writable=on']
        initiator = process.Process(command, self._home / 'initiator.log')
        initiator.wait_until(
            lambda: self.path.stat().st_size, 'the initiator has logged in'
        )
        # Reading ahead in the volume would read files that nobody asked for.
        cache = f'/sys/class/bdi/0:{os.minor(self.path.stat().st_dev)}'
        pathlib.Path(cache, 'read_ahead_kb').write_text('0')
        return initiator
