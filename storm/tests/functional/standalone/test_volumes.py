"""Volumes, and the rule that each has one way in at a time."""

import contextlib
import json
import pathlib
import re
import uuid

import pytest

import harness
from storm import client
from storm.standalone import snapshots
from storm.standalone.layout import Layout

WRITE, READ = 'write -P 7 0 1M', 'read -P 7 0 1M'
CHAP = 'array-user', 'array%secret/1'


@pytest.fixture(scope='module')
def plain(storm):
    return storm.chain('plain')


@pytest.fixture(scope='module')
def vault(storm):
    return storm.chain('vault', 'encrypt')


@pytest.fixture
def name():
    return f'v{uuid.uuid4().hex[:8]}'


@pytest.fixture
def array(storm, tmp_path):
    """Somebody else's tgtd, on the host's loopback."""
    with harness.Tgtd(tmp_path) as tgtd:
        yield tgtd


def serial(url):
    return harness.run('iscsi-inq', '-e', '1', '-c', '128', url).stdout


def test_a_volume_in_no_chain_is_attached_directly(storm, name):
    volume_id = storm('volume', 'create', name, '--size', '32M').stdout.strip()
    url = storm.attach(name)
    assert re.fullmatch(r'iscsi://[\w-]+%\w+@[\d.]+:\d+/iqn\.[^/\s]+/1', url)
    assert storm.io(url, WRITE, READ)
    assert not storm.io(re.sub('//.*@', '//', url), READ)
    assert not storm.io(re.sub('%.*@', '%not-the-secret@', url), READ)
    assert storm.attach(volume_id) == url
    assert 'is attached' in storm.refusal('volume', 'delete', name)

    path = storm.state / f'volumes/{name}.img'
    assert storm.volumes()[name]['path'] == str(path)
    assert path.read_bytes()[: 1 << 20] == b'\7' * (1 << 20)
    for _ in range(2):
        storm('detach', name)
    assert not storm.io(url, READ)
    storm('volume', 'delete', name)
    assert not path.exists()
    assert 'no volume' in storm.refusal('attach', name)


def test_snapshots_go_with_their_volume_only_on_request(storm, name):
    volume_id = storm.create(name)
    copies = snapshots.Snapshots(Layout(storm.state))
    copies.take(volume_id, str(uuid.uuid4()), contextlib.nullcontext)
    (path,) = map(pathlib.Path, storm.volumes()[name]['snapshots'])
    assert '--cascade' in storm.refusal('volume', 'delete', name)
    assert path.exists()
    storm('volume', 'delete', '--cascade', name)
    assert not path.parent.exists()
    assert name not in storm.volumes()


def test_a_lun_keeps_an_identity_of_its_own(storm, name):
    other = f'{name}-other'
    ids = {each: storm.create(each) for each in (name, other)}
    for each in name, other, name:
        assert ids[each].replace('-', '') in serial(storm.attach(each))
        storm('detach', each)

    url = storm.attach(name)
    before = harness.run('iscsi-inq', '-e', '1', '-c', '131', url).stdout
    storm.kill('tgtd')
    harness.wait_for(lambda: storm.io(url, 'read 0 512'), 'the target')
    assert (
        harness.run('iscsi-inq', '-e', '1', '-c', '131', url).stdout == before
    )


def test_an_attached_volume_cannot_be_bound(storm, vault, name):
    storm.create(name)
    url = storm.attach(name)
    with pytest.raises(client.errors.Conflict, match='is attached'):
        storm.bind(vault, name)
    assert storm.io(url, 'read -P 0 0 1M')
    assert storm.io(url, WRITE, READ)


def test_detach_ends_busy_sessions_and_spares_other_volumes(storm, name):
    other = f'{name}-other'
    storm.create(name)
    storm.create(other)
    with harness.Load(storm.attach(other), rate=500) as bystander:
        for _ in range(3):
            url = storm.attach(name)
            with (
                harness.Load(url, depth=32, fua=True) as one,
                harness.Load(url, depth=32, size='256k') as two,
            ):
                two.wait_for_writes()
                storm('detach', name)
                for session in one, two:
                    with pytest.raises(harness.CommandFailed):
                        session.result()
        bystander.wait_for_writes()
        assert bystander.finish().reconnects == 0


def test_there_is_no_way_around_the_chain(storm, plain, name):
    volume_id = storm.create(name)
    direct = storm.attach(name)
    storm('detach', name)
    binding = storm.bind(plain, name)
    spliced = storm.attach(name)
    assert storm.io(spliced, WRITE, READ)
    assert not storm.io(direct, READ)
    # Not even with the account that the relay itself uses.
    listing = json.loads((storm.state / 'volumes.json').read_text())
    claim = listing['records'][volume_id]['claim']
    account = f'//{claim["user"]}%{claim["secret"]}@'
    assert not storm.io(re.sub('//.*@', account, direct), READ)
    assert 'bound to a chain' in storm.refusal('volume', 'delete', name)

    storm('detach', name)
    assert not storm.io(spliced, READ)
    storm.unbind(binding)
    assert storm.io(storm.attach(name), READ)


def test_the_key_file_opens_the_volume(storm, vault, name):
    storm.create(name)
    binding = storm.bind(vault, name)
    key = storm.state / f'keys/{binding["key_ref"]}.key'
    harness.run(
        *('cryptsetup', 'open', '--test-passphrase', '--key-file', key),
        storm.volumes()[name]['path'],
    )
    storm.unbind(binding, 'destroy')
    assert not key.exists()


def test_a_lost_file_is_named_and_spoils_no_other_volume(storm, name):
    other = f'{name}-other'
    storm.create(name)
    storm.create(other)
    path = storm.state / f'volumes/{name}.img'
    path.unlink()
    assert f'{path} is missing' in storm.refusal('attach', name)
    assert storm.io(storm.attach(other), WRITE)
    storm('volume', 'delete', name)


def test_an_existing_lun_goes_through_a_chain(storm, vault, array, name):
    lun = array.add_target(name, chap=CHAP)
    secret = array.directory / 'secret'
    secret.write_text(f'\ufeff{CHAP[1]}\r\n')
    storm('volume', 'add', name, lun.url, '--secret-file', secret)
    assert storm.volumes()[name]['url'] == lun.url

    binding = storm.bind(vault, name)
    url = storm.attach(name)
    assert CHAP[1] not in url
    with harness.Load(url, verify=True, reconnect=True, rate=2000) as load:
        load.wait_for_writes()
        storm.kill('forwarder')
        load.wait_for_writes()
        array.restart()
        load.wait_for_writes()
        load.finish()
    stored = lun.path.read_bytes()
    assert stored.startswith(b'LUKS')
    assert harness.LOAD_MARKER not in stored

    storm('detach', name)
    storm.unbind(binding, 'keep')
    assert not storm.pids('forwarder')
    storm('volume', 'delete', name)
    assert lun.path.read_bytes() == stored


def test_a_forward_chain_hands_out_the_storages_account(storm, array, name):
    chains = storm.api().chains
    chain = chains.wait(chains.create(name, [], mode='forward')['id'], 120)
    for volume, chap in (name, ('user', 'array-secret')), (f'{name}2', None):
        lun = array.add_target(volume, chap=chap)
        storm('volume', 'add', volume, lun.url_with_secret)
        binding = storm.bind(chain, volume)
        attached = storm('attach', volume)
        assert ("LUN's own CHAP secret" in attached.stderr) == bool(chap)
        url = attached.stdout.strip()
        assert storm.io(url, WRITE) and storm.io(lun.url_with_secret, READ)
        storm('detach', volume)
        assert not storm.io(url, READ)
        storm.unbind(binding)


def test_a_plugin_that_is_deleted_under_its_relay_is_named(
    storm, name, tmp_path
):
    relay = pathlib.Path(__file__).parents[4] / 'relay'
    plugin = tmp_path / 'inject.so'
    harness.run(
        *('cc', '-shared', '-fPIC', f'-I{relay}/include', '-o', plugin),
        relay / 'examples/inject.c',
    )
    types = storm.api().service_types
    types.wait(types.create('inject', str(plugin))['name'], 120)
    storm.create(name)
    binding = storm.bind(storm.chain(name, 'inject'), name)
    plugin.unlink()
    assert f'{plugin} is missing' in storm.status()['reason']
    assert storm.io(storm.attach(name), WRITE, READ)
    storm('detach', name)
    storm.unbind(binding)
    assert 'inject' not in str(storm.status()['reason'])


def test_an_existing_lun_is_attached_directly(storm, array, name):
    lun = array.add_target(name)
    storm('volume', 'add', name, lun.url)
    url = storm.attach(name)
    assert storm.io(url, WRITE)
    assert storm.io(lun.url, READ)
    storm('detach', name)
    assert not storm.io(url, READ)


def test_a_lun_that_cannot_work_is_refused(storm, array, name):
    def refusal(url, *options):
        return storm.refusal('volume', 'add', 'refused', url, *options)

    lun = array.add_target(name, chap=CHAP)
    assert 'needs a secret' in refusal(lun.url)
    wrong = refusal(lun.url_with_secret.replace('secret', 'mistake'))
    assert 'cannot log in' in wrong
    assert 'mistake' not in wrong
    assert 'cannot log in' in refusal(f'iscsi://127.0.0.1:9/{lun.iqn}/1')

    storm('volume', 'add', name, lun.url_with_secret)
    alias = lun.url_with_secret.replace('127.0.0.1', 'localhost')
    assert f'already volume {name}' in refusal(alias)
    storm.create(f'{name}-own')
    assert 'own storage network' in refusal(storm.attach(f'{name}-own'))
    assert 'refused' not in storm.volumes()


def test_an_existing_lun_is_imported_and_comes_back_as_a_file(
    storm, vault, array, name
):
    lun = array.add_target(name, chap=CHAP)
    assert storm.io(lun.url_with_secret, WRITE)
    original = lun.path.read_bytes()
    storm('volume', 'add', name, lun.url_with_secret)
    conversions = storm.api().conversions

    imported = conversions.import_volume(vault['id'], name)
    conversions.wait(imported['id'], 120)
    exported = conversions.export_volume(f'{name}-imported')
    conversions.wait(exported['id'], 120)

    volumes = storm.volumes()
    copy = volumes[f'{name}-imported-exported']
    assert pathlib.Path(copy['path']).read_bytes() == original
    assert lun.path.read_bytes() == original
    assert copy['state'] == volumes[name]['state'] == 'available'
    storm.unbind({'id': imported['binding_id']}, 'destroy')
