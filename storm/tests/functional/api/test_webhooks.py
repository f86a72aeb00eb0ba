"""Webhooks, from the API through a courier to receivers on loopback.

Names are never really looked up.
"""

from concurrent import futures
import contextlib
import datetime
import http.server
import ipaddress
import json
import logging
import pathlib
import socket
import ssl
import subprocess
import sys
import threading

import pytest

import harness
from storm import db
from storm import model
from storm.client import errors
from storm.common import resolving
from storm.conductor import outlets
from storm.conductor.outlets import courier
from storm.conductor.outlets import posting
from storm.pki import authority
from storm.pki import tls

EXAMPLE = pathlib.Path(__file__).parents[4] / 'doc/source/user/receiver.py'
OK = b'HTTP/1.1 204 No Content\r\n\r\n'
BUSY = b'HTTP/1.1 503 Busy\r\n\r\n'

on_each_database = pytest.mark.parametrize(
    'database_url', ['sqlite', 'mariadb'], indirect=True
)


class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers['Content-Length']))
        self.server.requests.append((self.path, self.headers, body))
        answer = self.server.answer
        with contextlib.suppress(OSError):
            for piece in [answer] if isinstance(answer, bytes) else answer():
                self.wfile.write(piece)


class Receiver(http.server.ThreadingHTTPServer):
    def __init__(self, address):
        super().__init__((address, 0), Handler)
        self.url = f'http://{address}:{self.server_port}'
        self.requests = []
        #: Bytes, or a function that yields them.
        self.answer = OK

    @property
    def bodies(self):
        return [json.loads(body) for *_, body in self.requests]

    @property
    def paths(self):
        events = (event for body in self.bodies for event in body['events'])
        return [event['details']['path'] for event in events]


@pytest.fixture(autouse=True)
def names(monkeypatch, conf):
    """The only names that resolve, each to its addresses on loopback."""
    conf.set_override('allowed_destinations', ['127.0.0.1'], 'webhooks')
    known = {}

    def getaddrinfo(host, port, *args, **options):
        try:
            found = known.get(host) or [str(ipaddress.ip_address(host))]
        except ValueError:
            raise socket.gaierror(socket.EAI_NONAME, 'unknown') from None
        found = found() if callable(found) else found
        assert all(ipaddress.ip_address(each).is_loopback for each in found)
        return [
            (socket.AF_INET, socket.SOCK_STREAM, 0, '', (each, port))
            for each in found
        ]

    monkeypatch.setattr(socket, 'getaddrinfo', getaddrinfo)
    monkeypatch.setattr(socket, 'getfqdn', str)
    return known


@pytest.fixture
def listen():
    servers = []

    def start(address='127.0.0.1', context=None):
        servers.append(server := Receiver(address))
        if context:
            server.socket = context.wrap_socket(
                server.socket, server_side=True
            )
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        return server

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture
def receiver(listen):
    return listen()


@pytest.fixture
def webhooks(api, world):
    return api.client().webhooks


@pytest.fixture
def hook(webhooks, receiver):
    return webhooks.create('hook', f'{receiver.url}/in?token=hush')


@pytest.fixture
def deliver(conf, database, webhooks):
    """Give a function that has a new conductor send all that it can."""

    def deliver(webhook, at_once=True):
        if at_once:
            webhooks.update(webhook['id'])
        sender = courier.Courier(conf, database, threading.Event())
        while sender.deliver(webhook['id']):
            pass
        return webhooks.get(webhook['id'])

    return deliver


@pytest.fixture
def conductor(conf, database, monkeypatch):
    """Give a function that starts the threads of one more conductor."""
    monkeypatch.setattr(outlets, 'INTERVAL', 0.01)
    monkeypatch.setattr(courier, 'FIRST_RETRY', 0.01)
    stopping = threading.Event()
    yield lambda: outlets.start(conf, database, stopping)
    stopping.set()
    for prefix in 'deliver webhooks', 'webhook-':
        for thread in threading.enumerate():
            if thread.name.startswith(prefix):
                thread.join()


@on_each_database
def test_new_events_that_match_are_posted_as_the_api_shows_them(
    api, webhooks, receiver, report, deliver
):
    report('/etc/before')
    filters = {'path': '/etc', 'types': 'read,alert'}
    hook = webhooks.create('hook', f'{receiver.url}/in?a=b', filters)
    theirs = api.client('stranger').webhooks.create('hook', receiver.url)
    report('/etc/\x1b\udcff', '/var', {'path': '/etc', 'type': 'write'})
    shown = deliver(hook)
    assert (shown['status'], shown['filters']) == ('OK', filters)
    assert shown['delivered_at'] > shown['created_at']
    ((target, headers, _),) = receiver.requests
    assert target == '/in?a=b'
    assert receiver.bodies == [
        {
            'version': '1.0',
            'id': headers['Webhook-Id'],
            'webhook_id': hook['id'],
            'missed': 0,
            'events': api.client().events.list(**filters)[1:],
        }
    ]
    assert not api.client('stranger').webhooks.get(theirs['id'])['missed']


def test_the_manuals_receiver_takes_only_what_is_genuine(
    webhooks, hook, report, deliver, tmp_path
):
    (tmp_path / 'secret').write_text(f'{hook["secret"]}\n')
    command = [sys.executable, EXAMPLE, tmp_path / 'secret', '0']
    pipes = {'stdout': subprocess.PIPE, 'stderr': subprocess.PIPE}
    with subprocess.Popen(command, text=True, **pipes) as example:
        try:
            port = example.stderr.readline().split()[-1]
            webhooks.update(hook['id'], url=f'http://127.0.0.1:{port}')
            report('/genuine')
            assert deliver(hook)['status'] == 'OK'
            renewed = webhooks.update(hook['id'], new_secret=True)
            assert renewed['secret'] != hook['secret']
            report('/forged')
            assert deliver(hook)['status_reason'].endswith('status 401')
        finally:
            example.terminate()
        assert (
            json.loads(example.stdout.read())['details']['path'] == '/genuine'
        )


def test_a_failed_delivery_is_repeated_before_anything_newer(
    conf, hook, receiver, report, deliver, monkeypatch
):
    now = model.now()
    monkeypatch.setattr(model, 'now', lambda: now)
    conf.set_override('max_retry_interval', 5, 'webhooks')
    receiver.answer = BUSY
    pauses = []
    for attempt in range(1, 6):
        report(f'/{attempt}')
        deliver(hook, at_once=False)
        shown = deliver(hook, at_once=False)
        assert (shown['status'], shown['failures']) == ('FAILING', attempt)
        due = datetime.datetime.fromisoformat(shown['next_attempt_at'])
        pauses.append((due - now).total_seconds())
        now = due
    assert pauses == [1, 2, 4, 5, 5]
    receiver.answer = OK
    shown = deliver(hook)
    assert (shown['status'], shown['status_reason']) == ('OK', None)
    assert receiver.bodies[:6] == receiver.bodies[:1] * 6
    assert receiver.paths[5:] == ['/1', '/2', '/3', '/4', '/5']


def test_a_backlog_comes_in_bounded_deliveries(
    hook, receiver, report, deliver, monkeypatch
):
    monkeypatch.setattr(courier, 'MAX_EVENTS', 4)
    monkeypatch.setattr(courier, 'MAX_BYTES', 4000)
    paths = [*(f'/{n}' for n in range(5)), '/' + 'x' * 4000, '/last']
    report(*paths)
    deliver(hook)
    assert [len(body['events']) for body in receiver.bodies] == [4, 2, 1]
    assert receiver.paths == paths


@on_each_database
def test_the_receiver_is_told_how_many_retention_took(
    database, world, webhooks, receiver, report, deliver
):
    hook = webhooks.create('hook', receiver.url, {'path': '/etc'})
    receiver.answer = BUSY
    report('/etc/pending')
    deliver(hook)
    report('/etc/1', '/var/1', '/etc/2', '/etc/kept', keep=1)
    assert webhooks.get(hook['id'])['missed'] == 2
    receiver.answer = OK
    assert deliver(hook)['missed'] == 0
    assert receiver.paths[1:] == ['/etc/pending', '/etc/kept']

    for drop, cause in [
        (db.events.expire, model.now() + datetime.timedelta(days=1)),
        (db.events.forget, world.chain),
    ]:
        report('/etc/3')
        with database.write() as tx:
            drop(tx, cause)
        deliver(hook)
    told = [(body['missed'], len(body['events'])) for body in receiver.bodies]
    assert told[1:] == [(0, 1), (2, 1), (1, 0), (1, 0)]


@on_each_database
def test_two_conductors_double_nothing(hook, receiver, report, conductor):
    conductor()
    conductor()
    paths = [f'/{number}' for number in range(40)]
    for path in paths:
        report(path)
    harness.wait_for(lambda: paths[-1] in receiver.paths, 'the last event')
    assert receiver.paths == paths


def test_another_conductor_repeats_what_a_dead_one_was_sending(
    hook, receiver, report, deliver, monkeypatch
):
    report('/a')
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(courier.Courier, '_release', lambda *_, **__: sys.exit())
        deliver(hook)
    deliver(hook)
    assert len(receiver.bodies) == 1
    later = model.now() + datetime.timedelta(minutes=1)
    monkeypatch.setattr(model, 'now', lambda: later)
    deliver(hook)
    first, again = receiver.bodies
    assert first == again


def test_a_hanging_receiver_holds_up_no_other(
    conf, webhooks, hook, receiver, listen, report, conductor
):
    conf.set_override('timeout', 300, 'webhooks')
    hanging, woken = listen(), threading.Event()
    hanging.answer = lambda: [OK * woken.wait()]
    stuck = [webhooks.create(f'slow-{n}', hanging.url) for n in range(9)]
    conductor()
    try:
        report('/1')
        harness.wait_for(lambda: len(hanging.requests) == 9, 'all to hang')
        report('/2')
        harness.wait_for(lambda: receiver.paths == ['/1', '/2'], 'the events')
        webhooks.delete(stuck[0]['id'])
    finally:
        woken.set()
    harness.wait_for(lambda: hanging.paths.count('/2') == 8, 'the others')


def drip():
    yield b'HTTP/1.1 200 '
    while not threading.Event().wait(0.02):
        yield b'O'


def drip_headers():
    yield b'HTTP/1.1 500 Oops\r\nX: '
    while not threading.Event().wait(0.02):
        yield b'x'


def endless(start):
    yield start
    while True:
        yield b'x' * 4096


@pytest.mark.parametrize(
    ('answer', 'reason'),
    [
        (b'', 'the connection failed: it was closed'),
        (b'SSH-2.0-banner\r\n', 'the answer is not HTTP, or is too long'),
        (
            lambda: endless(b'HTTP/1.1 200 OK\r\nX: '),
            'the answer is not HTTP, or is too long',
        ),
        (lambda: endless(b'HTTP/1.1 200 OK\r\n\r\n'), None),
    ],
)
def test_any_answer_costs_little_and_is_not_quoted(
    hook, receiver, report, deliver, answer, reason
):
    receiver.answer = answer
    report('/a')
    assert deliver(hook)['status_reason'] == reason


@pytest.mark.parametrize('answer', [drip, drip_headers])
def test_an_answer_that_never_ends_is_cut_off(
    conf, hook, receiver, report, deliver, answer
):
    conf.set_override('timeout', 0.2, 'webhooks')
    receiver.answer = answer
    report('/a')
    assert deliver(hook)['status_reason'] == 'no answer in 0.2 s'


def test_no_redirect_is_followed_and_no_proxy_is_used(
    hook, receiver, listen, report, deliver, proxy
):
    other = listen()
    receiver.answer = (
        f'HTTP/1.1 307 Go\r\nLocation: {other.url}\r\n\r\n'.encode()
    )
    report('/a')
    assert deliver(hook)['status_reason'].endswith('status 307')
    assert (len(receiver.requests), other.requests, proxy) == (1, [], [])


def test_by_default_nothing_is_allowed_or_looked_up(
    conf, webhooks, receiver, names
):
    conf.clear_override('allowed_destinations', 'webhooks')
    asked = []
    names['hooks.test'] = lambda: asked.append(1) or ['127.0.0.1']
    for url in receiver.url, f'http://hooks.test:{receiver.server_port}':
        with pytest.raises(errors.BadRequest, match='no destination') as no:
            webhooks.create('hook', url)
        assert no.value.code == 'storm.webhook.destination_refused'
    assert not asked


def test_a_destination_is_checked_whenever_it_is_given(
    conf, webhooks, hook, receiver, listen, names
):
    allowed = [f'127.0.0.1:{receiver.server_port}']
    conf.set_override('allowed_destinations', allowed, 'webhooks')
    names['other.test'] = ['127.0.0.2']
    for url in [
        listen().url,
        listen('127.0.0.2').url,
        f'http://other.test:{receiver.server_port}',
        f'http://unknown.test:{receiver.server_port}',
    ]:
        with pytest.raises(errors.BadRequest, match='the operator allows'):
            webhooks.create('other', url)
        with pytest.raises(errors.BadRequest, match='the operator allows'):
            webhooks.update(hook['id'], url=url)


def test_each_attempt_goes_only_to_an_address_that_is_allowed_then(
    conf, webhooks, listen, report, deliver, names
):
    inner = listen('127.0.0.2')
    host = f'hooks.test:{inner.server_port}'
    names['hooks.test'] = ['127.0.0.1']
    hook = webhooks.create('hook', f'http://{host}')
    report('/a')
    names['hooks.test'] = ['127.0.0.2']
    assert 'the operator allows' in deliver(hook)['status_reason']

    # This name changes its answer after the first question.
    answers = iter([['127.0.0.2', '127.0.0.1']])
    names['hooks.test'] = lambda: next(answers, ['127.0.0.2'])
    with socket.socket() as closed:
        closed.bind(('127.0.0.1', inner.server_port))
        assert deliver(hook)['status_reason'].endswith('Connection refused')
        assert inner.requests == []

        conf.set_override('allowed_destinations', ['127.0.0.0/8'], 'webhooks')
        names['hooks.test'] = ['127.0.0.1', '127.0.0.2']
        assert deliver(hook)['status'] == 'OK'
    assert inner.requests[0][1]['Host'] == host


def test_a_name_server_that_hangs_is_given_up(webhooks, names, monkeypatch):
    monkeypatch.setattr(resolving, 'LOOKUP_SECONDS', 0.05)
    answer = futures.Future()
    names['slow.test'] = answer.result
    with pytest.raises(errors.BadRequest, match='does not resolve'):
        webhooks.create('hook', 'http://slow.test')
    answer.set_result([])


def test_https_needs_a_trusted_certificate_for_the_name(
    conf, webhooks, listen, report, deliver, names, tmp_path
):
    pki = authority.Authority(tmp_path / 'pki', datetime.timedelta(days=1))
    identity = tmp_path / 'identity.pem'
    identity.write_text(pki.issue_box('hooks'))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(identity)
    receiver, name = listen(context=context), tls.box_name('hooks')
    names[name] = names['other.test'] = ['127.0.0.1']
    url = f'https://{name}:{receiver.server_port}'
    hook = webhooks.create('hook', url)
    report('/a')
    assert deliver(hook)['status_reason'].startswith('bad certificate')
    conf.set_override('ca_file', str(tmp_path / 'none'), 'webhooks')
    assert 'ca_file' in deliver(hook)['status_reason']
    (tmp_path / 'ca.pem').write_text(pki.certificate)
    conf.set_override('ca_file', str(tmp_path / 'ca.pem'), 'webhooks')
    webhooks.update(hook['id'], url=url.replace(name, 'other.test'))
    assert 'Hostname mismatch' in deliver(hook)['status_reason']
    webhooks.update(hook['id'], url=url)
    assert deliver(hook)['status'] == 'OK'
    assert receiver.paths == ['/a']


def test_secrets_reach_no_log_and_no_reader(
    api, database, webhooks, receiver, report, deliver, caplog
):
    caplog.set_level(logging.DEBUG)
    hook = webhooks.create('hook', f'{receiver.url}/hush?hush#hush')
    receiver.answer = BUSY
    report('/a')
    deliver(hook)
    assert 'is failing' in caplog.text
    with database.read() as tx:
        told = caplog.text + repr(db.webhooks.list(tx))
    told += json.dumps(api.client('reader').webhooks.list())
    assert 'hush' not in told
    assert hook['secret'][6:] not in told + json.dumps(webhooks.list())


def test_names_are_unique_and_the_quota_holds(api, webhooks, hook, receiver):
    api.client('admin').quotas.update('ours', webhooks=2)
    with pytest.raises(errors.Conflict, match='already exists'):
        webhooks.create('hook', receiver.url)
    other = webhooks.create('other', receiver.url)
    with pytest.raises(errors.Conflict, match='already exists'):
        webhooks.update(other['id'], name='hook')
    with pytest.raises(errors.Conflict, match='quota of webhooks'):
        webhooks.create('third', receiver.url)
    assert api.client().quotas.get()['webhooks'] == {'limit': 2, 'used': 2}


def test_the_signature_is_that_of_standard_webhooks():
    """The vector of that project's own libraries."""
    assert (
        posting.signature(
            'whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw',
            'msg_p5jXN8AQM9LWM0D4loKWxJek',
            '1614265330',
            b'{"test": 2432232314}',
        )
        == 'v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE='
    )
