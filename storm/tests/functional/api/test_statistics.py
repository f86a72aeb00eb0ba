"""Statistics and gateways, with a stand-in for the conductor."""

import dataclasses
import datetime
import random

import pytest

from storm import client
from storm import db
from storm import model
from storm.api import turnstile
from storm.client import statistics
from storm.model import errors
from storm.model import steering
from storm.rpc import box
from storm.rpc.steering import Gateway

BUSY = box.Sample(
    age_ms=12_000,
    length_ms=10_000,
    reads=125,
    read_bytes=512_000,
    read_us=52_500,
    writes=3,
    written_bytes=1536,
    errors=2,
)
IDLE = box.Sample(age_ms=2000, length_ms=10_000)


@pytest.fixture
def fetch(api, world):
    bindings = api.client('reader').bindings
    return lambda since=None: bindings.statistics(world.attached.id, since)


def test_counts_are_shown_as_rates(api, world, fetch):
    api.hints.samples[world.middlebox.id] = [BUSY, IDLE]
    before = model.now()
    found = fetch()
    busy, idle = found['samples']
    ended = datetime.datetime.fromisoformat(busy.pop('time'))
    assert before <= ended + datetime.timedelta(seconds=12) <= model.now()
    assert (found['interval'], found['reason']) == (10, None)
    assert busy == {
        'seconds': 10,
        'read_iops': 12.5,
        'write_iops': 0.3,
        'read_bytes_per_second': 51_200,
        'write_bytes_per_second': 153.6,
        'read_latency_ms': 0.42,
        # As from a relay that outlived an upgrade.
        'write_latency_ms': None,
        'errors': 2,
    }
    assert (idle['read_iops'], idle['read_latency_ms']) == (0, None)


def test_samples_combine_as_their_counts_would(api, world, fetch):
    slow = box.Sample(age_ms=0, length_ms=30_000, reads=75, read_us=147_500)
    api.hints.samples[world.middlebox.id] = [BUSY, slow]
    both = statistics.combine(fetch()['samples'])
    assert (both['seconds'], both['read_iops'], both['errors']) == (40, 5, 2)
    assert (both['read_latency_ms'], both['write_latency_ms']) == (1, None)


@pytest.mark.parametrize('seed', range(3))
def test_a_follower_gets_each_sample_once_though_calls_are_slow(
    api, world, fetch, monkeypatch, seed
):
    chance, start, elapsed = random.Random(seed), model.now(), 0
    monkeypatch.setattr(
        model, 'now', lambda: start + datetime.timedelta(seconds=elapsed)
    )

    def get_samples(middlebox_id, binding_id, seconds):
        nonlocal elapsed
        elapsed += chance.uniform(0, 25)
        ages = {n: elapsed - 10 * n for n in range(int(elapsed / 10) + 1)}
        elapsed += chance.uniform(0, 4)
        return [
            box.Sample(age_ms=int(age * 1000), length_ms=10_000, errors=n)
            for n, age in ages.items()
            if age < seconds
        ]

    api.hints.get_samples = get_samples
    seen = fetch()['samples']
    for _ in range(15):
        elapsed += chance.choice([0, 3, 100])
        seen += fetch(seen[-1]['time'])['samples']
    assert len(seen) > 15
    assert [each['errors'] for each in seen] == list(range(len(seen)))


@pytest.mark.parametrize(
    ('since', 'count'), [('0001-01-01T00:00Z', 2), ('9999-01-01T00:00Z', 0)]
)
def test_any_time_will_do(api, world, fetch, since, count):
    api.hints.samples[world.middlebox.id] = [BUSY, IDLE]
    assert len(fetch(since)['samples']) == count
    with pytest.raises(client.errors.ClientError, match='must look like'):
        fetch(since.removesuffix('Z'))


def test_the_first_box_of_the_line_is_asked(api, database, world, fetch):
    first, spare = (
        dataclasses.replace(world.middlebox, id=model.new_id(), standby=each)
        for each in (False, True)
    )
    with database.write() as tx:
        db.middleboxes.update(tx, world.middlebox.id, position=1)
        db.middleboxes.add(tx, spare)
        db.middleboxes.add(tx, first)
    api.hints.samples[first.id] = [BUSY]
    assert len(fetch()['samples']) == 1


def test_each_lack_of_statistics_has_its_reason(api, database, world, fetch):
    def reason():
        found = fetch()
        assert found['samples'] == []
        return found['reason']

    with pytest.raises(client.errors.ClientError, match='does not answer'):
        fetch()
    api.hints.samples[world.middlebox.id] = None
    assert 'too old' in reason()
    with database.write() as tx:
        db.middleboxes.delete(tx, world.middlebox.id)
    assert 'no middle-box' in reason()
    with database.write() as tx:
        db.chains.update(tx, world.chain.id, mode=model.Mode.FORWARD)
    assert 'forward' in reason()


def test_one_projects_stalled_boxes_leave_room_for_others():
    gate = turnstile.Turnstile('things', per_project=1, in_all=2)

    def admits(project_id):
        try:
            with gate.admit(project_id):
                return True
        except errors.Unavailable:
            return False

    with gate.admit('a'):
        assert (admits('a'), admits('b')) == (False, True)
        with gate.admit('b'):
            assert not admits('c')
    assert admits('a')


def test_gateways_come_with_their_chains_and_errors(api, world):
    reports = tuple(
        steering.Report(chain_id=chain_id, generation=None, error=error)
        for chain_id, error in [(world.chain.id, 'no port'), ('gone', 'busy')]
    )
    api.hints.gateways = [
        Gateway(host='gateway-1', reports=reports),
        Gateway(host='gateway-2', silence='it does not answer'),
    ]
    chain = {'id': world.chain.id, 'name': 'vault', 'project_id': 'ours'}
    assert api.client('admin').gateways.list() == [
        {
            'host': 'gateway-1',
            'alive': True,
            'reason': 'chain gone: busy',
            'chains': [chain | {'error': 'no port'}],
        },
        {
            'host': 'gateway-2',
            'alive': False,
            'reason': 'it does not answer',
            'chains': [],
        },
    ]
