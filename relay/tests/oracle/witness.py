"""What the plugin of witness.c says about its view."""

import collections
import dataclasses
import json

import harness

ATTRIBUTES = 'mode', 'owner', 'group', 'flags', 'xattr', 'mtime'
USES = 'unknown', 'free', 'data', 'metadata', 'journal'

#: Offsets and lengths are in bytes.
Extent = collections.namedtuple(
    'Extent', 'offset volume_offset length unwritten'
)
Info = collections.namedtuple('Info', 'mode uid gid links flags size mtime')
Entry = collections.namedtuple('Entry', 'key info extents')
Place = collections.namedtuple('Place', 'key use extent')


@dataclasses.dataclass
class Event:
    type: str
    key: tuple
    path: bytes = b''
    old_path: bytes = b''
    target: bytes = b''
    attributes: frozenset = frozenset()
    offset: int = 0
    length: int = 0

    def __repr__(self):
        return ' '.join(str(value) for value in vars(self).values() if value)


def joined(extents):
    """The same extents, in order, with neighbours made one."""
    result = []
    for extent in sorted(extents):
        if result:
            offset, volume_offset, length, unwritten = last = result[-1]
            sequel = offset + length, volume_offset + length
            if (extent[:2], extent.unwritten) == (sequel, unwritten):
                result[-1] = last._replace(length=length + extent.length)
                continue
        result.append(extent)
    return result


def _event(line):
    kind, inode, generation, *rest = json.loads(line)
    event = Event(kind, (inode, generation))
    if kind in ('read', 'write', 'zero'):
        event.path = bytes.fromhex(rest[0])
        event.offset, event.length = rest[1:]
    elif kind == 'gap':
        event.path = bytes.fromhex(*rest)
    elif rest:
        event.path, event.old_path, event.target = map(bytes.fromhex, rest[:3])
        event.attributes = frozenset(
            name for bit, name in enumerate(ATTRIBUTES) if rest[3] >> bit & 1
        )
    return event


class Witness:
    def __init__(self, built, directory):
        self._log, self._dump = directory / 'log', directory / 'dump'
        self._seen = 0
        self.history = []
        self.arguments = '--service', f'{built}/witness.so,log={self._log}'

    def events(self, relay):
        """Wait for every view to settle, and return the new events."""

        def settled():
            services = relay.control('status')['services']
            return all(service.get('settled', 1) for service in services)

        harness.wait_for(settled, 'the view settles')
        with self._log.open('rb') as log:
            log.seek(self._seen)
            lines = log.read().rpartition(b'\n')[0].splitlines()
        self._seen += sum(len(line) + 1 for line in lines)
        events = [_event(line) for line in lines]
        self.history += events
        return events

    def dump(self, relay):
        """The entry for each path, and what each part of the volume holds."""
        reply = relay.control(
            'service',
            service='witness',
            action='dump',
            argument=str(self._dump),
        )
        assert reply['ok'], relay.process.output
        entries, places = {}, []
        for line in self._dump.read_text().splitlines():
            kind, inode, generation, what, first, *more = json.loads(line)
            key = inode, generation
            if kind == 'place':
                places.append(Place(key, USES[what], Extent(*first)))
                continue
            path = bytes.fromhex(what)
            assert path not in entries, f'the walk visits {path} twice'
            extents = joined(Extent(*extent) for extent in more)
            entries[path] = Entry(key, Info(*first), extents)
        return entries, places
