"""A tenant's copies are lost, cut off and changed, under a verifying load."""

import contextlib
import datetime
import json
import random

import pytest

import harness
from storm import model
from storm.tests.system import instance
from storm.tests.system import tenants
from storm.tests.system.tenants import BACKENDS
from storm.tests.system.tenants import CHAIN
from storm.tests.system.tenants import VOLUME

THREE = 'replicate,copies=3'
SIZE = 24 * harness.MIB


@pytest.fixture(scope='module')
def storm(tmp_path_factory):
    with tenants.running(tmp_path_factory.mktemp('storm')) as storm:
        yield storm


class Tenant(tenants.Tenant):
    def team(self):
        return self.storm.api.replication.get(self.binding_id)

    def start(self, *services, copies=3):
        storm, chains = self.storm, self.storm.api.chains
        if not self.volumes():
            storm.create_volume(VOLUME, str(SIZE))
        stack = [model.Service.parse(each).to_dict() for each in services]
        chains.wait(chains.create(CHAIN, stack)['id'], 300)
        self.bind(copies)

    def bind(self, copies, **options):
        api = self.storm.api
        chain_id = api.chains.find(CHAIN)['id']
        binding = api.bindings.create(chain_id, VOLUME, **options)
        api.bindings.wait(binding['id'], 300)
        self.attach(copies)

    def attach(self, copies):
        self.url = self.storm.standalone('attach', VOLUME)
        self.binding_id = self.storm.api.bindings.find_by_volume(VOLUME)['id']
        self.wait_for_copies(copies)

    def change(self, *services, copies):
        options = (f'--service={service}' for service in services)
        self.storm.openstack('chain', 'set', CHAIN, *options, '--wait')
        self.wait_for_copies(copies)

    def members(self, *roles):
        members = self.storm.api.replication.members(self.binding_id)
        return [each for each in members if each['role'] in roles]

    def in_sync(self):
        copies = self.members('original', 'copy')
        return [each for each in copies if each['state'] == 'in-sync']

    def wait_for_copies(self, count, without=None):
        """Wait for so many copies in sync, each with its witness.

        No other member is left, but for an original that is lost. One copy
        is a volume that is not replicated.
        """

        def settled(replication):
            members = [
                each
                for each in (replication['members'] if replication else [])
                if not (each['role'] == 'original' and each['lost'])
            ]
            return len(members) == (2 * count if count > 1 else 0) and all(
                (each['stage'], each['state']) == ('active', 'in-sync')
                and each['id'] != (without and without['id'])
                for each in members
            )

        self.wait_for(f'{count} copies', settled)

    def assert_alike(self, count):
        """The copies that are in sync are plain images of the same bytes."""
        first, *others = map(self.file, self.in_sync())
        assert 1 + len(others) == count
        for other in others:
            harness.run('cmp', first, other)


@pytest.fixture
def tenant(storm, tmp_path):
    """Whatever a test has done, all of it can be deleted afterwards."""
    tenant = Tenant(storm, tmp_path)
    yield tenant
    tenant.delete_everything()


def test_a_lost_copy_of_a_monitored_and_encrypted_volume_is_replaced(tenant):
    tenant.start('monitor', 'encrypt', THREE)
    lost = tenant.members('copy')[0]

    with tenant.writing(), tenant.cut_off(lost):
        tenant.file(lost).unlink()
        tenant.wait_for_copies(3, without=lost)

    copies = tenant.show('binding', 'copy', 'list', VOLUME)
    assert sorted((each['Backend'], each['State']) for each in copies) == [
        (backend, 'in-sync') for backend in ('default', *BACKENDS)
    ]
    tenant.assert_alike(3)
    for copy in tenant.in_sync():
        instance.assert_encrypted(tenant.file(copy))


@pytest.mark.thorough
def test_a_volume_outlives_its_original(storm, tenant):
    tenant.start('encrypt', THREE)
    (original,) = tenant.members('original')

    with tenant.writing() as load:
        tenant.file(original).unlink()
        instance.kill(*storm.pids('tgtd'))  # It had the file open.
        tenant.wait_for_copies(3, without=original)
        load.wait_for_writes(20)
        instance.kill(*storm.pids('relay'))
        load.wait_for_writes(20)
        with storm.control_plane_stopped():
            tenant.kill_box()
        load.wait_for_writes(20)
        tenant.wait_for_copies(3, without=original)

    tenant.assert_alike(3)
    assert tenant.show('binding', 'show', VOLUME)['stale']


@pytest.mark.thorough
def test_a_new_box_goes_by_the_witnesses(storm, tenant):
    """The box dies with all that it knew, while the original is behind."""
    tenant.start('encrypt', THREE)
    (original,) = tenant.members('original')

    with tenant.writing() as load:
        with storm.control_plane_stopped():
            with tenant.cut_off(original):
                load.wait_for_writes()
                instance.kill(*storm.pids('box-agent'))
                instance.kill(*storm.pids('relay'))
            tenant.kill_box()
        load.wait_for_writes()

    storm.wait_until_healthy()
    tenant.assert_current(tenant.url)
    tenant.assert_alike(3)


@pytest.mark.thorough
def test_back_ends_may_go_one_after_the_other(tenant):
    tenant.start(THREE)
    everyone = tenant.members('original', 'copy', 'witness')

    with tenant.writing() as load, contextlib.ExitStack() as outage:
        for backend in 'default', 'second':
            away = [each for each in everyone if each['backend'] == backend]
            outage.enter_context(tenant.cut_off(*away))
            for member in away:
                tenant.wait_for_failure(member)
            load.wait_for_writes()
        assert load.progress().reconnects == 0

    tenant.wait_for_copies(3)
    tenant.assert_alike(3)


@pytest.mark.thorough
def test_a_stalled_volume_goes_on_by_itself(tenant):
    tenant.start(THREE)
    everyone = tenant.members('original', 'copy', 'witness')
    away = [each for each in everyone if each['backend'] != 'third']

    with tenant.writing(), tenant.cut_off(*away):
        tenant.wait_for('a stall', lambda seen: seen['health'] == 'stalled')

    tenant.wait_for_copies(3)
    tenant.assert_alike(3)


@pytest.mark.thorough
@pytest.mark.parametrize('role', ['original', 'copy'])
def test_no_stale_copy_is_served_without_the_control_plane(
    storm, tenant, role
):
    tenant.start(THREE)
    away = tenant.members(role)[0]
    current = next(each for each in tenant.in_sync() if each != away)

    with storm.control_plane_stopped(), contextlib.ExitStack() as outage:
        outage.enter_context(tenant.cut_off(away))
        with tenant.writing() as load:
            load.wait_for_writes()
            instance.kill(*storm.pids('relay'))
            load.wait_for_writes()
        # The next relay is to find the stale copy there from its start.
        with instance.frozen(storm.pids('box-agent')):
            instance.kill(*storm.pids('relay'))
            outage.close()
            stale = tenant.file(away).read_bytes()
            assert stale != tenant.file(current).read_bytes()
        tenant.assert_current(tenant.url)

    storm.wait_until_healthy()
    tenant.wait_for_copies(3)
    tenant.assert_alike(3)


@pytest.mark.thorough
def test_copies_come_and_go_while_the_volume_is_attached(storm, tenant):
    tenant.start('encrypt', copies=1)

    with tenant.writing() as load:
        for service, copies in [('replicate', 2), (THREE, 3)]:
            tenant.change('encrypt', service, copies=copies)
            load.wait_for_writes(20)
    tenant.assert_alike(3)
    with tenant.writing() as load:
        tenant.change('encrypt', 'replicate,timeout=5', copies=2)
        load.wait_for_writes(20)
        assert len(tenant.files()) == 4
        tenant.change('encrypt', copies=1)

    assert tenant.files() == {VOLUME}


@pytest.mark.thorough
def test_verify_finds_damage_and_rebuild_mends_it(storm, tenant):
    tenant.start(THREE)
    damaged, unwanted = tenant.members('copy')
    offset = 20 * harness.MIB  # Beyond what the load reads.

    with tenant.writing():
        assert tenant.show('binding', 'verify', VOLUME) == []
        with tenant.file(damaged).open('r+b') as image:
            image.seek(offset)
            image.write(b'rot')
        found = storm.refusal('binding', 'verify', VOLUME, '--format=json')
        (differing,) = json.loads(found.stdout)
        assert 0 <= offset - differing['Offset'] < differing['Length']
        assert damaged['volume_name'] in differing['Copies']

        for verb, copy in ('rebuild', damaged), ('replace', unwanted):
            storm.openstack(
                'binding', 'copy', verb, VOLUME, copy['volume_name'], '--wait'
            )
        tenant.wait_for_copies(3, without=unwanted)
        assert tenant.show('binding', 'verify', VOLUME) == []

    tenant.assert_alike(3)


@pytest.mark.thorough
def test_a_damaged_copy_is_named_when_it_stops_the_volume(storm, tenant):
    tenant.start(THREE)
    damaged, _ = tenant.members('copy')
    name = damaged['volume_name']
    with tenant.writing():
        pass
    with tenant.file(damaged).open('r+b') as image:
        image.write(b'rot' * (SIZE // 3))
    storm.refusal('binding', 'verify', VOLUME)
    tenant.wait_for('a warning', lambda r: name in (r['status_reason'] or ''))

    for pid in storm.pids('relay'):
        instance.kill(pid)
    tenant.wait_for('a stop', lambda r: r['health'] == 'unproven')
    (marked,) = (
        each['Volume Name']
        for each in tenant.show('binding', 'copy', 'list', VOLUME)
        if 'outvoted it; the relay refuses it' in each['Status Reason']
    )
    assert marked == name
    storm.refusal('binding', 'choose', VOLUME, name)
    storm.openstack('binding', 'choose', VOLUME, VOLUME, '--wait')

    tenant.wait_for('health', lambda r: r['health'] == 'healthy')
    tenant.assert_current(tenant.url)
    alarms = tenant.show('event', 'list', '--type=unproven')
    assert [each['Severity'] for each in alarms] == ['critical']


@pytest.mark.thorough
def test_the_copies_grow_with_the_original(storm, tenant, tmp_path):
    """An array extends it, and StorM is told as Cinder would tell it."""
    with harness.Tgtd(tmp_path) as array:
        lun = array.add_target(VOLUME, SIZE)
        storm.standalone('volume', 'add', VOLUME, lun.url)
        tenant.start(THREE)
        with tenant.writing():
            array.kill()
            with lun.path.open('r+b') as image:
                image.truncate(2 * SIZE)
            array.start()
            bindings = storm.api.bindings
            rescans = bindings.rescan(tenant.binding_id)['rescans']
            bindings.wait_rescanned(tenant.binding_id, rescans, 180)
            tenant.wait_for_copies(3)

        assert tenant.show('binding', 'show', VOLUME)['size'] == 2 * SIZE
        harness.run_load(tenant.url, 0.5, verify=True, start=SIZE)
        assert tenant.show('binding', 'verify', VOLUME) == []
        copies = tenant.members('copy')
        assert len(copies) == 2
        for copy in copies:
            harness.run('cmp', lun.path, tenant.file(copy))
        tenant.remove()


@pytest.mark.thorough
def test_the_tenant_chooses_when_two_back_ends_are_lost_at_once(storm, tenant):
    tenant.start(THREE)
    survivor, other = tenant.members('copy')
    choose = 'binding', 'choose', VOLUME, survivor['volume_name'], '--wait'
    assert 'only while the volume is stopped' in storm.refusal(*choose).stderr
    doomed = [
        tenant.file(each)
        for each in tenant.members('original', 'copy', 'witness')
        if each['backend'] != survivor['backend']
    ]
    with tenant.writing():
        pass

    with storm.control_plane_stopped():
        instance.kill(*storm.pids('tgtd'))
        instance.kill(*storm.pids('relay'))
        for file in doomed:
            file.unlink()
    tenant.wait_for('a stop', lambda seen: seen['health'] == 'unproven')
    binding = tenant.show('binding', 'show', VOLUME)
    assert 'cannot tell which copy is current' in binding['replication_reason']
    with pytest.raises(harness.CommandFailed, match='cannot connect|stalled'):
        harness.run_load(tenant.url, read=100, patience=2)

    storm.openstack(*choose)

    with tenant.writing():
        tenant.wait_for_copies(3)
    tenant.assert_alike(3)
    events = storm.api.events.list(type='copy-chosen')
    assert {'copy': survivor['volume_id']} in [e['details'] for e in events]
    # It was set aside as the tenant's, in case its file can be had again.
    storm.standalone('volume', 'delete', other['volume_name'])


@pytest.mark.thorough
def test_a_stale_original_leaves_only_with_its_copies(storm, tenant):
    tenant.start(THREE)
    (original,) = tenant.members('original')
    copies = [each['volume_name'] for each in tenant.members('copy')]

    with tenant.cut_off(original):
        with tenant.writing():
            tenant.wait_for_failure(original)
        storm.standalone('detach', VOLUME)
        refusal = storm.refusal('chain', 'remove', 'volume', CHAIN, VOLUME)
        assert '--keep-data' in refusal.stderr
        tenant.remove('--keep-data')

    assert tenant.files() == {VOLUME, *copies}
    refusal = storm.refusal('chain', 'add', 'volume', CHAIN, VOLUME)
    assert 'may hold old data' in refusal.stderr
    assert 'may be stale' in storm.warnings('attach', VOLUME)
    storm.standalone('detach', VOLUME)
    for name in copies:
        tenant.assert_current(storm.standalone('attach', name))
        storm.standalone('detach', name)
        storm.standalone('volume', 'delete', name)


@pytest.mark.thorough
def test_a_chosen_copy_that_missed_a_rotation_is_adopted(storm, tenant):
    tenant.start('encrypt', 'replicate', copies=2)
    (original,) = tenant.members('original')
    (copy,) = tenant.members('copy')
    with tenant.writing():
        pass
    with tenant.cut_off(original):
        tenant.wait_for_failure(original)
        storm.openstack('binding', 'rotate', VOLUME, '--wait')
        storm.openstack('key', 'prune')
        tenant.file(copy).unlink()
        instance.kill(*storm.pids('tgtd'))
    tenant.wait_for('a stall', lambda seen: seen['health'] == 'stalled')

    storm.openstack('binding', 'choose', VOLUME, VOLUME)
    tenant.wait_for('the choice', lambda seen: seen['choice'] is None)
    tenant.remove('--keep-data')
    storm.openstack('key', 'prune')
    tenant.bind(2, adopt=True)

    tenant.assert_current(tenant.url)
    storm.standalone('volume', 'delete', copy['volume_name'])


@pytest.mark.thorough
def test_an_import_is_copied_and_an_export_is_current(storm, tenant):
    storm.create_volume('old', str(SIZE))
    data = random.Random(1).randbytes(SIZE)
    storm.stored_file('old').write_bytes(data)
    services = '--service=encrypt', f'--service={THREE}'
    storm.openstack('chain', 'create', CHAIN, *services, '--wait')
    name = f'--name={VOLUME}'
    storm.openstack('binding', 'import', CHAIN, 'old', name, '--wait')
    tenant.attach(3)
    tenant.assert_alike(3)
    (original,) = tenant.members('original')

    with tenant.cut_off(original):
        with tenant.writing():
            tenant.wait_for_failure(original)
        storm.standalone('detach', VOLUME)
        storm.openstack('binding', 'export', VOLUME, '--name=out', '--wait')

    tenant.assert_current(storm.standalone('attach', 'out'))
    beyond_the_load = slice(SIZE // 2, SIZE)
    exported = storm.stored_file('out').read_bytes()
    assert exported[beyond_the_load] == data[beyond_the_load]
    storm.standalone('detach', 'out')
    for name in 'old', 'out':
        storm.standalone('volume', 'delete', name)


@pytest.mark.thorough
def test_chosen_files_outlive_the_original(storm, tenant, tmp_path):
    tenant.start('monitor', 'replicate,only=/srv', copies=2)
    (original,) = tenant.members('original')
    (copy,) = tenant.members('copy')
    chosen, other = (random.Random(n).randbytes(harness.MIB) for n in (1, 2))
    with harness.Disk(tenant.url, tmp_path) as disk:
        disk.mkfs()
        (disk.mount() / 'srv').mkdir()
        (disk.root / 'srv/chosen').write_bytes(chosen)
        disk.unmount()
        tenant.wait_for_copies(2)
        (disk.mount() / 'other').write_bytes(other)
        (disk.root / 'srv/later').write_bytes(chosen[::-1])
        disk.sync()
    tenant.wait_for_copies(2)

    tenant.file(original).unlink()
    instance.kill(*storm.pids('tgtd'))
    tenant.wait_for_failure(original)
    name = copy['volume_name']
    refusal = storm.refusal('binding', 'choose', VOLUME, name)
    assert 'only some files' in refusal.stderr
    tenant.remove('--keep-data')

    assert other[:512] not in tenant.file(copy).read_bytes()
    with harness.Disk(storm.standalone('attach', name), tmp_path) as disk:
        assert (disk.mount() / 'srv/chosen').read_bytes() == chosen
        assert (disk.root / 'srv/later').read_bytes() == chosen[::-1]
    storm.standalone('detach', name)
    storm.standalone('volume', 'delete', name)


@pytest.mark.thorough
def test_snapshots_are_of_a_current_original_only(storm, tenant):
    tenant.start('monitor,snapshot-every=10s', 'replicate', copies=2)
    (original,) = tenant.members('original')
    api = storm.api

    def wait_for_snapshot(state, reason=''):
        began = model.now()
        return harness.wait_for(
            lambda: [
                each
                for each in api.snapshots.list(volume_id=original['volume_id'])
                if datetime.datetime.fromisoformat(each['created_at']) > began
                and each['state'] == state
                and reason in (each['status_reason'] or '')
            ],
            f'a {state} snapshot',
            timeout=180,
        )[0]

    with tenant.writing(), tenant.cut_off(original):
        wait_for_snapshot('failed', 'the volume is replicated')
    taken = wait_for_snapshot('ready')

    restored = api.snapshots.restore(taken['id'], name='back')['binding']
    api.bindings.wait(restored['id'], 300)
    assert len(api.replication.members(restored['id'])) == 4
    tenant.assert_current(storm.standalone('attach', 'back'))
    storm.standalone('detach', 'back')
    storm.openstack(
        'chain', 'remove', 'volume', CHAIN, 'back', '--keep-data', '--wait'
    )
    storm.standalone('volume', 'delete', 'back')
