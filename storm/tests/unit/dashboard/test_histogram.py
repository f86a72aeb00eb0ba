import itertools
import random

import pytest

from storm.client import insight
from storm.dashboard.insight import histogram


def span(start, end, **causes):
    nothing = dict.fromkeys(insight.CAUSES, 0)
    return {'from_seconds': start, 'to_seconds': end, **nothing, **causes}


def test_causes_are_stacked_at_their_age():
    drawn = histogram.of([span(30, 60, truncated=1 << 20, deleted=3 << 20)])
    below, above = drawn.bars
    assert (below.cause, below.y, below.height) == (
        'truncated',
        '75.00',
        '25.00',
    )
    assert (above.cause, above.y, above.height) == ('deleted', '0.00', '75.00')
    assert (above.x, '30 s') in drawn.ages and above.ages == '30 s to 1 min'
    assert (drawn.unit, drawn.values[-1]) == ('MB', ('0', '4'))


@pytest.mark.parametrize('seed', range(20))
def test_bars_stay_apart_and_on_the_chart(seed):
    chance = random.Random(seed)
    edges = sorted(10 ** chance.uniform(-1, seed / 2) for _ in range(12))
    spans = [
        span(
            *ages, **{chance.choice(insight.CAUSES): 7 ** chance.randrange(22)}
        )
        for ages in itertools.pairwise([0, *edges])
    ]
    right = 0
    for bar in histogram.of(spans).bars:
        assert float(bar.x) >= right - 0.01
        right = float(bar.x) + float(bar.width)
        assert right <= 100 and float(bar.y) >= 0
        assert float(bar.y) + float(bar.height) == pytest.approx(100, abs=0.02)
