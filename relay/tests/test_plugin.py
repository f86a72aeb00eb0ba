"""The service interface, through first-interface/exercise.c and others."""

import os
import re

import plugins
import pytest
from rawiscsi import Initiator
from rawiscsi import cdb_16

import harness


@pytest.fixture
def plugin(built):
    return built / 'exercise.so'


@pytest.fixture
def copy(tgtd):
    return tgtd.add_target('copy', 32 * harness.MIB)


@pytest.fixture
def relay(volume, copy, plugin, tmp_path):
    service = f'{plugin},copy={copy.url},label=a,label=b,,c'
    with harness.Relay(volume.url, tmp_path, '--service', service) as running:
        yield running


def test_options_size_and_status(relay):
    status = relay.control('status')
    assert status['services'] == [{'name': 'exercise', 'a': 0, 'b,c': 1}]
    assert status['size'] == 32 * harness.MIB
    assert [leg['state'] for leg in status['legs']] == ['connected'] * 2


def test_zeroes_cannot_slip_past_a_service(session, volume, copy):
    session.write(0, b'x' * 4 * harness.MIB)
    assert session.run(cdb_16(0x93, 1, 8190), data=bytes(512)).sense == 0
    expected = b'x' * 512 + bytes(8190 * 512) + b'x' * 512
    assert copy.path.read_bytes().startswith(expected)
    assert volume.path.read_bytes().startswith(expected)


def test_commands_timers_workers_and_quiescing(relay, session):
    def ask(action):
        return relay.control(
            'service', service='exercise', action=action, argument='10'
        )

    session.write(0, b'first'.ljust(512, b'\0'))
    assert ask('poke') == {'ok': False, 'error': 'no action poke'}
    assert ask('peek') == {'ok': True, 'after': '10'}
    harness.wait_for(lambda: relay.events('peeked'), 'the worker reads')
    session.write(0, b'last'.ljust(512, b'\0'))
    assert relay.stop() == 0
    assert [e['text'] for e in relay.events('peeked')] == ['first', 'last']


def test_services_stack(volume, copy, plugin, encrypt, tmp_path):
    services = *encrypt, '--service', f'{plugin},copy={copy.url}'
    harness.run_relay('--format', *services, volume.url)
    with (
        harness.Relay(volume.url, tmp_path, *services) as relay,
        Initiator(relay.url) as session,
    ):
        session.login().write(5, b'both' * 128)
    with (
        harness.Relay(copy.url, tmp_path, *encrypt) as relay,
        Initiator(relay.url) as session,
    ):
        assert session.login().read(5, 1) == b'both' * 128


def test_mistakes_are_named(volume, plugin, refusal):
    assert 'exercise: the option copy is required' in refusal(
        '--service', plugin, volume.url
    )
    assert 'copy is given more than once' in refusal(
        '--service', f'{plugin},copy=a,copy=b', volume.url
    )
    assert 'does not exist' in refusal(
        '--service', f'{plugin},copy={volume.url[:-2]}x/1', volume.url
    )


def passer(directory, name, body, fields=''):
    """The arguments that add a service which has nothing but ``pass``."""
    return '--service', plugins.build(
        directory / f'{name}.so',
        f'STORM_ABI, .name = "{name}", .pass = pass, {fields}',
        plugins.PASS % body,
    )


@pytest.fixture
def transformer(tmp_path):
    body = 'for (char *at = data; length--; at++) *at += op ? 1 : -1'
    return passer(tmp_path, 'caesar', body, '.traits = STORM_TRANSFORMS')


def test_pass_alone_is_a_service(volume, transformer, tmp_path):
    body = 'printf("%d %ld %.3s\\n", op, offset, (char *)data)'
    watcher = passer(tmp_path, 'watch', body)
    services = *watcher, *transformer, *watcher
    with (
        harness.Relay(volume.url, tmp_path, *services) as relay,
        Initiator(relay.url) as session,
    ):
        session.login().write(2, b'HAL ' * 128)
        assert session.read(2, 1) == b'HAL ' * 128
        assert relay.process.output.splitlines()[-4:] == [
            '1 1024 HAL',
            '1 1024 IBM',
            '0 1024 IBM',
            '0 1024 HAL',
        ]
    assert volume.path.read_bytes()[1024:1536] == b'IBM!' * 128


def test_a_simple_service_grows_by_itself(tgtd, volume, transformer, tmp_path):
    with harness.Relay(volume.url, tmp_path, *transformer) as relay:
        os.truncate(volume.path, 96 * harness.MIB)
        tgtd.restart()
        harness.wait_for(lambda: relay.control('rescan')['ok'], 'a rescan')
        assert relay.control('status')['size'] == 96 * harness.MIB


def test_a_transformer_needs_a_blank_volume(volume, transformer, refusal):
    harness.run_relay('--format', *transformer, volume.url)
    assert volume.path.read_bytes() == bytes(64 * harness.MIB)

    with volume.path.open('r+b') as file:
        file.write(b'mine')
    assert 'not blank' in refusal('--format', *transformer, volume.url)
    harness.run_relay('--check', *transformer, volume.url)
    assert volume.path.read_bytes().startswith(b'mine')

    harness.run_relay('--erase', *transformer, volume.url)
    assert volume.path.read_bytes() == bytes(64 * harness.MIB)


def test_a_first_plugin_without_a_format_erases_nothing(
    volume, built, refusal
):
    with volume.path.open('r+b') as file:
        file.write(b'data')
    service = '--service', built / 'minimal.so', volume.url
    harness.run_relay('--format', '--force', *service)
    assert 'nothing was erased' in refusal('--erase', *service)
    assert volume.path.read_bytes().startswith(b'data')


def test_the_plugin_in_the_reference(volume, tmp_path):
    page = (
        plugins.SOURCES.parent / 'doc/source/contributor/services.rst'
    ).read_text()
    [source] = re.findall(r'code-block:: c\n((?:\n|   .*\n)+)', page)
    plugin = plugins.compile_source(tmp_path / 'invert.so', source)
    with (
        harness.Relay(volume.url, tmp_path, '--service', plugin) as relay,
        Initiator(relay.url) as session,
    ):
        assert session.login().read(0, 1) == b'\xff' * 512


def test_a_format_need_not_be_at_the_start(volume, tmp_path, refusal):
    code = """
        char label[4096] = "labelled";
        struct storm_disk *below(void *stage) {
            return storm_stage_below(stage);
        }
        uint64_t end(void *stage) {
            return storm_disk_geometry(below(stage))->size - sizeof label;
        }
        int format(void *stage, struct storm_error *error) {
            return storm_disk_write(below(stage), end(stage), label, 4096,
                                    error);
        }
        void submit(void *stage, struct storm_io *io) {
            storm_io_forward(below(stage), io);
        }
    """
    fields = 'STORM_ABI, .name = "tail", .format = format, .submit = submit'
    service = '--service', plugins.build(tmp_path / 'tail.so', fields, code)

    harness.run_relay('--format', *service, volume.url)
    harness.run_relay('--check', *service, volume.url)
    stored = volume.path.read_bytes()
    assert stored[:4096] == bytes(4096)
    assert stored[-4096:].startswith(b'labelled')
    assert 'not blank' in refusal('--format', *service, volume.url)
