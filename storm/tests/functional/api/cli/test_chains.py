"""The commands for chains and what belongs to them."""

import io
import subprocess
import sys
import types

import pytest

from storm import db
from storm import model


@pytest.fixture
def conductor(api, database, monkeypatch):
    """Settle each change as it is hinted; with ``error`` set, fail it."""
    state = types.SimpleNamespace(error=None)
    statuses = model.ProvisioningStatus

    def wake(chain_id):
        status = statuses.ERROR if state.error else statuses.ACTIVE
        with database.write() as tx:
            for table in (db.bindings, db.chains):
                for each in table.list(tx):
                    table.update(
                        tx,
                        each.id,
                        provisioning_status=status,
                        status_reason=state.error,
                    )
                    if each.deleting and not state.error:
                        table.delete(tx, each.id)

    monkeypatch.setattr(api.hints, 'wake', wake)
    return state


def test_the_life_of_a_chain(storm, conductor):
    chain = storm.json('chain create a --service encrypt,discard=on --wait')
    assert chain['provisioning_status'] == 'ACTIVE'
    assert chain['services'] == ['encrypt,discard=on']

    storm('chain set a --name b --service encrypt --wait')
    assert storm('chain list -f value -c Name -c Services') == 'b encrypt\n'

    binding = storm.json('chain add volume b data --wait')
    assert binding['volume_id'] == 'data-id'
    assert storm.json('binding show data') == binding
    assert 'carries a volume' in storm('chain delete b', status=1)

    storm(f'chain remove volume {chain["id"]} data-id --wait')
    storm('chain set b --no-service')
    assert storm.json('chain show b')['services'] == []
    assert "no chain 'x'" in storm('chain delete x b --wait', status=1)
    assert storm.json('chain list') == []


def test_wait_ends_on_error_with_the_reason(storm, conductor, world):
    conductor.error = 'the volume is not blank\x1b[2J'
    for command in (
        'chain create new',
        'chain add volume vault used',
        'chain remove volume vault idle --keep-data',
        'chain delete spare',
    ):
        message = storm(command, '--wait', status=1)
        assert r'ERROR: the volume is not blank\x1b[2J' in message


def test_removing_asks_about_the_data(storm, world):
    remove = 'chain remove volume vault idle'
    assert '--keep-data' in storm(remove, status=1)
    storm(remove, '--keep-data', '--destroy-data', status=2)
    wrong_chain = 'chain remove volume spare idle --destroy-data'
    assert 'not in that chain' in storm(wrong_chain, status=1)
    assert not storm.json('binding show idle')['deleting']

    for choice in ('keep', 'destroy'):
        storm(remove, f'--{choice}-data')
        assert storm.json('binding show idle')['disposition'] == choice


def test_removing_says_when_nothing_is_destroyed(storm, world):
    storm('chain add volume vault luks')
    storm('chain remove volume vault luks --destroy-data')
    assert 'Nothing is destroyed' in storm.said


def test_a_key_file_is_sent_exactly(storm, api, world, tmp_path, monkeypatch):
    key = tmp_path / 'key'
    add = f'chain add volume vault luks --key-file {key}'
    assert 'needs --adopt' in storm(add, status=1)
    assert 'No such file' in storm(add, '--adopt', status=1)
    key.write_bytes(b'\xff secret\n')
    storm(add, '--adopt')

    monkeypatch.setattr('sys.stdin', io.TextIOWrapper(io.BytesIO(b'piped')))
    storm('chain add volume vault other --adopt --key-file -')
    assert list(api.keys.values()) == [b'\xff secret\n', b'piped']


def test_bad_services(storm):
    create = 'chain create a --service'
    assert 'KEY=VALUE' in storm(create, 'encrypt,discard', status=2)
    assert 'local file' in storm(create, 'encrypt,key-file=/k', status=1)


@pytest.mark.parametrize('noun', ['binding', 'middlebox', 'splice', 'event'])
def test_list_and_show(storm, world, noun):
    first = storm.json(f'{noun} list --chain vault')[0]
    assert storm.json(f'{noun} show', first['ID'])['id'] == first['ID']
    assert storm.json(f'{noun} list --chain spare') == []
    assert 'there is no' in storm(f'{noun} show nothing', status=1)


def test_service_types(storm):
    assert 'encrypt True' in storm('service type list -f value')
    assert 'discard (on or off)' in storm('service type show encrypt')


def test_events(storm, world):
    assert storm.json('event list --volume idle') == []
    (newest,) = storm.json('event list --volume attached --limit 1')
    assert newest['Type'] == 'logout\x1b[2J'
    assert newest['Details'] == world.event.details
    for output in ('table', 'value', 'csv', 'json', 'yaml'):
        text = storm('event list -f', output)
        assert text.index('login') < text.index('logout')
        assert not {'\x1b', '\x9b'} & set(text)


def test_the_installed_program(environment, world):
    result = subprocess.run(
        [f'{sys.prefix}/bin/openstack', 'storm', 'chain', 'show', 'vault'],
        capture_output=True,
        text=True,
    )
    assert (result.returncode, result.stderr) == (0, '')
    assert world.chain.id in result.stdout


@pytest.mark.parametrize('host', ['127.0.0.1', 'LocalHost'])
def test_a_loopback_endpoint_bypasses_proxies(
    storm, api, proxy, monkeypatch, host
):
    monkeypatch.setenv('OS_ENDPOINT', api.url.replace('127.0.0.1', host))
    assert storm.json('chain list') == []
    assert not proxy


def test_a_lost_key_must_be_given_up_in_so_many_words(storm, api, world):
    api.keys.lost = [world.idle.key_ref]
    refusal = storm('chain remove volume vault idle --keep-data', status=1)
    assert 'Restore the key' in refusal and '--abandon-data' in refusal
    assert not storm.json('binding show idle')['deleting']
    storm('chain remove volume vault idle --abandon-data')
    assert storm.json('binding show idle')['disposition'] == 'abandon'
