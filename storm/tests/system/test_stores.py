"""A tenant's members are lost, changed and kept, under a verifying load."""

import contextlib
import json
import random
import shutil

import pytest

import harness
from storm import model
from storm.tests.system import instance
from storm.tests.system import tenants
from storm.tests.system.tenants import CHAIN
from storm.tests.system.tenants import VOLUME

SIZE = 64 * harness.MIB


def scatter(count):
    return f'disperse,members={count},parity=2'


@pytest.fixture(scope='module')
def storm(tmp_path_factory):
    with tenants.running(tmp_path_factory.mktemp('storm')) as storm:
        yield storm


class Tenant(tenants.Tenant):
    def team(self):
        return self.storm.api.dispersal.get(self.binding_id)

    def start(self, *services):
        chains = self.storm.api.chains
        stack = [model.Service.parse(each).to_dict() for each in services]
        self.storm.create_volume(VOLUME, str(SIZE))
        self.chain_id = chains.create(CHAIN, stack)['id']
        self.bind()

    def bind(self, volume=VOLUME, **options):
        self.url = self.storm.bind(CHAIN, volume, **options)
        self.binding_id = self.storm.api.bindings.find_by_volume(volume)['id']

    def change(self, *services):
        stack = [model.Service.parse(each).to_dict() for each in services]
        self.storm.api.chains.update(self.chain_id, services=stack)
        self.storm.api.chains.wait(self.chain_id, 300)

    def binding(self):
        return self.storm.api.bindings.get(self.binding_id)

    def members(self):
        return [m for m in self.team()['members'] if m['stage'] != 'aside']

    def wait_for_members(self, count, without=()):
        """Wait for so many in sync, and no other but a replaced original."""
        gone = {each['id'] for each in without}

        def settled(team):
            members = [m for m in team['members'] if m['stage'] != 'aside']
            return (team['health'], len(members)) == (
                'healthy',
                count,
            ) and all(
                (each['stage'], each['state']) == ('active', 'in-sync')
                and each['id'] not in gone
                for each in members
            )

        self.wait_for(f'{count} members', settled)

    def write(self, data, offset):
        path = self._ledger.with_name('data')
        path.write_bytes(data)
        command = f'write -s {path} {offset} {len(data)}'
        harness.run('qemu-io', '-f', 'raw', '-c', command, self.url)

    @contextlib.contextmanager
    def relay_alone(self, directory, names, *services):
        """Serve copies of some volumes' files, with nothing of StorM's."""
        with harness.private_network(), harness.Tgtd(directory) as tgtd:
            urls = []
            for name in names:
                source = self.storm.stored_file(name)
                target = tgtd.add_target(name, source.stat().st_size)
                shutil.copyfile(source, target.path)
                urls.append(target.url)
            options = [f'--service={each}' for each in services]
            options[-1] += ''.join(f',member={url}' for url in urls[1:])
            with harness.Relay(
                urls[0], directory, *options, listen='127.0.0.1:3999'
            ) as relay:
                yield relay.url


@pytest.fixture
def tenant(storm, tmp_path):
    """Whatever a test has done, all of it can be deleted afterwards."""
    tenant = Tenant(storm, tmp_path)
    yield tenant
    tenant.delete_everything()


def assert_holds(url, data, offset, directory):
    copy = directory / 'copy'
    harness.run('qemu-img', 'convert', '-f', 'raw', '-O', 'raw', url, copy)
    assert copy.read_bytes()[offset : offset + len(data)] == data


def test_two_of_six_are_lost_and_the_store_is_kept_and_read_alone(
    storm, tenant, tmp_path
):
    tenant.start('dedup', 'encrypt', scatter(6))
    tenant.wait_for_members(6)
    binding = tenant.binding()
    assert binding['size'] == SIZE and not binding['store']['shared_backend']
    repeated = random.Random(1).randbytes(harness.MIB) * 8
    tenant.write(repeated, SIZE // 2)
    harness.wait_for(
        lambda: tenant.binding()['store']['bytes_saved'] >= 6 * harness.MIB,
        'the saved space to show',
        timeout=180,
    )
    lost = tenant.members()[:2]
    assert lost[0]['role'] == 'original'

    with tenant.writing():
        for each in lost:
            tenant.file(each).unlink()
        instance.kill(*storm.pids('tgtd'))  # It had the files open.
        tenant.wait_for_members(6, without=lost)

    members = tenant.members()
    for path in map(tenant.file, members):
        assert path.stat().st_blocks * 512 < SIZE // 2
        assert harness.LOAD_MARKER not in path.read_bytes()
    assert storm.status()['state'] == 'up'
    key = storm.key_file(VOLUME)
    names = [each['volume_name'] for each in members]
    storm.standalone('detach', VOLUME)
    storm.api.bindings.delete(tenant.binding_id, 'keep')
    storm.api.bindings.wait_deleted(tenant.binding_id, 180)

    stack = 'dedup', f'encrypt,key-file={key}', 'disperse'
    with tenant.relay_alone(tmp_path, names[2:], *stack) as url:
        tenant.assert_current(url)
        assert_holds(url, repeated, SIZE // 2, tmp_path)

    # The original is gone, so a member takes its name and its place.
    assert names[0] in storm.warnings('volume', 'delete', VOLUME)
    tenant.bind(names[0], adopt=True)
    tenant.wait_for_members(6)
    tenant.assert_current(tenant.url)
    storm.standalone('detach', names[0])
    storm.api.bindings.delete(tenant.binding_id, 'destroy')
    storm.api.bindings.wait_deleted(tenant.binding_id, 180)
    assert not any(storm.stored_file(names[0]).read_bytes())
    assert not any(each['needed'] for each in storm.api.keys.list())
    storm.standalone('volume', 'delete', names[0])


@pytest.mark.thorough
def test_members_are_added_retired_replaced_and_scrubbed_under_load(
    storm, tenant
):
    tenant.start('monitor', 'encrypt', scatter(6))
    assert tenant.binding()['size'] == SIZE - 16 * harness.MIB
    original = tenant.members()[0]

    with tenant.writing() as load:
        for count in 7, 6:
            tenant.change('monitor', 'encrypt', scatter(count))
            tenant.wait_for_members(count)
            load.wait_for_writes()
        storm.openstack(
            'binding', 'member', 'replace', VOLUME, VOLUME, '--wait'
        )
        tenant.wait_for_members(6, without=[original])
        storm.openstack(
            'binding', 'member', 'rebuild', VOLUME, VOLUME, '--wait'
        )
        tenant.wait_for_members(6)
        storm.api.bindings.rotate(tenant.binding_id)
        harness.wait_for(
            lambda: not tenant.binding()['rotation'], 'a new key', timeout=180
        )
        with storm.control_plane_stopped():
            tenant.kill_box()
        load.wait_for_writes()

    tenant.wait_for_members(6)
    assert original['id'] in [each['id'] for each in tenant.members()]
    assert len(tenant.files()) == 6
    storm.api.dispersal.verify(tenant.binding_id)
    found = storm.api.dispersal.wait_verified(tenant.binding_id)
    assert (found['damaged_blocks'], found['lost_blocks']) == (0, 0)


@pytest.mark.thorough
def test_a_kept_store_is_adopted_and_destroyed_without_a_lost_member(
    storm, tenant
):
    tenant.start('disperse')
    with tenant.writing():
        _, first, _ = tenant.members()
    name = first['volume_name']
    refused = storm.standalone('attach', name, check=False)
    assert not refused
    tenant.remove('--keep-data')

    listed = json.loads(storm.standalone('volume', 'list', '--json'))
    assert sum(bool(each['kept_with']) for each in listed) == 2
    assert 'written through disperse' in storm.warnings('attach', name)
    storm.standalone('detach', name)
    assert (
        'not blank'
        in storm.refusal(
            'chain', 'add', 'volume', CHAIN, VOLUME, '--wait'
        ).stderr
    )
    tenant.remove()
    tenant.bind(adopt=True)
    tenant.wait_for_members(3)
    tenant.assert_current(tenant.url)

    (away,) = (m for m in tenant.members() if m['volume_name'] == name)
    with tenant.cut_off(away):
        tenant.wait_for_failure(away)
        tenant.remove('--destroy-data')
    assert tenant.files() == {VOLUME}
    assert not any(storm.stored_file(VOLUME).read_bytes())


@pytest.mark.thorough
@pytest.mark.parametrize(
    'services',
    [['dedup'], ['dedup', 'replicate'], ['dedup', 'encrypt', 'disperse']],
    ids='+'.join,
)
def test_a_full_volume_is_imported_and_exported(storm, tenant, services):
    api, data = storm.api, random.Random(2).randbytes(SIZE)
    stack = [{'name': each} for each in services]
    chain_id = api.chains.create(CHAIN, stack)['id']
    storm.create_volume('plain', str(SIZE))
    storm.stored_file('plain').write_bytes(data)

    storm.openstack(
        'binding', 'import', chain_id, 'plain', '--name', VOLUME, '--wait'
    )
    storm.openstack('binding', 'export', VOLUME, '--name', 'out', '--wait')

    assert storm.stored_file('out').read_bytes()[:SIZE] == data
    for name in 'plain', 'out':
        storm.standalone('volume', 'delete', name)


@pytest.mark.thorough
def test_dedup_grows_is_kept_and_is_read_alone(storm, tenant, tmp_path):
    tenant.start('dedup')
    assert SIZE // 2 < tenant.binding()['size'] < SIZE
    with tenant.writing():
        tenant.change('dedup,size=1G')
    assert tenant.binding()['size'] == 1 << 30
    tenant.remove('--keep-data')

    with tenant.relay_alone(tmp_path, [VOLUME], 'dedup') as url:
        tenant.assert_current(url)
    tenant.bind(adopt=True)
    tenant.assert_current(tenant.url)
