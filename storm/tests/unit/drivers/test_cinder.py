"""The Cinder driver and the real client, on what decides a key's fate."""

import http.server
import json
import threading

from keystoneauth1 import session
from keystoneauth1 import token_endpoint
import pytest

from storm import conf as configuration
from storm.drivers import errors
from storm.drivers.openstack import volume as cinder


class Handler(http.server.BaseHTTPRequestHandler):
    """A Cinder that shows nothing: it has nothing, or it hides it."""

    def do_GET(self):
        match self.path.partition('?')[0].split('/')[2:]:
            case ['volumes', volume_id]:
                message = f'Volume {volume_id} could not be found.'
                self.send(404, {'itemNotFound': {'message': message}})
            case ['clusters'] if not self.server.sees_an_admin:
                self.send(403, {'forbidden': {'message': 'Policy says no.'}})
            case [kind]:
                self.send(200, {kind: []})

    def send(self, status, document):
        self.send_response(status)
        self.send_header('Content-Type', 'application/json')
        self.end_headers()
        self.wfile.write(json.dumps(document).encode())

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server():
    with http.server.HTTPServer(('127.0.0.1', 0), Handler) as made:
        threading.Thread(target=made.serve_forever, args=[0.01]).start()
        yield made
        made.shutdown()


@pytest.fixture
def driver(server, monkeypatch):
    url = f'http://127.0.0.1:{server.server_port}/v3'
    own = session.Session(token_endpoint.Token(url, 'token'))
    monkeypatch.setattr(cinder.session, 'service', lambda conf: own)
    conf = configuration.new()
    conf([])
    return cinder.CinderDriver(conf)


@pytest.mark.parametrize('question', ['exists', 'has_copies'])
def test_what_is_hidden_is_not_taken_for_gone(server, driver, question):
    ask = getattr(driver, question)
    server.sees_an_admin = True
    assert ask('project', 'volume') is False
    server.sees_an_admin = False
    with pytest.raises(errors.DriverError, match='role admin'):
        ask('project', 'volume')
