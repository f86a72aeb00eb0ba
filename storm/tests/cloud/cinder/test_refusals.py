"""What would go around a chain is refused, and leaves the volume as it was."""

import pytest

from storm.tests.cloud import users
from storm.tests.cloud.cinder import hosts


@pytest.fixture
def unharmed(alice, secret, usage):
    """The encrypted volume, of which a test must change nothing."""
    before = usage(), hosts.real_connection(secret)
    yield secret
    now = alice.cinder.get_volume(secret.id)
    assert (now.status, now.volume_type) == ('available', secret.volume_type)
    assert (usage(), hosts.real_connection(secret)) == before


def wait_retyped(user, volume, kind):
    def retyped():
        now = user.cinder.get_volume(volume.id)
        assert 'storm_refused' not in now.metadata
        return (now.volume_type, now.status) == (kind, 'available')

    users.wait_for(retyped, 'the retype')


def test_retype(alice, kinds, unharmed):
    hosts.retype(alice, unharmed, kinds.plain)
    assert 'in a chain' in hosts.refusal(alice, unharmed, 'retype')
    with hosts.Attachment(alice, unharmed) as disk:
        hosts.retype(alice, unharmed, 'elsewhere')
        assert 'in a chain' in hosts.refusal(
            alice, unharmed, 'retype', 'in-use'
        )
        assert disk.holds(0x5A)
    events = alice.storm.events.list(volume_id=unharmed.id, type='refused')
    assert events[-1]['details']['operation'] == 'retype'


def test_migrate(admin, alice, unharmed):
    # The scheduler itself turns down a back end that is not wrapped.
    hosts.act(admin, unharmed, 'os-migrate_volume', host='host1@unwrapped')
    users.wait_for(
        lambda: (
            admin.cinder.get_volume(unharmed.id).migration_status == 'error'
        ),
        'the migration to fail',
    )


def test_reimage(alice, unharmed):
    image = alice.sdk.image.find_image('tiny')
    hosts.act(alice, unharmed, 'os-reimage', image_id=image.id)
    assert 'import' in hosts.refusal(alice, unharmed, 'reimage')
    assert users.backing_file(unharmed).read_bytes().startswith(b'LUKS')


def test_upload_to_image(alice, unharmed):
    name = users.unique('image')
    hosts.act(alice, unharmed, 'os-volume_upload_image', image_name=name)
    assert 'binding export' in hosts.refusal(alice, unharmed, 'upload')
    assert not alice.sdk.image.find_image(name)


def test_transfer(alice, bob, unharmed):
    body = {'transfer': {'volume_id': unharmed.id}}
    offer = hosts.call(alice, 'POST', '/volume-transfers', body).json()
    path = f'/volume-transfers/{offer["transfer"]["id"]}'
    accept = {'accept': {'auth_key': offer['transfer']['auth_key']}}
    answer = hosts.call(bob, 'POST', f'{path}/accept', accept)
    hosts.call(alice, 'DELETE', path)
    assert answer.status_code == 400 and 'in a chain' in answer.text


@pytest.mark.thorough
def test_unmanage(admin, alice, secret, snapshot):
    hosts.act(admin, secret, 'os-unmanage')
    assert 'in a chain' in hosts.refusal(alice, secret, 'unmanage')
    taken = snapshot(secret)
    path = f'/snapshots/{taken.id}/action'
    assert hosts.call(admin, 'POST', path, {'os-unmanage': {}}).ok
    hosts.refusal(alice, secret, 'unmanage a snapshot of')
    hosts.wait_available(alice.cinder.get_snapshot, taken)


@pytest.mark.thorough
def test_ciphertext_stays_where_storm_sees_it(
    alice, kinds, bound_volume, snapshot, cleanup
):
    """Even when only a snapshot has it."""
    volume = bound_volume
    taken = snapshot(volume)
    alice.unbind(volume, 'destroy')
    hosts.retype(alice, volume, kinds.plain)
    assert 'key kept by StorM' in hosts.refusal(alice, volume, 'retype')
    copy = alice.cinder.create_volume(
        size=1, volume_type=kinds.plain, snapshot_id=taken.id
    )
    cleanup.callback(alice.delete_volume, copy)
    hosts.refusal(alice, copy, 'create', 'error')


@pytest.mark.thorough
def test_an_unbound_volume_is_an_ordinary_one(alice, kinds, new_volume):
    """Cinder retypes it by a raw copy, for which it connects to both ends."""
    volume = new_volume(kinds.chainable)
    with hosts.Attachment(alice, volume) as disk:
        disk.write(9)
    hosts.retype(alice, volume, kinds.multiattach)
    wait_retyped(alice, volume, kinds.multiattach)
    with hosts.Attachment(alice, volume) as disk:
        assert disk.is_direct and disk.holds(9)
