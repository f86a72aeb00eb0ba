"""Each of the services that keep a store, with no other."""

import pytest

from cloudlab import layout
from storm.tests.cloud import stores
from storm.tests.cloud import users
from storm.tests.cloud.cinder import hosts

pytestmark = pytest.mark.thorough

#: What ``stores.write`` leaves at the start of a volume.
ONES = b'\1' * 65536


class TestDisperse:
    @pytest.fixture(scope='class')
    @classmethod
    def chain(cls, alice, chain):
        with stores.running(alice, chain, [{'name': 'disperse'}]):
            yield chain

    def test_leakage_is_traced_and_storm_relay_reads_it_back(
        self, alice, guest, store, tmp_path
    ):
        with guest.mounted(store.volume, blank=True) as run:
            run('echo small >small; yes large | head -c 262144 >large')
        dispersal = alice.storm.dispersal
        leakage = dispersal.measure_leakage(store.binding['id'])['result']
        assert (leakage['basis'], leakage['files']) == ('placement', 2)
        one = next(row for row in leakage['rows'] if row['captured'] == 1)
        # The small file is on one member of three, and the large on all.
        assert one['files'] == pytest.approx(1 / 6)

        stores.write(alice, store.volume, 1)
        data = stores.read_back(alice, store.keep(), ['disperse'], tmp_path)
        assert data.startswith(ONES) and b'large\n' * 600 in data


class TestDedup:
    @pytest.fixture(scope='class')
    @classmethod
    def chain(cls, alice, chain):
        with stores.running(alice, chain, [{'name': 'dedup'}]):
            yield chain

    def test_storm_relay_reads_it_back(self, alice, store, tmp_path):
        stores.write(alice, store.volume, 1)
        data = stores.read_back(alice, store.keep(), ['dedup'], tmp_path)
        assert data.startswith(ONES)
        assert ONES not in users.backing_file(store.volume).read_bytes()

    def test_cinder_copies_it_whole(self, alice, store, snapshot, new_volume):
        volume = store.volume
        stores.write(alice, volume, 1)
        monday = store.snapshot('monday')
        taken = snapshot(volume)
        stores.write(alice, volume, 2)

        copy = new_volume(users.STORE_TYPE, snapshot_id=taken.id)
        twin = new_volume(users.STORE_TYPE, source_volume_id=volume.id)
        assert stores.holds(alice, copy, 1) and stores.holds(alice, twin, 2)
        assert (
            alice.storm.snapshots.get(monday['id'])['volume_id'] == volume.id
        )

    def test_a_revert_takes_no_clone_or_snapshot_with_it(
        self, alice, store, snapshot
    ):
        volume, snapshots = store.volume, alice.storm.snapshots
        stores.write(alice, volume, 1)
        taken = snapshot(volume)
        stores.write(alice, volume, 2)
        later = store.snapshot('later')
        clone = store.clone(later)

        hosts.act(alice, volume, 'revert', snapshot_id=taken.id)
        assert clone.id in hosts.refusal(alice, volume, 'revert')
        assert stores.holds(alice, clone, 2)
        alice.delete_volume(clone)
        hosts.act(alice, volume, 'revert', snapshot_id=taken.id)
        assert "'later'" in hosts.refusal(alice, volume, 'revert')

        snapshots.delete(later['id'])
        snapshots.wait_deleted(later['id'], layout.PATIENCE)
        hosts.act(alice, volume, 'revert', snapshot_id=taken.id)
        alice.wait_for_volume(volume)
        assert stores.holds(alice, volume, 1)

    def test_a_backup_is_of_one_instant_and_finds_its_chain(
        self, alice, store, back_up, new_volume
    ):
        volume = store.volume
        stores.write(alice, volume, 1)
        backup = back_up(volume)
        alice.delete_volume(alice.wait_for_volume(volume))
        assert f'backup-vol-{volume.id}' in hosts.all_names()

        stray = hosts.restore(alice, backup)
        reason = hosts.refusal(alice, stray, 'restore', 'error')
        alice.delete_volume(stray)
        assert 'needs a chainable type' in reason
        restored = new_volume(users.STORE_TYPE, backup_id=backup.id)
        assert stores.holds(alice, restored, 1)
