import random

import pytest

from storm.agent.middlebox import spool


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
    assert first[1] == (('a', 'one\n'),)
    append(log, 'two\n')
    assert events.next_batch(logs, 'another') == first
    batch, lines = events.next_batch(logs, first[0])
    assert lines == (('a', 'two\n'),)
    assert events.next_batch(logs, batch) == (None, ())


def test_a_noisy_volume_does_not_crowd_out_a_quiet_one(log, tmp_path):
    (tmp_path / 'quiet').mkdir()
    quiet = spool.EventLog(tmp_path / 'quiet')
    append(log, '\n' * 100000)
    append(quiet, 'word\n')
    _, lines = spool.Spool().next_batch({'noisy': log, 'quiet': quiet}, None)
    quiet.close()
    assert ('quiet', 'word\n') in lines
    assert len(lines) < 2000
