"""Import, export, rotation and the recovery kit, as a project's member."""

import hashlib
import os

import pytest

from cloudlab import control
import harness
from storm.tests import kits
from storm.tests.cloud import guests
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


@pytest.fixture
def delete_what_the_kit_makes(alice, bound_volume):
    yield
    name = f'recovery-{bound_volume.id}'
    for image in alice.sdk.image.images(name=name):
        alice.sdk.image.delete_image(image)
    for backup in alice.cinder.backups(volume_id=bound_volume.id):
        alice.cinder.delete_backup(backup)
    for volume in alice.cinder.volumes(name=name):
        alice.delete_volume(volume)


@pytest.mark.usefixtures('delete_what_the_kit_makes')
def test_a_kit_recovers_a_rotated_volume(alice, guest, bound_volume, tmp_path):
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
    tenant, operator = tmp_path / 'tenant', tmp_path / 'operator'
    control.stop('storm-api')
    try:
        kits.follow(
            *(kit, tenant, *PASSPHRASE, 'as a tenant', 'by decrypting'),
            corrections={'type': 'plain-small'},
            env=os.environ | {'OS_CLOUD': alice.name},
            timeout=1000,
        )
    finally:
        control.start('storm-api')
    kits.follow(kit, operator, 'as an operator', corrections={'raw': stored})

    assert digest(tenant / 'plain.img', harness.MIB) == written
    assert (tenant / 'plain.img').stat().st_size == size
    assert digest(operator / 'volume.img', None) == digest(stored, None)
