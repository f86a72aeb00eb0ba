"""The private tgtd that serves file volumes."""

from collections.abc import Iterable
import dataclasses
import itertools
import os
import re
import socket
import struct
import zlib

from storm.common import loops
from storm.common import programs
from storm.model import errors
from storm.standalone import processes
from storm.standalone.layout import Layout

NAME = 'tgtd'
PORT = 3260
LUN = 1

_DRAIN_TIMEOUT = 30

# By default tgt takes 8 KiB at a time, and asks for each piece of a write.
_PARAMETERS = {
    'MaxRecvDataSegmentLength': 262144,
    'MaxXmitDataSegmentLength': 262144,
    'FirstBurstLength': 262144,
    'MaxBurstLength': 1048576,
    'InitialR2T': 'No',
}

# struct tgtadm_req and struct tgtadm_rsp, from tgt's usr/tgtadm.h.
_REQUEST = struct.Struct('II64sIiQQ6I')
_RESPONSE = struct.Struct('II')
_MODE_ACCOUNT, _OP_NEW = 7, 0


@dataclasses.dataclass(frozen=True, kw_only=True)
class Target:
    iqn: str
    path: str
    #: Its SCSI identity: 32 hexadecimal digits.
    serial: str
    #: No two targets, past or present, have the same user.
    user: str
    secret: str = dataclasses.field(repr=False)
    #: The networks that may log in.
    clients: list[str]
    block_size: int


@dataclasses.dataclass(frozen=True)
class _Found:
    tid: int
    users: list[str]
    clients: list[str]

    def is_finished(self, target: Target) -> bool:
        return self.users == [target.user] and self.clients == target.clients


def _choose_tid(target: Target, taken: set[int]) -> int:
    """Give an export the same number in every tgtd, and not another's.

    One of the LUN's SCSI names is made of it, and a login that is under way
    knows its target by nothing else.
    """
    first = 1 + zlib.crc32(target.user.encode()) % (1 << 30)
    return next(tid for tid in itertools.count(first) if tid not in taken)


def _environment(layout: Layout) -> dict[str, str]:
    return {'TGT_IPC_SOCKET': str(layout.run / 'tgtd')}


def program(layout: Layout) -> processes.Program:
    # tgtd must have a portal, so it gets one that nobody can reach. The real
    # one opens after the targets are back: an initiator waits out a refused
    # connection, but may give up when told that its target does not exist.
    return processes.Program(
        name=NAME,
        argv=[NAME, '--foreground', '--iscsi', f'portal=127.0.0.1:{PORT}'],
        labels={'role': NAME},
        namespace=layout.storage_namespace,
        environment=_environment(layout),
    )


class Tgt:
    def __init__(self, layout: Layout, address: str) -> None:
        self._environment = _environment(layout)
        self._portal = f'{address}:{PORT}'

    def serve(self, targets: Iterable[Target]) -> dict[str, str]:
        """Serve these targets and no others, leaving sessions on them alone.

        :returns: for each IQN that cannot be served, the reason.
        """
        missing = {target.iqn: target for target in targets}
        tids: set[int] = set()
        users = set()
        for iqn, found in self._targets().items():
            if iqn in missing and found.is_finished(missing[iqn]):
                tids.add(found.tid)
                users.add(missing.pop(iqn).user)
            else:
                self._delete(found)
        for line in self._admin('account', 'show').splitlines()[1:]:
            if line.strip() not in users:
                self._admin('account', 'delete', user=line.strip())

        problems = {}
        for target in missing.values():
            if not os.path.exists(target.path):
                problems[target.iqn] = (
                    f'{os.path.realpath(target.path)} is missing'
                )
                continue
            tid = _choose_tid(target, tids)
            tids.add(tid)
            try:
                self._create(tid, target)
            except errors.Unavailable as error:
                problems[target.iqn] = str(error)

        if f' {self._portal},' not in self._admin('portal', 'show'):
            self._admin('portal', 'new', param=f'portal={self._portal}')
        return problems

    def _targets(self) -> dict[str, _Found]:
        listing = self._admin('target', 'show')
        return {
            iqn: _Found(int(tid), users.split(), clients.split())
            for tid, iqn, users, clients in re.findall(
                r'^Target (\d+): (\S+)$.*?^    Account information:$(.*?)'
                r'^    ACL information:$(.*?)(?=^Target |\Z)',
                listing,
                re.MULTILINE | re.DOTALL,
            )
        }

    def _create(self, tid: int, target: Target) -> None:
        self._admin('target', 'new', tid=tid, targetname=target.iqn)
        self._admin(
            'logicalunit',
            'new',
            tid=tid,
            lun=LUN,
            backing_store=target.path,
            blocksize=target.block_size,
        )
        # tgt's default identity is not unique among hosts.
        self._admin(
            'logicalunit',
            'update',
            tid=tid,
            lun=LUN,
            params=f'scsi_id={target.serial},scsi_sn={target.serial},'
            'thin_provisioning=1',
        )
        for name, value in _PARAMETERS.items():
            self._admin('target', 'update', tid=tid, name=name, value=value)
        self._add_account(target.user, target.secret)
        self._admin('account', 'bind', tid=tid, user=target.user)
        # Last, because nobody can log in before.
        for client in target.clients:
            self._admin('target', 'bind', tid=tid, initiator_address=client)

    def _delete(self, found: _Found) -> None:
        """Remove a target, once none of its commands can still land.

        tgtadm's --force does not do this: it fails under a busy session.
        """
        tid = found.tid
        for client in found.clients:
            self._admin('target', 'unbind', tid=tid, initiator_address=client)

        def deleted() -> bool:
            listing = self._admin('connection', 'show', tid=tid)
            try:
                for sid, cid in re.findall(
                    r'^Session: (\d+)\s+Connection: (\d+)',
                    listing,
                    re.MULTILINE,
                ):
                    self._admin(
                        'connection', 'delete', tid=tid, sid=sid, cid=cid
                    )
                self._admin('target', 'delete', tid=tid)
            except errors.Unavailable:  # Still busy, or a session just left.
                return False
            return True

        if not loops.wait_until(deleted, _DRAIN_TIMEOUT):
            raise errors.Unavailable(f'target {tid} of tgtd is still busy')

    def _admin(self, mode: str, operation: str, **options: object) -> str:
        return programs.run(
            'tgtadm',
            '--lld=iscsi',
            f'--mode={mode}',
            f'--op={operation}',
            *(f'--{k.replace("_", "-")}={v}' for k, v in options.items()),
            env=os.environ | self._environment,
        )

    def _add_account(self, user: str, secret: str) -> None:
        """Do as tgtadm would, which takes a secret only as an argument."""
        body = f'user={user},password={secret}\0'.encode()
        length = _REQUEST.size + len(body)
        header = _REQUEST.pack(
            _MODE_ACCOUNT, _OP_NEW, b'iscsi', length, -1, *[0] * 8
        )
        try:
            with socket.socket(socket.AF_UNIX) as channel:
                channel.settimeout(programs.TIMEOUT)
                channel.connect(f'{self._environment["TGT_IPC_SOCKET"]}.0')
                channel.sendall(header + body)
                with channel.makefile('rb') as stream:
                    status, _ = _RESPONSE.unpack(stream.read(_RESPONSE.size))
        except (OSError, struct.error) as error:
            raise errors.Unavailable(f'tgtd went away: {error}') from error
        if status:
            raise errors.Unavailable(f'tgtd refused an account ({status})')
