"""The guest of harness.guest under QEMU 10, with or without the tap.

It is always emulated, has no network, and runs one command after another::

    emulated.prepare()  # Outside any private network.
    ...
    with (
        emulated.Guest(tap=f'socket={path}') as guest,
        guest.disk(relay.url) as device,
    ):
        guest.run(f'mkfs.xfs {device}')
"""

from collections.abc import Iterator, Sequence
import contextlib
import functools
import json
import os
import pathlib
import secrets
import socket
import tempfile
from typing import Any, Self

from harness import cache
from harness import guest
from harness import process
from harness import wait

_TOOLS = pathlib.Path(__file__).parent.parent
_RELAY = _TOOLS.parent / 'relay'
_UNPACK = _TOOLS / 'guest' / 'unpack-qemu'
#: How many disks can be plugged in at once.
_SLOTS = 4

# A command ends with a NUL. Its output ends with the mark and its status.
_SHELL = """\
#!/bin/bash
exec </dev/ttyS1
stty raw -echo
echo {mark}0
while IFS= read -r -d '' command; do
    (set -eo pipefail; eval "$command") </dev/null
    echo {mark}$?
done
"""


def qemu() -> pathlib.Path:
    """QEMU 10. The first call fetches it from Debian's archive."""

    def unpack(directory: pathlib.Path) -> None:
        process.run(_UNPACK, directory, timeout=900)

    return cache.cached('qemu', [_UNPACK], unpack) / 'qemu-system-x86_64'


@functools.cache
def tap_build() -> pathlib.Path:
    """A directory with storm-tap.so and libstorm-iio.so, optimized."""
    products = 'storm-tap.so', 'libstorm-iio.so'

    def build(directory: pathlib.Path) -> None:
        with tempfile.TemporaryDirectory() as scratch:
            process.run(
                'meson', 'setup', '--buildtype=release', scratch, _RELAY
            )
            targets = [f'tap/{name}' for name in products]
            process.run('ninja', '-C', scratch, *targets, timeout=600)
            process.run('cp', *targets, directory, cwd=scratch)

    sources = [
        *_RELAY.glob('tap/**/*.*'),
        *_RELAY.glob('lib/tap/*'),
        _RELAY / 'include/storm/service.h',
    ]
    return cache.cached('tap', sources, build)


def prepare() -> None:
    """Fetch what a guest needs, which a private network cannot."""
    guest.image()
    qemu()


class Guest:
    """A running guest, whose disks QEMU reaches from the caller's namespace.

    :param files: for its working directory, /job.
    :param tap: the tap's options, such as ``socket=PATH,volume=/mnt``. The tap
        connects whenever something listens there, so relays may come and go.
    :param options: further options for QEMU.
    :param emulator: ``tcg``, perhaps with options of its own.
    """

    def __init__(
        self,
        files: guest.Files | None = None,
        tap: str | None = None,
        memory: str = '1G',
        options: Sequence[process.Argument] = (),
        kernel_arguments: str = '',
        emulator: str = 'tcg',
    ) -> None:
        self._mark = secrets.token_hex(8)
        self._free_slots = list(range(_SLOTS))
        with contextlib.ExitStack() as stack:
            self._scratch = scratch = pathlib.Path(
                stack.enter_context(tempfile.TemporaryDirectory('', 'guest-'))
            )
            job = {'run': _SHELL.format(mark=self._mark), **(files or {})}
            command: list[process.Argument] = [
                qemu(),
                *('-machine', 'q35', '-accel', emulator, '-cpu', 'Westmere'),
                *('-m', memory),
                *guest.boot_options(
                    scratch, job, f'initiator=no {kernel_arguments}'
                ),
                *('-serial', f'unix:{scratch}/shell'),
                *('-qmp', f'unix:{scratch}/monitor'),
                *options,
            ]
            for slot in self._free_slots:
                port = f'pcie-root-port,id=slot{slot},chassis={slot + 1}'
                command += '-device', port
            if tap is not None:
                command += '-plugin', f'{tap_build()}/storm-tap.so,{tap}'
            shell, monitor = (
                stack.enter_context(
                    socket.create_server(
                        str(scratch / name), family=socket.AF_UNIX
                    )
                )
                for name in ('shell', 'monitor')
            )
            #: QEMU, for its CPU time, its memory and what it printed.
            self.process = stack.enter_context(
                process.Process(
                    command,
                    scratch / 'log',
                    env=os.environ | {'TMPDIR': str(scratch)},
                )
            )
            self._shell = stack.enter_context(self._accept(shell))
            self._monitor = stack.enter_context(
                stack.enter_context(self._accept(monitor)).makefile('rw')
            )
            self._ask('qmp_capabilities')
            self._answer(600)
            self._stack = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._stack.close()

    def run(self, command: str, timeout: float = 600) -> str:
        """Run lines of bash as root, up to the first that fails.

        Return what they printed, which should be little: it takes a serial
        line.
        """
        self._shell.sendall(command.encode() + b'\0')
        printed, status = self._answer(timeout)
        if status != 0:
            raise process.CommandFailed(
                f'{command} ended with status {status} in the guest:\n'
                f'{printed}\n{self._logs()}'
            )
        return printed

    @contextlib.contextmanager
    def disk(self, source: str | pathlib.Path) -> Iterator[str]:
        """Plug in an iSCSI URL or a raw image, and give its device's name.

        Unmount it before the block ends.
        """
        slot = self._free_slots.pop()
        name = f'disk{slot}'
        # Unlike blockdev-add, this takes a URL, and goes with its device.
        add = f'drive_add 0 if=none,id={name},format=raw,discard=unmap'
        said = self._ask(
            'human-monitor-command', **{'command-line': f'{add},file={source}'}
        )
        if said.strip() != 'OK':
            raise process.CommandFailed(f'QEMU cannot open {source}: {said}')
        self._ask(
            'device_add',
            driver='virtio-blk-pci',
            id=name,
            drive=name,
            serial=name,
            bus=f'slot{slot}',
        )
        find = f'grep -lx {name} /sys/block/vd*/serial 2>/dev/null || true'
        found = wait.wait_for(lambda: self.run(find), 'the disk appears')
        yield f'/dev/{pathlib.Path(found).parent.name}'
        self._ask('device_del', id=name)
        wait.wait_for(
            lambda: (
                name not in [row['device'] for row in self._ask('query-block')]
            ),
            'the disk is gone',
        )
        self._free_slots.append(slot)

    def _accept(self, server: socket.socket) -> socket.socket:
        accepted = []

        def connected() -> bool:
            with contextlib.suppress(BlockingIOError):
                accepted.append(server.accept()[0])
            return bool(accepted)

        server.setblocking(False)
        self.process.wait_until(connected, 'QEMU connects')
        accepted[0].settimeout(wait.PATIENCE)
        return accepted[0]

    def _ask(self, command: str, **arguments: str) -> Any:
        request = {'execute': command, 'arguments': arguments}
        print(json.dumps(request), file=self._monitor, flush=True)
        for line in self._monitor:  # Events come in between.
            reply = json.loads(line)
            if 'return' in reply:
                return reply['return']
            if 'error' in reply:
                raise process.CommandFailed(f'{command}: {reply["error"]}')
        raise process.CommandFailed(f'QEMU has ended:\n{self._logs()}')

    def _answer(self, timeout: float) -> tuple[str, int]:
        self._shell.settimeout(timeout)
        mark, received = self._mark.encode(), bytearray()
        while not (received.endswith(b'\n') and mark in received[-32:]):
            try:
                more = self._shell.recv(1 << 16)
            except TimeoutError:
                more = b''
            if not more:
                raise process.CommandFailed(
                    f'the guest fell silent after {bytes(received)!r}\n'
                    f'{self._logs()}'
                )
            received += more
        printed, _, status = received.rpartition(mark)
        return printed.decode(errors='backslashreplace'), int(status)

    def _logs(self) -> str:
        console = self._scratch / 'console'
        return (
            f'{self.process.output}console:\n'
            f'{console.read_text(errors="backslashreplace")}'
        )
