"""The example services, in active mode."""

import contextlib
import hashlib
import random
import time

from cryptography.hazmat.primitives import ciphers
import plugins
import pytest
from rawiscsi import Initiator
from rawiscsi import cdb_10
from rawiscsi import cdb_16

import harness

FLUSH = cdb_10(0x35, 0, 0)


def service(name, options):
    return '--service', f'{plugins.example(name)},{options}'


@pytest.fixture
def through(volume, tmp_path):
    @contextlib.contextmanager
    def serve(name, options):
        arguments = service(name, options)
        with (
            harness.Relay(volume.url, tmp_path, *arguments) as relay,
            Initiator(relay.url) as session,
        ):
            yield relay, session.login()

    return serve


def fails(session, block):
    return session.run(cdb_16(0x88, block, 1), reads=512).sense != 0


def seconds_for(work):
    """Only ever compared with a lower bound, which a slow host keeps too."""
    start = time.monotonic()
    work()
    return time.monotonic() - start


def test_the_cipher_is_aes_ctr_by_position(through, volume, tmp_path):
    (tmp_path / 'key').write_bytes(b'\xef\xbb\xbfsesame\r\n')
    chance = random.Random(1)
    plain = bytearray(256 * 512)

    with through('stream-cipher', f'key-file={tmp_path}/key') as (_, session):
        assert session.run(cdb_16(0x93, 0, 256), data=bytes(512)).sense == 0
        for _ in range(20):
            first = chance.randrange(240)
            data = chance.randbytes(512 * chance.randint(1, 8))
            session.write(first, data)
            plain[first * 512 : first * 512 + len(data)] = data
        assert session.read(0, 256) == plain
        assert session.read(77, 3) == plain[77 * 512 : 80 * 512]

    reference = ciphers.Cipher(
        ciphers.algorithms.AES(hashlib.sha256(b'sesame').digest()),
        ciphers.modes.CTR(bytes(16)),
    )
    stored = volume.path.read_bytes()[: len(plain)]
    assert stored == reference.encryptor().update(plain)


def test_the_limiter_limits_requests(through):
    with through('rate-limit', 'iops=100,burst=1') as (_, session):
        assert (
            seconds_for(lambda: [fails(session, 0) for _ in range(31)]) > 0.29
        )


def test_the_limiter_limits_bytes_and_idling_earns_only_the_burst(through):
    def write():
        for _ in range(5):
            session.write(0, bytes(128 * 1024))

    with through('rate-limit', 'bandwidth=1M,iops=1M') as (_, session):
        time.sleep(0.3)
        assert seconds_for(write) > 0.39


def test_the_limiter_drains_at_a_stop(through, volume):
    blocks = [bytes([n]) * 512 for n in range(1, 9)]
    with through('rate-limit', 'iops=20,burst=1') as (relay, session):
        for number, block in enumerate(blocks):
            session.start_write(number, block)
        reply = session.ping(b'all sent')
        while reply.data != b'all sent':
            reply = session.receive()
        assert relay.stop() == 0
    assert volume.path.read_bytes().startswith(b''.join(blocks))


def test_the_injector_repeats_itself_for_a_seed(through):
    def pattern(seed):
        options = f'fault=error,one-in=4,seed={seed}'
        with through('inject', options) as (_, session):
            return [fails(session, block) for block in range(100)]

    first = pattern(7)
    assert 10 < sum(first) < 40
    assert pattern(7) == first != pattern(8)


def test_the_injector_strikes_only_where_it_is_told(through):
    options = 'fault=error,op=read,offset=1K,length=1024'
    with through('inject', options) as (relay, session):
        session.write(0, bytes(4096))
        assert session.run(FLUSH).sense == 0
        assert [b for b in range(8) if fails(session, b)] == [2, 3]
        assert [e['offset'] for e in relay.events('injected')] == [1024, 1536]

        for action, strikes in ('pause', False), ('resume', True):
            relay.control('service', service='inject', action=action)
            assert fails(session, 2) == strikes


def test_the_injector_delays(through):
    with through('inject', 'delay=100,jitter=20') as (_, session):
        assert seconds_for(lambda: session.write(0, b'x' * 512)) > 0.098
        assert session.read(0, 1) == b'x' * 512


def test_the_injector_crashes(through):
    with through('inject', 'fault=crash,op=flush') as (relay, session):
        session.write(0, bytes(512))
        with pytest.raises(ConnectionError):
            session.run(FLUSH)
        assert relay.wait() != 0
    assert 'inject crashed: SIGSEGV' in relay.process.output


@pytest.mark.parametrize(
    'name, options, reason',
    [
        ('stream-cipher', 'key-file=/dev/null', '/dev/null is empty'),
        ('stream-cipher', 'key-file=/absent', 'cannot read /absent'),
        ('rate-limit', 'burst=5', 'give iops, bandwidth or both'),
        ('rate-limit', 'iops=0', 'iops must be a whole number from 1 to'),
        ('rate-limit', 'bandwidth=1.5M', 'not "1.5M"'),
        ('rate-limit', 'bandwidth=16777217T', 'not "16777217T"'),
        ('inject', 'delay=-1', 'from 0 to 600000, not "-1"'),
    ],
)
def test_bad_options(refusal, name, options, reason):
    url = 'iscsi://127.0.0.1/iqn.test:disk/1'
    line = refusal('--dry-run', *service(name, options), url)

    assert f'{name}: ' in line
    assert reason in line


def test_usage_counts_by_directory_and_names_what_is_deleted(attach):
    # The host reads whole pages, in which smaller blocks have neighbours.
    usage = service('usage', 'directory=/home/')
    relay, disk = attach(*usage, mkfs='-t ext4 -b 4096')
    for directory in 'home', 'homework':
        (disk.root / directory).mkdir()
        (disk.root / directory / 'note').write_bytes(b'x' * 8192)
    disk.sync()
    for directory in 'homework', 'home':
        disk.forget(disk.root / directory / 'note')
        (disk.root / directory / 'note').read_bytes()
        (disk.root / directory / 'note').unlink()
    disk.sync()

    [event] = harness.wait_for(lambda: relay.events('deleted'), 'an event')
    [status] = relay.control('status')['services']
    assert (event['path'], event['size']) == ('/home/note', 8192)
    assert (status['read'], status['written']) == (8192, 8192)
