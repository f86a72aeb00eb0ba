"""Trees of snapshots, of any shape."""

import random

import pytest

from storm.client import lineage
from storm.osc import family

FIRST = {'volume_name': 'data'}


def snapshots(parents):
    return [
        {
            'id': f's{number}',
            'name': f's{number}',
            'parent_id': f's{parent}',
            'created_at': f'{number:019}',
            'state': 'ready',
            'clean': True,
            'manual': True,
            'incident_id': None,
            'binding_id': 'first',
            'store_binding_id': 'first',
        }
        for number, parent in enumerate(parents)
    ]


def draw(items):
    nodes = list(lineage.tree(items))
    return family.draw([family.Family(FIRST, nodes)], 'utf-8').splitlines()[1:]


@pytest.mark.parametrize('seed', range(20))
def test_the_parents_can_be_read_from_the_drawing(seed):
    chance = random.Random(seed)
    parents = [chance.randint(-1, number - 1) for number in range(30)]
    items = snapshots(parents)
    chance.shuffle(items)
    read, above = {}, {}
    for line in draw(items):
        if not line:
            above = {}
            continue
        column = line.index('●')
        number = int(line[column:].split()[1][1:])
        read[number] = above.get(column - 2 * ('├' in line), -1)
        above[column] = number
    assert read == dict(enumerate(parents))


def test_the_first_volume_is_the_trunk_and_a_clones_snapshot_says_whose():
    items = snapshots([-1, 0, 0, 1])
    items[2] |= {'binding_id': 'trial', 'volume_name': 'trial'}
    volumes = [
        {
            'id': name,
            'volume_name': name,
            'store_binding_id': store,
            'parent_snapshot_id': parent,
            'created_at': '',
        }
        for name, store, parent in (
            ('data', None, 's1'),
            ('trial', 'first', 's2'),
        )
    ]
    nodes = list(lineage.tree(items, volumes))
    drawn = family.draw([family.Family(FIRST, nodes)], 'utf-8')
    assert [line.partition('  ')[0] for line in drawn.splitlines()[2:]] == [
        '● s0',
        '├─● s2, of trial',
        '│ └─ clone trial',
        '● s1',
        '├─● s3',
        '└─ volume data',
    ]


def test_the_longest_line_of_snapshots_is_narrow():
    lines = draw(snapshots(range(-1, 2046)))
    assert len(lines) == 2048 and max(map(len, lines)) < 40


def test_a_ring_hides_no_snapshot():
    nodes = lineage.tree(snapshots([1, 0, 1, -1]))
    assert sorted(node.item['id'] for node in nodes) == [
        's0',
        's1',
        's2',
        's3',
    ]
