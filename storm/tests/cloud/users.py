"""The lab's users, and the everyday things that they do."""

import contextlib
import json
import time
import uuid

import openstack

from cloudlab import layout
import harness
from storm import client

ENCRYPT = [{'name': 'encrypt'}]
STORE = [{'name': 'dedup'}, *ENCRYPT, {'name': 'disperse'}]
#: The smallest volume type that has room for that.
STORE_TYPE = 'chainable-small'


def unique(stem):
    return f'{stem}-{uuid.uuid4().hex[:8]}'


def wait_for(condition, what):
    """Wait as long as a cloud may need, without flooding its APIs."""

    def paced():
        return condition() or time.sleep(0.3)

    return harness.wait_for(paced, what, layout.PATIENCE)


def backing_file(volume):
    return layout.VOLUMES / f'volume-{volume.id}'


class User:
    """One entry of clouds.yaml. ``sdk`` and ``storm`` are its clients."""

    def __init__(self, name):
        self.name = name
        self.sdk = openstack.connect(cloud=name)
        self.storm = client.Client(self.sdk.session)
        self.cinder = self.sdk.block_storage
        self.nova = self.sdk.compute
        self.project_id = self.sdk.current_project_id

    def cli(self, *arguments, check=True):
        """Run ``openstack``, which takes seconds to start."""
        return harness.run(
            *('openstack', '--os-cloud', self.name, *arguments),
            check=check,
            timeout=layout.PATIENCE,
        )

    def cli_json(self, *arguments):
        return json.loads(self.cli(*arguments, '--format', 'json').stdout)

    def create_volume(self, volume_type='chainable-small', **fields):
        """Return a new volume once it is available."""
        fields = {'name': unique('volume'), 'size': 1} | fields
        volume = self.cinder.create_volume(volume_type=volume_type, **fields)
        return self.wait_for_volume(volume)

    def wait_for_volume(self, volume, status='available'):
        def reached():
            now = self.cinder.get_volume(volume.id)
            assert now.status == status or not now.status.startswith('error')
            return now if now.status == status else None

        return wait_for(reached, f'volume {volume.id} to be {status}')

    def delete_volume(self, volume):
        """Delete a volume with its snapshots, unless it has gone."""

        def gone():
            try:
                now = self.cinder.get_volume(volume.id)
            except openstack.exceptions.NotFoundException:
                return True
            assert now.status == 'deleting', f'{volume.id} is {now.status}'
            return False

        self.cinder.delete_volume(volume.id, cascade=True)
        wait_for(gone, f'volume {volume.id} to go')

    def binding(self, volume):
        """Return the volume's binding, or None."""
        found = self.storm.bindings.list(volume_id=volume.id)
        return found[0] if found else None

    def passphrase(self, volume):
        """Fetch a bound volume's key from Barbican."""
        return self.sdk.key_manager.get(
            f'secrets/{self.binding(volume)["key_ref"]}/payload',
            headers={'Accept': 'application/octet-stream'},
        ).content

    def bind(self, chain, volume, **options):
        """Add a volume to a chain, and return its binding once ACTIVE."""
        binding = self.storm.bindings.create(chain['id'], volume.id, **options)
        return self.storm.bindings.wait(binding['id'], layout.PATIENCE)

    def unbind(self, volume, disposition='keep'):
        binding = self.binding(volume)
        self.storm.bindings.delete(binding['id'], disposition)
        wait_for(lambda: not self.binding(volume), 'the binding to go')

    def change(self, chain, services):
        self.storm.chains.update(chain['id'], services=services)
        self.storm.chains.wait(chain['id'], layout.PATIENCE)

    def delete_chain(self, chain):
        """Delete a chain and its bindings, unless it has gone."""
        storm = self.storm
        for binding in storm.bindings.list(chain_id=chain['id']):
            storm.bindings.delete(binding['id'], 'abandon')
        wait_for(
            lambda: not storm.bindings.list(chain_id=chain['id']),
            "the chain's bindings to go",
        )
        with contextlib.suppress(client.errors.NotFound):
            storm.chains.delete(chain['id'])
        wait_for(
            lambda: not storm.chains.list(name=chain['name']),
            'the chain to go',
        )
