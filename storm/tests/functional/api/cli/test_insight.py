"""``binding insight``, with a stand-in for the boxes."""

import dataclasses
import random

import pytest

from storm import db
from storm.client import insight
from storm.rpc import box
from storm.tests import insights
from storm.tests.insights import MIB

SHARED = dataclasses.replace(
    insights.CACHE,
    shares=(
        box.ShareUse(share='map', percent=25, hits=9, held_bytes=MIB),
        box.ShareUse(share='base', percent=50, misses=9, held_bytes=99 * MIB),
        box.ShareUse(share='active', percent=25),
    ),
)
IDLE = box.Insight(traffic=box.Traffic(), cache=box.CacheUse(size=MIB))


@pytest.fixture
def answer(api, world, cached):
    return lambda said: api.hints.insights.update({world.middlebox.id: said})


def rows(printed):
    return [
        [cell.strip() for cell in line.split('|')[1:-1]]
        for line in printed.splitlines()
        if line.startswith('|')
    ]


def words(text):
    return ' '.join(text.split())


def test_the_tables(storm, answer):
    answer(dataclasses.replace(insights.REPORT, cache=SHARED))
    printed = storm('binding insight attached')
    assert rows(printed) == [
        ['Class', 'Meaning', 'Read', 'Written', 'Hit Rate', 'In Cache'],
        ['5', 'Metadata', '64 MiB', '12 MiB', '94.7%', '49 MiB'],
        ['4', 'Files under 1 MB', '40 MiB', '1 MiB', '', '1 MiB'],
        ['0', 'Large or unknown', '900 MiB', '80 MiB', '57.1%', '150 MiB'],
        ['Share', 'Due', 'Hit Rate', 'In Cache'],
        ["The store's map", '25%', '100%', '1 MiB'],
        ['Base images', '50%', '0%', '99 MiB'],
        ['Active data', '25%', '', ''],
        ['Lifetime', 'Overwritten', 'Truncated', 'Deleted'],
        ['0.2 to 0.5 s', '3 MiB', '', ''],
        ['30 to 35 s', '', '1 MiB', '76 MiB'],
    ]
    assert 'holds 200 MiB of 256 MiB' in words(printed)
    assert 'It had 75% of the blocks' in words(printed)
    assert '80 MiB of data lived for a median of 30 to 35' in words(printed)
    assert '5 MiB of its 1023 MiB is yet to drain' in words(storm.said)


def test_json_has_all_that_the_api_gives(storm, api, world, cached):
    shown = storm.json('binding insight attached')
    given = api.client().bindings.insight(world.attached.id)
    for part in 'io', 'cache':
        assert shown[part].pop('since') <= given[part].pop('since')
    assert shown == given and '*' not in storm.said


def test_what_is_missing_is_explained(storm, api, world, answer):
    answer(IDLE)
    printed = words(storm('binding insight attached'))
    assert 'has been no I/O' in printed and 'deleted yet' in printed

    answer(box.Insight(cache=insights.CACHE))
    printed = storm('binding insight attached')
    assert rows(printed)[0] == ['Class', 'Meaning', 'Hit Rate', 'In Cache']
    assert 'no classes or lifetimes: no relay' in words(printed)

    answer(None)
    said = storm('binding insight attached', status=1)
    assert "'attached' has no insights" in said and said.count('too old') == 1


def test_a_chain_without_the_services_is_told_what_to_add(storm, world):
    said = storm('binding insight attached', status=1)
    assert 'has no cache' in said and 'add the service insight' in said


def test_what_a_box_says_stays_text(storm, database, world, answer, tmp_path):
    hostile = '$\\oops{$ <b>\x1b[2J'
    with database.write() as tx:
        db.bindings.update(tx, world.attached.id, volume_name=hostile)
    cache = dataclasses.replace(SHARED, disk='full', disk_reason=hostile)
    traffic = dataclasses.replace(
        insights.TRAFFIC, coverage='none', coverage_reason='it holds XFS'
    )
    answer(box.Insight(traffic=traffic, cache=cache))
    file = tmp_path / 'plot.svg'
    printed = storm('binding insight attached-id --plot', str(file))
    assert (printed + storm.said).replace('\n', '').isprintable()
    assert 'class 0: it holds XFS' in words(storm.said)
    # Each text is drawn as a shape, after a comment that has it.
    for text in 'oops', '5: Metadata', '94.7%', 'Base images', 'Deleted: 76':
        assert text in file.read_text()


@pytest.mark.thorough
@pytest.mark.parametrize(
    'said',
    [
        IDLE,
        box.Insight(traffic=insights.TRAFFIC),
        box.Insight(cache=insights.CACHE),
        box.Insight(
            traffic=box.Traffic(
                classes=tuple(box.ClassTraffic(io_class=n) for n in range(33)),
                lifetimes=(
                    box.Lifetime(from_ms=0, to_ms=0),
                    box.Lifetime(from_ms=2**50, to_ms=1, deleted=2**62),
                ),
            ),
            cache=box.CacheUse(size=0, held_bytes=1),
        ),
    ],
    ids=['idle', 'no cache', 'no classes', 'nonsense'],
)
def test_any_report_can_be_drawn(storm, answer, tmp_path, said):
    answer(said)
    storm('binding insight attached --plot', str(tmp_path / 'a.png'))
    assert (tmp_path / 'a.png').read_bytes().startswith(b'\x89PNG')


def test_a_rate_is_not_rounded_to_all_or_nothing():
    chance = random.Random(1)
    for _ in range(1000):
        near = chance.random() ** 9
        for share in near, 1 - near:
            shown = float(insight.percent(share)[:-1])
            assert shown == pytest.approx(100 * share, abs=0.1001)
            assert (shown in (0, 100)) == (share in (0, 1))
