"""Snapshots and clones as further targets of the relay that has the store."""

import dispersed
from dispersed import noise
import pytest
import rawiscsi
import versioned
from versioned import read
from versioned import write

import harness

thorough = pytest.mark.thorough
SIZE = 40 << 10
OLD, NEW, NEWER = (noise(SIZE, seed) for seed in range(3))


def states(reply):
    return {export['version']: export['state'] for export in reply['exports']}


def test_each_export_has_its_own_data_identity_and_accounts(versions):
    with versions.volume.served() as relay:
        write(relay.url, OLD)
        versions.do('snapshot a', 'clone x a')
        snapshot, clone = versions.export('a', 'x')
        write(relay.url, NEW)
        write(clone, NEWER)
        urls = snapshot, relay.url, clone
        assert [read(url, SIZE) for url in urls] == [OLD, NEW, NEWER]
        assert len(set(map(versioned.serial, urls))) == 3
        with versioned.session(snapshot) as session:
            assert dispersed.write_result(session, 0, NEW).sense >> 16 == 0x07
        with pytest.raises(rawiscsi.LoginRefused):
            read(clone.replace('x@', 'a@'), SIZE)

        with rawiscsi.Initiator(clone) as session:
            session.login(('x', versioned.SECRET))
            assert 'in use' in versions.refusal('delete x')
            assert 'end its export' in versions.refusal('rollback x a 1')

            # The same list again disturbs nobody.
            versions.export('a', 'x')
            size = versions.do('grow x 1G')['size']
            assert session.greet() == 0x062A09
            session.write(size // 512 - 1, bytes(512))

            versions.export('a')
            assert session.is_dropped()
        versions.do('delete x')


def test_an_export_that_fails_holds_up_no_other(versions):
    order = versions.order
    with versions.volume.served() as relay:
        versions.do('snapshot a', 'snapshot b')
        orders = order('main', 3500), order('c', 3501), order('b', 3260)
        reply = versions.set_exports(*orders, order('a', 3503))
        assert reply['error'].endswith("'main' is the version that is served")
        assert [e['state'] for e in reply['exports']] == [
            *['failed'] * 3,
            'serving',
        ]
        versions.do('delete b', 'snapshot c')
        wanted = {'c': 'serving', 'a': 'serving'}
        reply = versions.set_exports(order('c', 3503), order('a', 3501))
        assert reply['ok'] and states(reply) == wanted

        good = order('a', 3500)
        for bad, reason in [
            ([good, good], 'given twice'),
            ([good | {'accounts': None}], 'accounts must be a list'),
            ([good | {'listen': 'localhost:3500'}], 'needs an address'),
            ([good | {'service': 'encrypt'}], 'no such service'),
            ([good | {'target': 'a b'}], 'no spaces'),
            ([good | {'version': 'n' * 64}], 'version must have'),
            ([good] * 65, 'at most 64'),
            ([7], 'export 1: '),
        ]:
            assert reason in versions.set_exports(*bad)['error']
        assert states(relay.control('status')) == wanted


def test_a_relay_with_no_store_has_nothing_to_export(relay):
    reply = relay.control('set-exports', exports=[{'version': 'a'}])
    assert reply['error'] == 'export 1: no such service keeps versions'
    assert relay.control('set-exports', exports=[])['ok']


@thorough
def test_a_clone_loses_nothing_when_the_relay_of_its_store_dies(versions):
    volume = versions.volume
    volume.above = ('--await-start',)

    def start():
        reply = versions.set_exports(versions.order('x', 3500))
        assert states(reply) == {'x': 'waiting'}
        assert relay.control('start')['ok']
        relay.wait_ready()

    with volume.served(ready=False) as relay:
        start()
        versions.do('snapshot a', 'clone x a')
        [url] = versions.export('x')
        options = {'size': '4k:64k', 'depth': 8, 'span': '8m', 'rate': 500}
        with (
            versions.relay_on(url) as upper,
            harness.Load(upper.url, verify=True, **options) as load,
        ):
            for end in relay.kill, relay.stop:
                load.wait_for_writes(50)
                assert not end()
                relay.start(ready=False)
                start()
            load.wait_for_writes(50)
            assert load.finish().verified
        assert read(relay.url, harness.MIB) == bytes(harness.MIB)


def test_a_relay_that_outlasted_a_rollback_refuses_the_clone(versions):
    def trouble():
        return upper.control('status')['legs'][0]['error'] or ''

    with versions.volume.served() as relay:
        write(relay.url, OLD)
        versions.do('snapshot a', 'clone x a')
        [url] = versions.export('x')
        with versions.relay_on(url) as upper:
            write(upper.url, NEW)
            versions.export()
            versions.do('rollback x a 1')
            versions.export('x')
            harness.wait_for(lambda: 'different volume' in trouble(), 'that')
            upper.kill()
        assert read(url, SIZE) == OLD


@thorough
@pytest.mark.parametrize('is_encrypted', [False, True])
def test_a_clone_of_a_mounted_ext4_gets_services_of_its_own(
    versions, is_encrypted, encrypt, tmp_path
):
    volume, above = versions.volume, ('--service=monitor,watch=/',)
    if is_encrypted and versions.service == 'dedup':
        volume.below = [encrypt[1]]
    elif is_encrypted:
        above += encrypt
    volume.above = above
    volume.act('--format', '--force')

    def created(relay):
        return {e['path'] for e in relay.events('create')} - {'/lost+found'}

    with volume.served() as relay, harness.Disk(relay.url, tmp_path) as disk:
        disk.mkfs(size='16m')
        (disk.mount() / 'both').write_bytes(OLD)
        disk.sync()
        versions.do('snapshot a', 'clone x a')
        (disk.root / 'both').write_bytes(NEW)
        (disk.root / 'first').write_bytes(NEW)
        disk.sync()

        [url] = versions.export('x')
        with (
            versions.relay_on(url, *above) as upper,
            harness.Disk(upper.url, tmp_path) as clone,
        ):
            assert (clone.mount() / 'both').read_bytes() == OLD
            assert not (clone.root / 'first').exists()
            (clone.root / 'second').write_bytes(NEWER)
            clone.unmount()
            harness.run('e2fsck', '-fn', clone.path)
            assert created(upper) == {'/second'}

        disk.unmount()
        assert (disk.mount() / 'both').read_bytes() == NEW
        assert not (disk.root / 'second').exists()
        assert '/second' not in created(relay)
    for image in volume.save().values() if is_encrypted else ():
        assert NEWER[:512] not in image
