"""Whom the agent listens to, and what it remembers."""

from concurrent import futures
import datetime
import json
import socket
import ssl
import sys
import types

import psutil
import pytest

import harness
from storm import model
from storm.pki import authority
from storm.pki import tls
from storm.rpc import box
from storm.rpc import box_client


def volume(**fields):
    return box.Volume(
        **{
            'binding_id': model.new_id(),
            'task': box.Task.SERVE,
            'listen': '127.0.0.1:3260',
            'url': 'iscsi://127.0.0.1:3261/iqn.2026-01.test:disk/1',
            'initiator_name': 'iqn.2026-01.test:box',
            'serial': 'serial',
            'key_ref': 'key',
            **fields,
        }
    )


def test_it_imports_the_standard_library_only():
    code = (
        'import sys; before = set(sys.modules); import storm.cmd.box_agent;'
        'print(*{name.split(".")[0] for name in set(sys.modules) - before})'
    )
    loaded = set(harness.run(sys.executable, '-c', code).stdout.split())
    outside = {name for name in loaded if not name.startswith('_')}
    assert outside - sys.stdlib_module_names == {'storm'}


@pytest.mark.parametrize(
    'caller', ['a box', 'another authority', 'nobody', 'an expired conductor']
)
def test_only_the_conductor_is_heard(middlebox, tmp_path, caller):
    trusted = middlebox.authority.certificate
    if caller == 'a box':
        peer = middlebox.authority.issue_box('peer')
        context = tls.conductor_context(trusted, peer)
    elif caller == 'another authority':
        context = authority.Authority(tmp_path / 'other').conductor_context()
        context.load_verify_locations(cadata=trusted)
    elif caller == 'nobody':
        context = ssl.create_default_context(cadata=trusted)
    else:
        past = datetime.timedelta(seconds=-1)
        lapsed = authority.Authority(tmp_path / 'pki', past)
        context = lapsed.conductor_context()
    pki = types.SimpleNamespace(conductor_context=lambda **_: context)
    client = box_client.BoxClient(pki)
    with pytest.raises(box_client.BoxError, match='does not answer'):
        client.load(middlebox.endpoint, box.Wanted(generation=5))
    assert middlebox.status().generation == 0


def test_an_idle_connection_delays_no_other(middlebox):
    with socket.create_connection(('127.0.0.1', box.AGENT_PORT)):
        assert middlebox.load().generation == 1


def test_an_older_generation_is_refused_even_after_a_reboot(middlebox):
    middlebox.generation = 6
    middlebox.load(volume())
    middlebox.reboot()
    status = middlebox.status()
    assert (status.generation, status.volumes) == (7, ())
    with pytest.raises(box_client.BoxError, match='6 is older than 7'):
        middlebox.client.load(middlebox.endpoint, box.Wanted(generation=6))


def test_a_volume_waits_for_its_key(middlebox):
    (status,) = middlebox.load(volume()).volumes
    assert status.lacks_key and status.state == 'pending'
    assert not middlebox.relays()


def test_a_bad_wanted_state_changes_nothing(middlebox):
    before = middlebox.load(volume())
    with pytest.raises(box_client.BoxError, match='bad request'):
        middlebox.load(volume(binding_id='not an id'))
    with pytest.raises(box_client.BoxError, match='at most 256 volumes'):
        middlebox.load(*(volume() for _ in range(257)))
    assert middlebox.status() == before


def test_a_long_poll_returns_when_the_status_changes(middlebox):
    def poll(tag, wait):
        return middlebox.client.poll(middlebox.endpoint, tag, None, wait)

    tag = poll(None, 60).status_tag
    assert poll(tag, 0.1).status_tag == tag
    with futures.ThreadPoolExecutor() as pool:
        waiting = pool.submit(poll, tag, 60)
        middlebox.load(volume())
        assert waiting.result(timeout=30).status_tag != tag


def test_a_missing_relay_program_is_reported(middlebox):
    middlebox.agent.kill()
    middlebox.start('--relay=/nonexistent/storm-relay')
    middlebox.load(wanted := volume(key_ref=None))
    reason = middlebox.wait(wanted, box.State.FAILING).reason
    assert '/nonexistent/storm-relay' in reason


def test_a_second_agent_is_refused(middlebox):
    second = harness.run(*middlebox.command, check=False)
    assert second.returncode == 1
    assert 'another agent is using' in second.stderr


@pytest.mark.parametrize(
    'name',
    ['boot-data.json', 'generation.json', 'identity.json', 'wanted.json'],
)
def test_files_of_a_newer_release_are_refused(middlebox, name):
    middlebox.load()
    identity = middlebox.authority.issue_box('box')
    middlebox.client.renew(middlebox.endpoint, identity)
    middlebox.agent.kill()
    roots = middlebox.directory, middlebox.runtime_dir
    (path,) = (path for root in roots for path in root.rglob(name))
    path.write_text(json.dumps({**json.loads(path.read_text()), 'version': 2}))
    result = harness.run(*middlebox.command, check=False)
    assert result.returncode == 1
    assert 'has version 2' in result.stderr


def test_calls_share_a_connection_and_outlast_its_agent(middlebox):
    def callers():
        agent = psutil.Process(middlebox.agent.pid)
        return {each.raddr for each in agent.net_connections() if each.raddr}

    middlebox.status()
    first = callers()
    middlebox.load()
    middlebox.status()
    assert first & callers()

    middlebox.agent.kill()
    middlebox.start()

    assert middlebox.status().generation == 1
