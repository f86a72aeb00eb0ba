"""A tenant's cache, with its classes and its log, in a standalone StorM."""

import pytest

import harness
from storm import model
from storm.agent.middlebox import control
from storm.osc import instructions
from storm.standalone import boxes
from storm.standalone.layout import Layout
from storm.tests import kits
from storm.tests.system import instance
from storm.tests.system import tenants
from storm.tests.system.tenants import CHAIN
from storm.tests.system.tenants import VOLUME

SIZE = 48 * harness.MIB
BACK = 'cache,size=16M,write=back'


@pytest.fixture(scope='module')
def storm(tmp_path_factory):
    with instance.running(tmp_path_factory.mktemp('storm')) as storm:
        yield storm


class Tenant(tenants.Tenant):
    def start(self, *services):
        self.storm.create_volume(VOLUME, str(SIZE))
        self.chain_id = self.storm.api.chains.create(CHAIN, _stack(services))[
            'id'
        ]
        self.url = self.storm.bind(CHAIN, VOLUME)
        self.binding_id = self.storm.api.bindings.find_by_volume(VOLUME)['id']

    def change(self, *services):
        self.storm.api.chains.update(self.chain_id, services=_stack(services))
        self.storm.api.chains.wait(self.chain_id, 300)

    def team(self):
        return self.storm.api.bindings.insight(self.binding_id)

    def log(self):
        return self.storm.api.bindings.recovery_kit(self.binding_id)['log']

    def hold_back(self):
        """Keep the relay from draining its log."""
        (socket,) = Layout(self.storm.state).run.glob('*/relays/*/control')
        pause = control.for_service('cache', 'pause', 600)
        control.Call(socket.parent, **pause).reply(120)

    def cache_files(self):
        return list(self.storm.state.glob('boxes/*/*.cache'))

    def make_file_system(self, directory):
        """Write one that has a small file, and have a new relay find it."""
        (directory / 'files').mkdir()
        (directory / 'files/small').write_bytes(harness.LOAD_MARKER * 4096)
        image = directory / 'image'
        harness.run(
            'mke2fs', '-qt', 'ext4', '-d', directory / 'files', image, '8M'
        )
        harness.run(
            'qemu-img',
            'convert',
            '-n',
            '-f',
            'raw',
            '-O',
            'raw',
            image,
            self.url,
        )
        for pid in self.storm.pids('relay'):
            instance.kill(pid)
        self.wait_for(
            'a view', lambda it: it['io'] and it['io']['coverage'] == 'full'
        )
        self.storm.wait_until_healthy()

    def assert_cached_by_class(self, url=None, binding_id=None):
        for _ in range(2):
            harness.run(
                'qemu-io', '-f', 'raw', '-c', 'read 0 8M', url or self.url
            )
        report = self.storm.api.bindings.insight(binding_id or self.binding_id)
        io, cache = report['io'], report['cache']
        assert {4, 5} <= {c['class'] for c in io['classes'] if c['read_bytes']}
        assert {4, 5} <= {c['class'] for c in cache['classes'] if c['hits']}
        return cache


def _stack(services):
    return [model.Service.parse(each).to_dict() for each in services]


@pytest.fixture
def tenant(storm, tmp_path):
    tenant = Tenant(storm, tmp_path)
    yield tenant
    tenant.delete_everything()
    assert tenant.cache_files() == []


def test_a_cache_keeps_by_class_and_loses_no_write_with_its_box(
    storm, tenant, tmp_path
):
    tenant.start('encrypt', BACK)
    tenant.make_file_system(tmp_path)
    cache = tenant.assert_cached_by_class()
    assert (cache['size'], cache['disk']) == (16 * harness.MIB, 'ok')
    (file,) = tenant.cache_files()
    assert harness.LOAD_MARKER not in file.read_bytes()

    tenant.hold_back()
    with tenant.writing():
        assert tenant.team()['cache']['log']['used_bytes']
        tenant.kill_box()
    storm.standalone('detach', VOLUME)
    harness.wait_for(lambda: not tenant.log()['open'], 'the log to close')
    # It is empty, so the volume must do without it.
    tenant.change('encrypt')
    tenant.assert_current(storm.standalone('attach', VOLUME))
    assert tenant.volumes() == {VOLUME} and tenant.cache_files() == []


@pytest.mark.thorough
def test_writing_back_begins_and_ends_under_load(tenant):
    tenant.start('encrypt')
    with tenant.writing() as load:
        for cache in BACK, f'{BACK},box=own', 'cache', BACK:
            tenant.change('encrypt', cache)
            load.wait_for_writes(20)
            tenant.wait_for(
                cache,
                lambda it, cache=cache: (
                    it['cache'] and bool(it['cache']['log']) == (BACK in cache)
                ),
            )
        tenant.change('encrypt', 'cache', 'replicate')
    tenant.assert_current(tenant.url)


@pytest.mark.thorough
def test_classes_reach_a_cache_in_another_box(tenant, tmp_path):
    tenant.start('encrypt', 'cache,box=own')
    tenant.make_file_system(tmp_path)
    tenant.assert_cached_by_class()


@pytest.mark.thorough
@pytest.mark.parametrize(
    'services', ['encrypt cache disperse', f'dedup encrypt {BACK}']
)
def test_a_clone_has_classes_and_shares_the_cache(
    storm, tenant, tmp_path, services
):
    snapshots, bindings = storm.api.snapshots, storm.api.bindings
    tenant.start(*services.split())
    tenant.make_file_system(tmp_path)
    storm.openstack('snapshot', 'create', VOLUME, '--name=base', '--wait')
    storm.openstack('snapshot', 'clone', 'base', '--name=twin', '--wait')
    clone = bindings.find_by_volume('twin')['id']
    url = storm.standalone('attach', 'twin')
    cache = tenant.assert_cached_by_class(url, clone)
    assert cache['binding_id'] == tenant.binding_id
    assert len(tenant.cache_files()) == 1 and snapshots.list()
    storm.standalone('detach', 'twin')
    bindings.delete(clone, 'destroy')
    bindings.wait_deleted(clone, 180)
    storm.standalone('volume', 'delete', 'twin')


@pytest.mark.thorough
def test_a_recovery_kit_reads_the_volume_with_its_log(storm, tenant, tmp_path):
    tenant.start(BACK)
    kit = storm.api.bindings.recovery_kit(tenant.binding_id)
    text = instructions.compose(kit, None, tmp_path, str(storm.state))
    (tmp_path / 'README.txt').write_text(text)
    data = b'\7' * 65536
    tenant.hold_back()
    harness.run('qemu-io', '-f', 'raw', '-c', 'write -P 7 0 64k', tenant.url)
    work = tmp_path / 'work'
    with harness.private_network():
        kits.follow(tmp_path, work, 'state directory', 'its file', 'Add the')
    assert (work / 'volume.img').read_bytes().startswith(data)
    assert not storm.stored_file(VOLUME).read_bytes().startswith(data)


@pytest.mark.thorough
def test_a_ruined_log_stops_the_volume_until_the_tenant_decides(storm, tenant):
    bindings = storm.api.bindings
    tenant.start('encrypt', BACK)
    (box,) = boxes.present(Layout(storm.state))
    harness.wait_for(lambda: not box.orders()[0].log.fresh, 'a used log')
    log = tenant.log()['volume_name']
    with instance.frozen(storm.pids('box-agent')):
        instance.kill(*storm.pids('relay'))
        with open(storm.stored_file(log), 'r+b') as file:
            file.write(bytes(32 * harness.MIB))
    harness.wait_for(
        lambda: (
            '--abandon-data'
            in (bindings.get(tenant.binding_id)['status_reason'] or '')
        ),
        'the way out',
    )
    tenant.remove('--abandon-data')
    assert log in tenant.volumes()
    add = 'chain', 'add', 'volume', CHAIN, VOLUME, '--adopt', '--wait'
    assert 'without the writes' in storm.refusal(*add).stderr
    storm.openstack(*add, '--force')
    storm.standalone('volume', 'delete', log)
