"""This host's own ext4 driver on an iSCSI volume, without kernel iSCSI.

qemu-storage-daemon logs in, FUSE shows the volume as a file, and a loop device
passes on the requests of the file system.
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

    :param queued: keep many requests in flight, as a guest does, and not one.
        QEMU 7.2's FUSE export would garble those, so nbdfuse takes its place.
        That sends a discard where zeroes are asked for: use a new volume, and
        do not rely on what a preallocated file holds.
    :ivar path: the volume as a file, for debugfs, sfdisk and the like.
    :ivar root: where mount() puts the file system.
    :ivar device: the loop device, while the file system is mounted.
    """

    def __init__(
        self, url: str, directory: pathlib.Path, queued: bool = False
    ) -> None:
        self._queued = queued
        self.servers: list[process.Process] = []
        self._home = pathlib.Path(tempfile.mkdtemp('', 'disk-', directory))
        self.path = self._home / 'volume'
        self.root = self._home / 'root'
        self.device: str | None = None
        self.path.touch()
        self.root.mkdir()
        with contextlib.ExitStack() as self._stack:
            self._stack.enter_context(mounts.private_mounts())
            self._show_as_file(url)
            # The servers must not share a namespace with the file system, or
            # their own exit could wait for them to serve the unmount.
            self._stack.enter_context(mounts.private_mounts())
            self._stack.callback(self.cut_power)
            self._stack = self._stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._stack.close()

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
            f'--direct-io={"on" if self._queued else "off"}',
            self.path,
        ).stdout.strip()
        try:
            # With no type, mount would read files in its search for one.
            process.run('mount', '-text4', '-o', options, device, self.root)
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
        for server in self.servers:
            server.kill()
        if self.device:
            process.run('umount', '--lazy', self.root)
            self.device = None

    def _start(self, *command: process.Argument) -> process.Process:
        server = process.Process(
            ['setpriv', '--pdeathsig=KILL', *command],
            self._home / 'log',
            cwd=self._home,  # A socket's path must be short.
        )
        self.servers.append(self._stack.enter_context(server))
        return server

    def _log_in(self, url: str, *export: str) -> None:
        parts = urllib.parse.urlsplit(url)
        account, _, portal = parts.netloc.rpartition('@')
        _, target, lun = parts.path.split('/')
        volume = f'iscsi,transport=tcp,portal={portal},target={target}'
        volume += f',lun={lun},node-name=lun,discard=unmap'
        options = ['--pidfile=ready']
        if account:
            user, secret = account.split('%', 1)
            (self._home / 'chap').write_text(secret)
            options.append('--object=secret,id=chap,file=chap')
            volume += f',user={user},password-secret=chap'
        self._start(
            'qemu-storage-daemon', *options, f'--blockdev={volume}', *export
        ).wait_until((self._home / 'ready').exists, 'QEMU has logged in')

    def _show_as_file(self, url: str) -> None:
        export = '--export=id=lun,node-name=lun,writable=on'
        if self._queued:
            socket = '--nbd-server=addr.type=unix,addr.path=nbd'
            self._log_in(url, socket, f'{export},type=nbd,name=')
            self._start(
                'nbdfuse', '--connections=1', self.path, '--unix', 'nbd'
            ).wait_until(lambda: self.path.stat().st_size, 'there is a file')
        else:
            self._log_in(url, f'{export},type=fuse,mountpoint={self.path}')
        # Reading ahead in the volume would read files that nobody asked for.
        cache = f'/sys/class/bdi/0:{os.minor(self.path.stat().st_dev)}'
        pathlib.Path(cache, 'read_ahead_kb').write_text('0')
