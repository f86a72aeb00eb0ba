"""Running the programs in simulation/, as they are and with planted bugs."""

import collections
import concurrent.futures
import json
import os
import re
import shlex

import pytest

import harness

FIRST_SEED = 1 + 1_000_000 * int(os.environ.get('STORM_SEED', 0))


def thorough(*values):
    return pytest.param(*values, marks=pytest.mark.thorough)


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


def count_cases(output):
    """In how many schedules each case came up, and how often in all."""
    reached, times = collections.Counter(), collections.Counter()
    for row in re.finditer(r'^ +(\d+) +(\d+)  (.*)', output, re.M):
        reached[row[3]] += int(row[1])
        times[row[3]] += int(row[2])
    return reached, times


def show_cases(reached, times, capsys):
    with capsys.disabled():
        print('\nIn how many schedules, and how often in all:')
        for case in reached:
            print(f'{reached[case]:7} {times[case]:8} {case}')


def build_with(bug, release, target, directory):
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
    steps = harness.run('ninja', '-C', release, '-t', 'commands', target)
    linker, *inputs = shlex.split(steps.stdout.splitlines()[-1])
    inputs[inputs.index('-o') + 1] = program
    # The first definition counts.
    harness.run(linker, patched, *inputs, cwd=release)
    return program


def catch(bug, release, target, directory, schedules, batch):
    """Return a seed that fails with the bug, and passes without it."""
    program = build_with(bug, release, target, directory)
    failures = 0

    for done in range(0, schedules, batch):
        output = simulate(program, batch, '--brief', first=FIRST_SEED + done)
        broken = broken_promises(output)
        for seed, promise in broken.items():
            if promise == bug.promise:
                harness.run(release / target, seed)
                return seed
        failures += len(broken)
        assert failures < max(50, (done + batch) / 2), (
            f'it breaks something else: {broken}'
        )
    return pytest.fail(f'{schedules} schedules did not catch it')
