"""A plugin that crashes, or breaks the rules, is named in the last line."""

import contextlib
import re
import signal

import plugins
import pytest
from rawiscsi import Initiator
from rawiscsi import cdb_16

import harness

BLOCK = b'x' * 512


@pytest.fixture(autouse=True)
def plain_crashes(monkeypatch):
    """The sanitizer would add a report of its own."""
    monkeypatch.setenv('ASAN_OPTIONS', 'handle_segv=0')


def write_twice(relay):
    with Initiator(relay.url) as session:
        session.login().write(0, BLOCK)
        session.write(0, BLOCK)


@pytest.fixture
def downfall(built, volume, tmp_path):
    """Provoke misbehave.so, between two innocents; return the ended relay."""

    def run(how, provoke=write_twice):
        innocent = '--service', plugins.example('inject')
        guilty = '--service', f'{built}/misbehave.so,how={how}'
        with harness.Relay(
            volume.url, tmp_path, *innocent, *guilty, *innocent
        ) as relay:
            with contextlib.suppress(ConnectionError, ValueError):
                provoke(relay)
            assert relay.wait() != 0
        return relay

    return run


def last_line(relay):
    return relay.process.output.splitlines()[-1]


@pytest.mark.parametrize(
    'how, reason',
    [
        ('crash-in-done', 'SIGSEGV'),
        ('crash-in-timer', 'SIGSEGV'),
        ('crash-in-worker', 'SIGSEGV'),
        ('crash-in-thread', 'SIGSEGV'),
        ('overflow', 'SIGSEGV'),
        ('overflow-in-worker', 'SIGSEGV'),
        ('abort', 'SIGABRT'),
        ('exit', 'it called exit'),
        ('complete-twice', 'storm_io_complete: .* completed already'),
        ('complete-again-later', 'storm_io_complete: .* completed already'),
        ('forward-and-complete', 'storm_io_complete: .* handed on already'),
        ('complete-in-worker', 'storm_io_complete: .* not for worker'),
        ('positive-error', 'storm_io_complete: .* negative errno'),
        ('alter', 'storm_io_forward: .* altered'),
        ('forward-own', 'storm_io_forward: .* use storm_io_submit'),
        ('submit-received', 'storm_io_submit: .* open already'),
        ('free-received', 'storm_io_free: .* still open'),
        ('free-twice', 'storm_io_free: .* freed already'),
        ('outrun-clone', 'storm_io_clone: .* while a clone used its data'),
        ('block', 'a blocking call: it would stall the loop'),
    ],
)
def test_the_last_line_says_who_and_why(downfall, how, reason):
    assert re.match(
        f'storm-relay: misbehave crashed: (misuse of )?{reason}',
        last_line(downfall(how)),
    )


def test_the_log_leads_to_the_line_that_crashed(downfall):
    relay = downfall('crash')
    path, address = re.search(r', at (.*)\+(\w+)$', last_line(relay)).groups()

    assert relay.process.output.splitlines()[-2] == 'about to misbehave'
    assert relay.wait() == -signal.SIGSEGV
    found = harness.run('addr2line', '--functions', '-e', path, address)
    assert found.stdout.split()[0] == 'fault'


def test_answering_twice(downfall):
    def ask(relay):
        relay.control('service', service='misbehave', action='any')

    assert 'misbehave crashed: misuse of storm_report_finish' in last_line(
        downfall('-', ask)
    )
    assert 'misbehave crashed: misuse of quiesce' in last_line(
        downfall('quiet-twice', harness.Relay.stop)
    )


def test_the_shared_zeroes_cannot_be_spoiled(downfall):
    def zero(relay):
        with Initiator(relay.url) as session:
            session.login().run(cdb_16(0x93, 0, 64), data=bytes(512))

    assert 'misbehave crashed: SIGSEGV' in last_line(
        downfall('scribble', zero)
    )


def test_changing_data_without_saying_so(volume, tmp_path):
    plugin = plugins.build(
        tmp_path / 'sly.so',
        'STORM_ABI, .name = "sly", .pass = pass',
        plugins.PASS % '*(char *)data ^= 1',
    )
    with harness.Relay(volume.url, tmp_path, '--service', plugin) as relay:
        with pytest.raises(ConnectionError):
            write_twice(relay)
        relay.wait()

    assert 'sly crashed: misuse of pass' in last_line(relay)
    assert not any(volume.path.read_bytes()[:512])


def test_an_innocent_plugin_is_not_blamed(volume, tmp_path):
    service = '--service', plugins.example('inject')
    with harness.Relay(volume.url, tmp_path, *service) as relay:
        write_twice(relay)
        relay.control('status')
        relay.process.signal(signal.SIGABRT)
        relay.wait()

    assert last_line(relay).startswith('storm-relay: relay crashed: SIGABRT')


def test_an_error_without_a_message_is_still_one(built, volume, refusal):
    assert 'misbehave: No space left' in refusal(
        '--service', f'{built}/misbehave.so,how=fail-silently', volume.url
    )
