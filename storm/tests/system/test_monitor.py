"""A tenant's monitor, from the commands to the kernel's ext4 and back."""

import shutil

import pytest

import harness
from storm.tests.system import instance

REPLAY = instance.CHECKOUT / 'etc/rules/replay-ganiw'
ODD_NAME = 'a *"b"\n\udcff '


@pytest.fixture(scope='module')
def storm(tmp_path_factory):
    with instance.running(tmp_path_factory.mktemp('storm')) as storm:
        yield storm


def reported(storm, **filters):
    return harness.wait_for(
        lambda: storm.api.events.list(**filters), f'events with {filters}'
    )


def covered(storm, coverage, reason=''):
    def reached():
        binding = storm.api.bindings.find_by_volume('data')
        said = binding['coverage_reason'] or ''
        return binding['coverage'] == coverage and reason in said

    harness.wait_for(reached, f'coverage {coverage} {reason}')


def intrude(disk):
    (disk.root / 'srv/drop').mkdir()
    (disk.root / 'srv/drop' / ODD_NAME).write_text('harmless')
    (disk.root / 'srv/drop/link').symlink_to('nowhere')
    disk.sync()


def test_files_are_watched_above_encryption(storm, tmp_path):
    storm.create_volume('data', '80M')
    storm.openstack(
        *('chain', 'create', 'vault', '--wait'),
        *('--service=monitor,watch=/srv', '--service=encrypt'),
    )
    with harness.Disk(storm.bind('vault', 'data'), tmp_path) as disk:
        harness.run('mkswap', disk.path)
        covered(storm, 'none', 'swap')
        disk.mkfs()
        covered(storm, 'full')
        (disk.mount() / 'srv').mkdir()
        relays = storm.pids('relay')

        intrude(disk)
        reported(storm, type='create', path='/srv/drop/link')
        name = f'/srv/drop/{ODD_NAME}'.encode(errors='surrogateescape')
        reported(storm, type='write', path_hex=name.hex())
        instance.assert_encrypted(storm.stored_file('data'), b'harmless')

        draft = storm.openstack('rule', 'learn', 'drop', '--volume=data')
        (storm.directory / 'drop').write_text(draft)
        storm.openstack(
            'rule', 'set', 'vault', 'drop', 'builtin:ganiw', '--wait'
        )
        assert storm.pids('relay') == relays
        shutil.rmtree(disk.root / 'srv/drop')
        disk.sync()
        intrude(disk)
        reported(storm, type='alert', rule='drop')
        harness.run('sh', REPLAY, disk.root)
        disk.sync()
        reported(storm, type='alert', rule='ganiw')

        assert not storm.api.events.list(type='monitor-silent')
        instance.kill(*relays)
        covered(storm, 'none', 'the monitor is silent')
        covered(storm, 'full')
        assert len(reported(storm, type='monitor-silent')) == 1

        chains = storm.api.chains
        chain_id = chains.find('vault')['id']
        for services, coverage in [
            ([], None),
            ([{'name': 'monitor', 'options': {'alert': '/late'}}], 'full'),
        ]:
            chains.update(chain_id, services=[*services, {'name': 'encrypt'}])
            chains.wait(chain_id, 300)
            covered(storm, coverage)
        (disk.root / 'late').touch()
        disk.sync()
        reported(storm, type='alert', path='/late')
        assert (disk.root / 'srv/drop' / ODD_NAME).read_text() == 'harmless'
