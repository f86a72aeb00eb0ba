"""A private tgtd that serves files."""

from collections.abc import Mapping, Sequence
import dataclasses
import os
import pathlib
import tempfile
from typing import Self

from harness import network
from harness import process
from harness import wait

MIB = 1 << 20


@dataclasses.dataclass(frozen=True)
class Target:
    """A target whose LUN 1 is the file at *path*."""

    tid: int
    iqn: str
    portal: str
    path: pathlib.Path
    block_size: int
    chap: tuple[str, str] | None
    own_chap: tuple[str, str] | None
    parameters: Mapping[str, str | int]
    lun_parameters: Mapping[str, str | int]

    @property
    def url(self) -> str:
        """For storm-relay: it names the CHAP user, but not the secret."""
        user = f'{self.chap[0]}@' if self.chap else ''
        return f'iscsi://{user}{self.portal}/{self.iqn}/1'

    @property
    def url_with_secret(self) -> str:
        """For libiscsi: storm-load, qemu-io and the like."""
        account = '%'.join(self.chap) + '@' if self.chap else ''
        return f'iscsi://{account}{self.portal}/{self.iqn}/1'


class Tgtd:
    """tgtd, started in the caller's namespace, with files in *directory*.

    :param launcher: a command that execs tgtd, such as ``env``.
    :param options: further ones of tgtd's.
    """

    def __init__(
        self,
        directory: pathlib.Path,
        portal: str = '127.0.0.1:3261',
        *,
        launcher: Sequence[str] = (),
        options: Sequence[str] = (),
    ) -> None:
        self._command = [*launcher, 'tgtd', '--foreground', *options]
        self.directory = directory
        self.portal = portal
        self.targets: list[Target] = []
        self._namespace = network.Namespace()
        # A socket's path must be short, which *directory* need not be.
        self._sockets = tempfile.TemporaryDirectory(prefix='tgtd-')
        self._environment = os.environ | {
            'TGT_IPC_SOCKET': f'{self._sockets.name}/control'
        }
        self.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.kill()
        self._sockets.cleanup()
        self._namespace.close()

    def start(self) -> None:
        """Start, or start again after kill(), with the same targets."""
        with self._namespace.entered():
            self.process = process.Process(
                [*self._command, '--iscsi', f'portal={self.portal}'],
                self.directory / 'tgtd.log',
                env=self._environment,
            )
        self.process.wait_until(self._answers, 'tgtd answers')
        # Until its targets are back, a login is told to try again later.
        self.admin('system', 'update', name='State', value='offline')
        for target in self.targets:
            self._export(target)
        self.admin('system', 'update', name='State', value='ready')

    def kill(self) -> None:
        self.process.kill()

    def restart(self) -> None:
        self.kill()
        self.start()

    def admin(self, mode: str, operation: str, **options: object) -> str:
        """Run tgtadm; ``backing_store=X`` becomes ``--backing-store=X``.

        An option that is True is given with no value.
        """
        return process.run(
            'tgtadm',
            '--lld=iscsi',
            f'--mode={mode}',
            f'--op={operation}',
            *(
                '--'
                + key.replace('_', '-')
                + ('' if value is True else f'={value}')
                for key, value in options.items()
            ),
            env=self._environment,
        ).stdout

    def add_target(
        self,
        name: str,
        size: int | None = 64 * MIB,
        *,
        block_size: int = 512,
        chap: tuple[str, str] | None = None,
        own_chap: tuple[str, str] | None = None,
        parameters: Mapping[str, str | int] | None = None,
        lun_parameters: Mapping[str, str | int] | None = None,
    ) -> Target:
        """Serve NAME.img, a sparse file unless it exists already.

        :param size: bytes, or None for the size that the file has.
        :param chap: the user and secret that initiators must give.
        :param own_chap: those that the target gives, in mutual CHAP.
        :param parameters: iSCSI keys, such as ``{'InitialR2T': 'No'}``.
        :param lun_parameters: such as ``{'thin_provisioning': 1}``.
        """
        path = self.directory / f'{name}.img'
        if size is not None:
            path.touch()
            os.truncate(path, size)
        target = Target(
            tid=len(self.targets) + 1,
            iqn=f'iqn.2016-06.org.openstack.storm:{name}',
            portal=self.portal,
            path=path,
            block_size=block_size,
            chap=chap,
            own_chap=own_chap,
            parameters=parameters or {},
            lun_parameters=lun_parameters or {},
        )
        self._export(target)
        self.targets.append(target)
        return target

    def delete(self, mode: str, **options: object) -> None:
        """Delete a target or a LUN, as soon as it has no command."""

        def is_deleted() -> bool:
            try:
                self.admin(mode, 'delete', **options)
            except process.CommandFailed as error:
                if 'still active' not in str(error):
                    raise
                return False
            return True

        wait.wait_for(is_deleted, f'the {mode} is idle')

    def grow(self, target: Target, size: int) -> None:
        """Enlarge an idle volume. Its sessions stay, and hear nothing."""
        lun = {'tid': target.tid, 'lun': 1}
        os.truncate(target.path, size)
        self.delete('logicalunit', **lun)
        self.admin('logicalunit', 'new', **lun, backing_store=target.path)

    def _answers(self) -> bool:
        try:
            self.admin('system', 'show')
        except process.CommandFailed:
            return False
        return True

    def _export(self, target: Target) -> None:
        tid = target.tid
        self.admin('target', 'new', tid=tid, targetname=target.iqn)
        self.admin(
            'logicalunit',
            'new',
            tid=tid,
            lun=1,
            backing_store=target.path,
            blocksize=target.block_size,
        )
        for key, value in target.lun_parameters.items():
            setting = f'{key}={value}'
            self.admin('logicalunit', 'update', tid=tid, lun=1, params=setting)
        for key, value in target.parameters.items():
            self.admin('target', 'update', tid=tid, name=key, value=value)
        if target.chap:
            self._bind_account(*target.chap, tid=tid)
        if target.own_chap:
            self._bind_account(*target.own_chap, tid=tid, outgoing=True)
        self.admin('target', 'bind', tid=tid, initiator_address='ALL')

    def _bind_account(self, user: str, secret: str, **how: object) -> None:
        if user not in self.admin('account', 'show').split():
            self.admin('account', 'new', user=user, password=secret)
        self.admin('account', 'bind', user=user, **how)
