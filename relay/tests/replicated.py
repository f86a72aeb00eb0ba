"""A replicated volume on one tgtd, for tests that fail no store."""

import contextlib
import os

import rawiscsi

import harness

MIB = harness.MIB


class Replicated:
    """Copies named a, b, c and so on, of which a is the back end."""

    def __init__(self, tgtd, directory, size=8 * MIB, **target_options):
        self.tgtd, self.directory, self.size = tgtd, directory, size
        self.state = directory / 'state'
        self.targets = {}
        self._target_options = target_options

    def __getitem__(self, name):
        """The target of this name, which is made when it is first wanted."""
        if name not in self.targets:
            self.add(name, self.size, **self._target_options)
        return self.targets[name]

    def add(self, name, size, **options):
        self.targets[name] = self.tgtd.add_target(name, size, **options)

    def service(self, names, *options):
        words = [f'replica={self[name].url}#{name}' for name in names[1:]]
        if not any(option.startswith('witness=') for option in options):
            words.append(f'state={self.state}')
        words += [f'name={names[0]}', *options]
        return '--service=replicate,' + ','.join(words)

    def arguments(self, names, *options):
        return self.service(names, *options), self[names[0]].url

    def format(self, names, *options):
        harness.run_relay('--format', *self.arguments(names, *options))

    def choose(self, name, names, *options):
        harness.run_relay('--choose', name, *self.arguments(names, *options))

    @contextlib.contextmanager
    def serving(self, names, *options):
        service, url = self.arguments(names, *options)
        with harness.Relay(url, self.directory, service) as relay:
            yield Served(relay)

    def put(self, name, offset, data):
        """Write to a copy behind the relay's back."""
        with self[name].path.open('r+b') as image:
            os.pwrite(image.fileno(), data, offset)

    def image(self, name):
        return self[name].path.read_bytes()

    def are_equal(self, names):
        return len({self.image(name) for name in names}) == 1


class Served:
    """What a host and an operator can do with a serving relay."""

    def __init__(self, relay):
        self.relay = relay

    def status(self):
        return self.relay.control('status')['services'][-1]

    def copy(self, name):
        [copy] = (c for c in self.status()['copies'] if c['name'] == name)
        return copy

    def until(self, condition, what):
        try:
            harness.wait_for(condition, what)
        except TimeoutError as error:
            raise TimeoutError(f'{error}: {self.status()}') from None

    def wait_state(self, name, state, reason=''):
        def reached():
            copy = self.copy(name)
            return copy['state'] == state and reason in copy['reason']

        self.until(reached, f'{name} to be {state}')
        return self.copy(name)

    def wait_healthy(self):
        self.until(lambda: self.status()['health'] == 'healthy', 'health')

    def wait_stalled(self):
        self.until(lambda: self.status()['health'] == 'stalled', 'a stall')

    def command(self, action, argument):
        return self.relay.control(
            'service', service='replicate', action=action, argument=argument
        )

    def verify(self, name='check'):
        """Return the status at the end."""
        assert self.command('verify', name)['ok']
        harness.wait_for(
            lambda: self.status()['verify_state'] != 'running', 'verify ends'
        )
        return self.status()

    def history(self, name):
        return [
            e['type'] for e in self.relay.events() if e.get('copy') == name
        ]

    def write(self, offset, data):
        with rawiscsi.Initiator(self.relay.url) as session:
            session.login().write(offset // 512, data)

    def read(self, offset, length):
        with rawiscsi.Initiator(self.relay.url) as session:
            return session.login().read(offset // 512, length // 512)
