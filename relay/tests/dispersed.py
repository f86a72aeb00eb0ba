"""A dispersed volume whose members can be lost, blanked or corrupted."""

import contextlib
import dataclasses
import os
import pathlib
import random
import tempfile

import rawiscsi
import replicated

import harness

MIB = harness.MIB
NAMES = 'abcdef'
#: The label and both superblocks. The ring follows, and then the rows.
HEAD = 132 << 10
MEDIUM_ERROR = 0x03
OUT_OF_SPACE = 0x072707


class Volume(replicated.Served):
    """Its attributes say what the next relay is given.

    :ivar members: each one's target by name, the back end's first.
    :ivar options: further ones of disperse.
    :ivar above: arguments that come before it, such as other services.
    """

    def __init__(self, directory, stack):
        super().__init__(relay=None)
        self.directory, self._stack = directory, stack
        self.servers, self.members = {}, {}
        self.options, self.above = [], ()
        self.ledger = directory / 'ledger'

    def target(self, name, size=16 * MIB, **options):
        """Make a blank target on a tgtd of its own."""
        home = self.directory / name
        home.mkdir(exist_ok=True)
        portal = f'127.0.0.1:{3300 + len(self.servers)}'
        server = self._stack.enter_context(harness.Tgtd(home, portal))
        self.servers[name] = server
        return server.add_target(name, size, **options)

    def add(self, names, size=16 * MIB, **options):
        for name in names:
            self.members[name] = self.target(name, size, **options)

    def put_behind(self, name, service):
        """Reach a member through a relay with this service, and return it."""
        target = self.members[name]
        portal = f'127.0.0.1:{3400 + ord(name)}'
        relay = harness.Relay(
            target.url, self.directory, f'--service={service}', listen=portal
        )
        self.servers[name] = self._stack.enter_context(relay)
        self.members[name] = dataclasses.replace(target, portal=portal)
        return relay

    # ---- Running relays ----

    @property
    def backend(self):
        return next(iter(self.members.values())).url

    def arguments(self, *options):
        first, *others = self.members
        words = [f'name={first}', *self.options, *options]
        words += [f'member={self.members[n].url}#{n}' for n in others]
        return *self.above, '--service', ','.join(['disperse', *words])

    def act(self, *action, options=()):
        arguments = *action, *self.arguments(*options), self.backend
        return harness.run_relay(*arguments)

    def format(self, *options):
        self.act('--format', options=options)

    def refusal(self, *action, options=(), status=1):
        """Run a relay that must fail, and return its last line."""
        arguments = *action, *self.arguments(*options), self.backend
        result = harness.run_relay(*arguments, check=False)
        assert result.returncode == status, result.stderr
        return result.stderr.splitlines()[-1].removeprefix('storm-relay: ')

    @contextlib.contextmanager
    def served(self, *options, **how):
        """Its log and events are its own, in a new directory."""
        home = pathlib.Path(tempfile.mkdtemp('', 'relay-', self.directory))
        arguments = self.backend, home, *self.arguments(*options)
        with harness.Relay(*arguments, **how) as self.relay:
            yield self.relay

    # ---- Loads ----

    @contextlib.contextmanager
    def loaded(self, **options):
        """Run a load that checks every read, and all it wrote at the end."""
        usual = {'depth': 8, 'size': '4k:64k', 'flush': 2, 'rate': 500}
        options = usual | {'span': '8m', 'ledger': self.ledger} | options
        with harness.Load(self.relay.url, reconnect=True, **options) as load:
            load.wait_for_writes(30)
            yield load
            assert load.finish().verified

    def assert_whole(self):
        """See that it holds all that the loads were told was written."""
        options = {'size': '4k:64k', 'depth': 8, 'span': '8m'}
        url = self.relay.url
        assert harness.run_load(url, 0, ledger=self.ledger, **options).verified

    @contextlib.contextmanager
    def session(self):
        with rawiscsi.Initiator(self.relay.url) as session:
            yield session.login()

    def write(self, offset, data, piece=MIB):
        with self.session() as session:
            for at in range(0, len(data), piece):
                session.write((offset + at) // 512, data[at : at + piece])

    def read(self, offset, length):
        with self.session() as session:
            return b''.join(
                session.read(
                    (offset + at) // 512, min(length - at, MIB) // 512
                )
                for at in range(0, length, MIB)
            )

    # ---- Faults ----

    def lose(self, name):
        self.servers[name].kill()

    def blank(self, name):
        """Make it all zeroes, in one step, so that no read finds it short."""
        path = self.members[name].path
        harness.run('fallocate', '-p', '-l', path.stat().st_size, path)

    def corrupt(self, name, start=0, end=None):
        """Overwrite it with noise, by default all of it."""
        path = self.members[name].path
        noise = random.Random(name).randbytes(MIB)
        with path.open('r+b') as image:
            end = end or path.stat().st_size
            for at in range(start, end, MIB):
                os.pwrite(image.fileno(), noise[: end - at], at)

    def spoil(self, name):
        """Corrupt all but its label and superblocks, so that nothing shows."""
        self.corrupt(name, start=HEAD)

    def save(self):
        return {name: t.path.read_bytes() for name, t in self.members.items()}

    def restore(self, images):
        for name, image in images.items():
            with self.members[name].path.open('r+b') as file:
                file.write(image)

    def allocated(self):
        paths = (target.path for target in self.members.values())
        return sum(path.stat().st_blocks * 512 for path in paths)

    # ---- Status and commands ----

    def copy(self, name):
        [member] = (m for m in self.status()['members'] if m['name'] == name)
        return member

    def history(self, name):
        events = self.relay.events()
        return [e['type'] for e in events if e.get('member') == name]

    def command(self, action, argument):
        return self.relay.control(
            'service', service='disperse', action=action, argument=argument
        )

    def heal(self):
        """Do what an operator would, until a verify finds nothing wrong."""

        def is_healthy():
            status = self.status()
            for member in status['members']:
                if 'rebuild command' in member['reason']:
                    self.command('rebuild', member['name'])
            return status['health'] == 'healthy'

        for attempt in range(3):
            self.until(is_healthy, 'health')
            status = self.verify(f'heal-{attempt}-{self.relay.process.pid}')
            assert status['lost_blocks'] == 0
            if not status['damaged_blocks'] and is_healthy():
                return
        raise AssertionError(f'it stays damaged: {self.status()}')

    def assert_survives_loss_of(self, names):
        """Read it all back, with the relay stopped and these left out."""
        members = self.members
        self.members = {n: t for n, t in members.items() if n not in names}
        with self.served():
            self.assert_whole()
        self.members = members


@contextlib.contextmanager
def volume(directory, names=NAMES, **options):
    """Give a volume that has not been formatted yet."""
    with harness.private_network(), contextlib.ExitStack() as stack:
        made = Volume(directory, stack)
        made.add(names, **options)
        yield made


def noise(length, seed=0):
    return random.Random(seed).randbytes(length)


def read_result(session, offset, length=4096):
    cdb = rawiscsi.cdb_16(0x88, offset // 512, length // 512)
    return session.run(cdb, length)


def write_result(session, offset, data):
    cdb = rawiscsi.cdb_16(0x8A, offset // 512, len(data) // 512)
    return session.run(cdb, data=data)
