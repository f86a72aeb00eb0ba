import datetime
import json
import random

import pytest

from storm import db
from storm import model
from storm.conductor import events

EPOCH = int(model.now().timestamp() * 1e6)


def line(sequence=1, **fields):
    return json.dumps(
        {
            'time': '2026-01-02T03:04:05.678Z',
            'epoch': EPOCH,
            'sequence': sequence,
            'service': 'relay',
            'type': 'login',
            'severity': 'info',
            **fields,
        }
    )


@pytest.fixture
def binding(sim):
    return sim.get(db.bindings, sim.bind(sim.create_chain(), sim.add_disk()))


@pytest.fixture
def record(sim, binding):
    def record(*lines, about=binding.id, box='box', ahead=False):
        with sim.database.write() as tx:
            events.record(
                tx,
                binding.chain_id,
                box,
                [(about, each) for each in lines],
                keep=100,
                expired=model.now() - datetime.timedelta(days=1),
                ahead=ahead,
            )
        return [(e.sequence, e.type, e.details) for e in sim.all(db.events)]

    return record


def test_an_event_is_stored_once_with_its_further_fields(record):
    sent = line(path='/etc/\udcff\n')
    assert record(sent, sent) == [(1, 'login', {'path': '/etc/\udcff\n'})]
    assert len(record(sent)) == 1


def test_lost_events_leave_a_gap_record(record):
    record(line(3))
    assert record(line(4), line(9)) == [
        (1, 'gap', {'missed': 2}),
        (3, 'login', {}),
        (4, 'login', {}),
        (5, 'gap', {'missed': 4}),
        (9, 'login', {}),
    ]


def test_each_box_numbers_its_own_events(record):
    record(line(1), line(2))
    stored = record(line(2, type='logout'), box='other')
    assert stored[2:] == [(1, 'gap', {'missed': 1}), (2, 'logout', {})]


def test_events_that_have_expired_are_no_gap(record):
    assert record(line(7, epoch=1)) == [(7, 'login', {})]


def test_a_box_cannot_speak_for_another_chain(sim, record):
    other = sim.bind(sim.create_chain('other'), sim.add_disk())
    assert record(line(), about=other) == []


def test_nonsense_is_dropped_and_holds_up_nothing(record):
    nonsense = [
        '',
        'null',
        '[]',
        '{}',
        '[' * 16000,
        line(0),
        line(True),
        line(1 << 63),
        line(epoch='1'),
        line(time='yesterday'),
        line(time='2026-01-02T03:04:05'),
        line(time='0001-01-01T00:00:00+23:00'),
        line(time=5),
        line(type='\x1b[2J'),
        line(service='x' * 256),
        line(severity='mild'),
        line(severity=[]),
        line(size=float('nan')),
        line(deep=json.loads('[' * 20 + ']' * 20)),
    ]
    assert record(*nonsense, line(2)) == [
        (1, 'gap', {'missed': 1}),
        (2, 'login', {}),
    ]


def test_an_alert_that_overtakes_leaves_no_gap(record):
    record(line(1))
    record(line(4, type='alert'), ahead=True)
    record(line(2), line(3), line(4, type='alert'))
    assert [number for number, *_ in record(line(5))] == [1, 4, 2, 3, 5]


def test_an_alert_that_alone_survives_is_not_counted_as_lost(record):
    record(line(1, type='alert'), line(3, type='alert'), ahead=True)
    assert record(line(6)) == [
        (1, 'alert', {}),
        (3, 'alert', {}),
        (2, 'gap', {'missed': 3}),
        (6, 'login', {}),
    ]


@pytest.mark.parametrize('seed', range(8))
def test_every_event_is_stored_once_or_counted_as_missed(record, seed):
    rng = random.Random(seed)
    waiting, arrived = list(range(1, 60)), {60}
    while waiting:
        size = rng.randint(1, 8)
        batch = [number for number in waiting[:size] if rng.random() < 0.7]
        del waiting[:size]
        ahead = sorted(rng.sample(waiting, min(len(waiting), 2)))
        arrived.update(batch, ahead)
        # A batch comes again if its acknowledgement is lost.
        for _ in range(rng.randint(1, 2)):
            record(*map(line, ahead), ahead=True)
            record(*map(line, batch))
    stored = record(line(60))
    kept = [number for number, kind, _ in stored if kind != 'gap']
    assert sorted(kept) == sorted(arrived)
    assert len(kept) + sum(d.get('missed', 0) for *_, d in stored) == 60
