import itertools
import random

import pytest

from storm.agent.middlebox import meter
from storm.rpc import box


class Rig:
    def __init__(self):
        self.now = 1000.0
        self.meter = meter.Meter(lambda: self.now)

    def note(self, after, pid=1, **counters):
        self.now += after
        self.meter.note({'pid': pid, 'counters': counters})

    def seen(self, field, seconds=box.HISTORY_SECONDS):
        return [getattr(each, field) for each in self.meter.samples(seconds)]


@pytest.fixture
def rig():
    return Rig()


def test_a_sample_is_the_growth_since_the_one_before(rig):
    # An adopted relay has counted for a long time.
    rig.note(0, reads=500, read_us=7)
    rig.note(9, reads=510, read_us=8)
    assert rig.seen('reads') == []
    rig.note(1.5, reads=520, read_us=47, errors=2)
    rig.now += 3
    assert rig.meter.samples(60) == [
        box.Sample(
            age_ms=3000, length_ms=10_500, reads=20, read_us=40, errors=2
        )
    ]
    assert rig.meter.samples(2) == []


@pytest.mark.parametrize(('pid', 'first'), [(2, 900), (1, 5)])
def test_no_sample_spans_two_relays(rig, pid, first):
    rig.note(0, writes=100)
    rig.note(10, writes=200)
    rig.note(15, pid, writes=first)
    rig.note(10, pid, writes=first + 7)
    assert rig.seen('writes') == [100, 7]
    assert rig.seen('age_ms') == [25_000, 0]


def test_an_hour_is_kept_and_no_more(rig):
    for number in range(3 * box.MAX_SAMPLES):
        rig.note(box.SAMPLE_SECONDS, reads=number)
    assert rig.seen('reads', 10**9) == [1] * box.MAX_SAMPLES
    assert len(rig.meter._rows) < 26 << 10
    rig.now += box.HISTORY_SECONDS
    assert rig.seen('reads', 10**9) == []


@pytest.mark.parametrize('seed', range(5))
def test_samples_never_overlap_or_count_what_was_not_done(rig, seed):
    chance = random.Random(seed)
    pid, count, history = 1, 0, {}
    for _ in range(1000):
        if chance.random() < 0.02:
            pid, count = pid + 1, 0
        count += chance.randrange(1 << 40)
        rig.note(chance.choice([0.25, 1, 1, 5]), pid, read_bytes=count)
        history[rig.now] = pid, count
    samples = rig.meter.samples(box.HISTORY_SECONDS)
    assert len(samples) > 50
    for sample in samples:
        end = rig.now - sample.age_ms / 1000
        (old, start), (new, stop) = (
            history[end - sample.length_ms / 1000],
            history[end],
        )
        assert (old, sample.read_bytes) == (new, stop - start)
        assert sample.length_ms >= box.SAMPLE_SECONDS * 1000
    for earlier, later in itertools.pairwise(samples):
        assert later.age_ms + later.length_ms <= earlier.age_ms
