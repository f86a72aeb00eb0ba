"""A chain that monitors, encrypts and keeps three copies."""

import hashlib
import shutil
import types

import pytest

from cloudlab import layout
import harness
from storm.tests.cloud import users
from storm.tests.cloud.cinder import hosts

SERVICES = [
    {'name': 'monitor', 'options': {'watch': '/diary*'}},
    *users.ENCRYPT,
    {'name': 'replicate', 'options': {'copies': '3'}},
]
SECRET = 'Nobody else may read this.'


@pytest.fixture(scope='module')
def chain(alice, chain):
    """The shared chain, with more services for the length of the module."""
    alice.change(chain, SERVICES)
    yield chain
    alice.change(chain, users.ENCRYPT)


class Copies:
    """The copies of a volume, as StorM and Cinder list them."""

    def __init__(self, user, volume):
        self._user = user
        self.original = volume

    def listed(self):
        binding = self._user.binding(self.original)
        members = self._user.storm.replication.members(binding['id'])
        return [each for each in members if each['role'] != 'witness']

    def wait_in_sync(self, without=None):
        """Return the volumes of three copies, once none is that one."""

        def in_sync():
            good = [
                types.SimpleNamespace(id=each['volume_id'])
                for each in self.listed()
                if each['state'] == 'in-sync'
            ]
            ids = {each.id for each in good} - {without and without.id}
            return len(good) == len(ids) == 3 and good

        return users.wait_for(in_sync, 'three copies in sync')

    def in_cinder(self):
        return {
            each.id
            for each in self._user.cinder.volumes()
            if each.metadata.get('storm_original') == self.original.id
        }


@pytest.fixture
def copies(alice, chain, cleanup):
    """Those of a new volume, whose deletion must leave none behind."""
    volume = alice.create_volume('chainable-tiny')
    copies = Copies(alice, volume)
    cleanup.callback(users.wait_for, lambda: not copies.in_cinder(), 'no copy')
    cleanup.callback(alice.delete_volume, volume)
    alice.bind(chain, volume)
    return copies


def stored(volumes):
    """Return the different contents that those volumes have."""
    return {users.backing_file(each).read_bytes() for each in volumes}


def decrypt(user, original, copy, directory):
    """Return a plain image of a copy, made by cryptsetup and the key alone."""
    key, image = directory / 'key', directory / 'image'
    key.write_bytes(user.passphrase(original))
    shutil.copy(users.backing_file(copy), image)
    harness.run(
        *('cryptsetup', 'reencrypt', '--decrypt', '--batch-mode', image),
        *('--key-file', key, '--header', directory / 'header'),
        '--force-offline-reencrypt',
    )
    return image


def test_copies_hold_ciphertext_and_a_lost_one_is_replaced(
    admin, alice, guest, copies, tmp_path
):
    original = copies.original
    with guest.mounted(original, blank=True) as run:
        run(f'yes {SECRET} | head -c 1048576 >diary; sync')
        before = copies.wait_in_sync()
        assert len({admin.cinder.get_volume(v.id).host for v in before}) == 3

        lost = next(each for each in before if each.id != original.id)
        hosts.lose(lost)
        run(f'yes {SECRET} | head -c 65536 >diary2; sync')
        after = copies.wait_in_sync(without=lost)
        run('echo 3 >/proc/sys/vm/drop_caches')
        written = run('cat diary diary2 | sha256sum').split()[0]

    users.wait_for(lambda: lost.id not in copies.in_cinder(), 'the lost copy')
    assert len({admin.cinder.get_volume(v.id).host for v in after}) == 3
    for path in '/diary', '/diary2':
        assert alice.storm.events.list(volume_id=original.id, path=path)

    (common,) = stored(after)
    assert common.startswith(b'LUKS')
    for member_id in copies.in_cinder():
        data = (layout.VOLUMES / f'volume-{member_id}').read_bytes()
        assert SECRET.encode() not in data and b'diary' not in data

    (new,) = (each for each in after if each not in before)
    image = decrypt(alice, original, new, tmp_path)
    text = ''.join(
        harness.run('debugfs', '-R', f'cat {name}', image).stdout
        for name in ('diary', 'diary2')
    )
    assert text.startswith(SECRET)
    assert hashlib.sha256(text.encode()).hexdigest() == written


@pytest.mark.thorough
def test_extend_grows_every_copy(alice, guest, copies):
    with guest.attached(copies.original) as device:
        copies.wait_in_sync()
        size = guest.size(device)
        with guest.load(device):
            hosts.act(alice, copies.original, 'os-extend', new_size=2)
            users.wait_for(lambda: guest.size(device) > size, 'the new size')
        grown = copies.wait_in_sync()
    assert {alice.wait_for_volume(each).size for each in grown} == {2}
    assert len(stored(grown)) == 1
    assert users.backing_file(copies.original).stat().st_size == 48 << 20


@pytest.mark.thorough
def test_a_tenant_cannot_attach_or_delete_a_member(alice, copies):
    copies.wait_in_sync()
    members = list(map(alice.cinder.get_volume, copies.in_cinder()))
    assert len(members) == 5
    for member in members:
        with pytest.raises(hosts.Refused, match='copy or witness'):
            hosts.Attachment(alice, member)
        alice.cinder.delete_volume(member.id)
        assert 'copy or witness' in hosts.refusal(alice, member, 'delete')
    binding_id = alice.binding(copies.original)['id']
    alice.storm.replication.verify(binding_id)
    verified = alice.storm.replication.wait_verified(binding_id)
    assert not verified['ranges']


@pytest.mark.thorough
def test_a_revert_reaches_every_copy(alice, copies):
    original = copies.original
    with hosts.Attachment(alice, original) as disk:
        disk.write(1)
        copies.wait_in_sync()
        taken = alice.cinder.create_snapshot(
            volume_id=original.id, is_forced=True
        )
        hosts.wait_available(alice.cinder.get_snapshot, taken)
        disk.write(2)
    hosts.act(alice, original, 'revert', snapshot_id=taken.id)
    alice.wait_for_volume(original)
    with hosts.Attachment(alice, original) as disk:
        assert disk.holds(1)
        users.wait_for(
            lambda: len(stored(copies.wait_in_sync())) == 1, 'equal copies'
        )
        assert disk.holds(1)


@pytest.mark.thorough
def test_a_lost_original_is_served_from_its_copies_and_never_copied(
    alice, copies, cleanup
):
    original = copies.original
    with hosts.Attachment(alice, original) as disk:
        copies.wait_in_sync()
        hosts.lose(original)
        disk.write(3)

        alice.cinder.create_snapshot(volume_id=original.id, is_forced=True)
        assert 'stale' in hosts.refusal(alice, original, 'snapshot', 'in-use')
        backup = alice.cinder.create_backup(volume_id=original.id, force=True)
        cleanup.callback(alice.cinder.delete_backup, backup)
        assert 'stale' in hosts.refusal(alice, original, 'back up', 'in-use')
        clone = alice.cinder.create_volume(size=1, source_volid=original.id)
        cleanup.callback(alice.delete_volume, clone)
        assert 'stale' in hosts.refusal(alice, clone, 'create', 'error')

        copies.wait_in_sync(without=original)
    with hosts.Attachment(alice, original) as disk:
        assert disk.holds(3)


@pytest.mark.thorough
def test_an_original_is_backed_up_only_on_storms_word_or_its_owners(
    alice, copies, cleanup
):
    def back_up():
        backup = alice.cinder.create_backup(volume_id=original.id)
        cleanup.callback(alice.cinder.delete_backup, backup)
        return backup

    original = copies.original
    copies.wait_in_sync()
    hosts.wait_available(alice.cinder.get_backup, back_up())
    with hosts.storm_down():
        back_up()
        assert 'cannot be reached' in hosts.refusal(alice, original, 'back up')
        alice.cinder.set_volume_metadata(original.id, storm_allow_stale='true')
        hosts.wait_available(alice.cinder.get_backup, back_up())
