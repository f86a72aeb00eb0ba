"""A throw-away Linux guest with open-iscsi and os-brick.

It runs under KVM where there is one, and else under software emulation. Its
connections leave from the caller's namespace, as if the caller made them.
"""

from collections.abc import Mapping
import io
import os
import pathlib
import tarfile
import tempfile

from harness import cache
from harness import process

#: The address at which the guest reaches the caller's 127.0.0.1.
HOST_LOOPBACK = '10.0.2.2'

#: What a guest finds in its working directory, by name: texts, or copies of
#: files and directories.
Files = Mapping[str, str | pathlib.Path]

_SOURCES = pathlib.Path(__file__).parent.parent / 'guest'
_KERNEL_ARGUMENTS = (
    'root=/dev/vda rw init=/init console=ttyS0 quiet panic=-1 net.ifnames=0 '
    # These only save time, or forgive a slow clock, under emulation.
    'mitigations=off cryptomgr.notests no_timer_check'
)


def _build(directory: pathlib.Path) -> None:
    process.run(_SOURCES / 'build', directory, timeout=1800)


def image() -> pathlib.Path:
    """The guest's files.

    The first call builds them from Debian's archive, which takes a minute or
    two, and so must be made outside any private network.
    """
    return cache.cached(
        'guest', [_SOURCES / 'build', _SOURCES / 'init'], _build
    )


def _accelerators() -> str:
    # Some virtual machines have a /dev/kvm that opens but cannot run a guest.
    flags = pathlib.Path('/proc/cpuinfo').read_text().split()
    return 'kvm:tcg' if {'vmx', 'svm'} & set(flags) else 'tcg'


def _pack(archive: pathlib.Path, files: Files) -> None:
    with tarfile.open(archive, 'w', dereference=True) as tar:
        for name, source in files.items():
            if isinstance(source, pathlib.Path):
                tar.add(source, name)
                continue
            content = source.encode()
            member = tarfile.TarInfo(name)
            member.size, member.mode = len(content), 0o755
            tar.addfile(member, io.BytesIO(content))


def boot_options(
    scratch: pathlib.Path, files: Files, kernel_arguments: str = ''
) -> list[process.Argument]:
    """QEMU's options to boot, and to start the one of *files* called run.

    They add the first serial port, which goes to ``console`` in *scratch*.
    """
    guest = image()
    _pack(scratch / 'job.tar', files)
    return [
        *('-nodefaults', '-no-reboot', '-display', 'none'),
        *('-kernel', guest / 'vmlinuz', '-initrd', guest / 'initrd'),
        *('-append', f'{_KERNEL_ARGUMENTS} {kernel_arguments}'),
        *('-drive', f'file={guest}/root.img,format=raw,if=virtio,snapshot=on'),
        *('-drive', f'file={scratch}/job.tar,format=raw,if=virtio'),
        *('-device', 'virtio-rng-pci'),
        *('-serial', f'file:{scratch}/console'),
    ]


def run_in_guest(
    script: str, files: Mapping[str, str] | None = None, timeout: float = 600
) -> str:
    """Boot, run *script* as root, and return its output.

    :param script: the text of a program, starting with ``#!``.
    :param files: further texts, by name, for its working directory.
    """
    with tempfile.TemporaryDirectory(prefix='guest-') as scratch:
        console, output, status = (
            pathlib.Path(scratch, name)
            for name in ('console', 'output', 'status')
        )
        job = {'run': script, **(files or {})}
        qemu = process.run(
            *('timeout', '--foreground', timeout, 'qemu-system-x86_64'),
            *('-machine', f'q35,accel={_accelerators()}', '-cpu', 'Westmere'),
            *('-m', '1G', '-nic', 'user,model=virtio-net-pci,ipv6=off'),
            *boot_options(pathlib.Path(scratch), job),
            *('-serial', f'file:{output}'),
            *('-serial', f'file:{status}'),
            env=os.environ | {'TMPDIR': scratch},
            timeout=2 * timeout,
            check=False,
        )
        if not status.exists():
            raise process.CommandFailed(f'QEMU did not start: {qemu.stderr}')
        printed = output.read_text(errors='backslashreplace')
        if status.read_text().strip() != '0':
            raise process.CommandFailed(
                f'the job in the guest failed:\n{printed}\n{qemu.stderr}'
                f'console:\n{console.read_text(errors="backslashreplace")}'
            )
        return printed
