"""The relay's end of the tap, with a peer that is written from the manual."""

import contextlib
import lzma
import pathlib
import random
import signal
import socket
import stat
import struct
import tempfile
import time
import types

import classified
from classified import BLOCK
from classified import COPY
from classified import METADATA
from classified import PROVISIONAL
import plugins
import pytest
import rawiscsi

import harness

MIB = harness.MIB
GREETING = b'StorMtap' + struct.pack('<II', 1, BLOCK)
WRITING, READ, WROTE, CUT, DELETED, COPYING, LOST, PARTIAL = range(1, 9)
NAMED, TO_COPY = 1, 2
TO_THE_END = 2**64 - 1
A, B, C, D = (bytes([letter]) * BLOCK for letter in b'abcd')


def checksum(chunk):
    """The CRC-64 that xz puts just before its index."""
    filters = [{'id': lzma.FILTER_LZMA2, 'preset': 0, 'dict_size': BLOCK}]
    packed = lzma.compress(chunk, filters=filters)
    index = -12 - 4 * (int.from_bytes(packed[-8:-4], 'little') + 1)
    return packed[index - 8 : index]


def message(kind, body=b''):
    body += bytes(-len(body) % 8)
    return struct.pack('<II', kind, 8 + len(body)) + body


def sums(kind, io_class, packed, path=b'', flags=0):
    head = struct.pack('<BBHH2x', io_class, flags, len(packed) // 8, len(path))
    return message(kind, head + packed + path)


def chunks(kind, io_class, *contents, **more):
    return sums(kind, io_class, b''.join(map(checksum, contents)), **more)


def span(kind, file, offset=0, length=TO_THE_END):
    return message(kind, struct.pack('<QQQ', file, offset, length))


class Rig:
    def __init__(self, stack, volume, directory, log):
        self._stack, self.volume, self.log = stack, volume, log
        # A socket's path must be short, which *directory* need not be.
        sockets = stack.enter_context(tempfile.TemporaryDirectory())
        self.path = pathlib.Path(sockets, 'tap')
        self.service = f'--service=insight,tap={self.path},class=9:/db'
        relay = harness.Relay(volume.url, directory, self.service, log.service)
        self.relay = stack.enter_context(relay)
        self.session = stack.enter_context(rawiscsi.Initiator(relay.url))
        self.session.login()

    def connect(self, greeting=GREETING):
        self.peer = self._stack.enter_context(socket.socket(socket.AF_UNIX))
        self.peer.settimeout(harness.wait.PATIENCE)
        self.peer.connect(str(self.path))
        self.send(greeting)

    def send(self, *messages):
        self.peer.sendall(b''.join(messages))

    def status(self):
        return classified.status(self.relay)

    def wait_until(self, field, value):
        harness.wait_for(lambda: self.status()[field] == value, field)
        return self.status()

    def tell(self, *messages):
        """Send, and return the status once they have been heard."""
        heard = self.status()['tap_messages']
        self.send(*messages)
        return self.wait_until('tap_messages', heard + len(messages))

    def write(self, offset, data):
        """Return the length and class of each piece."""
        self.log.forget()
        classified.write(self.session, offset, data)
        return [piece[2:4] for piece in self.log.requests('write')]


@pytest.fixture
def rig(volume, tmp_path, log):
    with contextlib.ExitStack() as stack:
        yield Rig(stack, volume, tmp_path, log)


def test_writes_get_the_class_of_their_checksums(rig):
    assert checksum(b'123456789')[::-1].hex() == '995dc9bbdf1939fa'
    assert rig.write(0, D) == [(BLOCK, 0)]  # There is no tap to trust yet.

    rig.connect()
    rig.send(chunks(WRITING, 2, A, B, C), chunks(WRITING, 4, C))
    assert rig.write(MIB, A + B + C + D + A) == [
        (2 * BLOCK, 2),
        (BLOCK, 4),
        (BLOCK, METADATA),
        (BLOCK, 2),
    ]
    rig.send(
        chunks(WRITING, 1, A, path=b'/db/index'),
        chunks(WRITING, 1, B, path=b'/db/index', flags=NAMED),
        chunks(WRITING, 32, bytes(3072) + C[:1024]),
    )
    assert rig.write(MIB - 1024, C[:1024] + A + B) == [
        (1024, 32),
        (BLOCK, 9),
        (BLOCK, 1),
    ]

    rig.log.forget()
    status = rig.tell(chunks(WRITING, 3, D))
    assert set(rig.log.requests()) == {
        ('classify', offset, BLOCK, 3, 0) for offset in (0, MIB + 3 * BLOCK)
    }
    assert (status['tap_matched'], status['tap_matched_late']) == (7, 2)
    assert classified.by_class(status, 'written_bytes') == {
        1: BLOCK,
        2: 3 * BLOCK,
        3: 2 * BLOCK,
        4: BLOCK,
        9: BLOCK,
        32: 1024,
    }


def test_a_tap_that_misses_things_is_not_taken_at_its_silence(rig):
    def unmatched_after(*messages):
        rig.connect()
        rig.tell(chunks(WRITING, 2, A), *messages)
        rig.write(0, A + B)
        matched, unmatched = rig.log.requests('write')
        assert matched[3:] == (2, 0)
        return unmatched[3:]

    assert unmatched_after(message(PARTIAL)) == (METADATA, PROVISIONAL)
    assert unmatched_after() == (METADATA, 0)
    lost = message(LOST, struct.pack('<Q', 1))
    assert unmatched_after(lost) == (METADATA, PROVISIONAL)


def test_what_was_sent_first_is_heard_first(rig):
    rig.connect()
    rig.wait_until('tap_connected', 1)
    rig.relay.process.signal(signal.SIGSTOP)
    # The relay finds the write ready before the socket, in one turn.
    rig.session.start_write(0, A)
    rig.send(chunks(WRITING, 2, A))
    rig.relay.process.signal(signal.SIGCONT)
    assert not rig.session.receive().sense
    assert rig.log.requests() == [('write', 0, BLOCK, 2, 0)]


def test_a_tap_that_speaks_again_is_heard_with_no_block_to_prompt_it(rig):
    rig.connect()
    for turn in range(10):  # Some fall in the relay's rest, and some after it.
        rig.tell(span(WROTE, 1, turn, 1))
        time.sleep(turn / 80)
    rig.send(span(DELETED, 1))
    rig.peer.close()
    assert (
        classified.deaths(rig.wait_until('tap_connected', 0))['deleted'] == 10
    )


def test_a_class_set_below_does_not_enter_the_count(volume, tmp_path):
    setter = types.SimpleNamespace(
        service=f'--service={plugins.example("classes")},set=9'
    )
    with volume.path.open('r+b') as image:
        image.write(A)
    with contextlib.ExitStack() as stack:
        rig = Rig(stack, volume, tmp_path, setter)
        rig.connect()
        assert rig.session.read(0, 8) == A
        status = rig.tell(chunks(READ, 4, A))
    assert classified.by_class(status, 'read_bytes') == {4: BLOCK}


def test_reads_are_classed_late(rig):
    with rig.volume.path.open('r+b') as image:
        image.write(A + B + C)
    rig.connect()
    assert rig.session.read(0, 24) == A + B + C
    status = rig.tell(chunks(READ, 4, A, B, flags=TO_COPY))
    assert rig.log.requests() == [
        ('read', 0, 3 * BLOCK, METADATA, PROVISIONAL),
        ('classify', 0, 2 * BLOCK, 4, COPY),
    ]
    assert classified.by_class(status, 'read_bytes') == {
        4: 2 * BLOCK,
        METADATA: BLOCK,
    }

    def read_is_to_copy():
        rig.session.read(8, 8)
        return rig.log.requests('read')[-1].hints & COPY

    rig.session.read(0, 8)
    assert rig.log.requests()[-1] == ('classify', 0, BLOCK, 4, 0)
    harness.wait_for(
        lambda: rig.send(message(COPYING)) or read_is_to_copy(), 'the hint'
    )


def test_lifetimes_are_of_the_bytes_of_files(rig):
    rig.connect()
    status = rig.tell(
        span(WROTE, 1, 0, 1000),
        span(WROTE, 1, 1000, 24),
        span(WROTE, 2, 0, 5000),
        span(WROTE, 1, 990, 20),
        span(CUT, 2, 4000),
        span(DELETED, 1),
        span(DELETED, 3),
        message(LOST, struct.pack('<Q', 6)),
        message(99, b'of a later version'),
    )
    assert classified.deaths(status) == {
        'overwritten': 20,
        'truncated': 1000,
        'deleted': 1024,
    }
    assert (status['live_bytes'], status['tap_lost']) == (4000, 6)


def test_a_peer_that_breaks_a_rule_is_dropped(rig):
    faults = [
        (b'GET / HTTP/1.1\r\n', 'not a tap'),
        (GREETING[:8] + struct.pack('<II', 2, BLOCK), 'another version'),
        *(
            (GREETING + bad, reason)
            for bad, reason in [
                (struct.pack('<II', WROTE, 0), 'impossible length'),
                (struct.pack('<II', WROTE, 33), 'impossible length'),
                (struct.pack('<II', WROTE, 8200), 'impossible length'),
                *((message(k), 'too short') for k in (READ, CUT, LOST)),
                (message(READ, struct.pack('<2xH', 1)), 'too short'),
                (chunks(WRITING, 33, A), 'class is too high'),
                (sums(READ, 0, bytes(8 * 257)), 'too many checksums'),
                (sums(READ, 0, b'', path=bytes(4096)), 'too long a path'),
                (span(WROTE, 0), 'no file'),
                (span(WROTE, 1, 2**62, 2**62), 'too far'),
            ]
        ),
    ]
    for data, reason in faults:
        rig.connect(data)
        with contextlib.suppress(ConnectionResetError):
            assert rig.peer.recv(1) == b''
        assert reason in rig.status()['tap_refusal']
    assert rig.status()['tap_refusals'] == len(faults)
    assert rig.write(0, A) == [(BLOCK, 0)]


def test_the_socket_is_one_relays(rig, tgtd, refusal):
    assert stat.S_IMODE(rig.path.stat().st_mode) == 0o600
    rig.connect()
    rig.tell(chunks(WRITING, 2, A))
    other = '--listen=127.0.0.1:3263', rig.service, tgtd.add_target('b').url
    assert 'Address already in use' in refusal(*other)
    harness.run_relay('--dry-run', *other)
    rig.tell(chunks(WRITING, 3, B))

    # A new tap takes the old one's place, even in the midst of a message.
    rig.send(chunks(WRITING, 4, C)[:12])
    old = rig.peer
    rig.connect()
    rig.tell(chunks(WRITING, 1, C))
    assert old.recv(1) == b''
    assert [piece[1] for piece in rig.write(0, A + B + C)] == [2, 3, 1]

    rig.relay.kill()
    rig.relay.start()
    rig.connect()
    rig.wait_until('tap_connected', 1)
    assert rig.relay.stop() == 0
    assert not rig.path.exists()


def test_no_tap_can_change_data(rig):
    chance = random.Random(1)
    model = bytearray(MIB)
    contents = [A, B, C, D, bytes(BLOCK)]
    numbers = 0, 1, 2, BLOCK, 2**40, 2**62 - 1, TO_THE_END
    rig.connect()
    for _ in range(300):
        kind, io_class = chance.choice((WRITING, READ)), chance.randrange(33)
        told = chance.choices(contents, k=2)
        path = chance.choice([b'/db', b'/', b'']) + chance.randbytes(9)
        lie = bytearray(chunks(kind, io_class, *told, path=path))
        lie += span(chance.randint(WROTE, LOST), *chance.choices(numbers, k=3))
        if chance.random() < 0.2:
            lie[chance.randrange(len(lie))] = chance.randrange(256)
        try:
            rig.send(lie)
        except ConnectionError:
            rig.connect()

        start = chance.randrange(64) * chance.choice((512, BLOCK))
        data = b''.join(chance.choices(contents, k=chance.randint(1, 6)))
        model[start : start + len(data)] = data
        classified.write(rig.session, start, data)
        first = chance.randrange(512)
        assert rig.session.read(first, 40) == model[first * 512 :][: 40 * 512]

    status = rig.status()
    assert status['tap_matched'] and status['tap_refusals']
    assert len(status['classes']) > 20
    assert min(classified.deaths(status).values()) > 0
    assert rig.volume.path.read_bytes()[:MIB] == model


@pytest.mark.thorough
def test_memory_is_bounded(monkeypatch, request):
    # The sanitizer would keep what is freed.
    monkeypatch.setenv('ASAN_OPTIONS', 'quarantine_size_mb=1')
    rig = request.getfixturevalue('rig')
    chance = random.Random(1)
    rig.connect()

    def flood(first):
        rig.tell(
            *(sums(WRITING, 1, chance.randbytes(2048)) for _ in range(2000)),
            *(span(WROTE, first + n, 0, 1) for n in range(100_000)),
        )
        return rig.relay.process.pss()

    full = flood(1)
    assert max(flood(n * MIB) for n in (1, 2, 3)) < full + 4 * MIB
    assert rig.status()['tap_untimed_bytes'] == 400_000 - 65536

    # The promise: a quarter of a million checksums wait for their blocks.
    rig.tell(
        chunks(WRITING, 2, A),
        *(sums(WRITING, 1, chance.randbytes(2048)) for _ in range(1023)),
    )
    assert rig.write(0, A) == [(BLOCK, 2)]
