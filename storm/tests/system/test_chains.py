"""Modes, several boxes, and changes of a chain that is in use."""

import pytest

import harness
from storm import model
from storm.client import errors
from storm.standalone import volumes
from storm.standalone.layout import Layout
from storm.tests.system import instance

LOAD = {'size': '4k:64k', 'depth': 8, 'span': '4m', 'flush': 1, 'verify': True}
#: It has requests in hand whenever its relay is stopped.
SLOW = 'inject,delay=5,jitter=10'


@pytest.fixture(scope='module', autouse=True)
def examples(storm):
    relay, names = instance.CHECKOUT / 'relay', ('inject', 'stream-cipher')
    for name in names:
        plugin = storm.directory / f'{name}.so'
        harness.run(
            *('cc', '-shared', '-fPIC', f'-I{relay}/include', '-o', plugin),
            *(relay / 'examples' / f'{name}.c', '-lgcrypt'),
        )
        storm.api.service_types.create(name, str(plugin))
    for name in names:
        storm.api.service_types.wait(name, 300)


def stack(*services):
    return [model.Service.parse(each).to_dict() for each in services]


def change(storm, *services):
    chains = storm.api.chains
    chain_id = chains.find('vault')['id']
    chains.update(chain_id, services=stack(*services))
    return chains.wait(chain_id, 300)


def attach(storm, chain, volume):
    volumes.Volumes(Layout(storm.state)).create(volume, 24 * harness.MIB)
    return storm.bind(chain, volume)


@pytest.fixture(scope='module')
def url(storm):
    return attach(storm, 'vault', 'busy')


@pytest.mark.parametrize('mode', ['forward', 'passive'])
def test_a_hosts_own_session_passes_through(storm, mode):
    key = storm.directory / 'key'
    key.write_text('an example')
    services = (
        stack(f'stream-cipher,key-file={key}') if mode == 'passive' else []
    )
    chains = storm.api.chains
    chains.wait(chains.create(mode, services, mode=mode)['id'], 300)
    with harness.Load(attach(storm, mode, mode), rate=300, **LOAD) as load:
        load.wait_for_writes(50)
        assert load.finish().verified
    in_clear = harness.LOAD_MARKER in storm.stored_file(mode).read_bytes()
    assert in_clear == (mode == 'forward')

    storm.standalone('detach', mode)
    binding_id = storm.api.bindings.find_by_volume(mode)['id']
    storm.api.bindings.delete(binding_id, 'keep')
    storm.api.bindings.wait_deleted(binding_id, 300)
    warned = 'written through stream-cipher' in storm.warnings('attach', mode)
    assert warned == (mode == 'passive')


def test_services_and_boxes_come_and_go_under_load(storm, url):
    with harness.Load(
        url, reconnect=True, patience=120, **LOAD, rate=200
    ) as load:
        for boxes, *services in [
            (1, SLOW, 'encrypt'),
            (2, f'{SLOW},box=own', 'encrypt'),
            (2, 'encrypt,box=own', SLOW),
            (1, 'encrypt'),
        ]:
            before = load.wait_for_writes(50)
            chain = change(storm, *services)
            assert chain['running_services'] == stack(*services)
            assert (
                len(storm.api.middleboxes.list(chain_id=chain['id'])) == boxes
            )
            assert load.wait_for_writes(50).reconnects > before.reconnects

        before = load.progress()
        with pytest.raises(errors.Conflict, match='encrypt'):
            change(storm, SLOW)
        with pytest.raises(errors.Failed, match='delay.*old services'):
            change(storm, 'inject,delay=soon', 'encrypt')
        change(storm, 'encrypt')
        assert load.wait_for_writes(50).reconnects == before.reconnects
        assert load.finish().verified
    instance.assert_encrypted(storm.stored_file('busy'))


def test_a_crashing_plugin_fails_only_its_own_volume(storm, url):
    """Only one of the two loads reaches the offset at which it crashes."""
    api, crash = storm.api, 'inject,box=own,fault=crash,op=write,offset=20M'
    chain = change(storm, 'encrypt', crash)
    ill_url = attach(storm, 'vault', 'ill')
    options = LOAD | {'rate': 200, 'patience': 120}
    with (
        harness.Load(url, **options) as well,
        harness.Load(
            ill_url, reconnect=True, **options | {'span': '8m'}
        ) as ill,
    ):
        binding = api.bindings.find_by_volume('ill')['id']
        with pytest.raises(errors.Failed, match='inject crashed: SIGSEGV'):
            api.bindings.wait_until(binding, lambda _: False, 300)
        well.wait_for_writes(50)
        assert well.finish().verified
        assert (
            api.bindings.find_by_volume('busy')['provisioning_status']
            == 'ACTIVE'
        )

        boxes = api.middleboxes.list(chain_id=chain['id'])
        logs = {
            box['position']: str(api.middleboxes.log(box['id'], volume='ill'))
            for box in boxes
        }
        assert 'SIGSEGV' in logs[1] and 'SIGSEGV' not in logs[0]
        events = api.events.list(binding_id=binding)
        assert {e['middlebox_id'] for e in events} >= {b['id'] for b in boxes}

        change(storm, 'encrypt')
        api.bindings.wait(binding, 300)
        ill.wait_for_writes(50)
        assert ill.finish().verified
