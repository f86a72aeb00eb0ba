"""--import and --export."""

import itertools
import os
import random
import re
import signal

import cryptsetup
import pytest
import rawiscsi
from rawiscsi import READ_10
from rawiscsi import SYNCHRONIZE_CACHE
from rawiscsi import WRITE_10
import tap as tapping

import harness
from harness import MIB

WRITES = WRITE_10, 0x8A, 0x42, 0x41, 0x93


def patchwork(size, seed=0):
    """Runs of noise and of zeroes, of many lengths."""
    chance = random.Random(seed)
    data = bytearray()
    while len(data) < size:
        make = chance.choice([bytes, chance.randbytes])
        data += make(chance.randrange(1 << chance.choice([9, 17, 21])))
    return bytes(data[: size - 1]) + b'!'


def filled(tgtd, name, data, **options):
    volume = tgtd.add_target(name, len(data), **options)
    cryptsetup.overwrite(volume.path, 0, data)
    return volume


@pytest.fixture
def source(tgtd):
    return filled(tgtd, 'source', patchwork(40 * MIB))


def holds(volume, source):
    return volume.path.read_bytes().startswith(source.path.read_bytes())


@pytest.mark.parametrize(
    ('seed', 'blocks'),
    [(0, (512, 512, 512)), (1, (512, 4096, 512)), (2, (4096, 512, 4096))],
)
def test_there_and_back(tgtd, encrypt, seed, blocks):
    size = 5 * MIB + 3 * blocks[0]
    data = patchwork(size, seed)
    source = filled(tgtd, 'source', data, block_size=blocks[0])
    volume = tgtd.add_target('disk', 22 * MIB, block_size=blocks[1])
    back = filled(tgtd, 'back', b'\xff' * 7 * MIB, block_size=blocks[2])
    harness.run_relay('--format', *encrypt, volume.url)

    with tapping.Tap(source) as tap:
        said = harness.run_relay('--import', tap.url, *encrypt, volume.url)
    assert tap.commands(READ_10) and not tap.commands(*WRITES)
    assert said.stderr.endswith(f'copied and verified {size} bytes\n')
    assert ('another block size' in said.stderr) == (blocks[0] != blocks[1])
    stored = volume.path.read_bytes()
    assert bytes(32) not in stored[16 * MIB :][:size]

    harness.run_relay('--export', back.url, *encrypt, volume.url)
    assert back.path.read_bytes()[:size] == data
    assert back.path.read_bytes()[6 * MIB :] == b'\xff' * MIB
    assert volume.path.read_bytes() == stored
    assert source.path.read_bytes() == data


def test_an_export_keeps_holes(tgtd):
    volume = tgtd.add_target('disk', 12 * MIB)
    cryptsetup.overwrite(volume.path, 3 * MIB + 70000, b'data')
    plain = tgtd.add_target('plain', 12 * MIB)
    cryptsetup.overwrite(plain.path, 9 * MIB, b'stale')
    with tapping.Tap(volume) as tap:
        harness.run_relay('--export', plain.url, tap.url)
    assert holds(plain, volume)
    assert plain.path.stat().st_blocks * 512 < MIB
    assert not tap.commands(*WRITES)


def test_a_copy_resumes_from_what_was_flushed(volume, tap, source, tmp_path):
    def hold_after_a_flush(reply):
        if tap.commands(SYNCHRONIZE_CACHE) and progress()['checkpoint']:
            tap.flowing.clear()
            tap.on_reply = lambda pdu: None

    def progress():
        return relay.control('status')['copy']

    copying = tap.url, tmp_path, '--await-start', '--import', source.url
    with harness.Relay(*copying, ready=False) as relay:
        assert progress() is None
        tap.on_reply = hold_after_a_flush
        relay.control('start')
        tap.wait_until_held()
        assert relay.control('status')['state'] == 'copying'
        seen = progress()
        assert relay.stop() == 75
        advice = re.search(r'--resume-at (\d+)', relay.process.output)
    tap.cut()
    checkpoint = int(advice[1])
    assert seen['bytes_total'] == 40 * MIB
    assert 0 < seen['checkpoint'] <= checkpoint
    data = source.path.read_bytes()
    assert volume.path.read_bytes()[:checkpoint] == data[:checkpoint]

    tap.requests.clear()
    harness.run_relay(
        '--import', source.url, '--resume-at', checkpoint, tap.url
    )
    assert holds(volume, source)
    for cdb in tap.commands(WRITE_10):
        assert int.from_bytes(cdb[2:6]) * 512 >= checkpoint


@pytest.mark.parametrize(
    ('opcode', 'cause'),
    [
        (WRITE_10, f'cannot write to the destination at byte {MIB}: No space'),
        (SYNCHRONIZE_CACHE, 'cannot flush the destination at byte 0'),
    ],
)
def test_a_full_destination_says_where(tgtd, tap, opcode, cause):
    def fail(reply):
        is_status = reply.opcode == rawiscsi.RESPONSE
        if is_status and tap.command_of(reply)[0] == opcode:
            return tap.fail_reply(reply, 0x02, 0x072707)

    source = filled(tgtd, 'source', bytes(MIB) + b'x' * 512)
    tap.on_reply = fail
    result = harness.run_relay('--import', source.url, tap.url, check=False)
    assert result.returncode == 1
    assert cause in result.stderr.splitlines()[-1]


@pytest.mark.parametrize('resume_at', [30 * MIB + 1, 40 * MIB])
def test_all_is_verified_and_the_first_difference_named(
    volume, source, refusal, resume_at
):
    data = bytearray(source.path.read_bytes())
    for offset in 2 * MIB + 5, 3 * MIB:
        data[offset] ^= 1
    cryptsetup.overwrite(volume.path, 0, data)
    line = refusal(
        '--import', source.url, '--resume-at', resume_at, volume.url
    )
    assert line.endswith(f'differs from its source at byte {2 * MIB + 5}')


@pytest.mark.parametrize('direction', ['--import', '--export'])
def test_either_leg_may_be_briefly_away(tgtd, direction):
    def cut_now_and_then(pdu):
        if pdu.is_command(READ_10, WRITE_10) and next(commands) in (3, 20):
            tap.cut()

    source = filled(tgtd, 'source', random.Random(4).randbytes(12 * MIB))
    destination = tgtd.add_target('destination', 12 * MIB)
    commands = itertools.count(1)
    importing = direction == '--import'
    with tapping.Tap(destination) if importing else tapping.Tap(source) as tap:
        tap.on_request = cut_now_and_then
        plain = source if importing else destination
        result = harness.run_relay(direction, plain.url, tap.url)
    assert result.stderr.count('backend-lost') == 2
    assert holds(destination, source)


def test_both_legs_may_be_away_at_once(tgtd, volume, tap, source, tmp_path):
    tap.hold_at(WRITE_10)
    copying = tap.url, tmp_path, '--import', source.url
    with harness.Relay(*copying, ready=False) as relay:
        tap.wait_until_held()
        relay.process.signal(signal.SIGSTOP)
        tgtd.restart()
        tap.cut()
        relay.process.signal(signal.SIGCONT)
        assert relay.wait() == 0
        assert len(relay.events('backend-restored')) == 2
        assert relay.events()[-1]['bytes'] == 40 * MIB
    assert holds(volume, source)


def test_storage_that_stays_away_is_worth_another_try(tgtd, tap, source):
    def leave(pdu):
        if pdu.is_command(WRITE_10):
            tgtd.kill()

    tap.on_request = leave
    arguments = '--backend-timeout', 1, '--import', source.url, tap.url
    assert harness.run_relay(*arguments, check=False).returncode == 75


def test_each_leg_has_its_own_secret(tgtd, tmp_path, refusal):
    source = filled(tgtd, 'a', b'data' * 128, chap=('one', 'plain-secret'))
    volume = tgtd.add_target('b', MIB, chap=('two', 'back-end-secret'))
    copying = volume.url, tmp_path, '--await-start', '--import', source.url
    with harness.Relay(*copying, ready=False) as relay:
        relay.control(
            'start', backend_secret=volume.chap[1], plain_secret=source.chap[1]
        )
        assert relay.wait() == 0
    assert holds(volume, source)

    secret = tmp_path / 'secret'
    secret.write_text('plain-secret\n')
    copying = '--import', source.url, tgtd.add_target('c', MIB).url
    assert '--plain-secret-file' in refusal(*copying)
    harness.run_relay('--plain-secret-file', secret, *copying)


def test_a_copy_that_cannot_work_writes_nothing(
    tgtd, formatted, tap, encrypt, refusal
):
    def refused(*arguments):
        return refusal(*arguments, *encrypt, formatted.url)

    large = tgtd.add_target('large', 48 * MIB + 512)
    small = tgtd.add_target('small', 48 * MIB - 512)
    locked = tgtd.add_target('locked', lun_parameters={'readonly': 1})
    os.link(formatted.path, tgtd.directory / 'alias.img')
    alias = tgtd.add_target('alias', None)
    before = formatted.path.read_bytes()

    assert 'too small: it holds 50331648' in refused('--import', large.url)
    assert 'too small' in refused('--export', small.url)
    assert 'read-only' in refused('--export', locked.url)
    assert 'past the end' in refused(
        '--import', small.url, '--resume-at', 48 * MIB
    )
    for url in formatted.url, tap.url, alias.url:
        assert 'the same LUN' in refused('--export', url)
    assert 'the same LUN' in refusal('--import', tap.url, formatted.url)
    assert 'needs --format' in refusal(
        '--import', small.url, *encrypt, large.url
    )
    assert formatted.path.read_bytes() == before
    assert small.path.stat().st_blocks == large.path.stat().st_blocks == 0


def test_a_plugin_sees_an_import(tgtd, volume, built):
    source = filled(tgtd, 'source', bytes(MIB) + b'data' * 128)
    copy = filled(tgtd, 'copy', b'\xff' * 2 * MIB)
    mirror = '--service', f'{built / "exercise.so"},copy={copy.url}'
    harness.run_relay('--import', source.url, *mirror, volume.url)
    assert holds(volume, source) and holds(copy, source)
    assert (
        'the same LUN'
        in harness.run_relay(
            '--export', copy.url, *mirror, volume.url, check=False
        ).stderr
    )
