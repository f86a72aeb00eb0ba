"""up, down, status and env."""

import contextlib
import json
import os
import pathlib
import shutil
import signal
import socket
import sys
import urllib.parse

import psutil
import pytest

import harness
from storm import client
from storm.privileged import namespaces
from storm.standalone.layout import Layout

WRITE, READ = 'write -P 7 0 1M', 'read -P 7 0 1M'


def host_network():
    return [harness.run('ip', '-4', kind).stdout for kind in ('link', 'route')]


def is_alive(pid):
    with contextlib.suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False


def assert_gone(storm, status):
    assert not [p for p in status['processes'] if is_alive(p['pid'])]
    assert not namespaces.names(Layout(storm.state).name)
    assert not os.path.exists(status['run_dir'])
    assert storm('status', check=False).returncode == 3


def test_down_leaves_nothing_and_up_restores_everything(new_instance):
    # Too long for a socket's path, and full of other programs' syntax.
    storm = new_instance("it's a, $b ?c=%41 #é " + 'x' * 120)
    untouched = host_network()
    storm('up')
    for name in 'bound', 'direct', 'idle':
        storm.create(name)
    chain = storm.chain('vault', 'encrypt')
    storm.bind(chain, 'bound')
    urls = [storm.attach('bound'), storm.attach('direct')]
    assert all(storm.io(url, WRITE) for url in urls)
    env, volumes, status = storm.env(), storm.volumes(), storm.status()
    assert status['state'] == 'up'
    assert json.loads(storm('status', '--json').stdout) == status

    storm('down')
    assert_gone(storm, status)
    assert host_network() == untouched
    assert 'is down' in storm.refusal('attach', 'bound')
    assert 'bound to a chain' in storm.refusal('volume', 'delete', 'bound')
    storm('down')

    storm('up')
    assert all(storm.io(url, READ) for url in urls)
    assert [storm.attach('bound'), storm.attach('direct')] == urls
    assert (storm.env(), storm.volumes()) == (env, volumes)

    running = storm.status()['processes']
    storm('up')
    assert storm.status()['processes'] == running


def test_instances_run_side_by_side(new_instance):
    one, two = new_instance(), new_instance()
    for pattern, storm in enumerate((one, two)):
        storm('up')
        storm.create('disk')
        storm.bind(storm.chain('chain'), 'disk')
        assert storm.io(storm.attach('disk'), f'write -P {pattern} 0 1M')
    with pytest.raises(client.errors.Unauthorized):
        endpoint, token = one.env()['OS_ENDPOINT'], two.env()['OS_TOKEN']
        client.Client.from_token(endpoint, token).chains.list()
    assert one.io(one.attach('disk'), 'read -P 0 0 1M')
    one('down')
    assert two.io(two.attach('disk'), 'read -P 1 0 1M')


def test_up_copes_with_what_was_taken_while_it_was_down(new_instance):
    storm = new_instance()
    storm('up')
    status = storm.status()
    storm('down')

    harness.run('ip', 'route', 'add', status['subnet'], 'dev', 'lo')
    assert f'a route to {status["subnet"]}' in storm.refusal('up')
    assert_gone(storm, status)
    harness.run('ip', 'route', 'del', status['subnet'], 'dev', 'lo')

    port = urllib.parse.urlsplit(status['api_url']).port
    with socket.create_server(('127.0.0.1', port)):
        storm('up')
        assert storm.env()['OS_ENDPOINT'] != status['api_url']
        env = storm.env()
        api = client.Client.from_token(env['OS_ENDPOINT'], env['OS_TOKEN'])
        assert api.chains.list() == []


def test_up_names_all_that_is_missing_and_starts_nothing(tmp_path):
    # Hide two packages, in a mount namespace of the command's own.
    hide = [
        f'mount --bind /dev/null {os.path.realpath(shutil.which(name))}'
        for name in ('tgtd', 'tgtadm', 'nft')
    ]
    result = harness.run(
        *('unshare', '--mount', '--net', 'sh', '-ec'),
        '; '.join([*hide, 'exec "$@"']),
        *('sh', sys.executable, '-m', 'storm.cmd.standalone', 'up'),
        *('--state', tmp_path / 'state'),
        check=False,
    )
    assert result.returncode == 1
    assert 'tgtadm, tgtd (package tgt)' in result.stderr
    assert 'apt-get install nftables tgt\n' in result.stderr
    assert not (tmp_path / 'state').exists()


def test_a_start_that_fails_says_why_and_is_undone(new_instance):
    storm = new_instance()
    storm('volume', 'create', 'disk', '--size', '32M')
    untouched = host_network()
    (storm.state / 'storm.conf').write_text('[conductor]\nworkers = many\n')
    assert 'workers' in storm.refusal('up')
    assert_gone(storm, storm.status())
    assert host_network() == untouched

    listing = storm.state / 'volumes.json'
    listing.write_text(json.dumps({'version': 2}))
    assert 'has format 2' in storm.refusal('up')


def test_down_needs_neither_live_processes_nor_the_directory(new_instance):
    storm = new_instance()
    storm('up')
    storm.create('disk')
    storm.bind(storm.chain('chain'), 'disk')
    status = storm.status()
    for process in status['processes']:
        os.kill(process['pid'], signal.SIGSTOP)
    shutil.rmtree(storm.state)
    for command in 'down', 'up':
        assert 'last copy' in storm.refusal(command)
    storm.state.rmdir()
    storm('down', '--force')
    assert_gone(storm, status)


def test_up_mends_an_instance_whose_processes_all_died(new_instance):
    storm = new_instance()
    storm('up')
    storm.create('disk')
    storm.bind(storm.chain('chain', 'encrypt'), 'disk')
    url = storm.attach('disk')
    assert storm.io(url, WRITE)
    processes = storm.status()['processes']
    for number in signal.SIGSTOP, signal.SIGKILL:
        for process in processes:
            os.kill(process['pid'], number)
    harness.wait_for(lambda: not storm.pids('daemon'), 'the daemon ends')
    assert storm.status()['state'] == 'degraded'
    storm('up')
    harness.wait_for(lambda: storm.io(url, READ), 'the volume is back')


def test_secrets_are_kept_from_logs_arguments_and_other_users(new_instance):
    storm = new_instance()
    storm('up')
    for name in 'bound', 'direct':
        storm('volume', 'create', name, '--size', '32M')
    binding = storm.bind(storm.chain('vault', 'encrypt'), 'bound')
    key = (storm.state / f'keys/{binding["key_ref"]}.key').read_text()
    secrets = [key, storm.env()['OS_TOKEN']]
    secrets += [
        storm.attach(name).partition('%')[2].partition('@')[0]
        for name in ('bound', 'direct')
    ]
    status = storm.status()

    public = [json.dumps(status), storm('volume', 'list', '--json').stdout]
    public += [log.read_text() for log in (storm.state / 'logs').iterdir()]
    public += [
        pathlib.Path(f'/proc/{process["pid"]}/cmdline').read_text()
        for process in status['processes']
    ]
    assert not [s for s in secrets if s in ''.join(public)]

    files = [path for path in storm.state.rglob('*') if path.is_file()]
    assert not [path for path in files if path.stat().st_mode & 0o077]
    holders = [path for path in files if key.encode() in path.read_bytes()]
    assert [path.parent.name for path in holders] == ['keys']
    mount = harness.run('stat', '-f', '-c', '%T', status['run_dir']).stdout
    assert mount == 'tmpfs\n'
    assert os.stat(status['run_dir']).st_mode & 0o777 == 0o700
