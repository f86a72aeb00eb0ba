"""The key driver, against the lab's Keystone and Barbican."""

import base64
import random

import pytest

from storm import model
import storm.conf
from storm.drivers import errors
from storm.drivers import loading
from storm.drivers.caller import Caller
from storm.model import catalogue


@pytest.fixture(scope='module')
def driver():
    conf = storm.conf.new()
    conf([], project='storm')
    return loading.load_keys(conf)


def caller(user):
    return Caller(
        token=user.sdk.session.get_token(),
        project_id=user.project_id,
        user_id=user.sdk.current_user_id,
    )


def barbican(user, method, key_ref, part='', **options):
    """Call Barbican as a user who has no StorM."""
    session = user.sdk.session
    root = session.get_endpoint(service_type='key-manager', interface='public')
    url = f'{root.rstrip("/").removesuffix("/v1")}/v1/secrets/{key_ref}{part}'
    return session.request(url, method, raise_exc=False, **options)


def payload(user, key_ref):
    accept = {'Accept': 'application/octet-stream'}
    return barbican(user, 'GET', key_ref, '/payload', headers=accept)


@pytest.fixture
def store(driver, alice, cleanup):
    def store(passphrase, tag=None):
        project_id, tag = alice.project_id, tag or model.new_id()
        key_ref = driver.store(project_id, tag, passphrase, caller(alice))
        cleanup.callback(driver.delete, project_id, key_ref, caller(alice))
        return key_ref

    return store


def test_any_passphrase_comes_back_exactly(driver, alice, store):
    for passphrase in (
        b' \r\n',
        base64.b64encode(b'looks encoded'),
        b'\0' + random.Random(1).randbytes(catalogue.MAX_PASSPHRASE_BYTES - 1),
    ):
        key_ref = store(passphrase)
        assert driver.fetch(alice.project_id, key_ref) == passphrase
        assert payload(alice, key_ref).content == passphrase


def test_a_key_is_the_tenants_own(driver, alice, rita, bob, store):
    tag = model.new_id()
    key_ref = store(b'first', tag)
    assert store(b'second', tag) == key_ref
    assert payload(alice, key_ref).content == b'first'
    about = barbican(alice, 'GET', key_ref).json()
    assert about['creator_id'] == alice.sdk.current_user_id
    consumers = barbican(
        alice,
        'GET',
        key_ref,
        '/consumers',
        headers={'OpenStack-API-Version': 'key-manager 1.1'},
    ).json()['consumers']
    assert [each['service'] for each in consumers] == ['storage-middlebox']

    for user in (rita, bob):
        assert payload(user, key_ref).status_code == 403
        with pytest.raises(errors.Refused):
            driver.delete(user.project_id, key_ref, caller(user))
    for outsider in (None, caller(bob)):
        with pytest.raises(errors.Refused):
            driver.store(alice.project_id, model.new_id(), b'key', outsider)
    assert driver.fetch(alice.project_id, key_ref) == b'first'


def test_a_withdrawn_key_is_not_taken_for_a_deleted_one(driver, alice, store):
    key_ref = store(b'key')
    assert barbican(alice, 'DELETE', key_ref, '/acl').ok
    with pytest.raises(errors.Refused):
        driver.fetch(alice.project_id, key_ref)
    driver.delete(alice.project_id, key_ref, caller(alice))
    with pytest.raises(errors.NotFound):
        driver.fetch(alice.project_id, key_ref)
