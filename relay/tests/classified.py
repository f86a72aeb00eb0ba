"""The classes that a relay gives, as the example plugin shows them."""

import collections
import fcntl
import os
import struct

import plugins
import rawiscsi

import harness

BLOCK = 4096
METADATA, UNIQUE = 5, 32
JOURNAL, MAP, BASE, COPY, PROVISIONAL = (1 << bit for bit in range(5))
_FIEMAP = 0xC020660B

Request = collections.namedtuple('Request', 'op offset length io_class hints')


class Log:
    """Put ``service`` in a stack, to see the requests that pass there."""

    def __init__(self, path):
        self._path = path
        self._skipped = 0
        self.service = f'--service={plugins.example("classes")},log={path}'

    def requests(self, *ops):
        """Those since the last forget()."""
        lines = self._path.read_text().split('\n')[self._skipped : -1]
        return [
            Request(op, *map(int, numbers))
            for op, *numbers in map(str.split, lines)
            if op in ops or not ops
        ]

    def forget(self):
        self._skipped += len(self.requests())

    def marks(self, blocks, *ops):
        """The class and hints that each of some blocks was given last."""
        latest = dict.fromkeys(blocks)
        for request in self.requests(*ops):
            for block in latest.keys() & blocks_of(request):
                latest[block] = request.io_class, request.hints
        return set(latest.values())


def blocks_of(request):
    end = request.offset + request.length
    return range(request.offset // BLOCK, -(-end // BLOCK))


def blocks_in(path, shift=0):
    """The blocks of the volume that a file or directory has, by Linux."""
    room = 256
    query = bytearray(struct.pack('QQIII4x', 0, 2**63, 0, 0, room))
    query += bytes(56 * room)
    descriptor = os.open(path, os.O_RDONLY)
    try:
        fcntl.ioctl(descriptor, _FIEMAP, query)
    finally:
        os.close(descriptor)
    [count] = struct.unpack_from('I', query, 20)
    assert 0 < count < room
    blocks = []
    for at in range(32, 32 + 56 * count, 56):
        start, length = struct.unpack_from('8xQQ', query, at)
        blocks += blocks_of(Request('', start + shift, length, 0, 0))
    return blocks


def status(relay):
    return relay.control('status')['insight']


def settled(relay):
    """Insight's status, once it has told all that it knows."""

    def is_done():
        now = status(relay)
        return now.get('settled', 1) and not now['late_pending']

    harness.wait_for(is_done, 'insight has settled')
    return status(relay)


def reset(relay):
    assert relay.control('service', service='insight', action='reset')['ok']


def by_class(report, field):
    return {r['class']: r[field] for r in report['classes'] if r[field]}


def deaths(report):
    """The bytes that died of each cause, whatever their age."""
    sums = collections.Counter()
    for row in report['lifetimes']:
        for cause in 'overwritten', 'truncated', 'deleted':
            sums[cause] += row[cause]
    return +sums


def in_group(cdb, group):
    """A command with a GROUP NUMBER."""
    at = 6 if len(cdb) == 10 else len(cdb) - 2
    return cdb[:at] + bytes([group]) + cdb[at + 1 :]


def write(session, offset, data, group=0):
    cdb = rawiscsi.cdb_16(0x8A, offset // 512, len(data) // 512)
    assert not session.run(
        in_group(cdb, group), data=data, segment=65536
    ).sense
