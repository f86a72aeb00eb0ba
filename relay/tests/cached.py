"""A volume behind a cache, which may have a log and services below it."""

import contextlib
import os

import deduplicated
import dispersed
import rawiscsi

import harness

MIB = harness.MIB
PAGE = 4096
#: Where a log's first record starts, after the two copies of its header.
RING = 2 * PAGE
THIN = {'thin_provisioning': 1}


class Volume(deduplicated.Volume):
    """Its ``options`` are the cache's, and ``below`` comes after the cache.

    :ivar log: the target of the log, once write_back() has been called.
    """

    def __init__(self, directory, stack):
        super().__init__(directory, stack)
        self.file = directory / 'cache'
        self.size = '4M'
        self.log = None

    @property
    def image(self):
        return next(iter(self.members.values())).path

    def arguments(self, *options):
        words = [f'file={self.file}', f'size={self.size}', *self.options]
        if self.log:
            words += ['write=back', f'log={self.log.url}']
        services = ','.join(['cache', *words, *options]), *self.below
        return *self.above, *(f'--service={text}' for text in services)

    def write_back(self, size=4 * MIB, **options):
        """Make a log, and format it with the other services."""
        self.log = self.target('log', size, **options)
        self.format()

    def status(self):
        services = self.relay.control('status')['services']
        return next(s for s in services if s['name'] == 'cache')

    def command(self, action, argument=''):
        return self.relay.control(
            'service', service='cache', action=action, argument=argument
        )

    def do(self, action, argument=''):
        reply = self.command(action, argument)
        assert reply['ok'], reply
        return reply

    def counts(self, offset, length):
        """Read, and return the data with the hits and misses that it took."""
        self.do('reset')
        data = self.read(offset, length)
        status = self.status()
        return data, status['hits'], status['misses']

    def on_disk(self, offset, length):
        with self.image.open('rb') as image:
            return os.pread(image.fileno(), length, offset)

    def wait_for_file(self, data):
        """Wait until the last page of *data* has left the relay's memory."""
        self.until(lambda: data[-PAGE:] in self.file.read_bytes(), 'the file')

    def leave_undrained(self, *writes):
        """Kill a relay whose log has a record for each offset and data."""
        with self.served() as relay:
            self.do('pause', '600')
            for offset, data in writes:
                self.write(offset, data)
            relay.kill()


@contextlib.contextmanager
def volume(directory, names='a', size=16 * MIB, **options):
    with harness.private_network(), contextlib.ExitStack() as stack:
        made = Volume(directory, stack)
        made.add(names, size, lun_parameters=THIN, **options)
        yield made


def pages(count, seed=0):
    return dispersed.noise(count * PAGE, seed)


def poke(path, offset, data):
    with path.open('r+b') as file:
        os.pwrite(file.fileno(), data, offset)


def read_as(session, io_class, offset, length):
    """Read, with the class in the command's GROUP NUMBER."""
    cdb = bytearray(rawiscsi.cdb_16(0x88, offset // 512, length // 512))
    cdb[14] = io_class
    result = session.run(bytes(cdb), length)
    assert not result.sense
    return result.data


def forget_head(log):
    """Make both headers of a log say nothing of records past its tail."""
    for offset in 0, PAGE:
        header = bytearray(log.read_bytes()[offset : offset + PAGE])
        header[48:56] = header[40:48]
        header[8:16] = _seal(header[16:]).to_bytes(8, 'little')
        poke(log, offset, header)


def _seal(data):
    ones = crc = (1 << 64) - 1
    for byte in data:
        crc ^= byte << 56
        for _ in range(8):
            crc = (crc << 1 ^ 0x42F0E1EBA9EA3693 * (crc >> 63)) & ones
    return crc ^ ones
