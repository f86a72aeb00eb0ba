"""Seeded schedules of faults, run by the program in simulation/."""

import collections
import concurrent.futures
import json
import os
import pathlib
import re
import shlex

import planted_bugs
import pytest

import harness

PROGRAM = 'tests/simulation/simulate-replicate'
FIRST_SEED = 1 + 1_000_000 * int(os.environ.get('STORM_SEED', 0))
SCHEDULES = 10_000
#: Every case that the program counts must come up in this share of schedules.
LEAST_REACHED = 0.01
#: A planted bug is looked for in so many schedules at a time.
BATCH = 100


def thorough(value):
    return pytest.param(value, marks=pytest.mark.thorough)


@pytest.fixture(scope='module')
def release():
    """The optimized build's directory, with the program in it."""
    build = pathlib.Path(os.environ['STORM_RELAY_RELEASE'])
    harness.run('ninja', '-C', build, PROGRAM, timeout=600)
    return build


@pytest.fixture
def sanitized():
    return pathlib.Path(os.environ['STORM_RELAY_BUILD'], PROGRAM)


def simulate(program, count, *options, first=FIRST_SEED):
    """Share out the seeds among the processors, and return all the output."""
    share = -(-count // len(os.sched_getaffinity(0)))

    def run(start):
        result = harness.run(
            *(program, *options, first + start),
            min(share, count - start),
            check=False,
            timeout=1100,
        )
        return result.stderr + result.stdout

    with concurrent.futures.ThreadPoolExecutor() as pool:
        output = ''.join(pool.map(run, range(0, count, share)))
    ran = re.findall(r'^(\d+) schedules, \d+ failed$', output, re.M)
    assert sum(map(int, ran)) == count, output[-6000:]
    return output


def broken_promises(output):
    """The promise that each failed schedule broke, by seed."""
    return dict(re.findall(r'^seed (\d+): (\w+): ', output, re.M))


def check_passes(output):
    # The first failure is told, traced, and told again.
    trace = re.search(r'^(seed \d+: .*\n)(?s:.*?)^\1', output, re.M)
    assert not broken_promises(output), (trace[0] if trace else output)[
        -20000:
    ]


@pytest.mark.parametrize('count', [3000, thorough(SCHEDULES)])
def test_schedules_keep_every_promise(release, capsys, count):
    output = simulate(release / PROGRAM, count)
    check_passes(output)

    reached, times = collections.Counter(), collections.Counter()
    for row in re.finditer(r'^ +(\d+) +(\d+)  (.*)', output, re.M):
        reached[row[3]] += int(row[1])
        times[row[3]] += int(row[2])
    with capsys.disabled():
        print(f'\nIn how many of {count} schedules, and how often in all:')
        for case in reached:
            print(f'{reached[case]:7} {times[case]:8} {case}')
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


def build_with(bug, release, directory):
    """Link the program with a patched copy of one source file."""
    commands = json.loads((release / 'compile_commands.json').read_text())
    (entry,) = (each for each in commands if each['file'].endswith(bug.file))
    source = release / entry['file']
    text = source.read_text()
    assert text.count(bug.right) == 1, 'plant the bug anew; its place changed'
    copy, program = directory / source.name, directory / 'simulate'
    copy.write_text(text.replace(bug.right, bug.wrong))

    compile_ = shlex.split(entry['command'])
    flags = compile_[: compile_.index('-MD')]
    patched = copy.with_suffix('.o')
    harness.run(
        *(*flags, '-w', '-iquote', source.parent, '-c', copy, '-o', patched),
        cwd=release,
    )
    steps = harness.run('ninja', '-C', release, '-t', 'commands', PROGRAM)
    linker, *inputs = shlex.split(steps.stdout.splitlines()[-1])
    inputs[inputs.index('-o') + 1] = program
    # The first definition counts.
    harness.run(linker, patched, *inputs, cwd=release)
    return program


@pytest.mark.parametrize(
    'bug',
    [*planted_bugs.CLASSIC, *map(thorough, planted_bugs.SUBTLE)],
    ids=lambda bug: bug.name,
)
def test_a_planted_bug_is_caught(release, tmp_path, capsys, bug):
    program = build_with(bug, release, tmp_path)

    for first in range(FIRST_SEED, FIRST_SEED + SCHEDULES, BATCH):
        broken = broken_promises(
            simulate(program, BATCH, '--brief', first=first)
        )
        seeds = [seed for seed in broken if broken[seed] == bug.promise]
        if seeds:
            break
        assert len(broken) < BATCH / 2, 'it breaks something else'
    else:
        pytest.fail(f'{SCHEDULES} schedules did not catch it')

    with capsys.disabled():
        print(f'\n{bug.name}: caught by seed {seeds[0]}')
    harness.run(release / PROGRAM, seeds[0])  # It passes without the bug.
