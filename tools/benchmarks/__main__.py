"""Run the chosen benchmarks, pinned and unpinned, and give the verdict."""

import argparse
from collections.abc import Mapping, Sequence
import dataclasses
import json
import os
import pathlib
import platform
import re
import signal
import statistics
import sys

from benchmarks import measure
from benchmarks import options as command_line
from benchmarks import parts
from benchmarks import report
from benchmarks import results
from benchmarks import targets
import harness
from storm.client import errors


@dataclasses.dataclass(frozen=True)
class Run:
    """One part, pinned or not, as results.json has it."""

    part: str
    pinned: bool
    #: Whether its checks count towards the exit status.
    judged: bool
    rounds: int
    seconds: float
    checks: Sequence[targets.Check]
    samples: Sequence[measure.Sample]
    extras: Mapping[str, Sequence[float]]


def _machine() -> dict[str, object]:
    cpuinfo = pathlib.Path('/proc/cpuinfo').read_text()
    model = re.search(r'^model name\s*: (.*)', cpuinfo, re.MULTILINE)
    return {
        'processor': model[1] if model else platform.machine(),
        'cpus': os.cpu_count(),
        'kernel': platform.release(),
    }


def _measure(part: parts.Part, rounds: int, seconds: float) -> results.Results:
    if part.build is None:
        return results.Results([], [], [], part.extras(rounds, seconds))
    samples = []
    with part.build() as bed:
        for batch in measure.rounds(bed, part.loads, rounds, seconds):
            samples += batch
            print(
                f'Round {batch[0].round} of {rounds} is done.', file=sys.stderr
            )
    extras = part.extras(rounds, seconds)
    return results.Results(list(bed.paths), part.loads, samples, extras)


def _conditions_of_targets(part: parts.Part) -> str:
    cpus = 'one CPU' if part.pinned_rounds else 'every CPU'
    rounds = part.pinned_rounds or part.unpinned_rounds
    return f'the targets are set for {cpus} and at least {rounds} rounds'


def _run(
    name: str, part: parts.Part, pinned: bool, options: argparse.Namespace
) -> Run:
    usual = part.pinned_rounds if pinned else part.unpinned_rounds
    rounds, seconds = options.rounds or usual, options.seconds or part.seconds
    how = 'pinned' if pinned else 'unpinned'
    print(f'\n== {name}, {how}: {rounds} rounds of {seconds:g} s', flush=True)
    found = _measure(part, rounds, seconds)

    # Unpinned runs count only if the part has no others.
    judged = pinned or not (options.pinned and part.pinned_rounds)
    for stem, page in part.plots(found).items():
        suffix = '' if judged else '-unpinned'
        page.savefig(options.output / f'{stem}{suffix}.png', dpi=120)
    if found.samples:
        noise = statistics.median(sample.noise for sample in found.samples)
        print(f'Other programs used {noise:.2f} CPUs meanwhile (median).')
        print(*report.figures(found), sep='\n\n', end='\n\n')
    print(part.comparison(found))
    if checks := list(part.checks(found)):
        print(f'\n{report.verdict(checks)}')
        if rounds < usual or pinned != bool(part.pinned_rounds):
            print(f'This is only a trial: {_conditions_of_targets(part)}.')
    return Run(
        part=name,
        pinned=pinned,
        judged=judged,
        rounds=rounds,
        seconds=seconds,
        checks=checks,
        samples=found.samples,
        extras=dict(found.extras),  # asdict cannot copy a defaultdict.
    )


def main() -> int:
    options = command_line.parse()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if options.relay:
        os.environ['STORM_RELAY'] = str(options.relay.resolve())
    options.output.mkdir(parents=True, exist_ok=True)
    known = {
        'relay': parts.relay(options.paths, options.loads, options.tgt),
        'chain': parts.CHAIN,
        'modes': parts.MODES,
        'monitor': parts.monitor(options.files),
        'replicate': parts.REPLICATE,
        'disperse': parts.DISPERSE,
        'snapshots': parts.SNAPSHOTS,
        'find': parts.FIND,
        'join': parts.JOIN,
        'lifetimes': parts.LIFETIMES,
        'leakage': parts.leakage_of(options.tree),
        'database': parts.DATABASE,
        'dedup': parts.DEDUP,
        'dedup-hints': parts.DEDUP_HINTS,
        'clones': parts.CLONES,
        'dedup-space': parts.DEDUP_SPACE,
        'dedup-memory': parts.DEDUP_MEMORY,
        'misclassified': parts.MISCLASSIFIED,
        'tap-cost': parts.TAP_COST,
    }
    placements = []
    if options.pinned:
        placements.append((True, {options.cpu}))
    if options.unpinned:
        placements.append((False, os.sched_getaffinity(0)))

    conditions = _machine() | {'tgt': options.tgt}
    print(', '.join(f'{key}: {value}' for key, value in conditions.items()))
    runs = []
    for pinned, cpus in placements:
        os.sched_setaffinity(0, cpus)  # Children inherit it.
        for name in options.parts:
            if pinned and not known[name].pinned_rounds:
                print(f'\n== {name} runs only unpinned')
                continue
            runs.append(_run(name, known[name], pinned, options))
            document = {
                'version': 2,
                'conditions': conditions,
                'runs': [dataclasses.asdict(run) for run in runs],
            }
            (options.output / 'results.json').write_text(
                json.dumps(document, indent=1)
            )

    judged = [check for run in runs if run.judged for check in run.checks]
    missed = [check for check in judged if not check.met]
    print(f'\n{len(judged) - len(missed)} of {len(judged)} targets are met.')
    if missed:
        print(report.verdict(missed))
    print(f'The samples and plots are in {options.output}.')
    return 1 if missed else 0


if __name__ == '__main__':
    try:
        sys.exit(main())
    except (harness.CommandFailed, errors.ClientError, OSError) as error:
        sys.exit(f'tools/bench: {error}')
    except KeyboardInterrupt:
        sys.exit(130)
