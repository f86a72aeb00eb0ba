"""A volume with a store, as its owner meets it in StorM and in Cinder."""

import contextlib
import types

from cloudlab import layout
import harness
from storm.tests.cloud import users
from storm.tests.cloud.cinder import hosts


class Store:
    """A new, bound volume. Its clones and members go with ``cleanup``."""

    def __init__(self, user, chain, cleanup):
        self._user, self._chain, self._cleanup = user, chain, cleanup
        self.volume = user.create_volume(users.STORE_TYPE)
        cleanup.callback(self._delete)
        user.bind(chain, self.volume)

    @property
    def binding(self):
        return self._user.binding(self.volume)

    def wait_healthy(self, without=None):
        """Return the volumes of three members, once none is that one."""

        def healthy():
            dispersal = self._user.storm.dispersal.get(self.binding['id'])
            ids = [
                each['volume_id']
                for each in dispersal['members']
                if each['state'] == 'in-sync'
            ]
            whole = dispersal['health'] == 'healthy' and len(ids) == 3
            return whole and (without and without.id) not in ids and ids

        ids = users.wait_for(healthy, 'three members in sync')
        return [types.SimpleNamespace(id=each) for each in ids]

    def further(self):
        """List the members that Cinder has, kept or not, but the original."""
        return [
            each
            for each in self._user.cinder.volumes()
            if each.id != self.volume.id
            and self.volume.id
            in map(each.metadata.get, ('storm_original', 'storm_part_of'))
        ]

    def snapshot(self, name=None):
        snapshots = self._user.storm.snapshots
        made = snapshots.create(self.binding['id'], name)
        return snapshots.wait(made['id'], layout.PATIENCE)

    def clone(self, snapshot):
        """Return a clone's handle, once the clone can be attached."""
        storm = self._user.storm
        binding = storm.snapshots.restore(snapshot['id'])['binding']
        handle = types.SimpleNamespace(id=binding['volume_id'])
        self._cleanup.callback(delete, self._user, handle)
        storm.bindings.wait(binding['id'], layout.PATIENCE)
        return handle

    def roll_back(self, snapshot):
        storm = self._user.storm
        binding = storm.snapshots.rollback(snapshot['id'])
        storm.bindings.wait_rolled_back(binding['id'], layout.PATIENCE)

    def keep(self):
        """Leave the chain, and return all the volumes that are left."""
        self._user.unbind(self.volume, 'keep')
        kept = [self.volume, *self.further()]
        users.wait_for(
            lambda: not any('storm_tag' in v.metadata for v in self.further()),
            'the members to be released',
        )
        return kept

    def adopt(self, volume):
        """Take the kept store back, by any of its volumes."""
        self._user.bind(self._chain, volume, adopt=True)
        self.volume = volume

    def wait_for_snapshot(self, name):
        snapshots = self._user.storm.snapshots
        wanted = {'store_binding_id': self.binding['id'], 'name': name}
        (found,) = users.wait_for(lambda: snapshots.list(**wanted), name)
        return found

    def _delete(self):
        delete(self._user, self.volume)
        for member in self.further():
            if 'storm_part_of' in member.metadata:
                delete(self._user, member)
        users.wait_for(lambda: not self.further(), 'the members to go')


def delete(user, volume):
    if user.cinder.find_volume(volume.id):
        user.delete_volume(volume)


@contextlib.contextmanager
def running(user, chain, services):
    """Lend the shared chain, with other services."""
    _change(user, chain, services)
    yield chain
    _change(user, chain, users.ENCRYPT)


def _change(user, chain, services):
    users.wait_for(
        lambda: not user.storm.bindings.list(chain_id=chain['id']),
        "the chain's bindings to go",
    )
    user.change(chain, services)


def write(user, volume, byte):
    with hosts.Attachment(user, volume) as disk:
        disk.write(byte)


def holds(user, volume, byte):
    with hosts.Attachment(user, volume) as disk:
        return not disk.is_direct and disk.holds(byte)


def read_back(user, volumes, services, directory):
    """Give what ``storm-relay`` alone makes of volumes that are in no chain.

    :param services: their texts. ``disperse`` is given the further volumes.
    """
    plain = user.create_volume('plain-small')
    with contextlib.ExitStack() as stack:
        stack.callback(user.delete_volume, plain)
        out, first, *others = (
            stack.enter_context(hosts.Attachment(user, each)).info
            for each in (plain, *volumes)
        )
        secrets = {
            'plain-secret': out['auth_password'],
            'backend-secret': first['auth_password'],
            'leg-secrets': ''.join(
                '{auth_username} {auth_password}\n'.format_map(each)
                for each in others
            ),
        }
        command = ['storm-relay', '--export', _url(out)]
        for name, text in secrets.items():
            if text:
                (directory / name).write_text(text)
                command += [f'--{name}-file', directory / name]
        for service in services:
            if service.startswith('disperse'):
                service += ''.join(f',member={_url(e)}' for e in others)
            command += ['--service', service]
        harness.run(*command, _url(first), timeout=layout.PATIENCE)
        return users.backing_file(plain).read_bytes()


def _url(info):
    return (
        'iscsi://{auth_username}@{target_portal}/{target_iqn}/{target_lun}'
    ).format_map(info)
