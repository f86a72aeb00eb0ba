import datetime
import random
import re

import pytest

from storm.dashboard import charts

NOW = datetime.datetime(2030, 1, 1, tzinfo=datetime.UTC)
MEASURES = 'iops', 'bytes_per_second', 'latency_ms'


def sample(age, read, write=0):
    time = NOW - datetime.timedelta(seconds=age)
    return {
        'time': time.isoformat(),
        'seconds': 10,
        **{f'read_{each}': read for each in MEASURES},
        **{f'write_{each}': write for each in MEASURES},
    }


def test_a_line_breaks_where_nothing_was_measured():
    samples = [sample(150, 10), sample(140, 20), sample(0, 40)]
    line = charts.Charts(samples, NOW).iops().read
    assert line.shape == (
        'M46.67 75.00L50.00 75.00L53.33 50.00M96.67 0.00L100.00 0.00'
    )
    assert (line.latest, line.peak) == ('40', '40')


def test_an_idle_volume_has_no_latest_latency():
    samples = [sample(10, 2.5, None), sample(0, None, None)]
    chart = charts.Charts(samples, NOW).latency()
    assert (chart.read.latest, chart.read.peak) == (None, '2.5')
    assert chart.write == charts.Line('', None, None)


@pytest.mark.parametrize(
    ('rate', 'unit', 'peak'),
    [(0, 'B/s', '0'), (1536, 'KiB/s', '1.5'), (300 << 20, 'MiB/s', '300')],
)
def test_throughput_has_a_unit_to_suit_it(rate, unit, peak):
    chart = charts.Charts([sample(0, rate)], NOW).throughput()
    assert (chart.unit, chart.read.peak) == (unit, peak)


@pytest.mark.parametrize('seed', range(20))
def test_every_point_is_inside_the_graph(seed):
    dice = random.Random(seed)
    scale = 10 ** dice.uniform(-3, 15)
    ages = dice.sample(range(-60, 5000, 10), dice.randint(1, 60))
    samples = [
        sample(age, dice.random() * scale, dice.choice([0, None, scale]))
        for age in sorted(ages, reverse=True)
    ]
    drawn = charts.Charts(samples, NOW)
    for chart in drawn.iops(), drawn.throughput(), drawn.latency():
        shapes = chart.read.shape + chart.write.shape
        for number in re.findall('[^ML ]+', shapes):
            assert 0 <= float(number) <= 100
