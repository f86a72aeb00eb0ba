"""A replicated volume that is spread over stores, which can fail apart."""

import contextlib
import os

import rawiscsi
import replicated

import harness

SIZE = 16 * harness.MIB
#: The copy on each store. The first is the original.
NAMES = 'a', 'b', 'c'
UNPROVEN = 'replicate: cannot tell which copy is current: '
UNREACHABLE = 'replicate: no current copy can be reached: '


class Volume(replicated.Served):
    """Its attributes say what the next relay is given.

    :ivar copies: each copy's target by name, the original's first.
    :ivar witnesses: likewise. With none, the records are in *state*.
    :ivar options: further ones of replicate.
    :ivar above: arguments that add services above it.
    """

    def __init__(self, directory, stores, witnessed):
        super().__init__(relay=None)
        self.directory = directory
        self.stores = dict(zip(NAMES, stores, strict=False))
        self.copies = {n: store.volume for n, store in self.stores.items()}
        self.witnesses = {
            f'w{name}': store.witness
            for name, store in self.stores.items()
            if witnessed
        }
        self.state = directory / 'state'
        self.ledger = directory / 'ledger'
        self.options, self.above = [], ()

    @property
    def arguments(self):
        original, *replicas = self.copies
        words = [f'name={original}', *self.options]
        words += [f'replica={self.copies[n].url}#{n}' for n in replicas]
        words += [f'witness={t.url}#{n}' for n, t in self.witnesses.items()]
        words += [] if self.witnesses else [f'state={self.state}']
        return *self.above, '--service', ','.join(['replicate', *words])

    @property
    def backend(self):
        return next(iter(self.copies.values())).url

    def act(self, *action):
        return harness.run_relay(*action, *self.arguments, self.backend)

    def refusal(self, *action, status=1):
        """Run a relay that must fail, and return its last line."""
        arguments = *action, *self.arguments, self.backend
        result = harness.run_relay(*arguments, check=False)
        assert result.returncode == status, result.stderr
        return result.stderr.splitlines()[-1].removeprefix('storm-relay: ')

    @contextlib.contextmanager
    def served(self, **how):
        arguments = self.backend, self.directory, *self.arguments
        with harness.Relay(*arguments, **how) as self.relay:
            yield self.relay

    @contextlib.contextmanager
    def loaded(self, **options):
        """Run a load that checks every read, and all it wrote at the end."""
        usual = {'depth': 8, 'size': '4k:64k', 'flush': 2, 'rate': 2000}
        options = usual | options | {'ledger': self.ledger}
        with harness.Load(self.relay.url, reconnect=True, **options) as load:
            load.wait_for_writes(50)
            yield load
            assert load.finish().verified

    def assert_verified(self):
        status = self.verify()
        outcome = status['verify_state'], status['verify_reason']
        assert (*outcome, status['differences']) == ('done', '', 0)

    def read(self, offset, length):
        """Read it often enough to hear from each copy, which must agree."""
        with rawiscsi.Initiator(self.relay.url) as session:
            session.login()
            [data] = {
                session.read(offset // 512, length // 512) for _ in range(12)
            }
        return data

    def holds(self, name, offset, data):
        with self.copies[name].path.open('rb') as image:
            return os.pread(image.fileno(), len(data), offset) == data

    def assert_identical(self):
        first, *others = (t.path.read_bytes() for t in self.copies.values())
        assert [other == first for other in others] == [True] * len(others)

    def assert_whole(self, url):
        """See that a volume holds all that the loads were told was written."""
        options = {'ledger': self.ledger, 'size': '4k:64k', 'depth': 8}
        assert harness.run_load(url, 0, **options).verified


@contextlib.contextmanager
def volume(directory, count=3, witnessed=False, **options):
    """Give a volume that has not been formatted yet."""
    with (
        harness.private_network(),
        harness.stores(directory, count, SIZE, **options) as stores,
    ):
        yield Volume(directory, stores, witnessed)


def blank(target):
    size = target.path.stat().st_size
    os.truncate(target.path, 0)
    os.truncate(target.path, size)
