"""Finding events, following them, and how long they are kept."""

from concurrent import futures
import dataclasses
import datetime
import itertools
import random
import threading
from unittest import mock

import pytest

from storm import db
from storm import model
from storm.client import errors
from storm.client import events as client_events

on_each_database = pytest.mark.parametrize(
    'database_url', ['sqlite', 'mariadb'], indirect=True
)


@pytest.fixture
def paths(api):
    def paths(**filters):
        found = api.client().events.list(service='monitor', **filters)
        return [event['details'].get('path') for event in found]

    return paths


@pytest.fixture
def follow(api, monkeypatch):
    """Give a function that starts to follow. Its ``said`` has the warnings."""
    monkeypatch.setattr(client_events, 'FOLLOW_INTERVAL', 0.005)
    monkeypatch.setattr(client_events, 'RETRY_INTERVAL', 0.005)

    def start(**options):
        events = api.client().events.follow(
            service='monitor', warn=start.said.append, **options
        )
        return (event['details']['path'] for event in events)

    start.said = []
    return start


@on_each_database
def test_a_path_covers_what_is_beneath_it_and_is_no_pattern(report, paths):
    odd = ['/e%', '/e_c', '/e*', "/'; --", '/e\\', '/ETC', '/etc ', '/é\n']
    inside = ['/etc', '/etc/a', '/etc/\U0001f512/b']
    report(*inside, '/etc.d/a', '/etc0', '/etcetera', *odd, {'path': 5})
    assert paths(path='/etc') == paths(path='/etc/') == inside
    assert len(paths(path='/')) == 14
    for name in odd:
        assert paths(path=name) == [name]


@on_each_database
def test_a_file_is_found_by_its_old_name_and_by_its_bytes(report, paths):
    report(
        {'type': 'rename', 'path': '/tmp/x', 'old_path': '/etc/shadow'},
        {'path': '/d/caf?', 'path_hex': b'/d/caf\xe9'.hex()},
    )
    assert paths(path='/etc') == paths(path='/tmp') == ['/tmp/x']
    assert (
        paths(path_hex=b'/d/caf\xe9'.hex()) == paths(path='/d') == ['/d/caf?']
    )
    assert paths(path='/d/caf?') == []


@on_each_database
def test_the_other_filters(report, paths, conf):
    conf.set_override('max_limit', 1, 'api')
    day = [
        datetime.datetime(2030, 1, n, tzinfo=datetime.UTC) for n in (1, 2, 3)
    ]
    alert = {'type': 'alert', 'rule': 'ganiw', 'severity': 'warning'}
    report(
        {'path': '/a', 'time': day[0], 'type': 'write'},
        {'path': '/b', 'time': day[1], **alert},
        {'path': '/c', 'time': day[2], 'severity': 'critical'},
    )
    assert paths(types='write,alert') == ['/a', '/b']
    assert paths(min_severity='warning') == ['/b', '/c']
    assert paths(rule='ganiw') == paths(severity='warning') == ['/b']
    assert paths(since='2030-01-02T01:00+01:00') == ['/b', '/c']
    assert paths(until='2030-01-02T00:00Z') == ['/a']
    assert paths(rule='ganiw', path='/a') == []


def test_a_bad_filter_is_refused_by_name(api, world):
    for query, cause in [
        ('path=etc', 'path: must be an absolute path'),
        ('path=/a&path=/b', 'path: must be'),
        ('path_hex=2f0', 'path_hex: must be'),
        ('types=a,,b', 'types: must be'),
        ('min_severity=mild', 'min_severity: must be one of'),
        ('since=yesterday', 'a time must look like'),
        ('until=2030-01-01T00:00', 'a time must look like'),
        ('since=0001-01-01T00:00%2B23:00', 'a time must look like'),
        ('shelf=reads', 'shelf'),
    ]:
        answer = api.ask('reader', 'GET', f'/v1/events?{query}')
        assert answer.status_code == 400, query
        assert cause in answer.json()['errors'][0]['detail']


def test_version_1_2_has_nothing_new(api, world):
    def ask(path):
        return api.ask('reader', 'GET', path, at='1.2')

    assert sorted(ask('/v1/events').json()) == ['events', 'links']
    assert ask('/v1/events?path=/etc').status_code == 400
    assert ask('/v1/webhooks').status_code == 404


@on_each_database
def test_a_flood_pushes_out_only_its_own_kind(api, report, paths):
    kinds = [
        {'type': 'alert', 'severity': 'critical'},
        {'type': 'alert', 'severity': 'warning'},
        {'type': 'gap', 'severity': 'warning'},
        {'type': 'write'},
        {'type': 'read'},
    ]
    for index, kind in enumerate(kinds):
        report(*({**kind, 'path': f'/{index}/{n}'} for n in range(9)), keep=2)
    assert paths() == [f'/{index}/{n}' for index in range(5) for n in (7, 8)]
    assert len(api.client().events.list(service='relay')) == 2


def test_following_starts_with_the_last_few(report, follow, conf):
    conf.set_override('max_limit', 2, 'api')
    report('/1', '/2', '/3', '/4')
    seen = follow(last=3)
    assert [next(seen)] == ['/2']
    report('/5', '/6', '/7')
    assert [*itertools.islice(seen, 5)] == ['/3', '/4', '/5', '/6', '/7']
    assert follow.said == []


@on_each_database
def test_a_follower_sees_each_event_of_rival_writers_once(
    database, world, report, follow, conf, monkeypatch
):
    conf.set_override('max_limit', 7, 'api')
    report('/first')
    seen = follow()
    assert next(seen) == '/first'
    rng, now = random.Random(1), model.now
    # The conductors' clocks disagree.
    monkeypatch.setattr(
        model, 'now', lambda: now() - datetime.timedelta(rng.random())
    )

    def write(chain):
        for number in range(40):
            event = dataclasses.replace(
                world.event,
                id=model.new_id(),
                chain_id=chain.id,
                binding_id=chain.id,
                sequence=number,
                service='monitor',
                details={'path': f'/{chain.name}/{number:02}'},
            )
            with database.write() as tx:
                db.events.record(tx, [event])

    def write_all():
        with futures.ThreadPoolExecutor() as pool:
            pool.map(write, [world.chain, world.spare])
        report('/last')

    writer = threading.Thread(target=write_all)
    writer.start()
    got = list(iter(seen.__next__, '/last'))
    writer.join()
    assert sorted(got, key=lambda path: path[:6]) == [
        f'/{name}/{n:02}' for name in ('spare', 'vault') for n in range(40)
    ]


def test_a_follower_is_told_when_retention_overtakes_it(report, follow):
    report('/1', '/2', '/3', keep=2)
    seen = follow()
    report('/4', keep=2)
    assert [*itertools.islice(seen, 2)] == ['/3', '/4']
    report('/5', '/6', keep=2)
    assert [*itertools.islice(seen, 2)] == ['/5', '/6']
    assert follow.said == []
    report('/7', '/8', '/9', keep=2)
    assert [*itertools.islice(seen, 2)] == ['/8', '/9']
    assert len(follow.said) == 1


def test_a_follower_waits_for_the_api(report, follow):
    report('/1')
    seen = follow()
    assert next(seen) == '/1'
    report('/2')
    away = errors.Unreachable('cannot reach StorM')
    real = client_events.Events._request
    faults = [away, away]

    def request(*args, **options):
        if faults:
            raise faults.pop()
        return real(*args, **options)

    with mock.patch.object(client_events.Events, '_request', request):
        assert next(seen) == '/2'
    assert follow.said == ['cannot reach StorM; still trying']


@pytest.mark.parametrize('database_url', ['sqlite', 'mariadb'], indirect=True)
def test_a_search_finds_text_and_takes_it_literally(api, report):
    events = {
        'report': {'path': '/home/Annual Report.TXT'},
        'odd': {'path': '/100%_\\<b>\N{LOCK}'},
        'café': {'path': '/café'},
        'bytes': {'path': '/\ufffdlatin', 'path_hex': b'/\xe9Latin'.hex()},
        'broken': {'path': '/half', 'message': '\ud800'},
        'renamed': {'type': 'rename', 'path': '/b', 'old_path': '/before'},
        'alert': {'type': 'alert', 'rule': 'Ganiw'},
        'gap': {'type': 'gap', 'message': 'The journal is "déjà" full'},
    }
    report(*({**details, 'key': key} for key, details in events.items()))
    for text, expected in {
        'annual report.txt': ['report'],
        '%': ['odd'],
        '_\\<B>': ['odd'],
        '\N{LOCK}': ['odd'],
        '\N{KEY}': [],
        'CAFé': ['café'],
        'cafe': [],
        'latin': ['bytes'],
        'half': ['broken'],
        'before': ['renamed'],
        'RENAME': ['renamed'],
        'ganiw': ['alert'],
        'is "déjà"': ['gap'],
        'path': [],
        'null': [],
        'monitor': list(events),
    }.items():
        found = api.client().events.list(search=text)
        assert [each['details']['key'] for each in found] == expected, text
