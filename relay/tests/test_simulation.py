"""Seeded schedules of faults, run by the program in simulation/."""

import os
import pathlib

import planted_bugs
import pytest
import simulated
from simulated import FIRST_SEED
from simulated import check_passes
from simulated import simulate
from simulated import thorough

import harness

PROGRAM = 'tests/simulation/simulate-replicate'
SCHEDULES = 10_000
#: Every case that the program counts must come up in this share of schedules.
LEAST_REACHED = 0.01


@pytest.fixture(scope='module')
def release():
    """The optimized build's directory, with the program in it."""
    build = pathlib.Path(os.environ['STORM_RELAY_RELEASE'])
    harness.run('ninja', '-C', build, PROGRAM, timeout=600)
    return build


@pytest.fixture
def sanitized():
    return pathlib.Path(os.environ['STORM_RELAY_BUILD'], PROGRAM)


@pytest.mark.parametrize('count', [3000, thorough(SCHEDULES)])
def test_schedules_keep_every_promise(release, capsys, count):
    output = simulate(release / PROGRAM, count)
    check_passes(output)

    reached, times = simulated.count_cases(output)
    simulated.show_cases(reached, times, capsys)
    assert min(reached.values()) >= LEAST_REACHED * count
    assert times['reads checked'] >= 10 * count
    assert reached['recoveries'] == count


@pytest.mark.parametrize('count', [100, thorough(2000)])
def test_schedules_under_sanitizers(sanitized, count):
    check_passes(simulate(sanitized, count))


def test_a_seed_gives_one_trace_in_any_build(release, sanitized):
    first, again, other_build = (
        harness.run(program, '--trace', FIRST_SEED, 10).stdout.splitlines()
        for program in (release / PROGRAM, release / PROGRAM, sanitized)
    )
    other_seeds = harness.run(
        release / PROGRAM, '--trace', FIRST_SEED + 10, 10
    ).stdout.splitlines()

    assert len(first) > 5000
    assert first == again
    assert first == other_build
    assert first != other_seeds


@pytest.mark.parametrize(
    'bug',
    [*planted_bugs.CLASSIC, *map(thorough, planted_bugs.SUBTLE)],
    ids=lambda bug: bug.name,
)
def test_a_planted_bug_is_caught(release, tmp_path, capsys, bug):
    seed = simulated.catch(bug, release, PROGRAM, tmp_path, SCHEDULES, 100)

    with capsys.disabled():
        print(f'\n{bug.name}: caught by seed {seed}')
