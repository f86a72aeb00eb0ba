import contextlib
import dataclasses
import os
import pathlib
import signal
import sys
import tempfile

import psutil
import pytest

import harness
from harness import relay
from storm.pki import authority
from storm.rpc import box
from storm.rpc import box_client


class Box:
    """A real box agent, and a conductor's way of calling it."""

    def __init__(self, directory, runtime_dir):
        self.directory, self.runtime_dir = directory, runtime_dir
        self.authority = authority.Authority(directory / 'pki')
        self.client = box_client.BoxClient(self.authority)
        self.endpoint = box_client.Endpoint('box', '127.0.0.1', box.AGENT_PORT)
        self.boot_data = directory / 'boot-data.json'
        self.boot_data.write_bytes(
            box.BootData(
                box_id='box',
                authority=self.authority.certificate,
                identity=self.authority.issue_box('box'),
            ).to_bytes()
        )
        self.command = [
            *(sys.executable, '-m', 'storm.cmd.box_agent'),
            f'--boot-data={self.boot_data}',
            f'--state-dir={directory / "state"}',
            f'--runtime-dir={runtime_dir}',
            f'--relay={relay.program()}',
        ]
        self.generation = 0

    def start(self, *options):
        log = self.directory / 'agent.log'
        self.agent = harness.Process([*self.command, *options], log)
        self.agent.wait_listening(box.AGENT_PORT)

    def status(self):
        return self.client.status(self.endpoint)

    def load(self, *volumes):
        self.generation += 1
        wanted = box.Wanted(generation=self.generation, volumes=volumes)
        return self.client.load(self.endpoint, wanted)

    def wait(self, volume, *states):
        def reached():
            status = self.status().volume(volume.binding_id)
            current = status.digest == volume.digest
            return status if current and status.state in states else None

        return harness.wait_for(reached, ' or '.join(states))

    def run(self, volume, task):
        job = dataclasses.replace(volume, task=task)
        self.load(job)
        return self.wait(job, box.State.DONE, box.State.REFUSED)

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
