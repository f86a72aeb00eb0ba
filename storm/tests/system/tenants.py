"""The owner of a volume that has members, in a standalone StorM."""

import contextlib
import json
import urllib.parse

import harness
from storm.standalone import boxes
from storm.standalone import volumes
from storm.standalone.layout import Layout
from storm.tests.system import instance

VOLUME, CHAIN = 'data', 'safe'
BACKENDS = 'second', 'third'
LOAD = {'size': '4k:64k', 'depth': 8, 'span': '8m', 'flush': 1}


@contextlib.contextmanager
def running(directory):
    with instance.running(directory) as storm:
        for name in BACKENDS:
            (directory / name).mkdir()
            storm.standalone('backend', 'add', name, directory / name)
        yield storm


class Tenant:
    """One volume in one chain, and a ledger of all that was written to it."""

    def __init__(self, storm, directory):
        self.storm = storm
        self._ledger = directory / 'ledger'

    def team(self):
        """Give what the API says of the volume's members."""
        raise NotImplementedError

    def remove(self, *choice):
        self.storm.standalone('detach', VOLUME)
        self.storm.openstack(
            'chain', 'remove', 'volume', CHAIN, VOLUME, *choice, '--wait'
        )

    def show(self, *command):
        return json.loads(self.storm.openstack(*command, '--format=json'))

    def volumes(self):
        listed = volumes.Volumes(Layout(self.storm.state)).all()
        return {volume.name for volume in listed}

    def files(self):
        """The names of the volume files that are on any back end."""
        return {path.stem for path in self.storm.directory.rglob('*.img')}

    def file(self, member):
        return self.storm.stored_file(member['volume_name']).resolve()

    def wait_for(self, what, condition):
        """Wait for a condition on what the API says of the members."""
        seen = None

        def holds():
            nonlocal seen
            seen = self.team()
            return condition(seen)

        try:
            harness.wait_for(holds, what, timeout=180)
        except TimeoutError as error:
            error.add_note(json.dumps(seen, indent=1))
            raise

    def wait_for_failure(self, member):
        self.wait_for(
            f'{member["volume_name"]} to fail',
            lambda team: any(
                (each['id'], each['state']) == (member['id'], 'failed')
                for each in team['members']
            ),
        )

    @contextlib.contextmanager
    def writing(self):
        """Write before, during and after the block, and then check it all."""
        with harness.Load(
            self.url,
            ledger=self._ledger,
            reconnect=True,
            patience=120,
            rate=300,
            **LOAD,
        ) as load:
            load.wait_for_writes(20)
            yield load
            load.wait_for_writes(20)
            assert load.finish().verified > 0

    def assert_current(self, url):
        report = harness.run_load(
            url, 0, ledger=self._ledger, reconnect=True, **LOAD
        )
        assert report.verified > 0

    def kill_box(self):
        """End the box without warning, so that it has to be replaced."""
        for role in 'box-agent', 'relay', 'guard':
            for pid in self.storm.pids(role):
                instance.kill(pid)
        harness.run('ip', 'netns', 'delete', self.storm.namespace('box'))

    @contextlib.contextmanager
    def cut_off(self, *members):
        """Break the relay's connections to members, and refuse new ones."""
        (box,) = boxes.present(Layout(self.storm.state))
        (orders,) = box.orders()
        urls = {each.name: each.url for each in orders.roster.members}
        urls[orders.roster.name] = orders.url
        ports = [
            str(urllib.parse.urlsplit(urls[each['volume_id']]).port)
            for each in members
        ]
        table = f'ip outage{ports[0]}'
        nft = ['ip', 'netns', 'exec', box.namespace, 'nft']
        harness.run(
            *nft,
            f"""table {table} {{
                chain out {{
                    type filter hook output priority 0
                    tcp dport {{ {','.join(ports)} }} reject with tcp reset
                }}
            }}""",
        )
        try:
            yield
        finally:
            harness.run(*nft, f'delete table {table}')

    def delete_everything(self):
        storm, api = self.storm, self.storm.api
        for binding in api.bindings.list():
            storm.standalone('detach', VOLUME)
            stale = (api.replication.get(binding['id']) or {}).get('stale')
            shaped = binding['key_ref'] or binding['store']
            fate = 'destroy' if stale or shaped else None
            api.bindings.delete(binding['id'], fate)
            api.bindings.wait_deleted(binding['id'], 180)
        for chain in api.chains.list():
            api.chains.delete(chain['id'])
            api.chains.wait_deleted(chain['id'], 180)
        left = self.volumes()
        for name in left:
            storm.standalone('volume', 'delete', name)
        assert left <= {VOLUME}
        assert self.files() == set()
