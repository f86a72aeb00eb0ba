"""Whole chains, as a standalone StorM builds them, on shaped links.

The initiator and the storage each have a link to the storage network, and
every path crosses both. A rate such as 1gbit shapes the storage's link, in
both directions, and 2x1gbit shapes the initiator's as well.
"""

from collections.abc import Iterator, Mapping, Sequence
import contextlib
import dataclasses
import os
import pathlib
import secrets
import sysconfig
import tempfile

from benchmarks import measure
from benchmarks import paths
import harness
from harness import cache
from harness import network
from storm import client
from storm.client.transport import Document
from storm.privileged import namespaces
from storm.standalone import boxes
from storm.standalone import status
from storm.standalone import urls
from storm.standalone.layout import Layout
from storm.standalone.settings import Settings

_SPAN = 64 * harness.MIB
_HOP_PORT = 3259
_HERE = pathlib.Path(__file__).parent
_RELAY = _HERE.parents[1] / 'relay'


def _compile(source: pathlib.Path, *options: str) -> pathlib.Path:
    def build(directory: pathlib.Path) -> None:
        compiler = 'cc', '-O2', '-Wall', '-Werror'
        product = directory / source.stem
        harness.run(*compiler, '-o', product, source, *options, '-lgcrypt')

    headers = (_RELAY / 'include').rglob('*.h')
    return cache.cached(source.stem, [source, *headers], build) / source.stem


class Standalone:
    """An instance in memory, whose host is a namespace that *stack* enters."""

    def __init__(self, stack: contextlib.ExitStack) -> None:
        self._stack = stack
        directory = tempfile.TemporaryDirectory(
            prefix='bench-', dir='/dev/shm'
        )
        self.directory = pathlib.Path(stack.enter_context(directory))
        self._layout = Layout(self.directory / 'state')
        stack.enter_context(harness.private_network())
        stack.callback(self._command, 'down')
        self._command('up')
        paths.use_reno()
        settings = Settings.load(self._layout)
        self.api = client.Client.from_token(settings.api_url, settings.token)

    def _command(self, *arguments: str) -> str:
        return harness.run(
            os.path.join(sysconfig.get_path('scripts'), 'storm-standalone'),
            *(*arguments, f'--state={self._layout.state}'),
            timeout=300,
        ).stdout.strip()

    def _create_volume(self, name: str) -> None:
        size = _SPAN + paths.HEADER_ROOM
        self._command('volume', 'create', name, f'--size={size}')
        paths.fill(self._layout.volumes / f'{name}.img')
        # Every namespace that this volume's connections will use exists now.
        for namespace in namespaces.names(f'{self._layout.name}-'):
            with namespaces.inside(namespace):
                paths.use_reno()

    def _pids(self, chain_id: str | None = None) -> dict[str, int]:
        """Find a chain's processes and those that all share, by role."""
        return {
            process['role']: process['pid']
            for process in status.describe(self._layout)['processes']
            if process.get('chain') in (None, chain_id)
        }

    def direct(self) -> measure.Path:
        self._create_volume('direct')
        url = self._command('attach', 'direct')
        return measure.Path(url, {'tgtd': self._pids()['tgtd']})

    def chain(
        self, name: str, services: Sequence[Document], mode: str = 'active'
    ) -> measure.Path:
        """Make a chain with one volume, of the same name."""
        chains, bindings = self.api.chains, self.api.bindings
        chain = chains.wait(chains.create(name, services, mode=mode)['id'])
        self._create_volume(name)
        bindings.wait(bindings.create(chain['id'], name)['id'])
        url = self._command('attach', name)

        pids = self._pids(chain['id'])
        processes = (
            {} if mode == 'forward' else {measure.MIDDLE: pids['relay']}
        )
        for role in 'ovs-vswitchd', 'guard', 'tgtd':
            processes[role] = pids[role]
        return measure.Path(url, processes)

    def hop(self) -> measure.Path:
        """Make a chain in whose box tcp-hop stands in for the relay.

        The session then ends at the storage, so the initiator logs in with
        the relay's name and account.
        """
        path = self.chain('hop', [])
        chain = self.api.chains.find('hop')
        (binding,) = self.api.bindings.list(chain_id=chain['id'])
        box, orders = next(
            (box, orders)
            for box in boxes.present(self._layout)
            for orders in box.orders()
            if orders.binding_id == binding['id']
        )
        leg, entrance = urls.Url.parse(orders.url), urls.Url.parse(path.url)
        relay_port = orders.listen.rpartition(':')[2]

        with namespaces.inside(box.namespace):
            hop = harness.Process(
                [_compile(_HERE / 'hop.c'), _HOP_PORT, leg.host, leg.port],
                self.directory / 'hop.log',
            )
            self._stack.enter_context(hop).wait_listening(_HOP_PORT)
            harness.run(
                'nft',
                'add table ip bench; add chain ip bench divert {'
                'type nat hook prerouting priority dstnat; '
                f'tcp dport {relay_port} redirect to :{_HOP_PORT}; }}',
            )
        url = dataclasses.replace(
            leg,
            host=entrance.host,
            port=entrance.port,
            secret=orders.backend_secret,
        )
        return measure.Path(
            url.with_secret(),
            {**path.processes, measure.MIDDLE: hop.pid},
            {'initiator_name': orders.initiator_name},
        )

    def bed(self, built: Mapping[str, measure.Path]) -> measure.Bed:
        ports = harness.run(
            *('ovs-vsctl', f'--db=unix:{self._layout.ovs}/db.sock'),
            *('list-ports', 'br-storm'),
        ).stdout.split()
        counters = pathlib.Path(
            f'/proc/{self._pids()["ovs-vswitchd"]}/net/dev'
        )

        def switched() -> int:
            rows = (
                r.split(':') for r in counters.read_text().splitlines()[2:]
            )
            # The first figure is the bytes that the port has received.
            return sum(
                int(figures.split()[0])
                for port, figures in rows
                if port.strip() in ports
            )

        return measure.Bed(built, _SPAN, self._shape, switched)

    def _shape(self, links: str) -> None:
        both, _, rate = links.rpartition('x')
        for namespace, device, shaped in (
            (self._layout.storage_namespace, 'eth0', True),
            (self._layout.switch_namespace, 'storage', True),
            (self._layout.switch_namespace, 'host', both),
            (None, self._layout.name, both),
        ):
            with namespaces.inside(namespace):
                network.shape(device, rate if shaped else None)


@contextlib.contextmanager
def spliced() -> Iterator[measure.Bed]:
    """An encrypting chain, beside a bare hop in its place, and no chain."""
    with contextlib.ExitStack() as stack:
        storm = Standalone(stack)
        yield storm.bed(
            {
                'direct': storm.direct(),
                'tcp-hop': storm.hop(),
                'chain': storm.chain('chain', [{'name': 'encrypt'}]),
            }
        )


@contextlib.contextmanager
def modes() -> Iterator[measure.Bed]:
    """A chain of each mode. Those with a relay run the stream cipher."""
    plugin = _compile(
        _RELAY / 'examples' / 'stream-cipher.c',
        *('-shared', '-fPIC', f'-I{_RELAY / "include"}'),
    )
    with contextlib.ExitStack() as stack:
        storm = Standalone(stack)
        types = storm.api.service_types
        types.create('cipher', str(plugin))
        types.wait('cipher')
        key = storm.directory / 'key'
        key.write_text(secrets.token_hex(32))
        cipher = {'name': 'cipher', 'options': {'key-file': [str(key)]}}
        yield storm.bed(
            {
                'direct': storm.direct(),
                'forward': storm.chain('forward', [], 'forward'),
                'passive': storm.chain('passive', [cipher], 'passive'),
                'active': storm.chain('active', [cipher]),
            }
        )
