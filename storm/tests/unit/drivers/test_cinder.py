"""The Cinder driver and the real client, on what decides a key's fate."""

import http.server
import json
import threading
from unittest import mock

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


def test_a_property_does_not_pass_for_the_mark_of_a_member(
    driver, monkeypatch
):
    """Cinder finds both by the same search, and shows only the property."""
    made = {'user_id': 'storm', 'status': 'available'}
    labelled = mock.Mock(
        id='labelled', created_at=1, metadata={'storm_member': 'tag'}, **made
    )
    member = mock.Mock(id='member', created_at=2, metadata={}, **made)
    own = mock.Mock()
    own.volumes.list.return_value = [labelled, member]
    monkeypatch.setattr(driver, '_own', lambda: own)
    monkeypatch.setattr(driver._session, 'get_user_id', lambda: 'storm')

    driver.delete_member('tag')
    ((path,),) = (call.args for call in own.client.delete.call_args_list)
    assert path.startswith('/volumes/member?')

    member.metadata = {'storm_member': 'whatever'}
    driver.mark_member('tag', 'mark')
    assert own.volumes.set_metadata.call_args.args[0] is member
