"""What the relay does for a service that assembles a volume from legs."""

import json
import os

import plugins
import pytest
import rawiscsi

import harness

BLOCK = 512
QUEUED = 24
SERVE, READ, FORMAT, ERASE, CHOOSE = range(5)
FORCED, BELOW_TRANSFORM, BELOW_DATA_OWNER = 1, 2, 4


@pytest.fixture
def store(tmp_path):
    with harness.private_network(), harness.Store(tmp_path, 1) as made:
        yield made


@pytest.fixture
def overseer(built):
    def arguments(**options):
        words = [f'{key}={value}' for key, value in options.items()]
        return '--service', ','.join([str(built / 'overseer.so'), *words])

    return arguments


def wait_connected(relay, count=1):
    """Wait until the service has been told of so many connections."""
    harness.wait_for(
        lambda: sum(e['connected'] for e in relay.events('changed')) >= count,
        'a connection',
    )


def reset(relay, why):
    request = {'service': 'overseer', 'action': 'reset', 'argument': why}
    assert relay.control('service', **request)['ok']


def queue_writes(session, byte):
    """Return once the relay has sent them on."""
    for number in range(QUEUED):
        session.start_write(number, byte * BLOCK)
    assert session.is_quiet()


def run_with_events(tmp_path, *arguments):
    path = tmp_path / 'action.events'
    harness.run_relay('--events', path, *arguments)
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_a_taken_leg_may_be_absent_and_fails_fast(store, overseer, tmp_path):
    store.kill()
    with (
        harness.Relay(store.volume.url, tmp_path, *overseer()) as relay,
        rawiscsi.Initiator(relay.url) as session,
    ):
        read = rawiscsi.cdb_16(0x88, 0, 1)
        assert session.login().run(read, BLOCK).sense
        store.start()
        wait_connected(relay)
        session.write(0, b'a' * BLOCK)

        store.hang()
        queue_writes(session, b'b')
        store.kill()
        assert all(session.receive().sense for _ in range(QUEUED))
        [leg] = relay.control('status')['legs']
        assert (leg['state'], leg['optional']) == ('connecting', True)
        assert relay.control('rescan')['ok']

        store.start()
        wait_connected(relay, 2)
        assert session.read(0, 2) == b'a' * BLOCK + bytes(BLOCK)

    first = relay.events('changed')[0]
    assert first['url'] == store.volume.url
    assert first['trouble'] == 'cannot connect: Connection refused'


@pytest.mark.parametrize('ending', ['reset', 'kill'])
def test_what_a_hung_target_had_queued_never_lands_on_a_later_write(
    store, overseer, tmp_path, ending
):
    with harness.Relay(store.volume.url, tmp_path, *overseer()) as relay:
        for turn in range(1, 6):
            wait_connected(relay, turn)
            with rawiscsi.Initiator(relay.url) as session:
                session.login()
                store.hang()
                queue_writes(session, b'o')
                if ending == 'reset':
                    reset(relay, 'it hangs')
                    assert all(session.receive().sense for _ in range(QUEUED))
                else:
                    relay.kill()
                    relay.start()

            new = bytes([turn]) * QUEUED * BLOCK
            with rawiscsi.Initiator(relay.url) as session:
                session.login()
                store.resume()
                write = rawiscsi.cdb_16(0x8A, 0, QUEUED)
                # With no pause, so that it comes as soon as it can.
                while session.run(write, data=new, immediate=8192).sense:
                    pass
                assert session.read(0, QUEUED) == new

    assert store.volume.path.read_bytes()[: len(new)] == new
    troubles = {event['trouble'] for event in relay.events('changed')}
    assert ending == 'kill' or 'it hangs' in troubles


@pytest.mark.thorough
def test_a_taken_leg_has_no_deadline_but_the_services(
    store, overseer, tmp_path, built, monkeypatch
):
    hurry = tmp_path / 'hurry'
    monkeypatch.setenv('HURRY_FILE', str(hurry))
    monkeypatch.setenv('LD_PRELOAD', str(built / 'fast_clock.so'))
    monkeypatch.setenv('ASAN_OPTIONS', 'verify_asan_link_order=0')
    arguments = '--backend-timeout=5', *overseer(patience=30)
    with (
        harness.Relay(store.volume.url, tmp_path, *arguments) as relay,
        rawiscsi.Initiator(relay.url) as session,
    ):
        wait_connected(relay)
        session.login()
        store.hang()
        queue_writes(session, b'a')
        hurry.touch()
        harness.wait_for(lambda: relay.events('backend-lost'), 'its end')
        hurry.unlink()
        store.resume()
        wait_connected(relay, 2)

    up, down = relay.events('changed')[:2]
    assert down['trouble'] == 'the target does not answer'
    assert down['now'] - up['now'] >= 30_000


def test_a_taken_leg_refuses_a_smaller_lun(store, overseer, tmp_path):
    with harness.Relay(store.volume.url, tmp_path, *overseer()) as relay:
        wait_connected(relay)
        store.kill()
        os.truncate(store.volume.path, 32 * harness.MIB)
        store.start()
        harness.wait_for(
            lambda: 'is smaller' in relay.events('changed')[-1]['trouble'],
            'a refusal',
        )
        relay.kill()


def test_one_lun_is_told_from_two_with_the_same_names(
    tgtd, volume, overseer, tmp_path
):
    def is_same(url):
        with harness.Relay(volume.url, tmp_path, *overseer(leg=url)) as relay:
            harness.wait_for(
                lambda: (
                    {'connected'}
                    == {
                        leg['state'] for leg in relay.control('status')['legs']
                    }
                    or relay.control('status')['services'][0]['same']
                ),
                'both legs',
            )
            same = relay.control('status')['services'][0]['same']
            relay.kill()
            return same

    (tmp_path / 'other').mkdir()
    with harness.Tgtd(tmp_path / 'other', '127.0.0.1:3262') as other:
        assert not is_same(other.add_target('disk').url)
    assert not is_same(tgtd.add_target('second').url)
    assert is_same(volume.url)


def test_legs_with_one_user_may_have_a_secret_each(tgtd, overseer, tmp_path):
    backend = tgtd.add_target('disk')
    leg = tgtd.add_target('leg', chap=('user', 'the-right-secret'))
    secrets = tmp_path / 'secrets'
    secrets.write_text(f'user the-wrong-secret\n{leg.url} the-right-secret\n')
    arguments = '--leg-secrets-file', secrets, *overseer(leg=leg.url)
    with harness.Relay(backend.url, tmp_path, *arguments) as relay:
        harness.wait_for(
            lambda: (
                {'connected'}
                == {leg['state'] for leg in relay.control('status')['legs']}
            ),
            'both legs',
        )


def test_a_file_is_a_disk_of_one_relay(volume, overseer, tmp_path, refusal):
    path = tmp_path / 'state'
    service = overseer(file=path)
    assert 'No such file' in refusal(*service, volume.url)
    assert not path.exists()
    harness.run_relay('--format', *service, volume.url)

    with (
        harness.Relay(volume.url, tmp_path, *service) as relay,
        rawiscsi.Initiator(relay.url) as session,
    ):
        session.login().write(1, b'a' * BLOCK, flags=0x08)
        expected = bytes(BLOCK) + b'a' * BLOCK
        assert path.read_bytes() == expected
        assert session.read(0, 4) == expected + bytes(2 * BLOCK)

        for action in '--listen=127.0.0.1:3270', '--format', '--choose=a':
            line = refusal(action, *service, volume.url)
            assert line.endswith(f'{path} is in use by another relay')
        harness.run_relay('--check', *service, volume.url)

        path.rename(tmp_path / 'moved')
        path.write_bytes(expected)
        assert session.run(rawiscsi.cdb_10(0x35, 0, 0)).sense
        assert relay.stop() == 1

    os.mkfifo(fifo := tmp_path / 'fifo')
    assert 'not a regular file' in refusal(*overseer(file=fifo), volume.url)


def test_a_format_lies_on_what_the_service_exports(
    volume, overseer, cipher, tmp_path, refusal
):
    path = tmp_path / 'state'
    stack = *cipher, *overseer(file=path), volume.url
    volume.path.write_bytes(original := b'data' * harness.MIB)
    events = run_with_events(tmp_path, '--format', '--force', *stack)

    [run] = (event for event in events if event['type'] == 'run')
    flags = FORCED | BELOW_TRANSFORM | BELOW_DATA_OWNER
    assert (run['purpose'], run['flags']) == (FORMAT, flags)
    assert events[-1]['type'] == 'quiet'

    path.write_bytes(b'data')
    assert 'is not blank' in refusal('--format', *stack)
    harness.run_relay('--erase', *stack)
    assert not any(path.read_bytes())
    assert volume.path.read_bytes() == original


def test_a_choice_needs_no_key_and_names_what_is_away(
    store, overseer, tmp_path
):
    store.kill()
    stack = '--service=encrypt', *overseer(wait=1), store.volume.url
    events = run_with_events(tmp_path, '--choose', 'second', *stack)

    by_type = {event['type']: event for event in events}
    run = by_type['run']
    assert (run['purpose'], run['choice']) == (CHOOSE, 'second')
    assert by_type['unreached']['url'] == store.volume.url
    assert 'quiet' in by_type


def test_what_cannot_work_is_refused(volume, overseer, refusal, tmp_path):
    url = volume.url
    assert refusal(*overseer(), '--service=monitor', url).endswith(
        'overseer must be the last service, so monitor cannot follow it'
    )
    assert 'in passive mode' in refusal('--mode=passive', *overseer(), url)
    assert 'nothing to choose' in refusal('--choose=a', url)
    assert 'nothing was erased' in refusal('--erase', *overseer(), url)
    for other in '--choose=b', '--format':
        assert 'only one of' in refusal('--choose=a', other, url, status=2)

    both = plugins.build(
        tmp_path / 'both.so',
        'STORM_ABI, .name = "both", .pass = pass, .assemble = (void *)pass, '
        '.open = (void *)pass',
    )
    assert 'takes the place of format' in refusal('--describe', both)


def test_a_plugin_from_before_assemble_still_loads(tmp_path):
    plugin = plugins.build(
        tmp_path / 'second.so',
        '.abi_major = 1, .size = offsetof(struct storm_service, assemble), '
        '.name = "second", .pass = pass, .assemble = (void *)1',
    )
    assert plugins.describe(plugin)['passive']
