"""Snapshots, clones and rollback, on real stores and through the API."""

import contextlib
import json
import re

import psutil
import pytest

import harness
from storm import model
from storm.tests.system import instance
from storm.tests.system import test_ransomware as ransomware

pytestmark = pytest.mark.thorough

#: The patterns lie here, and the loads before it.
MARK = '4M 64k'
STORE = r'--service.(dedup|disperse)\b'
LOAD = {'size': '4k:64k', 'depth': 4, 'span': '2m', 'rate': 300}


@pytest.fixture(scope='module')
def storm(tmp_path_factory):
    with instance.running(tmp_path_factory.mktemp('storm')) as storm:
        yield storm


def _stack(*services):
    return [model.Service.parse(each).to_dict() for each in services]


class Tenant:
    """Volumes go by their names, and each holds one pattern at ``MARK``."""

    def __init__(self, storm, name, *services):
        self.storm, self.api, self.urls = storm, storm.api, {}
        self.chain = self.api.chains.create(name, _stack(*services))['id']

    def add(self, volume):
        self.storm.create_volume(volume, '96M')
        self.api.bindings.create(self.chain, volume)
        self.attach(volume)

    def binding(self, volume):
        return self.api.bindings.find_by_volume(volume)

    def attach(self, volume):
        binding = self.binding(volume)['id']
        self.api.bindings.wait(binding, 300)
        self.api.bindings.wait_rotated(binding, 300)
        self.urls[volume] = self.storm.standalone('attach', volume)

    def detach(self, volume):
        self.storm.standalone('detach', volume)
        return self.urls.pop(volume)

    def io(self, volume, verb, pattern):
        command = f'{verb} -P {pattern} {MARK}'
        harness.run('qemu-io', '-fraw', '-c', command, self.urls[volume])

    def snapshot(self, volume, pattern):
        self.io(volume, 'write', pattern)
        made = self.api.snapshots.create(self.binding(volume)['id'])
        return self.api.snapshots.wait(made['id'], 300)['id']

    def clone(self, snapshot, name):
        self.api.snapshots.restore(snapshot, name=name)
        self.attach(name)

    def remove(self, volume, disposition='destroy'):
        self.storm.standalone('detach', volume)
        binding = self.binding(volume)['id']
        self.api.bindings.delete(binding, disposition)
        self.api.bindings.wait_deleted(binding, 300)

    def kill_store(self):
        """Kill the relay of the chain's one first volume."""
        (pid,) = (
            pid
            for pid in self.storm.pids('relay')
            if re.search(STORE, ' '.join(psutil.Process(pid).cmdline()))
        )
        instance.kill(pid)

    @contextlib.contextmanager
    def loads(self, *volumes):
        """Write under self-verifying loads, which must lose nothing."""
        with contextlib.ExitStack() as stack:
            loads = [
                stack.enter_context(
                    harness.Load(
                        self.urls[each],
                        ledger=self.storm.directory / f'{each}.ledger',
                        reconnect=True,
                        patience=120,
                        **LOAD,
                    )
                )
                for each in volumes
            ]
            for load in loads:
                load.wait_for_writes(50)
            yield
            for load in loads:
                load.wait_for_writes(50)
            for load in loads:
                assert load.finish().verified


@pytest.mark.parametrize(
    'services',
    [
        ('encrypt', 'disperse'),
        ('dedup', 'encrypt'),
        ('monitor,box=own', 'dedup', 'encrypt', 'disperse'),
    ],
    ids=['scatter', 'squeeze', 'boxes'],
)
def test_a_tree_of_volumes(storm, request, services):
    first = request.node.callspec.id
    child, grandchild = f'{first}-child', f'{first}-grandchild'
    tenant = Tenant(storm, first, *services)
    api = tenant.api
    tenant.add(first)
    root = tenant.snapshot(first, 1)
    later = tenant.snapshot(first, 2)
    tenant.clone(root, child)
    tenant.io(child, 'read', 1)
    twig = tenant.snapshot(child, 3)
    with tenant.loads(first, child):
        tenant.kill_store()
    parents = {s['id']: s['parent_id'] for s in api.snapshots.list()}
    assert parents == {root: None, later: root, twig: root}

    binding = tenant.binding(first)
    api.bindings.wait_rotated(api.bindings.rotate(binding['id'])['id'], 300)
    keys = {binding['key_ref'], tenant.binding(first)['key_ref']}
    tenant.io(first, 'read', 2)
    old_url = tenant.detach(first)
    with tenant.loads(child):
        storm.openstack('snapshot', 'rollback', root, '--wait')
    tenant.attach(first)
    tenant.io(first, 'read', 1)
    assert harness.run('qemu-img', 'info', old_url, check=False).returncode
    if 'dedup' not in services:
        keys |= {tenant.binding(each)['key_ref'] for each in (first, child)}
        assert len(keys) == 4

    api.snapshots.delete(root)
    api.snapshots.wait_deleted(root, 300)
    tenant.clone(twig, grandchild)
    tenant.remove(child)
    tenant.io(grandchild, 'read', 3)
    api.snapshots.wait_deleted(twig, 300)
    assert [each['id'] for each in api.snapshots.list()] == [later]
    for path in storm.stored_file(first).parent.iterdir():
        assert harness.LOAD_MARKER not in path.read_bytes()

    tenant.remove(grandchild)
    tenant.remove(first)
    assert not api.snapshots.list() and not api.keys.list()
    assert not list((storm.state / 'keys').iterdir())
    api.chains.delete(tenant.chain)


def test_a_clone_outlives_a_change_an_export_and_an_adoption(storm):
    tenant = Tenant(storm, 'moving', 'encrypt', 'disperse')
    api = tenant.api
    tenant.add('base')
    root = tenant.snapshot('base', 1)
    tenant.clone(root, 'trial')
    tenant.io('trial', 'write', 2)
    with tenant.loads('base', 'trial'):
        stack = _stack('monitor,box=own', 'encrypt', 'disperse')
        api.chains.update(tenant.chain, services=stack)
        api.chains.wait(tenant.chain, 300)
    tenant.detach('trial')
    storm.openstack('binding', 'export', 'trial', '--name=out', '--wait')
    tenant.urls['out'] = storm.stored_file('out')
    tenant.io('out', 'read', 2)

    tenant.attach('trial')
    tenant.remove('trial', 'abandon')
    (remains,) = api.snapshots.list(name='trial')
    api.snapshots.wait(remains['id'], 300)
    tenant.remove('base', 'keep')
    api.bindings.create(tenant.chain, 'base', adopt=True)
    tenant.attach('base')
    harness.wait_for(
        lambda: api.snapshots.get(root)['store_binding_id'], 'its snapshots'
    )
    tenant.clone(remains['id'], 'saved')
    tenant.io('saved', 'read', 2)
    api.snapshots.delete(remains['id'])
    api.snapshots.wait_deleted(remains['id'], 300)
    assert [each['id'] for each in api.snapshots.list()] == [root]
    assert not api.events.list(type='snapshots-found')
    for each in 'saved', 'base':
        tenant.remove(each)
    api.chains.delete(tenant.chain)


@pytest.mark.parametrize(
    'below', [('encrypt', 'disperse'), ('dedup', 'encrypt')], ids='-'.join
)
def test_an_incident_is_restored_as_a_clone(storm, tmp_path, below):
    volume = f'attacked-{below[0]}'
    tenant = Tenant(storm, 'guarded', ransomware.MONITOR, *below)
    api = tenant.api
    with ransomware.attack(storm, volume, '96M', 150, tmp_path) as attacked:
        tree, attacker, incident = attacked
        first = tenant.binding(volume)['id']
        api.bindings.wait_rotated(api.bindings.rotate(first)['id'], 300)
        command = 'incident', 'restore', incident, '--wait', '--format=json'
        clone = json.loads(storm.openstack(*command))['volume_name']
        assert tenant.binding(clone)['store_binding_id'] == first
        assert ransomware.damaged_files(storm, clone, tree, tmp_path) == []
        salvage = ransomware.restore_as_attacked(storm, incident)
        damaged = ransomware.damaged_files(storm, salvage, tree, tmp_path)
        assert len(damaged) <= 30 and not attacker.done()
        api.incidents.release(incident)
        attacker.result(timeout=300)

    storm.standalone('detach', volume)
    api.snapshots.rollback(api.incidents.get(incident)['clean_snapshot_id'])
    api.bindings.wait_rolled_back(first, 300)
    assert ransomware.damaged_files(storm, volume, tree, tmp_path) == []
    api.incidents.dismiss(incident)
    for each in salvage, clone, volume:
        tenant.remove(each)
    api.chains.delete(tenant.chain)
    api.chains.wait_deleted(tenant.chain, 300)
