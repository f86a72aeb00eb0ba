"""Import, export, rotation and the recovery kit, as a project's member."""

import hashlib
import os
import shutil

import pytest

from cloudlab import control
import harness
from storm.tests import kits
from storm.tests.cloud import guests
from storm.tests.cloud import stores
from storm.tests.cloud import users

PASSPHRASE = ('Prepare', 'Get the passphrase')


def digest(path, size):
    with path.open('rb') as file:
        return hashlib.sha256(file.read(size)).hexdigest()


def convert(alice, cleanup, *arguments):
    """Import or export, and return the new volume."""
    name = users.unique('copy')

    @cleanup.callback
    def delete_copy():
        for volume in alice.cinder.volumes(name=name):
            alice.delete_volume(volume)

    alice.cli('storm', 'binding', *arguments, f'--name={name}', '--wait')
    return alice.cinder.find_volume(name)


@pytest.mark.thorough
def test_an_imported_boot_volume_boots_and_is_exported_whole(
    alice, chain, new_volume, cleanup
):
    image = alice.sdk.image.find_image('tiny')
    source = new_volume('plain-small', image_id=image.id)
    size = users.backing_file(source).stat().st_size
    original = digest(users.backing_file(source), size)

    bound = convert(
        *(alice, cleanup, 'import', chain['name'], source.name),
        '--type=chainable-small',
    )

    harness.run('cryptsetup', 'isLuks', users.backing_file(bound))
    assert bound.volume_image_metadata['image_id'] == image.id
    root = {
        'uuid': bound.id,
        'source_type': 'volume',
        'destination_type': 'volume',
        'boot_index': 0,
    }
    guest = guests.boot(alice, bound.name, block_device_mapping=[root])
    try:
        guest.wait_ready()
        assert alice.storm.splices.list(volume_id=bound.id)
        assert guest.checksum(guest.device(bound), 4) == digest(
            users.backing_file(source), 4 * harness.MIB
        )
    finally:
        guest.delete()
        alice.wait_for_volume(bound)

    plain = convert(alice, cleanup, 'export', bound.name, '--type=plain-small')

    assert plain.is_bootable
    for volume in (source, plain):
        assert digest(users.backing_file(volume), size) == original
        assert alice.cinder.get_volume(volume.id).status == 'available'


def delete_copies(alice, guest, volume):
    """Delete what the volume's kit has made."""
    for backup in alice.cinder.backups(volume_id=volume.id):
        alice.cinder.delete_backup(backup)
    for copy in alice.cinder.volumes(name=f'recovery-{volume.id}'):
        if copy.attachments:
            guest.detach(copy)
        alice.delete_volume(copy)


@pytest.mark.thorough
def test_a_kit_recovers_a_rotated_volume(
    alice, guest, bound_volume, cleanup, tmp_path
):
    volume, kit = bound_volume, tmp_path / 'kit'
    stored = users.backing_file(volume)
    old = alice.binding(volume)['key_ref']
    with guest.attached(volume) as device:
        with guest.load(device) as load:
            alice.cli('storm', 'binding', 'rotate', volume.name, '--wait')
            load.wait_for_writes()
        written = guest.write(device, 'the only copy')
        size = guest.size(device)

    barbican = alice.sdk.key_manager
    assert barbican.get(f'secrets/{old}').status_code == 404
    alice.cli('storm', 'binding', 'recovery-kit', volume.name, kit)

    with stored.open('r+b') as file:
        file.write(bytes(16 * harness.MIB))
    cleanup.callback(delete_copies, alice, guest, volume)
    control.stop('storm-api')
    cleanup.callback(control.start, 'storm-api')
    kits.follow(
        *(kit, tmp_path / 'home', *PASSPHRASE, 'as a tenant'),
        corrections={'type': 'plain-small', 'server': guest.id},
        env=os.environ | {'OS_CLOUD': alice.name},
        timeout=1000,
    )

    # The guest has no cryptsetup, so a file stands in for the disk it sees.
    copy = alice.cinder.find_volume(f'recovery-{volume.id}')
    alice.wait_for_volume(copy, 'in-use')
    seen = guest.checksum(guest.device(copy), 17)
    assert seen == digest(users.backing_file(copy), 17 * harness.MIB)
    for way, raw in (
        ('in that server', users.backing_file(copy)),
        ('as an operator', stored),
    ):
        work = tmp_path / way
        work.mkdir()
        shutil.copy(tmp_path / 'home/passphrase', work)
        kits.follow(
            *(kit, work, 'Prepare', way, 'by decrypting'),
            corrections={'raw': raw},
        )
        assert digest(work / 'plain.img', harness.MIB) == written
        assert (work / 'plain.img').stat().st_size == size


@pytest.mark.thorough
def test_a_kit_recovers_a_dispersed_volume(
    alice, guest, chain, cleanup, tmp_path
):
    cleanup.enter_context(stores.running(alice, chain, users.STORE))
    store, kit = stores.Store(alice, chain, cleanup), tmp_path / 'kit'
    members = store.wait_healthy()
    stores.write(alice, store.volume, 1)
    alice.cli('storm', 'binding', 'recovery-kit', store.volume.id, kit)

    for member in members:
        cleanup.callback(delete_copies, alice, guest, member)
    control.stop('storm-api')
    cleanup.callback(control.start, 'storm-api')
    kits.follow(
        *(kit, tmp_path, *PASSPHRASE, 'as a tenant'),
        corrections={'type': 'plain-small', 'server': guest.id},
        env=os.environ | {'OS_CLOUD': alice.name},
        timeout=1000,
    )

    # The guest has no storm-relay, so files stand in for the disks it sees.
    copies = [alice.cinder.find_volume(f'recovery-{m.id}') for m in members]
    for way, volumes in (
        ('in that server', copies),
        ('as an operator', members),
    ):
        files = ' '.join(str(users.backing_file(each)) for each in volumes)
        kits.follow(
            *(kit, tmp_path, way, 'with storm-relay'),
            corrections={'members': f'({files})'},
        )
        plain = tmp_path / 'plain.img'
        assert plain.read_bytes().startswith(b'\1' * 65536)
        plain.unlink()
