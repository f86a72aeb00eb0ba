"""A standalone StorM, driven through the commands that users type.

Setting the scene and looking on go through Python, since a command spends
most of its time on starting.
"""

import contextlib
import os
import pathlib
import re
import shlex
import signal
import sysconfig

import psutil

import harness
from storm import client
from storm.standalone import status
from storm.standalone.layout import Layout

CHECKOUT = pathlib.Path(__file__).parents[3]
URL = re.compile(
    r'iscsi://(?P<user>[^%]+)%(?P<secret>[^@]+)@(?P<portal>[^/]+)'
    r'/(?P<iqn>[^/]+)/(?P<lun>\d+)'
)


@contextlib.contextmanager
def running(directory, commands=None):
    """Bring an instance up, in a network that stands for its host."""
    storm = Instance(directory, commands or sysconfig.get_path('scripts'))
    with harness.private_network():
        try:
            storm.standalone('up')
            yield storm
        finally:
            storm.standalone('down')


class Instance:
    def __init__(self, directory, commands):
        self.directory = directory
        self.state = directory / 'state'
        self._commands = pathlib.Path(commands)
        # Nothing from the caller: no cloud's credentials and no PYTHONPATH.
        self._environment = {
            'HOME': str(directory),
            'PATH': f'{commands}:/usr/sbin:/usr/bin:/sbin:/bin',
        }

    def _run(self, program, *arguments, **options):
        return harness.run(
            self._commands / program,
            *arguments,
            env=self._environment,
            cwd=self.directory,
            timeout=300,
            **options,
        )

    def standalone(self, *arguments, check=True):
        state = f'--state={self.state}'
        result = self._run('storm-standalone', *arguments, state, check=check)
        if arguments == ('up',):
            words = shlex.split(self.standalone('env'))
            self._environment.update(w.split('=', 1) for w in words[1::2])
        return result.stdout.strip()

    def warnings(self, *arguments):
        state = f'--state={self.state}'
        return self._run('storm-standalone', *arguments, state).stderr

    def openstack(self, *arguments):
        return self._run('openstack', 'storm', *arguments).stdout

    def refusal(self, *arguments):
        """Run an ``openstack storm`` command that must fail."""
        result = self._run('openstack', 'storm', *arguments, check=False)
        assert result.returncode == 1, result.stdout + result.stderr
        return result

    def start_openstack(self, log, *arguments):
        return harness.Process(
            [self._commands / 'openstack', 'storm', *arguments],
            log,
            env=self._environment,
            cwd=self.directory,
        )

    @property
    def api(self):
        return client.Client.from_token(
            self._environment['OS_ENDPOINT'], self._environment['OS_TOKEN']
        )

    def create_chain(self, chain):
        chains = self.api.chains
        chains.wait(chains.create(chain, [{'name': 'encrypt'}])['id'], 300)

    def create_volume(self, volume, size='24M'):
        """Return the new volume's id."""
        return self.standalone('volume', 'create', volume, '--size', size)

    def bind(self, chain, volume, **options):
        """Add a volume to a chain, attach it, and return its URL."""
        api = self.api
        chain_id = api.chains.find(chain)['id']
        binding = api.bindings.create(chain_id, volume, **options)
        api.bindings.wait(binding['id'], 300)
        return self.standalone('attach', volume)

    def stored_file(self, volume):
        return self.state / 'volumes' / f'{volume}.img'

    def key_file(self, volume):
        reference = self.api.bindings.find_by_volume(volume)['key_ref']
        return self.state / 'keys' / f'{reference}.key'

    def status(self):
        return status.describe(Layout(self.state))

    def pids(self, role):
        processes = self.status()['processes']
        return [p['pid'] for p in processes if p['role'] == role and p['pid']]

    def namespace(self, role):
        (found,) = (
            n for n in self.status()['namespaces'] if n['role'] == role
        )
        return found['name']

    @contextlib.contextmanager
    def control_plane_stopped(self):
        """The API, the conductor and the steering agent are in the daemon."""
        try:
            with frozen(self.pids('supervisor')):
                kill(*self.pids('daemon'))
                assert not self._answers()
                yield
                assert self.pids('daemon') == []
        finally:
            harness.wait_for(self._answers, 'the API', timeout=180)

    def _answers(self):
        with contextlib.suppress(client.errors.Unreachable):
            self.api.chains.list()
            return True
        return False

    def wait_until_healthy(self):
        """Wait until every process runs, and the API says all is well."""

        def healthy():
            if self.status()['state'] != 'up':
                return False
            api = self.api
            return all(
                (row['provisioning_status'], row['operating_status'])
                == ('ACTIVE', 'ONLINE')
                for kind in (api.chains, api.middleboxes, api.bindings)
                for row in kind.list()
            )

        harness.wait_for(healthy, 'StorM to be healthy', timeout=180)


def is_alive(pid):
    try:
        process = psutil.Process(pid)
        # The first thread can be a zombie while others still hold its sockets.
        return (
            process.status() != psutil.STATUS_ZOMBIE
            or process.num_threads() > 1
        )
    except psutil.NoSuchProcess:
        return False


def kill(pid):
    os.kill(pid, signal.SIGKILL)
    harness.wait_for(lambda: not is_alive(pid), f'process {pid} to die')


@contextlib.contextmanager
def frozen(pids):
    assert pids
    processes = [psutil.Process(pid) for pid in pids]
    try:
        for process in processes:
            process.suspend()
        harness.wait_for(
            lambda: all(
                p.status() == psutil.STATUS_STOPPED for p in processes
            ),
            'the processes to stop',
        )
        yield
    finally:
        for process in processes:
            process.resume()


def assert_encrypted(path, plaintext=harness.LOAD_MARKER):
    harness.run('cryptsetup', 'isLuks', '--type=luks2', path)
    offset = path.read_bytes().find(plaintext)
    assert offset == -1, f'{path} holds plaintext at byte {offset}'
