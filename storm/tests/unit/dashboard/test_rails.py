import random

import pytest

from storm.client import lineage
from storm.dashboard.snapshots import rails


def lay_out(snapshots, volumes):
    """Each is a mapping from an id to that of the parent, oldest first."""

    def items(parents, field):
        return [
            {'id': name, field: parent, 'created_at': age}
            for age, (name, parent) in enumerate(parents.items())
        ]

    nodes = list(
        lineage.tree(
            items(snapshots, 'parent_id'), items(volumes, 'parent_snapshot_id')
        )
    )
    ids = [node.item['id'] for node in nodes]
    return dict(zip(ids, rails.of(nodes), strict=True))


def test_a_line_of_snapshots_stays_in_one_lane():
    line = {n: n - 1 or None for n in range(1, 2000)}
    drawn = lay_out(line, {'main': 1999, 'clone': 1})
    assert {drawn[n].lane for n in line} == {0}
    assert drawn['clone'] == rails.Rails(1, 1, 'left', has_children=False)
    assert drawn['main'] == rails.Rails(1, 0, 'left', has_children=False)


def test_no_versions_have_no_rails():
    assert lay_out({}, {}) == {}


@pytest.mark.parametrize('seed', range(20))
def test_each_rail_leads_to_the_parent(seed):
    dice = random.Random(seed)
    snapshots = {n: dice.choice([None, *range(1, n)]) for n in range(1, 25)}
    volumes = {-n: dice.choice([None, *snapshots]) for n in range(1, 8)}
    drawn = lay_out(snapshots, volumes)
    #: Whose line each lane carries down from the row before.
    carried = {}
    for name, row in drawn.items():
        lane = {'above': row.lane, 'left': row.lane - 1}.get(row.parent)
        assert carried.get(lane) == (snapshots | volumes)[name]
        carried = {n: carried[n] for n in range(row.passing)}
        if row.has_children:
            carried[row.lane] = name
    assert not carried
