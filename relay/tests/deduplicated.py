"""A deduplicated volume, alone or above other services."""

import contextlib
import random
import struct

import dispersed
import rawiscsi

import harness

MIB = harness.MIB
BLOCK = 4096
#: The polynomial of the store's CRC-64, as it lies in a block.
_POLYNOMIAL = 0x1AD93D23594C935A9


class Volume(dispersed.Volume):
    """:ivar below: the services under dedup, each as --service takes it."""

    def __init__(self, directory, stack):
        super().__init__(directory, stack)
        self.below = []

    def spread(self, service, option, *options):
        """Put a service below that has every target for a leg."""
        legs = [f'{option}={t.url}#{n}' for n, t in self.members.items()]
        self.below.append(','.join([service, *options, *legs[1:]]))

    def arguments(self, *options):
        services = ','.join(['dedup', *self.options, *options]), *self.below
        return *self.above, *(f'--service={text}' for text in services)

    def status(self):
        services = self.relay.control('status')['services']
        return next(s for s in services if s['name'] == 'dedup')

    def wait_figures(self, mapped, stored):
        """Wait for a collection that counts so many blocks."""
        wanted = mapped * BLOCK, (mapped - stored) * BLOCK

        def counted():
            status = self.status()
            return (status['bytes_mapped'], status['bytes_saved']) == wanted

        self.until(counted, f'{mapped} blocks mapped and {stored} stored')

    def shares(self, offset, data, piece=MIB):
        """Write, and return how many of the blocks took no new place."""
        before = self.status()['shared_blocks']
        self.write(offset, data, piece)
        return self.status()['shared_blocks'] - before

    def discard(self, offset, length):
        with self.session() as session:
            discard(session, offset, length)


@contextlib.contextmanager
def volume(directory, names='a', size=64 * MIB, **options):
    """Give a volume that has not been formatted yet."""
    with harness.private_network(), contextlib.ExitStack() as stack:
        made = Volume(directory, stack)
        made.add(names, size, **options)
        yield made


def discard(session, offset, length):
    body = struct.pack('>HH4xQI4x', 22, 16, offset // 512, length // 512)
    cdb = rawiscsi.cdb_10(0x42, 0, len(body))
    assert not session.run(cdb, data=body).sense


def blocks_of(data):
    return [data[at : at + BLOCK] for at in range(0, len(data), BLOCK)]


def shuffled(data, seed=0):
    blocks = blocks_of(data)
    random.Random(seed).shuffle(blocks)
    return b''.join(blocks)


def colliding(block, number):
    """Another block with the same checksum, for each number from 0 on."""
    value = int.from_bytes(block, 'big') ^ _POLYNOMIAL << 67 * number
    return value.to_bytes(BLOCK, 'big')


class Tenant:
    """Writes and checks one range, with few contents, some of which collide.

    Tenants draw on the same contents, so their ranges share blocks. Where the
    relay is killed, none may collide: a replay could take one for its twin.
    """

    def __init__(self, number, blocks=256, kinds=150, collides=True):
        self.random = random.Random(number)
        self.offset = number * blocks * BLOCK
        self.image = bytearray(blocks * BLOCK)
        #: A write that got no answer: where it is, and its data.
        self.doubt = None
        self.writes = 0
        self.contents = blocks_of(dispersed.noise(kinds * BLOCK, 'shared'))
        if collides:
            self.contents += [colliding(b, 1) for b in self.contents[::10]]
        self.contents += [bytes(BLOCK)] * 5

    def _choose(self):
        """Return a start, new data, and whether that is by a discard."""
        draw = self.random
        count = draw.choice([1, 1, 2, 5, 16])
        start = draw.randrange(len(self.image) // BLOCK - count) * BLOCK
        if draw.random() < 0.1:
            return start, bytes(count * BLOCK), True
        data = b''.join(
            draw.choice(self.contents)
            if draw.random() < 0.6
            else draw.randbytes(BLOCK)
            for _ in range(count)
        )
        if draw.random() < 0.15:
            return start + 512, data[512:-1024], False
        return start, data, False

    def step(self, session):
        start, data, is_discard = self._choose()
        first = (self.offset + start) // 512
        old = self.image[start : start + len(data)]
        assert session.read(first, len(data) // 512) == old
        self.doubt = start, data
        if is_discard:
            discard(session, self.offset + start, len(data))
        else:
            session.write(first, data)
        self.image[start : start + len(data)] = data
        self.doubt = None
        self.writes += 1

    def check(self, session):
        """Each block that was in doubt may be old or new, but nothing else."""
        new = self.image.copy()
        if self.doubt:
            start, data = self.doubt
            new[start : start + len(data)] = data
        found = session.read(self.offset // 512, len(new) // 512)
        each = map(blocks_of, (found, self.image, new))
        for number, (block, *allowed) in enumerate(zip(*each, strict=True)):
            assert block in allowed, f'block {number} from {self.offset}'
        self.image, self.doubt = bytearray(found), None
