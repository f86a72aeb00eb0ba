"""Weeks of schedules and suspicions, drawn from a seed."""

import dataclasses
import datetime
import random

import pytest

from storm import model
from storm.conductor import retention
from storm.model.incident import clean_before

MINUTE = datetime.timedelta(minutes=1)


def taken(now):
    return model.Snapshot(
        project_id='p',
        chain_id='c',
        binding_id='b',
        volume_id='v',
        state=model.SnapshotState.READY,
        created_at=now,
        ready_at=now,
    )


@pytest.mark.parametrize('seed', range(20))
def test_few_stay_and_one_precedes_each_recent_suspicion(seed):
    chance = random.Random(seed)
    keep, odds = chance.choice([1, 2, 5]), chance.choice([0.02, 0.2, 0.7])
    now = model.now()
    snapshots, suspicions = [taken(now)], []
    for _ in range(300):
        now += chance.choice([2, 60, 600]) * MINUTE
        if chance.random() < odds:
            suspicions.append(now)
            if last := retention.to_guard(snapshots, now, now):
                guarded = dataclasses.replace(last, suspected_at=now)
                snapshots[snapshots.index(last)] = guarded
        else:
            snapshots.append(taken(now))
            for each in retention.surplus(snapshots, keep, now):
                snapshots.remove(each)
            # One is on probation, and two are guarded.
            assert len(snapshots) <= keep + 3
        assert clean_before(snapshots, now - retention.PROBATION)
        suspicions = [s for s in suspicions if now - s <= retention.MEMORY]
        assert all(clean_before(snapshots, each) for each in suspicions)
