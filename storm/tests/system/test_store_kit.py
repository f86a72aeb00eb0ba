"""A recovery kit reads a store and its clones, with no StorM running."""

import hashlib
import random

import pytest

import harness
from storm.osc import instructions
from storm.tests import kits
from storm.tests.system import instance

OLD, NEW = (random.Random(seed).randbytes(harness.MIB) for seed in (1, 2))
HOSTILE = 'x\n    exit 1'


def write(url, data, directory):
    (directory / 'data').write_bytes(data)
    harness.run(
        *('qemu-img', 'convert', '-n', '-f', 'raw', '-O', 'raw'),
        *(directory / 'data', url),
    )


def digests(directory):
    return {
        path: hashlib.sha256(path.read_bytes()).digest()
        for path in directory.iterdir()
    }


def test_any_members_that_parity_covers_give_any_version(tmp_path):
    """The first member is lost, and the relay has been killed."""
    volumes, size = tmp_path / 'volumes', 2 * harness.MIB
    volumes.mkdir()
    with harness.private_network(), harness.Tgtd(tmp_path) as tgtd:
        first, *others = targets = [
            tgtd.add_target(name, 24 * harness.MIB) for name in 'abc'
        ]
        service = f'--service=disperse,parity=1,size={size}' + ''.join(
            f',member={each.url}' for each in others
        )
        harness.run_relay('--format', service, first.url)
        with harness.Relay(first.url, tmp_path, service) as relay:
            write(relay.url, OLD, tmp_path)
            for action, argument in ('snapshot', 's'), ('clone', 'trial s'):
                assert relay.control(
                    'service',
                    service='disperse',
                    action=action,
                    argument=argument,
                )['ok']
            write(relay.url, NEW, tmp_path)
            relay.kill()
    for target in targets[1:]:
        target.path.rename(volumes / target.path.name)
    before = digests(volumes)

    members = [
        {
            'volume_id': name,
            'volume_name': name if name != 'a' else HOSTILE,
            'stage': 'active',
            'state': 'in-sync',
            'lost': name == 'a',
        }
        for name in 'abc'
    ]
    snapshot = {
        'version': 's',
        'name': HOSTILE,
        'volume_name': HOSTILE,
        'key_ref': None,
        'created_at': '2030-01-01T00:00:00Z',
    }
    kit = {
        'volume': {'id': 'handle', 'name': 'trial', 'size': size},
        'stored_through': [{'name': 'disperse', 'options': {'parity': ['1']}}],
        'dispersal': {'parity': 1, 'members': members},
        'store': {
            'volume': {'id': 'a', 'name': HOSTILE},
            'version': 'trial',
            'snapshots': [snapshot],
        },
    }
    text = instructions.compose(kit, None, tmp_path, str(tmp_path))
    (tmp_path / 'README.txt').write_text(text)
    assert '\n    exit' not in text

    steps = 'Find the state', 'Name the members', 'with storm-relay'
    for data, corrections in (OLD, {}), (NEW, {'version': 'main'}):
        work = tmp_path / f'work-{len(corrections)}'
        with harness.private_network():
            kits.follow(tmp_path, work, *steps, corrections=corrections)
        plain = work / 'plain.img'
        assert plain.read_bytes() == data.ljust(size, b'\0')
        assert plain.stat().st_mode & 0o077 == 0
    too_few = {'members': f'({volumes}/b.img)'}
    with harness.private_network():
        with pytest.raises(harness.CommandFailed, match='storm-relay: '):
            kits.follow(tmp_path, work, *steps, corrections=too_few)
    assert plain.read_bytes().startswith(NEW)
    assert digests(volumes) == before


@pytest.mark.thorough
@pytest.mark.parametrize(
    'stack',
    [
        'dedup',
        'dedup encrypt',
        'encrypt disperse',
        'dedup encrypt disperse,members=5,parity=2',
    ],
)
def test_the_kits_of_a_volume_and_its_clone(tmp_path, stack):
    with instance.running(tmp_path) as storm:
        services = [f'--service={each}' for each in stack.split()]
        storm.openstack('chain', 'create', 'c', *services, '--wait')
        storm.create_volume('data', '64M')
        url = storm.bind('c', 'data')
        write(url, OLD, tmp_path)
        storm.openstack('snapshot', 'create', 'data', '--name=s', '--wait')
        write(url, NEW, tmp_path)
        storm.openstack('snapshot', 'clone', 's', '--name=trial', '--wait')
        for name in 'data', 'trial':
            storm.openstack('binding', 'recovery-kit', name, f'kit-{name}')

    steps = ['Find the state']
    if 'encrypt' in stack:
        steps += ['Prepare', 'Get the passphrase']
    if 'disperse' in stack:
        steps += ['Name the members']
    else:
        steps += ['from its file', 'Name the copy']
    for name, data in ('data', NEW), ('trial', OLD):
        kit, work = tmp_path / f'kit-{name}', tmp_path / f'work-{name}'
        with harness.private_network():
            kits.follow(kit, work, *steps, 'with storm-relay', timeout=300)
        assert (work / 'plain.img').read_bytes().startswith(data)
