"""From a file on the kernel's ext4 to a follower, a webhook and the bus."""

import json
import re
import sys

import pytest

import harness
from storm.tests.system import instance

RECEIVER = instance.CHECKOUT / 'doc/source/user/receiver.py'
#: The instance has a network of its own.
PORT = '8080'
SETTINGS = """
[webhooks]
allowed_destinations = 127.0.0.1
[oslo_messaging_notifications]
driver = log
"""


@pytest.fixture(scope='module')
def storm(tmp_path_factory):
    directory = tmp_path_factory.mktemp('storm')
    (directory / 'state').mkdir(mode=0o700)
    (directory / 'state/storm.conf').write_text(SETTINGS)
    with instance.running(directory) as storm:
        monitor = {'name': 'monitor', 'options': {'alert': '/etc'}}
        storm.api.chains.create('watched', [monitor])
        yield storm


def wait_for_line(log, pattern):
    return harness.wait_for(
        lambda: re.search(pattern, log.read_text()), f'{pattern} in {log.name}'
    )


def test_an_alert_takes_every_way_out(storm, tmp_path):
    storm.create_volume('data', '32M')
    url = storm.bind('watched', 'data')
    webhooks, secret = storm.api.webhooks, tmp_path / 'secret'
    where = f'http://127.0.0.1:{PORT}'
    hook = webhooks.create('hook', where, {'type': 'alert'})
    secret.write_text(hook['secret'])
    received, followed = tmp_path / 'received', tmp_path / 'followed'
    follow = 'event list --follow --type alert -c Path'.split()
    with (
        storm.start_openstack(followed, *follow),
        harness.Disk(url, tmp_path) as disk,
    ):
        disk.mkfs()
        root = disk.mount()
        (root / 'etc').mkdir()
        (root / 'etc/caf\udce9\n').touch()
        disk.sync()

        exact = b'/etc/caf\xe9\n'.hex()
        wait_for_line(followed, re.escape(r'/etc/caf\xe9\x0a'))
        harness.wait_for(
            lambda: webhooks.get(hook['id'])['status'] == 'FAILING',
            'a delivery to find nobody listening',
        )
        receiver = [sys.executable, RECEIVER, secret, PORT]
        with harness.Process(receiver, received):
            posted = wait_for_line(received, f'.*{exact}.*\n')[0]
        assert json.loads(posted) in storm.api.events.list(path_hex=exact)
        log = storm.state / 'logs/daemon.log'
        wait_for_line(log, f'storm.event.alert.*{exact}')
        assert hook['secret'] not in log.read_text()

        instance.kill(*storm.pids('daemon'))
        (root / 'etc/meanwhile').touch()
        disk.sync()
        wait_for_line(followed, '/etc/meanwhile')
