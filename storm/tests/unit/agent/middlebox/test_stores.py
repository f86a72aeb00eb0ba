import dataclasses
import json
import random

import pytest

from storm import model
from storm.agent.middlebox import control
from storm.agent.middlebox import dispersal
from storm.agent.middlebox import exports
from storm.agent.middlebox import launch
from storm.agent.middlebox import leakage
from storm.agent.middlebox import stores
from storm.rpc import box

replace = dataclasses.replace

MIB = 1 << 20
URL = 'iscsi://user@192.0.2.1:{}/iqn.2026-01.test:disk/1'
MEMBERS = box.Dispersal(
    name='a',
    further=tuple(
        box.Member(name=name, url=URL.format(port), secret='hush')
        for port, name in enumerate('bc', 2)
    ),
)
VOLUME = box.Volume(
    binding_id=model.new_id(),
    task=box.Task.SERVE,
    listen='127.0.0.1:3260',
    url=URL.format(1),
    initiator_name='iqn.2026-01.test:box',
    serial='disk',
    services=('dedup', 'encrypt', 'disperse,parity=1'),
    dispersal=MEMBERS,
)
CLONE = replace(
    VOLUME,
    binding_id=model.new_id(),
    url='iscsi://user@127.0.0.1:1/iqn.2026-01.test:clone/0',
    backend_secret='hush',
    services=(),
    dispersal=None,
    clone=box.Clone(store=VOLUME.binding_id, snapshot='s', size=MIB),
)


def option(volume, key, share=1 << 30):
    """Give an option's value for each of the stores."""
    prepared = stores.prepare(volume, volume.services, share)
    parsed = map(model.Service.parse, prepared)
    return [dict(s.options).get(key) for s in parsed if s.name != 'encrypt']


@pytest.fixture
def answers(monkeypatch):
    """Stand in for a relay, with a function of a command's argument."""

    def install(answer):
        class Call:
            def __init__(self, directory, command, **request):
                self.reply = lambda: answer(request['argument'])

        monkeypatch.setattr(control, 'Call', Call)

    return install


def test_orders_survive_the_wire_and_show_no_secret():
    order = box.Rollback(snapshot='s', generation=2)
    for each in VOLUME, replace(CLONE, task=box.Task.ROLLBACK, rollback=order):
        sent = json.loads(json.dumps(each.to_dict()))
        assert box.Volume.from_dict(sent) == each
        assert 'hush' not in repr(each)
    plain = replace(VOLUME, dispersal=None).to_dict()
    assert not plain.keys() & {'dispersal', 'clone', 'rollback'}


@pytest.mark.parametrize(
    'make',
    [
        lambda: box.Clone(store='../other'),
        lambda: box.Clone(store=VOLUME.binding_id, snapshot='two words'),
        lambda: box.Rollback(snapshot='s 1', generation=1),
        lambda: replace(MEMBERS, retired=('a,salvage=yes',)),
        lambda: replace(MEMBERS, retired=('a',) * 33),
        lambda: replace(CLONE, dispersal=MEMBERS),
        lambda: replace(CLONE, task=box.Task.ROLLBACK),
    ],
)
def test_bad_orders_are_refused(make):
    with pytest.raises(ValueError):
        make()


def test_errands_take_no_new_relay():
    verifying = replace(VOLUME, dispersal=replace(MEMBERS, verify='v'))
    assert launch.digest(verifying) == launch.digest(VOLUME)
    larger = replace(CLONE, clone=replace(CLONE.clone, size=2 * MIB))
    assert launch.digest(larger) == launch.digest(CLONE)


def test_a_size_that_is_not_given_follows():
    assert option(VOLUME, 'size') == ['backend', 'room']
    assert option(replace(VOLUME, services=('disperse',)), 'size') == [
        'backend'
    ]
    given = replace(VOLUME, services=('dedup,size=1T', 'disperse,size=9G'))
    assert option(given, 'size') == ['1T', '9G']


def test_dedup_is_given_no_room_that_will_be_taken_away():
    surplus = replace(MEMBERS, width=2)
    assert option(replace(VOLUME, dispersal=surplus), 'size')[1] is None
    settled = replace(surplus, retired=('a',))
    assert option(replace(VOLUME, dispersal=settled), 'size')[1] == 'room'


@pytest.mark.parametrize(
    'asked, share, index, rest',
    [
        ('', 1024, None, 128),
        (',index-memory=256M', 1024, '256M', 128),
        (',index-memory=64G', 1024, f'{512 * MIB}', 128),
        ('', 64, None, 32),
        ('', 8, f'{4 * MIB}', 16),
    ],
)
def test_a_store_keeps_to_its_share_of_memory(asked, share, index, rest):
    volume = replace(VOLUME, services=(f'dedup{asked}',), dispersal=None)
    assert option(volume, 'index-memory', share * MIB) == [index]
    assert option(volume, 'memory', share * MIB) == [f'{rest * MIB}']


def said(used, health='healthy', below='healthy'):
    space = {'bytes_capacity': 99, 'bytes_used': used, 'bytes_mapped': used}
    space |= {'revision': 1, 'version_count': 1, 'generation': 0, 'full': 0}
    top = space | {'health': health, 'reason': 'top'}
    lower = space | {'health': below, 'reason': 'lower', 'bytes_capacity': 90}
    return {'services': [top, {}, lower], 'exports': []}


def test_a_busy_store_is_reported_ever_less_often(monkeypatch):
    gauge, reports = stores.Gauge(VOLUME), []
    for second in range(3600):
        monkeypatch.setattr(stores.time, 'monotonic', lambda s=second: s + 1e4)
        reports.append(gauge.report(said(min(second, 3000))))
    assert len(set(reports[:10])) >= 3 and len(set(reports)) < 60
    assert reports[3060].bytes_used == 3000
    assert gauge.report(said(5)).bytes_used == 5
    assert gauge.report(said(6, 'degraded')).health == 'degraded'


def test_two_stores_are_as_good_as_the_worse():
    report = stores.Gauge(VOLUME).report
    assert report(said(0, 'stalled', 'degraded')).reason == 'top'
    both = report(said(0, 'stalled', 'stalled'))
    assert (both.reason, both.bytes_capacity) == ('lower', 90)


def test_members_on_a_later_page_are_listed(tmp_path, answers):
    def page(name, following):
        member = {'name': name, 'state': 'in-sync', 'reason': '', 'size': 1}
        member |= {'retiring': 0, 'connected': 1, 'damaged_blocks': 0}
        return {'members': [member], 'next_member': following}

    answers({'1': page('b', 2), '2': page('c', 0)}.get)
    first = page('a', 1) | {'health': 'healthy', 'reason': '', 'parity': 1}
    first |= {'block_size': 4096, 'bytes_to_move': 0}
    attendant = dispersal.Attendant(tmp_path, MEMBERS)
    listed = attendant.report({'services': [first]}).members
    assert [each.name for each in listed] == ['a', 'b', 'c']


def test_a_store_exports_only_so_many_clones_and_only_on_loopback(tmp_path):
    shared = exports.Exports(tmp_path, lambda binding_id: None)
    for changes in (
        {'url': URL.format(1)},
        {'url': CLONE.url.replace('user@', '')},
        {'url': CLONE.url.replace(':1/', ':70000/')},
        {'backend_secret': None},
    ):
        with pytest.raises(ValueError, match='needs a URL'):
            shared.hold(replace(CLONE, **changes), CLONE.clone)
    for _ in range(box.MAX_CLONES):
        last = replace(CLONE, binding_id=model.new_id())
        shared.hold(last, CLONE.clone)
    with pytest.raises(ValueError, match='at most'):
        shared.hold(CLONE, CLONE.clone)
    shared.hold(last, CLONE.clone)
    shared.release(last.binding_id)
    shared.hold(CLONE, CLONE.clone)


@pytest.mark.parametrize('seed', range(20))
def test_everyone_gets_a_measurement_of_their_own_version(
    tmp_path, answers, seed
):
    """It must also have ended after they first asked, whoever else asks."""
    draw, clock, runs = random.Random(seed), 0, {}

    def relay(argument):
        assert all(end <= clock for a, end in runs.items() if a != argument)
        end = runs.setdefault(argument, clock + draw.randrange(1, 9))
        fields = 'members', 'parity', 'block_size', 'files', 'bytes'
        return dict.fromkeys([*fields, 'encrypted', 'files_left_out'], 0) | {
            'state': 'done' if end <= clock else 'running',
            'time': end,
            'basis': 'blocks',
            'transforms': argument.split()[1],
            'coverage': 'none',
            'coverage_reason': '',
            'leakage': [],
            'spread': [],
        }

    answers(relay)
    surveyor = leakage.Surveyor(tmp_path)
    surveyor.measure('main', 'gives-up')
    waiting, first_asked = [(draw.choice('mx'), f'{n}') for n in range(6)], {}
    for clock in range(draw.randrange(20), 200):
        if not waiting:
            break
        caller = draw.choice(waiting)
        first_asked.setdefault(caller, clock)
        if found := surveyor.measure(*caller):
            assert found.transforms == (caller[0],)
            assert found.time_ms >= first_asked[caller] * 1000
            waiting.remove(caller)
    assert not waiting
