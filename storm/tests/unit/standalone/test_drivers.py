"""The drivers that need no privileges."""

import uuid

import pytest

import storm.conf
from storm.drivers import errors
from storm.drivers import loading
from storm.standalone import addresses
from storm.standalone import volumes
from storm.standalone.layout import Layout
from storm.standalone.settings import Settings

TAG = str(uuid.UUID(int=1))


@pytest.fixture
def load(tmp_path):
    Settings(subnet='198.18.0.0/24', token='token').save(Layout(tmp_path))
    conf = storm.conf.new()
    conf([], default_config_files=[])
    conf.set_override('state_dir', str(tmp_path), 'standalone')
    return lambda: loading.load(conf)


def test_a_key_is_kept_exactly_and_never_overwritten(load, tmp_path):
    keys, passphrase = load().keys, b'\0\xffpass\r\n'
    assert keys.find('p', TAG) is None
    reference = keys.store('p', TAG, passphrase)
    assert keys.store('p', TAG, b'other') == keys.find('p', TAG) == reference
    assert load().keys.fetch('p', reference) == passphrase
    (path,) = (tmp_path / 'keys').iterdir()
    assert path.read_bytes() == passphrase
    assert path.stat().st_mode & 0o777 == 0o600

    for _ in range(2):
        keys.delete('p', reference)
    for missing in reference, '../settings':
        with pytest.raises(errors.NotFound):
            keys.fetch('p', missing)


def test_addresses_last_until_they_are_deleted(load):
    network = load().network
    assert network.find_network('a') is None
    for chain in 'a', 'b':
        network.create_network(chain, 'p', 'host')
        network.create_port(chain, 'one')
        network.create_port(chain, 'two')
    found = network.find_network('b'), network.find_port('b', 'two')
    assert (
        found[0].ingress.address != network.find_network('a').ingress.address
    )
    assert found[1].port.address != network.find_port('b', 'one').port.address

    for _ in range(2):
        network.delete_port('b', 'one')
        network.delete_network('a')
        network.delete_port('a', 'one')
        network.create_network('b', 'p', 'host')
        network.create_port('b', 'two')
    network = load().network
    assert (network.find_network('b'), network.find_port('b', 'two')) == found
    assert network.find_port('b', 'one') is None
    assert network.find_port('a', 'two') is None


def test_a_full_storage_network_refuses_until_a_chain_goes(load):
    network = load().network
    for number in range(addresses.MAX_CHAINS):
        network.create_network(str(number), 'p', 'host')
    with pytest.raises(errors.Refused, match='only 119 chains'):
        network.create_network('late', 'p', 'host')
    network.delete_network('7')
    network.create_network('late', 'p', 'host')
    assert network.find_network('late')


def test_a_missing_volume_cannot_be_claimed_but_can_be_released(load):
    volume = load().volume
    with pytest.raises(errors.NotFound, match='no volume'):
        volume.find('p', 'disk')
    with pytest.raises(errors.NotFound, match='no volume'):
        volume.connect(TAG, 'binding', 'iqn')
    volume.disconnect(TAG, 'binding')


def test_a_volume_made_for_a_copy_has_the_exact_size(load):
    driver = load().volume
    made = driver.create('p', 'copy', 1536, like=TAG, chainable=False)
    assert driver.find('p', 'copy').size == made.size == 1536
    for name, options in (
        ('copy', {}),
        ('no spaces', {}),
        ('typed', {'volume_type': 'fast'}),
    ):
        with pytest.raises(errors.Refused):
            driver.create('p', name, 512, like=TAG, chainable=True, **options)
    assert driver.exists('p', made.id)
    for _ in range(2):
        driver.delete('p', made.id)
    assert not driver.exists('p', made.id)


def test_a_rotated_key_is_listed_without_the_database(load, tmp_path):
    drivers, catalogue = load(), volumes.Volumes(Layout(tmp_path))
    volume = catalogue.create('disk', 512)
    catalogue.claim(volume.id, TAG)
    new = str(uuid.UUID(int=2))
    for tag in TAG, new, TAG:
        drivers.volume.note_key(volume.id, drivers.keys.store('p', tag, b'k'))
    catalogue.release(volume.id, TAG)
    listed = catalogue.key_files(catalogue.get('disk'))
    assert [path.stem for path in listed] == [new, TAG]


def test_a_receipt_outlasts_the_daemon_and_the_claim(load, tmp_path):
    catalogue = volumes.Volumes(Layout(tmp_path))
    volume = catalogue.claim(catalogue.create('disk', 512).id, TAG)
    assert load().volume.find_receipt(volume.id) is None
    for volume_id, text in (volume.id, 'a'), (volume.id, 'b'), (TAG, 'c'):
        load().volume.note_receipt(volume_id, text)
    catalogue.release(volume.id, TAG)
    assert load().volume.find_receipt(volume.id) == 'b'
    assert load().volume.find_receipt(TAG) is None


def test_the_plain_end_of_a_conversion_is_nobody_elses(load, tmp_path):
    catalogue = volumes.Volumes(Layout(tmp_path))
    catalogue.create('disk', 512)
    assert catalogue.claim('disk', TAG, converting=True).state == 'converting'
    catalogue.release('disk', None)
    with pytest.raises(errors.Refused, match='import or export'):
        load().volume.connect('disk', str(uuid.uuid4()), 'initiator')
    with pytest.raises(errors.Refused, match='import or export'):
        load().volume.delete('p', 'disk')
