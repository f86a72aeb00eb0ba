"""The key driver's clients against a Barbican that fails on request.

storm/tests/cloud/test_keys.py has the real one.
"""

import base64
import logging
import threading
import uuid

from keystoneauth1 import session as keystone_session
from keystoneauth1 import token_endpoint
import pytest
import webob
import webob.dec

from storm.drivers import errors
from storm.drivers.caller import Caller
from storm.drivers.openstack import keys
from storm.drivers.openstack import session

ALICE = Caller(token='alice', project_id='red', user_id='alice')
PASSPHRASE = b'open sesame!\xff\n'


def refusal(status, description):
    body = {'code': status, 'title': 'No', 'description': description}
    return webob.Response(status=status, json_body=body)


class Barbican:
    def __init__(self):
        self.secrets = {}
        #: By method and the last part of the path, what to answer instead.
        self.faults = {}

    @webob.dec.wsgify
    def __call__(self, request):
        path = request.path_info.strip('/').split('/')
        if fault := self.faults.get(f'{request.method} {path[-1]}'):
            return fault()
        match request.method, path[1:]:
            case 'GET', []:
                version = {'id': 'v1', 'status': 'CURRENT', 'links': []}
                version |= {'min_version': '1.0', 'max_version': '1.2'}
                return webob.Response(json_body={'versions': [version]})
            case 'GET', ['secrets']:
                return webob.Response(json_body={'secrets': []})
            case 'POST', ['secrets']:
                ref = str(uuid.uuid4())
                self.secrets[ref] = base64.b64decode(request.json['payload'])
            case _, [_, ref, *_] if ref not in self.secrets:
                return refusal(404, 'Secret not found.')
            case 'GET', [_, ref, 'payload']:
                return webob.Response(self.secrets[ref])
            case 'DELETE', [_, ref]:
                del self.secrets[ref]
        return webob.Response(
            json_body={
                'secret_ref': f'{request.host_url}/v1/secrets/{ref}',
                'name': 'key',
                'content_types': {'default': 'application/octet-stream'},
            }
        )


@pytest.fixture
def barbican():
    return Barbican()


@pytest.fixture
def storm_session(barbican, serve):
    auth = token_endpoint.Token(serve(barbican), 'storm')
    return keystone_session.Session(auth, timeout=120)


@pytest.fixture
def driver(conf, storm_session, monkeypatch):
    monkeypatch.setattr(session, 'service', lambda conf: storm_session)
    monkeypatch.setattr(session, 'on_behalf', lambda own, caller: own)
    return keys.BarbicanDriver(conf)


def store(driver):
    return driver.store('red', str(uuid.uuid4()), PASSPHRASE, ALICE)


def test_no_log_has_the_key(driver, caplog):
    caplog.set_level(logging.DEBUG)
    assert driver.fetch('red', store(driver)) == PASSPHRASE
    assert 'Request body' in caplog.text
    for spelling in ('open sesame', 'b3BlbiBzZXNhbWUh'):
        assert spelling not in caplog.text


@pytest.mark.parametrize(
    ('step', 'fault'),
    [
        ('POST secrets', lambda: refusal(500, 'Broken.')),
        ('PUT acl', lambda: refusal(403, 'Not allowed.')),
        ('POST consumers', lambda: refusal(503, 'Away.')),
        ('GET payload', lambda: refusal(403, 'Not allowed.')),
        ('GET payload', lambda: webob.Response(PASSPHRASE.strip())),
    ],
)
def test_a_key_that_storm_cannot_read_back_is_not_given_out(
    driver, barbican, step, fault
):
    barbican.faults[step] = fault
    with pytest.raises(errors.DriverError):
        store(driver)
    assert barbican.secrets == {}


def test_only_barbicans_own_word_means_that_a_key_is_gone(driver, barbican):
    key_ref = store(driver)
    for fault, kind in [
        (refusal(404, 'Secret not found.'), errors.NotFound),
        (refusal(403, 'Not allowed.'), errors.Refused),
        (refusal(401, 'Who are you?'), errors.DriverError),
        (refusal(404, 'The resource could not be found.'), errors.DriverError),
        (refusal(503, 'Secret not found.'), errors.DriverError),
        (webob.Response('<h1>Not Found</h1>', 404), errors.DriverError),
        (webob.Response('{"message": "no route"}', 404), errors.DriverError),
        (webob.Response(b'', 200), errors.DriverError),
    ]:
        for step in (f'GET {key_ref}', 'GET payload'):
            barbican.faults = {step: lambda fault=fault: fault}
            with pytest.raises(errors.DriverError) as failure:
                driver.fetch('red', key_ref)
            assert failure.type is kind, (step, fault.body)


def test_a_barbican_that_hangs_is_given_up(driver, barbican, storm_session):
    key_ref = store(driver)
    given_up = threading.Event()
    barbican.faults['GET payload'] = lambda: given_up.wait(120) and None
    storm_session.timeout = 0.2
    with pytest.raises(errors.DriverError, match='timed out'):
        driver.fetch('red', key_ref)
    given_up.set()
