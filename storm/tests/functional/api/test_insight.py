"""The report of classes and of the cache, with a stand-in for the boxes."""

import dataclasses
import datetime

import pytest

from storm import client
from storm import db
from storm import model
from storm.rpc import box
from storm.tests import insights

MIB = insights.MIB


@pytest.fixture
def fetch(api, world):
    return lambda: api.client('reader').bindings.insight(world.attached.id)


@pytest.fixture
def line(database, world):
    """Give "vault" boxes with these services, and return their ids."""

    def build(*shares):
        boxes = [
            dataclasses.replace(
                world.middlebox,
                id=model.new_id(),
                position=position,
                services=tuple(map(model.Service.parse, share.split())),
            )
            for position, share in enumerate(shares)
        ]
        with database.write() as tx:
            db.middleboxes.delete_all(tx, chain_id=world.chain.id)
            return [db.middleboxes.add(tx, each).id for each in boxes]

    return build


def test_counts_are_shown_with_their_rates(world, cached, fetch):
    before, found = model.now(), fetch()
    io, cache = found['io'], found['cache']
    began = datetime.datetime.fromisoformat(io['since'])
    assert before <= began + datetime.timedelta(minutes=10) <= model.now()
    assert (found['io_reason'], found['cache_reason']) == (None, None)
    assert io['classes'][1] == {
        'class': 4,
        'read_bytes': 40 * MIB,
        'written_bytes': MIB,
    }
    assert io['lifetimes'][1] == {
        'from_seconds': 30,
        'to_seconds': 35,
        'overwritten': 0,
        'truncated': MIB,
        'deleted': 76 * MIB,
    }
    assert (cache['binding_id'], cache['hit_rate']) == (
        world.attached.id,
        0.75,
    )
    rates = [each['hit_rate'] for each in cache['classes']]
    assert rates == [0.571429, None, 0.947368]
    assert (cache['log']['state'], cache['log']['used_bytes']) == (
        'dirty',
        5 * MIB,
    )


def test_each_part_comes_from_the_box_that_has_it(api, line, fetch):
    _, first, last = line('monitor', 'encrypt', 'cache')
    api.hints.insights[first] = box.Insight(traffic=insights.TRAFFIC)
    api.hints.insights[last] = box.Insight(
        traffic=box.Traffic(source='off'), cache=box.CacheUse(size=MIB)
    )
    found = fetch()
    assert found['io']['journal_bytes'] == 8 * MIB
    assert (found['cache']['size'], found['cache']['log']) == (MIB, None)


@pytest.mark.parametrize(
    ('services', 'said', 'of_io', 'of_cache'),
    [
        ('encrypt', None, 'add the service insight', 'no cache'),
        ('cache,policy=lru', box.Insight(), 'uses classes', 'just now'),
        ('insight,source=off dedup', None, 'source=off', 'no cache'),
        ('dedup', None, 'too old', 'no cache'),
        ('cache', box.Insight(), 'just now', 'just now'),
    ],
)
def test_a_part_that_is_missing_says_why(
    api, line, fetch, services, said, of_io, of_cache
):
    api.hints.insights[line(services)[0]] = said
    found = fetch()
    assert (found['io'], found['cache']) == (None, None)
    assert of_io in found['io_reason']
    assert of_cache in found['cache_reason']


def test_a_silent_box_is_an_outage(api, cached, fetch):
    api.hints.insights.clear()
    with pytest.raises(client.errors.ClientError, match='does not answer'):
        fetch()
