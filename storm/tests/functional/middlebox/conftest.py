import contextlib
import dataclasses
import os
import pathlib
import shutil
import signal
import sys
import tempfile

import psutil
import pytest

import harness
from harness import relay
from storm import model
from storm.pki import authority
from storm.rpc import box
from storm.rpc import box_client
from storm.tests.functional.middlebox import stored
from storm.tests.functional.middlebox import support


class Box:
    """A real box agent, and a conductor's way of calling it."""

    def __init__(self, directory, runtime_dir):
        self.directory, self.runtime_dir = directory, runtime_dir
        self.authority = authority.Authority(directory / 'pki')
        self.client = box_client.BoxClient(self.authority)
        self.endpoint = box_client.Endpoint('box', '127.0.0.1', box.AGENT_PORT)
        self.boot_data = directory / 'boot-data.json'
        self.provision(self.authority.issue_box('box'))
        self.command = [
            *(sys.executable, '-m', 'storm.cmd.box_agent'),
            f'--boot-data={self.boot_data}',
            f'--state-dir={directory / "state"}',
            f'--runtime-dir={runtime_dir}',
            f'--relay={relay.program()}',
        ]
        self.generation = 0

    def provision(self, identity):
        boot = box.BootData(
            box_id='box',
            authority=self.authority.certificate,
            identity=identity,
        )
        self.boot_data.write_bytes(boot.to_bytes())

    def start(self, *options):
        log = self.directory / 'agent.log'
        self.agent = harness.Process([*self.command, *options], log)
        self.agent.wait_listening(box.AGENT_PORT)

    def status(self):
        return self.client.status(self.endpoint)

    def load(self, *volumes, **others):
        self.generation += 1
        wanted = box.Wanted(
            generation=self.generation, volumes=volumes, **others
        )
        return self.client.load(self.endpoint, wanted)

    def until(self, volume, condition, what='the status'):
        def reached():
            status = self.status().volume(volume.binding_id)
            current = status.digest == volume.digest
            return status if current and condition(status) else None

        return harness.wait_for(reached, what)

    def wait(self, volume, *states):
        what = ' or '.join(states)
        return self.until(volume, lambda s: s.state in states, what)

    def run(self, volume, task):
        job = dataclasses.replace(volume, task=task)
        self.load(job)
        return self.wait(job, box.State.DONE, box.State.REFUSED)

    def log(self, volume=None, lines=box.MAX_LOG_LINES):
        binding_id = volume and volume.binding_id
        found = self.client.log(self.endpoint, binding_id, lines)
        return [line.text for line in found]

    def relays(self):
        return [
            process
            for process in psutil.process_iter(['cmdline'])
            if any(
                word.startswith(f'{self.runtime_dir}/relays/')
                for word in process.info['cmdline'] or ()
            )
        ]

    def power_off(self):
        self.agent.kill()
        for process in self.relays():
            with contextlib.suppress(ProcessLookupError):
                os.kill(process.pid, signal.SIGKILL)
        harness.wait_for(lambda: not self.relays(), 'the relays to end')

    def reboot(self):
        self.power_off()
        shutil.rmtree(self.runtime_dir)
        self.start()


@pytest.fixture
def middlebox(tmp_path):
    with (
        harness.private_network(),
        tempfile.TemporaryDirectory(dir='/dev/shm') as runtime_dir,
    ):
        made = Box(tmp_path, pathlib.Path(runtime_dir))
        made.start()
        yield made
        made.power_off()


@pytest.fixture
def tgtd(middlebox, tmp_path):
    with harness.Tgtd(tmp_path) as made:
        yield made


@pytest.fixture
def target(tgtd):
    return tgtd.add_target('disk', size=48 * harness.MIB, chap=support.BACKEND)


@pytest.fixture
def volume(target):
    return box.Volume(
        binding_id=model.new_id(),
        task=box.Task.SERVE,
        listen='127.0.0.1:3260',
        url=target.url,
        initiator_name='iqn.2026-01.test:box',
        serial='disk',
        services=('encrypt',),
        backend_secret=support.BACKEND[1],
        accounts=(support.ACCOUNT,),
        key_ref='key',
        key=support.new_key(),
    )


@pytest.fixture
def store(middlebox, tgtd, target, volume):
    return stored.Store(middlebox, tgtd, target, volume)


@pytest.fixture
def served(middlebox, volume):
    assert middlebox.run(volume, box.Task.FORMAT).state == 'done'
    middlebox.load(dataclasses.replace(volume, key=None))
    middlebox.wait(volume, box.State.SERVING)
    return volume
