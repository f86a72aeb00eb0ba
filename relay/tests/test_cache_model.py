"""Seeded schedules of crashes and faults, run by simulation/cache."""

import os
import pathlib

import planted_bugs
import pytest
import simulated
from simulated import thorough

import harness

PROGRAM = 'tests/simulation/simulate-cache'
SCHEDULES = 3000


@pytest.fixture(scope='module')
def release():
    """The optimized build's directory, with the program in it."""
    build = pathlib.Path(os.environ['STORM_RELAY_RELEASE'])
    harness.run('ninja', '-C', build, PROGRAM, timeout=600)
    return build


@pytest.mark.parametrize('count', [24, thorough(600)])
def test_schedules_under_sanitizers(count):
    program = pathlib.Path(os.environ['STORM_RELAY_BUILD'], PROGRAM)
    output = simulated.simulate(program, count)

    simulated.check_passes(output)
    _, times = simulated.count_cases(output)
    assert times['reads checked'] >= 10 * count
    assert times['crashes'] >= count


@pytest.mark.thorough
def test_schedules_reach_every_case(release, capsys):
    output = simulated.simulate(release / PROGRAM, SCHEDULES)

    simulated.check_passes(output)
    reached, times = simulated.count_cases(output)
    simulated.show_cases(reached, times, capsys)
    assert min(reached.values()) >= SCHEDULES / 100


@pytest.mark.thorough
@pytest.mark.parametrize('bug', planted_bugs.CACHE, ids=lambda bug: bug.name)
def test_a_planted_bug_is_caught(release, tmp_path, bug):
    assert simulated.catch(bug, release, PROGRAM, tmp_path, SCHEDULES, 40)
