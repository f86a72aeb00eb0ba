"""Three copies on three stores, beside one store, and the loss of a copy.

The initiator and the relays share a namespace. Each store has a link from
there, which a load's rate limits in both directions.
"""

from collections.abc import Iterator, Sequence
import contextlib
import dataclasses
import functools
import itertools
import pathlib
import tempfile

from benchmarks import measure
from benchmarks import paths
from benchmarks import targets
import harness

#: The baseline, and the two homes that the records of three copies can have.
ONE, STATE, WITNESSES = 'one', 'state', 'witnesses'

_LARGE = 16 << 30


class Testbed:
    """Three stores in memory, in a network that *stack* enters."""

    def __init__(self, stack: contextlib.ExitStack) -> None:
        self._stack = stack
        self.directory = self._scratch('/dev/shm')
        # In memory, a state file would make every record durable for free.
        self._disk = self._scratch('/var/tmp')
        stack.enter_context(harness.private_network())
        paths.use_reno()
        self.stores = stack.enter_context(harness.stores(self.directory))
        for store in self.stores:
            with store.namespace.entered():
                paths.use_reno()
        self._ports = itertools.count(3260)

    def _scratch(self, parent: str) -> pathlib.Path:
        directory = tempfile.TemporaryDirectory(prefix='bench-', dir=parent)
        return pathlib.Path(self._stack.enter_context(directory))

    def limit(self, rate: str | None) -> None:
        for store in self.stores:
            store.limit(rate)

    def volumes(self, path: str, size: int) -> list[harness.Target]:
        """Add blank volumes: one to each store that a *path* uses."""
        return [
            store.tgtd.add_target(
                f'{store.name}-{len(store.tgtd.targets)}', size
            )
            for store in self.stores[: 1 if path == ONE else None]
        ]

    def serve(
        self, path: str, volumes: Sequence[harness.Target]
    ) -> harness.Relay:
        port = next(self._ports)
        listen = f'127.0.0.1:{port}'
        if path == ONE:
            relay = harness.Relay(
                volumes[0].url, self.directory, listen=listen
            )
        else:
            records = (
                self._disk / f'{port}.state'
                if path == STATE
                else self.volumes(path, harness.store.WITNESS_SIZE)
            )
            relay = harness.replicating_relay(
                volumes, records, self.directory, listen
            )
        return self._stack.enter_context(relay)

    def path(self, relay: harness.Relay) -> measure.Path:
        servers = {s.name: s.tgtd.process.pid for s in self.stores}
        processes = {measure.MIDDLE: relay.process.pid, **servers}
        return measure.Path(relay.url, processes)


def _require_every_copy(relay: harness.Relay) -> None:
    """A relay that has let a copy go has no speed worth reporting."""
    if failures := relay.events('failed') + relay.events('witness-failed'):
        raise harness.CommandFailed(f'a store was dropped: {failures[0]}')


def _wait_until_healthy(relay: harness.Relay) -> None:
    def healthy() -> bool:
        services = relay.control('status')['services']
        return all(each['health'] == 'healthy' for each in services)

    harness.wait_for(healthy, 'every copy and witness to be in sync')


@contextlib.contextmanager
def _afresh(bed: Testbed, relay: harness.Relay) -> Iterator[measure.Path]:
    """Restart a relay, so that no write intent is left from the last run."""
    relay.stop()
    relay.start()
    _wait_until_healthy(relay)
    yield dataclasses.replace(bed.path(relay), options={'span': _LARGE})


@contextlib.contextmanager
def build() -> Iterator[measure.Bed]:
    """Each path has a relay for its volume, and one for its large volume."""
    with contextlib.ExitStack() as stack:
        bed = Testbed(stack)
        built, relays = {}, []
        for name in ONE, STATE, WITNESSES:
            volumes = bed.volumes(name, paths.SPAN)
            for volume in volumes:
                paths.fill(volume.path)
            small = bed.serve(name, volumes)
            large = bed.serve(name, bed.volumes(name, _LARGE))
            relays += [small, large]
            built[name] = dataclasses.replace(
                bed.path(small), large=functools.partial(_afresh, bed, large)
            )
        yield measure.Bed(built, paths.SPAN, bed.limit)
        for relay in relays:
            _require_every_copy(relay)


def _pause(relay: harness.Relay, store: harness.Store) -> float:
    """Kill a store under load, and bring its copy back afterwards."""
    with harness.Load(
        relay.url, verify=True, size='4k:64k', depth=32, flush=1, span='8m'
    ) as load:
        load.wait_for_writes()
        store.kill()
        load.wait_for_writes()
        report = load.finish()
    if harness.copy_states(relay).count('in-sync') != 2:
        raise harness.CommandFailed(f'{store.name} was not the one dropped')
    store.start()
    _wait_until_healthy(relay)
    return report.longest_pause


def pauses(rounds: int) -> dict[str, list[float]]:
    """The longest time with no completion, as each store in turn is killed."""
    found: dict[str, list[float]] = {}
    for _, name in itertools.product(range(rounds), (STATE, WITNESSES)):
        with contextlib.ExitStack() as stack:
            bed = Testbed(stack)
            relay = bed.serve(name, bed.volumes(name, 64 * harness.MIB))
            bed.limit(targets.STORE_RATE)
            found.setdefault(f'pause_seconds_{name}', []).extend(
                _pause(relay, store) for store in bed.stores
            )
    return found
