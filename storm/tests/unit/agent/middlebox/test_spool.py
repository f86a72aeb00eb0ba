import json
import random

import pytest

from storm.agent.middlebox import spool
from storm.rpc import box


@pytest.fixture
def log(tmp_path, monkeypatch):
    monkeypatch.setattr(spool, 'SEGMENT_BYTES', 100)
    made = spool.EventLog(tmp_path)
    yield made
    made.close()


def append(log, text):
    with log.path.open('a') as file:
        file.write(text)


def test_half_a_line_waits_for_the_rest(log):
    append(log, 'one\ntw')
    assert log.read(1000) == ['one\n']
    append(log, 'o\n')
    assert log.read(1000) == ['two\n']


@pytest.mark.parametrize('seed', range(5))
def test_a_reader_that_keeps_up_misses_nothing_over_rotations(log, seed):
    dice, read, rotations = random.Random(seed), [], 0
    relay = log.path.open('a', buffering=1)
    for number in range(500):
        relay.write(f'{number}\n')
        rotations += log.rotate()
        # A relay reopens its file some time after the signal.
        if dice.random() < 0.3:
            relay.close()
            relay = log.path.open('a', buffering=1)
        if dice.random() < 0.5:
            read += log.read(1000)
    relay.close()
    read += log.read(10000)
    assert rotations > 5
    assert list(map(int, read)) == list(range(500))


def test_without_a_reader_the_oldest_events_go(log, tmp_path):
    for number in range(1000):
        append(log, f'{number}\n')
        log.rotate()
    assert sum(path.stat().st_size for path in tmp_path.iterdir()) <= 210
    numbers = list(map(int, log.read(100000)))
    assert len(numbers) >= 25
    assert numbers == list(range(numbers[0], 1000))


def test_a_batch_is_repeated_until_it_is_acknowledged(log):
    events, logs = spool.Spool(), {'a': log}
    append(log, 'one\n')
    first = events.next_batch(logs, None)
    assert first.events == (('a', 'one\n'),)
    append(log, 'two\n')
    assert events.next_batch(logs, 'another') == first
    second = events.next_batch(logs, first.name)
    assert second.events == (('a', 'two\n'),)
    assert events.next_batch(logs, second.name) == spool.Batch()


def test_a_noisy_volume_does_not_crowd_out_a_quiet_one(log, tmp_path):
    (tmp_path / 'quiet').mkdir()
    quiet = spool.EventLog(tmp_path / 'quiet')
    append(log, '\n' * 100000)
    append(quiet, 'word\n')
    logs = {'noisy': log, 'quiet': quiet}
    lines = spool.Spool().next_batch(logs, None).events
    quiet.close()
    assert ('quiet', 'word\n') in lines
    assert len(lines) < 2000


def event(kind, number, path='/a'):
    fields = {'sequence': number, 'type': kind, 'path': path}
    return json.dumps(fields, separators=(',', ':')) + '\n'


def test_an_alert_overtakes_a_backlog_and_comes_again_in_turn(log):
    lines = [event('write', number) for number in range(5000)]
    lines += [event('write', 5000, '/"type":"alert"'), event('alert', 5001)]
    append(log, ''.join(lines))
    events, logs = spool.Spool(), {'a': log}
    batch = events.next_batch(logs, None)
    assert batch.ahead == (('a', lines[-1]),)
    seen = [line for _, line in batch.events]
    assert len(seen) < len(lines)
    while (batch := events.next_batch(logs, batch.name)).name:
        assert not batch.ahead
        seen += [line for _, line in batch.events]
    assert seen == lines


def test_no_flood_pushes_an_alert_out_even_past_a_restart(log, tmp_path):
    append(log, event('alert', 0))
    for number in range(1, 1000):
        append(log, event('write', number))
        log.rotate()
    successor = spool.EventLog(tmp_path)
    batch = spool.Spool().next_batch({'a': successor}, None)
    successor.close()
    assert batch.ahead == (('a', event('alert', 0)),)
    assert len(batch.events) < 10


def test_the_longest_events_of_many_volumes_fit_in_a_reply(tmp_path):
    line = event('alert', 1, '\1' * (box.MAX_EVENT_BYTES // 7))
    logs = {}
    for name in map(str, range(128)):
        (tmp_path / name).mkdir()
        logs[name] = spool.EventLog(tmp_path / name)
        append(logs[name], line)
    events, batch, heard = spool.Spool(), spool.Batch(), []
    while (batch := events.next_batch(logs, batch.name)).name:
        assert len(json.dumps(vars(batch))) < box.MAX_BODY_BYTES // 4
        heard += batch.events
    for each in logs.values():
        each.close()
    assert sorted(heard) == sorted((name, line) for name in logs)
