"""The manual's way to take StorM out of a cloud."""

import pathlib
import re

import pytest

from cloudlab import control
from storm.tests.cloud import users

pytestmark = pytest.mark.thorough

CINDER_CONF = pathlib.Path('/etc/cinder/cinder.conf')


def test_an_encrypted_volume_comes_to_need_nothing(
    alice, bound_volume, guest, status, cure, cleanup
):
    volume, name = bound_volume, users.unique('plain')
    key_ref = alice.binding(volume)['key_ref']

    def dependents():
        found = status('removal').about(volume.id)
        return found, {check: each['code'] for check, each in found.items()}

    with guest.attached(volume) as device:
        written = guest.write(device, 'not stranded')
        assert dependents()[0]['Bindings']['remedy'].startswith('detach it')
    snapshot = alice.cinder.create_snapshot(volume_id=volume.id)
    alice.cinder.wait_for_status(snapshot, 'available')
    found, codes = dependents()
    assert codes == {'Bindings': 2, 'Snapshots and backups': 1}
    assert key_ref in found['Snapshots and backups']['text']

    alice.cli(
        *('storm', 'binding', 'export', volume.id),
        *('--name', name, '--type', 'plain-small', '--wait'),
    )
    plain = alice.cinder.find_volume(name)
    cleanup.callback(alice.delete_volume, plain)
    cure(found['Bindings'])
    users.wait_for(lambda: not alice.binding(volume), 'the binding to go')
    found, codes = dependents()
    assert codes == {'Kept volumes': 1, 'Snapshots and backups': 1}
    assert key_ref in found['Kept volumes']['text']

    with guest.attached(plain) as device:
        assert guest.checksum(device) == written
    alice.delete_volume(volume)
    alice.cli('storm', 'key', 'prune', '--volume', volume.id)

    report = status('removal')
    assert not (report.about(volume.id) or report.about(plain.id))
    assert not alice.storm.keys.list(volume_id=volume.id)


def unwrapped(text):
    text = re.sub(r'(?m)^\w+ *= *storm\.cinder\..*\n', '', text)
    return text.replace('storm_wrapped_driver', 'volume_driver')


def test_cinder_works_without_storm(
    alice, chain, bound_volume, new_volume, guest, status, cleanup
):
    """This unwraps the whole lab for a while."""
    kept, plain = bound_volume, new_volume()
    alice.unbind(kept)
    with guest.attached(plain) as device:
        written = guest.write(device, 'never in a chain')
    failing = {f['check'] for f in status('removal').findings if f['code'] > 1}
    # The chain that all tests share has no volume, and so can stay.
    assert failing == {'Chains'}

    wrapped = CINDER_CONF.read_text()
    cleanup.callback(control.restart, 'cinder-volume', 'cinder-backup')
    cleanup.callback(CINDER_CONF.write_text, wrapped)
    cleanup.callback(control.start, 'storm-api')
    control.stop('storm-api')
    CINDER_CONF.write_text(unwrapped(wrapped))
    control.restart('cinder-volume', 'cinder-backup')

    for volume in plain, kept:
        alice.cinder.retype_volume(volume, 'plain-small')
        users.wait_for(
            lambda v=volume: (
                alice.cinder.get_volume(v.id).volume_type == 'plain-small'
            ),
            'the retype',
        )
        alice.wait_for_volume(volume)
    with guest.attached(plain) as device:
        assert guest.checksum(device) == written
    with guest.attached(kept) as device:
        assert guest.run(f'head -c 4 {device}') == 'LUKS'
    snapshot = alice.cinder.create_snapshot(volume_id=plain.id)
    alice.cinder.wait_for_status(snapshot, 'available')
