"""A chain that encrypts and caches, on the disk of its box's flavor."""

import pytest

from storm import model
from storm.tests.cloud import box_shell
from storm.tests.cloud import stores
from storm.tests.cloud import users
from storm.tests.cloud.cinder import hosts

pytestmark = pytest.mark.thorough

SECRET = 'Nobody else may read this.'
WRITES_BACK = 'its cache writes back'
CACHE = model.Service.parse('cache,size=1T,write=back').to_dict()


@pytest.fixture(scope='module')
def chain(alice, chain):
    """The shared chain, with a cache for the length of the module."""
    with stores.running(alice, chain, [*users.ENCRYPT, CACHE]):
        yield chain


def test_blocks_are_cached_by_class_and_written_back(
    admin, alice, chain, guest, store, snapshot
):
    volume, binding_id = store.volume, store.binding['id']
    (log,) = store.further()
    with guest.mounted(volume, blank=True) as run:
        run(
            f'yes {SECRET} | head -c 65536 >diary; sync; '
            'echo 3 >/proc/sys/vm/drop_caches; cat diary >/dev/null'
        )
        report = alice.storm.bindings.insight(binding_id)
        found = box_shell.Box(admin, chain).run(
            'cd /var/cache/storm; ls *.cache; '
            f"grep -c '{SECRET}' *.cache || true"
        )
        alice.cinder.create_snapshot(volume_id=volume.id, is_forced=True)
        assert WRITES_BACK in hosts.refusal(
            alice, volume, 'snapshot', 'in-use'
        )
    io, cache = report['io'], report['cache']
    assert io['coverage'] == 'full' and cache['log']['size']
    assert {4, 5} <= {
        each['class'] for each in cache['classes'] if each['hits']
    }
    # What the image leaves of the flavor's 1 GiB.
    assert cache['disk'] == 'ok' and 256 << 20 < cache['size'] < 1 << 30
    assert found.split()[-2:] == [f'{binding_id}.cache', '0']
    assert SECRET.encode() not in users.backing_file(log).read_bytes()
    # Detached, it is whole.
    snapshot(volume)


def test_a_lost_box_loses_no_write(admin, alice, chain, guest, store):
    with guest.attached(store.volume) as device, guest.load(device) as load:
        load.wait_for_writes()
        old = box_shell.Box(admin, chain).record['compute_id']
        admin.nova.delete_server(old)
        users.wait_for(
            lambda: box_shell.Box(admin, chain).record['compute_id'] != old,
            'a new box',
        )
        load.wait_for_writes()


def test_cinder_copies_and_reverts_only_a_volume_that_is_whole(
    alice, store, snapshot, back_up, new_volume, cleanup
):
    volume, (log,) = store.volume, store.further()
    stores.write(alice, volume, 1)
    taken = snapshot(volume)
    with hosts.Attachment(alice, volume) as disk:
        disk.write(2)
        copy = alice.cinder.create_volume(size=1, source_volid=volume.id)
        cleanup.callback(alice.delete_volume, copy)
        assert WRITES_BACK in hosts.refusal(alice, copy, 'create', 'error')
        failed = alice.cinder.create_backup(volume_id=volume.id, force=True)
        cleanup.callback(alice.cinder.delete_backup, failed)
        assert WRITES_BACK in hosts.refusal(alice, volume, 'back up', 'in-use')
        alice.cinder.delete_volume(log.id)
        assert 'the log of' in hosts.refusal(alice, log, 'delete')
    twin = new_volume(users.STORE_TYPE, source_volume_id=volume.id)
    restored = new_volume(users.STORE_TYPE, backup_id=back_up(volume).id)
    assert stores.holds(alice, twin, 2) and stores.holds(alice, restored, 2)
    stores.write(alice, volume, 3)
    hosts.act(alice, volume, 'revert', snapshot_id=taken.id)
    alice.wait_for_volume(volume)
    assert stores.holds(alice, volume, 1)
