"""Tenants' own services, several boxes and the three modes, in a cloud."""

import contextlib

import pytest

from cloudlab import layout
import harness
from storm import client
from storm.tests.cloud import census
from storm.tests.cloud import users

CHECKOUT = layout.SOURCES.parent.parent
PLUGINS = '/usr/local/lib/storm'
EXAMPLES = '/usr/lib/storm/examples'
TEXT = 'this-line-was-written-by-a-guest'


@contextlib.contextmanager
def own_image(user, directory):
    """Add a plugin and a key to StorM's image, as the tutorial does."""
    name = users.unique('image')
    files, base, made = (directory / n for n in ('files', 'base', 'made'))
    plugins = files / PLUGINS.lstrip('/')
    plugins.mkdir(parents=True)
    (plugins / 'key').write_text('not a secret')
    harness.run(
        *('cc', '-shared', '-fPIC', '-I', CHECKOUT / 'relay/include'),
        *('-o', plugins / 'mine.so', CHECKOUT / 'relay/examples/inject.c'),
    )
    user.sdk.image.download_image(
        user.sdk.image.find_image('storm-middlebox'), output=str(base)
    )
    harness.run(
        *(CHECKOUT / 'tools/build-image', '--from', base, '--files', files),
        made,
        timeout=layout.PATIENCE,
    )
    image = user.sdk.image.create_image(
        name,
        filename=str(made),
        disk_format='qcow2',
        container_format='bare',
        visibility='private',
        wait=True,
    )
    try:
        yield image
    finally:
        user.sdk.image.delete_image(image)


@contextlib.contextmanager
def service_type(user, plugin, image):
    name, types = users.unique('mine'), user.storm.service_types
    types.create(name, plugin, image=image.name)
    try:
        yield types.wait(name, layout.PATIENCE)
    finally:
        types.delete(name)


@pytest.fixture(scope='module')
def image(alice, tmp_path_factory):
    with own_image(alice, tmp_path_factory.mktemp('image')) as made:
        yield made


@pytest.fixture
def new_chain(alice, cleanup):
    def create(services, **fields):
        chains = alice.storm.chains
        chain = chains.create(users.unique('chain'), services, **fields)
        cleanup.callback(alice.delete_chain, chain)
        return chains.wait(chain['id'], layout.PATIENCE)

    return create


def boxes(user, chain):
    found = user.storm.middleboxes.list(
        chain_id=chain['id'], all_projects=True
    )
    return sorted(found, key=lambda box: box['position'])


def stores_plaintext(volume):
    with users.backing_file(volume).open('rb') as file:
        return TEXT.encode() in file.read()


def test_a_tenants_plugin_joins_a_busy_chain_in_a_box_of_its_own(
    alice, admin, chain, guest, bound_volume, image, cleanup
):
    before = census.take(admin)
    kind = cleanup.enter_context(
        service_type(alice, f'{PLUGINS}/mine.so', image)
    )
    assert 'jitter' in [option['name'] for option in kind['options']]
    options = {'box': 'own', 'delay': '1', 'seed': '77'}
    mine = {'name': kind['name'], 'options': options}

    with guest.attached(bound_volume) as device, guest.load(device) as load:
        try:
            alice.change(chain, [mine, *users.ENCRYPT])
            load.wait_for_writes()
            first, second = boxes(admin, chain)
            server = admin.nova.get_server(first['compute_id'])
            assert server.image.id == image.id
            assert second['services'][0]['name'] == 'encrypt'
            log = alice.cli('storm', 'middlebox', 'log', 'show', first['id'])
            assert 'inject: fault none, seed 77' in log.stdout
        finally:
            alice.change(chain, users.ENCRYPT)
        load.wait_for_writes()

    assert [box['id'] for box in boxes(admin, chain)] == [second['id']]
    census.wait_for_no_more_than(admin, before)


def test_another_projects_image_cannot_be_booted(bob, image):
    with pytest.raises(client.errors.ClientError, match='image'):
        bob.storm.service_types.create(
            'stolen', f'{PLUGINS}/mine.so', image=image.id
        )
    assert 'stolen' not in [k['name'] for k in bob.storm.service_types.list()]


@pytest.mark.thorough
def test_a_forward_chain_carries_the_hosts_own_session(
    alice, guest, new_chain, new_volume
):
    chain, volume = new_chain([], mode='forward'), new_volume()
    alice.bind(chain, volume)
    with guest.attached(volume) as device:
        written = guest.write(device, TEXT)
        assert guest.checksum(device) == written
    assert stores_plaintext(volume)


@pytest.mark.thorough
def test_a_passive_chain_enciphers_in_place(
    alice, guest, image, new_chain, new_volume, cleanup
):
    kind = cleanup.enter_context(
        service_type(alice, f'{EXAMPLES}/stream-cipher.so', image)
    )
    cipher = {'name': kind['name'], 'options': {'key-file': f'{PLUGINS}/key'}}
    chain, volume = new_chain([cipher], mode='passive'), new_volume()
    alice.bind(chain, volume)
    with guest.attached(volume) as device:
        written = guest.write(device, TEXT)
        assert guest.checksum(device) == written
    assert not stores_plaintext(volume)
