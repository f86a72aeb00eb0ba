"""The ways from an initiator to tgt that the relay alone is compared on.

Three namespaces, initiator, middle and storage, are joined each to each by
veth pairs. Every path but the direct one crosses a process in the middle.
"""

from collections.abc import Callable, Iterator, Mapping
import contextlib
import os
import pathlib
import secrets
import tempfile

from benchmarks import measure
import harness

#: The bytes of each volume that the load uses.
SPAN = 256 * harness.MIB

#: tgt's iSCSI parameters. Cinder leaves them at their defaults.
TGT_SETTINGS: dict[str, dict[str, str | int]] = {
    'default': {},
    'tuned': {
        'InitialR2T': 'No',
        'FirstBurstLength': 262144,
        'MaxRecvDataSegmentLength': 262144,
        'MaxXmitDataSegmentLength': 262144,
    },
}

_STORAGE_FROM_INITIATOR = '192.0.2.2'
_MIDDLE_FROM_INITIATOR = '192.0.2.6'
_STORAGE_FROM_MIDDLE = '192.0.2.10'
HEADER_ROOM = 16 * harness.MIB


def use_reno() -> None:
    """Set this namespace's congestion control.

    The host's choice would be inherited, and BBR paces even a veth.
    """
    harness.run('sysctl', 'net.ipv4.tcp_congestion_control=reno')


def fill(volume: pathlib.Path) -> None:
    """Allocate every page now, so that no run pays for a first touch."""
    with volume.open('r+b') as image:
        for _ in range(volume.stat().st_size // harness.MIB):
            image.write(bytes(harness.MIB))


class Testbed:
    """The namespaces, one tgtd for all paths, and volumes in memory."""

    def __init__(
        self, stack: contextlib.ExitStack, settings: Mapping[str, str | int]
    ) -> None:
        self.stack = stack
        self._settings = settings
        self.directory = pathlib.Path(
            stack.enter_context(
                tempfile.TemporaryDirectory(prefix='bench-', dir='/dev/shm')
            )
        )
        self.key = self.directory / 'key'
        self.key.write_text(secrets.token_hex(32))

        self.initiator, self.middle, storage = (
            self._namespace() for _ in range(3)
        )
        self.initiator.connect(
            storage, 'direct', '192.0.2.1/30', f'{_STORAGE_FROM_INITIATOR}/30'
        )
        self.initiator.connect(
            self.middle,
            'front',
            '192.0.2.5/30',
            f'{_MIDDLE_FROM_INITIATOR}/30',
        )
        self.middle.connect(
            storage, 'back', '192.0.2.9/30', f'{_STORAGE_FROM_MIDDLE}/30'
        )
        self.storage, self.front = storage, _MIDDLE_FROM_INITIATOR
        with storage.entered():
            self.tgtd = stack.enter_context(
                harness.Tgtd(self.directory, '0.0.0.0:3260')
            )

    def _namespace(self) -> harness.Namespace:
        namespace = self.stack.enter_context(harness.Namespace.create())
        with namespace.entered():
            use_reno()
        return namespace

    def add_volume(self, name: str) -> harness.Target:
        volume = self.tgtd.add_target(
            name, SPAN + HEADER_ROOM, parameters=self._settings
        )
        fill(volume.path)
        return volume

    def serve(
        self, port: int, *command: str | os.PathLike[str]
    ) -> harness.Process:
        server = harness.Process(command, self.directory / f'{port}.log')
        self.stack.enter_context(server).wait_listening(port)
        return server

    def backend(self, volume: harness.Target) -> str:
        """The URL at which the middle reaches a volume."""
        return _url(_STORAGE_FROM_MIDDLE, 3260, volume)

    def relay(
        self, volume: harness.Target, port: int, *arguments: str
    ) -> harness.Relay:
        """Start a relay in the middle. The caller is to end it."""
        with self.middle.entered():
            return harness.Relay(
                self.backend(volume),
                self.directory,
                *arguments,
                listen=f'{_MIDDLE_FROM_INITIATOR}:{port}',
            )

    def path(
        self, url: str, middle: harness.Process | None = None
    ) -> measure.Path:
        processes = {measure.MIDDLE: middle.pid} if middle else {}
        return measure.Path(url, processes | {'tgtd': self.tgtd.process.pid})


def _url(host: str, port: int, volume: harness.Target) -> str:
    return f'iscsi://{host}:{port}/{volume.iqn}/1'


def _direct(bed: Testbed) -> measure.Path:
    return bed.path(
        _url(_STORAGE_FROM_INITIATOR, 3260, bed.add_volume('direct'))
    )


def _haproxy(bed: Testbed) -> measure.Path:
    port = 3261
    config = bed.directory / 'haproxy.cfg'
    # One thread has no locks to take, and a buffer holds the largest command.
    config.write_text(f"""\
global
    nbthread 1
    maxconn 16
    tune.bufsize 524288
listen iscsi
    mode tcp
    bind {_MIDDLE_FROM_INITIATOR}:{port}
    server tgt {_STORAGE_FROM_MIDDLE}:3260
    timeout connect 1m
    timeout client 1h
    timeout server 1h
""")
    return bed.path(
        _url(_MIDDLE_FROM_INITIATOR, port, bed.add_volume('haproxy')),
        bed.serve(port, 'haproxy', '-db', '-f', config),
    )


def _qemu(bed: Testbed) -> measure.Path:
    port = 10809
    volume = bed.add_volume('qemu')
    # The relay's cipher and sector size, in LUKS1: QEMU does not read LUKS2.
    harness.run(
        *('cryptsetup', 'luksFormat', '--batch-mode', '--type=luks1'),
        *('--cipher=aes-xts-plain64', '--key-size=512'),
        *('--pbkdf-force-iterations=1000', volume.path, bed.key),
    )
    daemon = bed.serve(
        port,
        'qemu-storage-daemon',
        f'--object=secret,id=key,file={bed.key}',
        '--blockdev=iscsi,node-name=lun,transport=tcp,cache.direct=on,'
        f'portal={_STORAGE_FROM_MIDDLE},target={volume.iqn},lun=1',
        '--blockdev=luks,node-name=clear,file=lun,key-secret=key',
        '--nbd-server=addr.type=inet,'
        f'addr.host={_MIDDLE_FROM_INITIATOR},addr.port={port}',
        '--export=nbd,id=clear,node-name=clear,writable=on',
    )
    return bed.path(f'nbd://{_MIDDLE_FROM_INITIATOR}:{port}/clear', daemon)


def _encrypt(bed: Testbed, backend: str, port: int) -> harness.Relay:
    service = f'--service=encrypt,key-file={bed.key}'
    harness.run_relay('--format', service, backend)
    listen = f'{_MIDDLE_FROM_INITIATOR}:{port}'
    relay = harness.Relay(backend, bed.directory, service, listen=listen)
    return bed.stack.enter_context(relay)


def _relay(bed: Testbed) -> measure.Path:
    backend = _url(_STORAGE_FROM_MIDDLE, 3260, bed.add_volume('relay'))
    relay = _encrypt(bed, backend, 3262)
    return bed.path(relay.url, relay.process)


def _guard(bed: Testbed) -> measure.Path:
    """The relay with a guard behind it. CPU and memory are the guard's."""
    volume, port = bed.add_volume('guard'), 3263
    guard = bed.stack.enter_context(harness.Guard(bed.directory))
    guard.open(
        {
            'address': '127.0.0.1',
            'port': port,
            'client': '127.0.0.1',
            'box': 'bench',
            'target_address': _STORAGE_FROM_MIDDLE,
            'target_port': 3260,
            'target_iqn': volume.iqn,
            'lun': 1,
        }
    )
    relay = _encrypt(bed, _url('127.0.0.1', port, volume), 3264)
    return bed.path(relay.url, guard.process)


#: Each is called in the middle namespace.
BUILDERS: dict[str, Callable[[Testbed], measure.Path]] = {
    'direct': _direct,
    'haproxy': _haproxy,
    'qemu': _qemu,
    'relay': _relay,
    'guard': _guard,
}
#: Those that the relay's targets are set against, and the relay.
DEFAULT = ['direct', 'haproxy', 'qemu', 'relay']


@contextlib.contextmanager
def build(names: list[str], tgt: str) -> Iterator[measure.Bed]:
    """Set the paths up, and run the block in the initiator's namespace."""
    with contextlib.ExitStack() as stack:
        bed = Testbed(stack, TGT_SETTINGS[tgt])
        with bed.middle.entered():
            paths = {name: BUILDERS[name](bed) for name in names}
        with bed.initiator.entered():
            yield measure.Bed(paths, SPAN)
