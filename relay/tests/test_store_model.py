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
HAZARDS = 'tests/unit/store_hazards'
#: Even the first two workloads must come to these.
ESSENTIAL = [
    'crashes in a checkpoint',
    'crashes in a collection',
    'crashes in a rebuild or repair',
    'crashes of a store that shares blocks',
    'snapshots interrupted',
    'clones interrupted',
    'deaths of the relay that tore a write',
    'power cuts that tore a write on its way',
    'recoveries that left out torn blocks',
    'recoveries that needed parity',
    'recoveries that began with other members away',
    'second crashes, during recovery',
]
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


@pytest.mark.parametrize('count', [2, thorough(20)])
def test_a_crash_at_any_write_loses_nothing(release, capsys, count):
    output = simulate(release / CRASHES, count)
    check_passes(output)

    reached, times = simulated.count_cases(output)
    simulated.show_cases(+reached, times, capsys)
    writes = times['writes to members']
    assert writes >= 100 * count
    assert times['crashes survived'] == 2 * writes
    # An erased store has nothing to check.
    assert times['clean checks'] + times['stores erased'] >= 2 * writes
    assert [case for case in ESSENTIAL if not times[case]] == []


@pytest.mark.parametrize('count', [10, thorough(500)])
def test_outages_break_no_promise(release, capsys, count):
    output = simulate(release / OUTAGES, count)
    check_passes(output)

    reached, times = simulated.count_cases(output)
    simulated.show_cases(+reached, times, capsys)
    assert times['schedules of outages that ran to their end'] == count
    if count >= 250:
        assert {case for case in times if not times[case]} == {NOT_SIMULATED}


@pytest.mark.parametrize(
    'program, count',
    [(OUTAGES, 2), thorough(OUTAGES, 30), thorough(CRASHES, 2)],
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
    seed = simulated.catch(bug, release, OUTAGES, tmp_path, 500, 2)

    with capsys.disabled():
        print(f'\n{bug.name}: caught by seed {seed}')


@pytest.mark.thorough
@pytest.mark.parametrize(
    'bug', planted_bugs.STORE_RARE, ids=lambda bug: bug.name
)
def test_a_rare_bug_is_caught_by_a_unit_test(sanitized, tmp_path, bug):
    program = simulated.build_with(bug, sanitized, HAZARDS, tmp_path)

    result = harness.run(program, check=False)

    assert result.returncode != 0
    assert 'store_hazards.c' in result.stderr
