"""Real instances, driven by the real command, each on a host of its own."""

import contextlib
import json
import os
import shlex
import signal
import sys

import pytest

import harness
from storm import client
from storm.standalone import status
from storm.standalone import volumes
from storm.standalone.layout import Layout
from storm.standalone.settings import Settings


class Instance:
    def __init__(self, state):
        self.state = state

    def __call__(self, *words, **options):
        return harness.run(
            *(sys.executable, '-m', 'storm.cmd.standalone', *words),
            *('--state', self.state),
            timeout=300,
            **options,
        )

    def refusal(self, *words, **options):
        result = self(*words, check=False, **options)
        assert (result.returncode, result.stdout) == (1, '')
        assert result.stderr.startswith('storm-standalone: ')
        return result.stderr

    def env(self):
        lines = self('env').stdout.splitlines()
        return dict(shlex.split(line)[1].split('=', 1) for line in lines)

    def api(self):
        settings = Settings.load(Layout(self.state))
        return client.Client.from_token(settings.api_url, settings.token)

    def status(self):
        return status.describe(Layout(self.state))

    def pids(self, role):
        found = self.status()['processes']
        return [p['pid'] for p in found if p['role'] == role and p['pid']]

    def volumes(self):
        found = json.loads(self('volume', 'list', '--json').stdout)
        return {volume['name']: volume for volume in found}

    def create(self, name):
        """Make a volume without the cost of starting the command."""
        catalogue = volumes.Volumes(Layout(self.state))
        return catalogue.create(name, 32 * harness.MIB).id

    def attach(self, name):
        return self('attach', name).stdout.removesuffix('\n')

    def chain(self, name, *services):
        api = self.api()
        chain = api.chains.create(name, [{'name': each} for each in services])
        return api.chains.wait(chain['id'], 120)

    def bind(self, chain, volume):
        api = self.api()
        binding = api.bindings.create(chain['id'], volume)
        return api.bindings.wait(binding['id'], 120)

    def unbind(self, binding, disposition=None):
        api = self.api()
        api.bindings.delete(binding['id'], disposition)
        api.bindings.wait_deleted(binding['id'], 120)

    def kill(self, role):
        """Kill a role's processes, and wait for their successors."""
        old = self.pids(role)
        assert old
        for pid in old:
            os.kill(pid, signal.SIGKILL)
        harness.wait_for(
            lambda: len(set(self.pids(role)) - set(old)) == len(old),
            f'a new {role}',
        )

    @staticmethod
    def io(url, *commands):
        """Say whether qemu-io can open a URL and carry out the commands."""
        options = [word for each in commands for word in ('-c', each)]
        result = harness.run(
            'qemu-io', '-f', 'raw', *options, url, check=False
        )
        return result.returncode == 0 and 'failed' not in result.stdout


@contextlib.contextmanager
def _host(tmp_path_factory):
    def new(name='state'):
        instance = Instance(tmp_path_factory.mktemp('instance') / name)
        cleanup.callback(instance, 'down', '--force')
        return instance

    with harness.private_network(), contextlib.ExitStack() as cleanup:
        yield new


@pytest.fixture
def new_instance(tmp_path_factory):
    with _host(tmp_path_factory) as new:
        yield new


@pytest.fixture(scope='module')
def storm(tmp_path_factory):
    """An instance that is up, shared by the tests of a module."""
    with _host(tmp_path_factory) as new:
        instance = new()
        instance('up')
        yield instance
