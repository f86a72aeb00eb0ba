"""A mounted volume behind the monitor, and the events that it causes."""

import os

import harness


def name(event, field='path'):
    """One of an event's names, as Python spells it."""
    if f'{field}_hex' in event:
        return os.fsdecode(bytes.fromhex(event[f'{field}_hex']))
    return event.get(field)


def summary(event):
    names = name(event, 'old_path'), name(event)
    return ' '.join(filter(None, (event['type'], event.get('access'), *names)))


def summaries(events):
    return {summary(event) for event in events}


class Monitored:
    """``self / 'etc'`` is the place where /etc is mounted."""

    def __init__(self, relay, disk):
        self.relay = relay
        self.disk = disk
        self._seen = 0

    def __truediv__(self, path):
        return self.disk.root / path

    def status(self):
        services = self.relay.control('status')['services']
        return next(s for s in services if s['name'] == 'monitor')

    def command(self, action):
        return self.relay.control('service', service='monitor', action=action)

    def overwrite(self, path, offset=0):
        with open(self / path, 'r+b', buffering=0) as file:
            os.pwrite(file.fileno(), b'x' * 4096, offset)
            os.fdatasync(file.fileno())

    def read(self, path):
        self.disk.forget(self / path)
        (self / path).read_bytes()

    def commit(self):
        """Unlike a sync, this leaves the metadata in the journal alone."""
        root = os.open(self.disk.root, os.O_RDONLY)
        os.fsync(root)
        os.close(root)

    def events(self, kind=None):
        events = self.relay.events(kind)
        return [event for event in events if event['service'] == 'monitor']

    def news(self):
        """Commit, and return the events since the last call.

        Those that wait to be merged may be left for a later one.
        """
        self.disk.sync()
        harness.wait_for(lambda: self.status()['settled'], 'the view')
        events = self.events()
        news, self._seen = events[self._seen :], len(events)
        return news

    def finish(self):
        """Stop the relay, and return all the events that there will be."""
        self.disk.unmount()
        assert self.relay.stop() == 0, self.relay.process.output
        return self.events()
