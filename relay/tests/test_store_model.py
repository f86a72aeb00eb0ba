"""The store, crashed at every write and under outages, in simulation/store."""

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

CRASHES = 'tests/simulation/store/crash-store'
OUTAGES = 'tests/simulation/store/simulate-store'
#: Only replicate's schedules have stores that do this.
NOT_SIMULATED = 'stores that hid what a failed flush had lost'


@pytest.fixture(scope='module')
def release():
    """The optimized build's directory, with the programs in it."""
    build = pathlib.Path(os.environ['STORM_RELAY_RELEASE'])
    harness.run('ninja', '-C', build, CRASHES, OUTAGES, timeout=600)
    return build


@pytest.fixture
def sanitized():
    return pathlib.Path(os.environ['STORM_RELAY_BUILD'])


@pytest.mark.parametrize('workloads, schedules', [(2, 60), thorough(40, 1500)])
def test_every_promise_is_kept(release, capsys, workloads, schedules):
    crashes = simulate(release / CRASHES, workloads)
    check_passes(crashes)
    _, times = simulated.count_cases(crashes)
    writes = times['writes to members']
    assert writes >= 100 * workloads
    assert times['writes at which it crashed in both ways'] == writes
    assert times['crashes survived'] == 2 * writes

    outages = simulate(release / OUTAGES, schedules)
    check_passes(outages)
    reached, times = simulated.count_cases(crashes + outages)
    simulated.show_cases(reached, times, capsys)
    assert {case for case in times if not times[case]} == {NOT_SIMULATED}
    assert (
        times['clean checks'] + times['crashes in an erasure']
        >= times['crashes survived']
    )


@pytest.mark.parametrize(
    'program, count',
    [(OUTAGES, 4), thorough(OUTAGES, 200), thorough(CRASHES, 2)],
)
def test_under_sanitizers(sanitized, program, count):
    check_passes(simulate(sanitized / program, count))


def test_a_seed_gives_one_trace_in_any_build(release, sanitized):
    first, other_build, other_seed = (
        harness.run(build / OUTAGES, '--trace', seed).stdout.splitlines()
        for build, seed in [
            (release, FIRST_SEED),
            (sanitized, FIRST_SEED),
            (release, FIRST_SEED + 1),
        ]
    )

    assert len(first) > 1000
    assert first == other_build
    assert first != other_seed


@pytest.mark.parametrize(
    'bug',
    [*planted_bugs.STORE_CLASSIC, *map(thorough, planted_bugs.STORE_SUBTLE)],
    ids=lambda bug: bug.name,
)
def test_a_planted_bug_is_caught(release, tmp_path, capsys, bug):
    seed = simulated.catch(bug, release, OUTAGES, tmp_path, 2000, 10)

    with capsys.disabled():
        print(f'\n{bug.name}: caught by seed {seed}')
