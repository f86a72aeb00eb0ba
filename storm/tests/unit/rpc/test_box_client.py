"""The client, against a box of the test's own that answers badly."""

import base64
import contextlib
import dataclasses
import http.client
import json
import socket
import threading
import time

import pytest

from storm.pki import authority
from storm.pki import tls
from storm.rpc import box
from storm.rpc import box_client
from storm.rpc import box_clock

VOLUME = {
    'binding_id': 'binding',
    'digest': None,
    'state': 'failing',
    'reason': None,
    'lacks_key': False,
    'size': None,
}


def reply(body, status=200):
    if not isinstance(body, bytes):
        body = json.dumps(body).encode()
    return [b'HTTP/1.0 %d X\r\n\r\n' % status, body]


def with_volume(**fields):
    return reply({'generation': 1, 'volumes': [{**VOLUME, **fields}]})


def read_request(peer):
    with peer.makefile('rb') as request:
        request.readline()
        headers = http.client.parse_headers(request)
        request.read(int(headers.get('Content-Length', 0)))


@pytest.fixture
def ask(tmp_path):
    pki = authority.Authority(tmp_path / 'pki')

    def serve(listener, context, pieces):
        with contextlib.suppress(OSError), listener.accept()[0] as plain:
            with context.wrap_socket(plain, server_side=True) as peer:
                read_request(peer)
                for piece in pieces:
                    peer.sendall(piece)

    def ask(pieces, name='box', issuer=pki, call=box_client.BoxClient.status):
        context = tls.box_context(pki.certificate, issuer.issue_box(name))
        with socket.create_server(('127.0.0.1', 0)) as listener:
            arguments = listener, context, pieces
            server = threading.Thread(target=serve, args=arguments)
            server.start()
            try:
                client = box_client.BoxClient(pki)
                endpoint = box_client.Endpoint('box', *listener.getsockname())
                return call(client, endpoint)
            finally:
                server.join()

    return ask


def test_a_reason_is_made_printable_and_new_fields_are_ignored(ask):
    status = ask(with_volume(reason='\x1b[2Jno\nway\udcff', newer=1))
    assert status.volume('binding').reason == '?[2Jno?way?'


def test_an_agent_of_the_first_release_is_not_asked_to_renew(ask):
    status = ask(with_volume())
    assert (status.revision, status.certificate_expiry) == (1, None)


@pytest.mark.parametrize(
    'size, offset, length, cause',
    [
        (8, 5, 4, 'outside'),
        (box.MAX_HEADER_SIZE + 1, 0, 4, 'too large'),
        (16 << 20, 0, box.MAX_HEADER_BYTES + 1, 'too large'),
    ],
)
def test_a_header_backup_is_bounded(ask, size, offset, length, cause):
    data = base64.b64encode(bytes(length)).decode()
    extents = [{'offset': offset, 'data': data}]
    pieces = reply({'digest': 'ab', 'size': size, 'extents': extents})
    with pytest.raises(box_client.BoxError, match=cause):
        ask(pieces, call=lambda client, end: client.header(end, 'binding'))


def test_another_box_is_not_believed(ask):
    with pytest.raises(box_client.BoxError, match='mismatch'):
        ask(with_volume(), name='another')


def test_a_box_of_another_authority_is_not_believed(ask, tmp_path):
    with pytest.raises(box_client.BoxError, match='verify failed'):
        ask(with_volume(), issuer=authority.Authority(tmp_path / 'other'))


@pytest.mark.parametrize(
    'pieces, cause',
    [
        ([], 'does not answer'),
        ([b'nonsense\r\n'], 'does not answer'),
        (
            [b'HTTP/1.1 200 X\r\nTransfer-Encoding: chunked\r\n\r\n'],
            'Encoding',
        ),
        (reply(b''), 'malformed'),
        (reply(b'\xff'), 'malformed'),
        (reply(b'[' * 100000), 'malformed'),
        (reply([]), 'malformed'),
        (reply({'generation': 1 << 63, 'volumes': []}), 'malformed'),
        (reply({'generation': 1, 'volumes': [VOLUME] * 600}), 'malformed'),
        (with_volume(state='fine'), 'malformed'),
        (with_volume(size=-1), 'malformed'),
        (with_volume(phase='resting'), 'malformed'),
        (with_volume(checkpoint=-1), 'malformed'),
        (with_volume(header_digest='ab\n'), 'malformed'),
        (with_volume(reason='x' * 501), 'malformed'),
        (reply(b' ' * (box.MAX_BODY_BYTES + 1)), 'too long'),
        (reply({'error': 'x' * 9999}, 500), 'refused: x{500}$'),
    ],
)
def test_a_bad_reply_is_an_error(ask, pieces, cause):
    with pytest.raises(box_client.BoxError, match=cause):
        ask(pieces)


def test_a_reply_that_never_ends_is_cut_off(ask, monkeypatch):
    monkeypatch.setattr(box_client, 'CALL_TIMEOUT', 0.5)
    finished = []

    def drip():
        yield from reply(b'')
        for _ in range(3000):
            time.sleep(0.01)
            yield b' '
        finished.append(True)

    with pytest.raises(box_client.BoxError):
        ask(drip())
    assert not finished


def described(**fields):
    declaration = {
        'version': 1,
        'name': 'mine',
        'description': 'a\x1bb',
        'options': [],
        'formats': False,
        'transforms': False,
        'passive': False,
        **fields,
    }
    answer = {'path': '/p', 'declaration': declaration, 'error': None}
    return reply({'generation': 1, 'volumes': [], 'descriptions': [answer]})


def test_a_declaration_is_printable_and_has_nothing_extra(ask):
    declaration = ask(described(extra=[1])).description('/p').declaration
    assert declaration['description'] == 'a?b' and 'extra' not in declaration


@pytest.mark.parametrize(
    'fields', [{'version': 2}, {'formats': 'no'}, {'options': [{}] * 65}]
)
def test_a_bad_declaration_spoils_only_its_own_answer(ask, fields):
    answer = ask(described(**fields)).description('/p')
    assert answer.declaration is None and next(iter(fields)) in answer.error


def test_a_log_is_escaped_and_bounded(ask):
    def fetch(count, **fields):
        line = {
            'time': '2026-01-01T00:00:00.000Z',
            'binding_id': None,
            'text': '\x1b\n\u202e\udcff',
        }
        pieces = reply({'lines': [line | fields] * count})
        return ask(pieces, call=lambda client, end: client.log(end, None, 2))

    assert [each.text for each in fetch(3)] == [r'\x1b\n\u202e\udcff'] * 2
    for count, fields in (
        (box.MAX_LOG_LINES + 1, {}),
        (1, {'text': 'x' * (box.MAX_LOG_LINE_BYTES + 1)}),
        (1, {'time': '\x1b'}),
        (1, {'binding_id': '\x1b'}),
    ):
        with pytest.raises(box_client.BoxError, match='malformed'):
            fetch(count, **fields)


MONITOR = dataclasses.asdict(box.MonitorStatus())


@pytest.mark.parametrize('fast', [-3_600_000, 0, 90_500])
def test_a_monitors_times_are_put_by_the_callers_clock(ask, monkeypatch, fast):
    now = 1_900_000_000_000
    monkeypatch.setattr(box_clock, 'now', lambda: now)
    monitor = MONITOR | {'suspect_ms': now + fast - 7000}
    volumes = [VOLUME | {'monitor': monitor}]
    body = {'generation': 1, 'volumes': volumes, 'now_ms': now + fast + 3}
    said = ask(reply(body)).volume('binding').monitor
    assert 0 <= said.suspect_ms - (now - 7000) < 1000
    assert said.started_ms == 0


@pytest.mark.parametrize(
    'fields',
    [{'incident': '../x'}, {'coverage': 'most'}, {'started_ms': 1 << 61}],
)
def test_a_monitor_that_talks_nonsense_is_not_believed(ask, fields):
    with pytest.raises(box_client.BoxError, match='malformed'):
        ask(with_volume(monitor=MONITOR | fields))


def with_copy(**fields):
    copy = box.CopyStatus(name='a', state=box.CopyState.FAILED)
    said = dataclasses.asdict(box.ReplicationStatus())
    said['copies'] = [dataclasses.asdict(copy) | fields]
    return with_volume(replication=said)


def test_a_copys_reason_is_made_printable(ask):
    status = ask(with_copy(reason='\x1b[2Jfull')).volume('binding')
    assert status.replication.copy('a').reason == '?[2Jfull'


@pytest.mark.parametrize(
    'pieces',
    [
        with_copy(name='a\n'),
        with_copy(state='fine'),
        with_copy(bytes_left=-1),
        with_volume(replication={}),
        with_volume(doubt='some'),
        with_volume(unreached=['a,b']),
    ],
)
def test_nonsense_about_copies_is_refused(ask, pieces):
    with pytest.raises(box_client.BoxError, match='malformed'):
        ask(pieces)


def test_pages_of_differences_must_move_on(ask):
    def from_7(client, endpoint):
        return client.differences(endpoint, 'binding', 7)

    ranges = [{'offset': 512, 'length': 4096, 'copies': 'a\tb'}]
    page = ask(reply({'ranges': ranges, 'next': 8}), call=from_7)
    found = box.Difference(offset=512, length=4096, copies='a?b')
    assert page == box.Differences(ranges=(found,), next=8)
    with pytest.raises(box_client.BoxError, match='malformed'):
        ask(reply({'ranges': ranges, 'next': 7}), call=from_7)


SAMPLE = dataclasses.asdict(box.Sample(age_ms=0, length_ms=10_000, reads=3))


def samples(client, endpoint):
    return client.samples(endpoint, 'binding', 60)


def test_samples_are_taken_without_the_fields_that_are_unknown(ask):
    answer = reply({'samples': [SAMPLE | {'newer': 'text'}]})
    assert ask(answer, call=samples) == [box.Sample(**SAMPLE)]


def test_an_older_agent_has_no_samples(ask):
    assert ask(reply({'error': 'no such call'}, 404), call=samples) is None


@pytest.mark.parametrize(
    'changes',
    [
        [{'length_ms': 0}],
        [{'age_ms': 1 << 60}],
        [{'reads': -1}],
        [{'reads': float('nan')}],
        [{'read_us': 10**400}],
        [{'errors': '<b>'}],
        [{'age_ms': 5}, {'age_ms': 5}],
        [{'age_ms': -n} for n in range(-box.MAX_SAMPLES, 1)],
    ],
)
def test_samples_that_cannot_be_true_are_refused(ask, changes):
    answer = reply({'samples': [SAMPLE | each for each in changes]})
    with pytest.raises(box_client.BoxError, match='malformed'):
        ask(answer, call=samples)
