"""An attack on the kernel's ext4, and the tenant's way back from it."""

from concurrent import futures
import contextlib
import datetime
import json

import pytest

import harness
from harness import scramble
from storm import model
from storm.model import incident as incidents
from storm.tests.system import instance

MONITOR = 'monitor,ransomware=hold,snapshot-every=10s'


@pytest.fixture(scope='module')
def storm(tmp_path_factory):
    with instance.running(tmp_path_factory.mktemp('storm')) as storm:
        services = '--service', MONITOR, '--service', 'encrypt'
        storm.openstack('chain', 'create', 'guarded', *services, '--wait')
        yield storm


def ask(storm, *arguments):
    return json.loads(storm.openstack(*arguments, '--format=json'))


def wait_for_clean_snapshot(storm, volume_id):
    """Wait for one that holds all so far, and precedes all that follows."""
    moment, since = datetime.datetime.fromisoformat, model.now()

    def taken():
        return any(
            each['clean']
            and moment(each['created_at']) > since
            and moment(each['ready_at']) + incidents.SKEW < model.now()
            for each in storm.api.snapshots.list(volume_id=volume_id)
        )

    harness.wait_for(taken, 'a clean snapshot', timeout=120)


def wait_for_incident(storm, volume_id):
    def recorded():
        found = storm.api.incidents.list(volume_id=volume_id)
        return found and 0 < found[0]['damaged'] == found[0]['listed']

    harness.wait_for(recorded, 'the incident and its files', timeout=120)
    return storm.api.incidents.list(volume_id=volume_id)[0]['id']


@contextlib.contextmanager
def attack(storm, volume, size, files, directory):
    """Fill a volume, wait for its snapshot, and scramble until writes stop."""
    volume_id = storm.create_volume(volume, size)
    url = storm.bind('guarded', volume)
    with (
        futures.ThreadPoolExecutor() as pool,
        harness.Disk(url, directory) as disk,
    ):
        disk.mkfs()
        tree = scramble.Tree(disk.mount(), files)
        disk.sync()
        wait_for_clean_snapshot(storm, volume_id)

        def scramble_all():
            tree.scramble('in-place')
            disk.sync()

        attacker = pool.submit(scramble_all)
        yield tree, attacker, wait_for_incident(storm, volume_id)


def damaged_files(storm, volume, tree, directory):
    """Attach a volume anew, and compare the tree with what it once held."""
    with harness.Disk(storm.standalone('attach', volume), directory) as disk:
        return tree.damaged_in(disk.mount() / tree.root.name)


def restore_as_attacked(storm, incident):
    """Make a volume of the snapshot that was taken as an incident opened."""
    api = storm.api
    (snapshot,) = harness.wait_for(
        lambda: api.snapshots.list(incident_id=incident, state='ready'),
        "the incident's snapshot",
    )
    assert not snapshot['clean']
    name = f'salvage-{incident}'
    made = api.incidents.restore(
        incident, name=name, snapshot_id=snapshot['id']
    )
    api.bindings.wait(made['binding']['id'], 300)
    return name


@pytest.mark.parametrize(
    ('files', 'size'),
    [(150, '48M'), pytest.param(10_000, '256M', marks=pytest.mark.thorough)],
)
def test_restore_brings_every_file_back(storm, tmp_path, files, size):
    volume = f'data{files}'
    with attack(storm, volume, size, files, tmp_path) as attacked:
        tree, attacker, incident = attacked
        (row,) = ask(storm, 'incident', 'list', '--volume', volume)
        assert (row['ID'], row['State'], row['Held']) == (incident, 'open', 1)
        assert storm.api.incidents.get(incident)['evidence']['signals']
        bindings = storm.api.bindings
        binding = bindings.find_by_volume(volume)['id']
        bindings.wait_rotated(bindings.rotate(binding)['id'])
        stored = storm.stored_file(volume).read_bytes()

        restored = ask(storm, 'incident', 'restore', incident, '--wait')
        copy = restored['volume_name']
        assert damaged_files(storm, copy, tree, tmp_path) == []
        instance.assert_encrypted(storm.stored_file(copy), b'invoice')
        salvage = restore_as_attacked(storm, incident)
        assert len(damaged_files(storm, salvage, tree, tmp_path)) <= 30
        assert storm.stored_file(volume).read_bytes() == stored
        assert not attacker.done()

        storm.openstack('incident', 'release', incident, '--wait')
        attacker.result(timeout=300)
        harness.wait_for(
            lambda: storm.api.incidents.get(incident)['listed'] == files,
            'the whole list',
        )
    listed = ask(storm, 'incident', 'file', 'list', incident)
    paths = {f'/{tree.root.name}/{name}' for name in tree.contents}
    assert {row['Path'] for row in listed} == paths
    assert len(damaged_files(storm, volume, tree, tmp_path)) == files

    storm.openstack('incident', 'dismiss', incident)
    wait_for_clean_snapshot(storm, restored['source_volume_id'])


def test_a_wiped_volume_comes_back_with_no_incident(storm, tmp_path):
    volume_id = storm.create_volume('wiped', '48M')
    url, api = storm.bind('guarded', 'wiped'), storm.api
    with harness.Disk(url, tmp_path) as disk:
        disk.mkfs()
        tree = scramble.Tree(disk.mount(), 20)
        disk.sync()
    wait_for_clean_snapshot(storm, volume_id)
    harness.run('qemu-io', '-fraw', '-c', 'write -P 85 0 8M', url)
    wait_for_clean_snapshot(storm, volume_id)
    assert not api.incidents.list(volume_id=volume_id)

    snapshots = api.snapshots.list(volume_id=volume_id, state='ready')
    assert snapshots[-1]['coverage'] == 'none'
    *_, good = (each for each in snapshots if each['coverage'] == 'full')
    made = ask(storm, 'snapshot', 'restore', good['id'], '--wait')
    assert damaged_files(storm, made['volume_name'], tree, tmp_path) == []


def replace(storm, role):
    """End all that have a role, and wait for their successors."""
    process = 'relay' if role in ('box', 'everything') else role
    old = set(storm.pids(process))
    if role == 'box':
        harness.run('ip', 'netns', 'delete', storm.namespace('box'))
    elif role == 'everything':
        storm.standalone('down')
        storm.standalone('up')
    else:
        for pid in old:
            instance.kill(pid)
    harness.wait_for(
        lambda: len(set(storm.pids(process)) - old) == len(old),
        f'a new {role}',
        timeout=180,
    )
    storm.wait_until_healthy()


@contextlib.contextmanager
def writing(url, log):
    """Give a process that has read, and now wants to write."""
    commands = '-c', 'read 0 4k', '-c', 'write 0 4k'
    command = 'stdbuf', '-oL', 'qemu-io', '-fraw', *commands, url
    with harness.Process(command, log) as writer:
        writer.wait_until(lambda: 'read 4096' in writer.output, 'a read')
        yield writer


@pytest.mark.thorough
def test_a_hold_outlives_every_part(storm, tmp_path):
    with attack(storm, 'lost', '48M', 150, tmp_path) as (_, _, incident):
        stored = storm.stored_file('lost').read_bytes()
    files = storm.api.incidents.files(incident)
    url = storm.standalone('attach', 'lost')

    with writing(url, tmp_path / 'writer') as writer:
        for role in 'relay', 'box-agent', 'daemon', 'box', 'everything':
            replace(storm, role)
            with writing(url, tmp_path / role):
                assert ask(storm, 'incident', 'show', incident)['held']
            assert storm.stored_file('lost').read_bytes() == stored, role
        assert storm.api.incidents.files(incident)[: len(files)] == files
        storm.openstack('incident', 'dismiss', incident, '--wait')
        assert writer.wait() == 0
    assert storm.stored_file('lost').read_bytes() != stored
