"""Compare the encrypting relay with direct iSCSI, HAProxy and QEMU."""

import argparse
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
from benchmarks import paths
from benchmarks import report
from benchmarks import results
import harness


def _load(text: str) -> str:
    if not re.fullmatch(r'\d+[km]?:\d+', text):
        raise argparse.ArgumentTypeError(f'{text!r} is not like 4k:32')
    return text


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog='tools/bench',
        description=__doc__,
        epilog='The exit status is 1 if a target is missed.',
        formatter_class=argparse.ArgumentDefaultsHelpFormatter,
    )
    add = parser.add_argument
    add(
        '--paths',
        nargs='+',
        choices=paths.BUILDERS,
        default=paths.DEFAULT,
        help='to compare',
    )
    add(
        '--loads',
        nargs='+',
        type=_load,
        default=measure.LOADS,
        help='each SIZE:DEPTH',
    )
    add('--rounds', type=int, default=results.MIN_ROUNDS, help='runs of each')
    add('--seconds', type=float, default=2.0, help='length of a run')
    add(
        '--tgt',
        choices=paths.TGT_SETTINGS,
        default='default',
        help="tgt's iSCSI parameters, for all paths",
    )
    add(
        '--cpu',
        type=int,
        default=max(os.sched_getaffinity(0)),
        help='the CPU that everything is pinned to',
    )
    add('--unpinned', action='store_true', help='use every CPU instead')
    add('--relay', type=pathlib.Path, help='another storm-relay to measure')
    add(
        '--output',
        type=pathlib.Path,
        default='bench-results',
        help='directory for the JSON and the plots',
    )
    options = parser.parse_args()
    if options.rounds < 1 or options.seconds <= 0:
        parser.error('--rounds and --seconds must be above 0')
    if options.cpu not in os.sched_getaffinity(0):
        parser.error(f'CPU {options.cpu} is not available')
    options.paths = list(dict.fromkeys(options.paths))
    options.loads = list(dict.fromkeys(options.loads))
    return options


def _conditions(options: argparse.Namespace) -> dict[str, object]:
    cpuinfo = pathlib.Path('/proc/cpuinfo').read_text()
    model = re.search(r'^model name\s*: (.*)', cpuinfo, re.MULTILINE)
    return {
        'processor': model[1] if model else platform.machine(),
        'cpus': os.cpu_count(),
        'kernel': platform.release(),
        'pinned': not options.unpinned,
        'tgt': options.tgt,
        'rounds': options.rounds,
        'seconds': options.seconds,
    }


def _measure(options: argparse.Namespace) -> results.Results:
    samples = []
    with paths.build(options.paths, options.tgt) as built:
        for batch in measure.rounds(
            built, options.loads, options.rounds, options.seconds
        ):
            samples += batch
            print(
                f'Round {batch[0].round} of {options.rounds} is done.',
                file=sys.stderr,
            )
    return results.Results(options.paths, options.loads, samples)


def main() -> int:
    options = _parse()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if options.relay:
        os.environ['STORM_RELAY'] = str(options.relay.resolve())
    if not options.unpinned:
        os.sched_setaffinity(0, {options.cpu})  # Children inherit it.
    options.output.mkdir(parents=True, exist_ok=True)

    found = _measure(options)
    conditions, checks = _conditions(options), found.checks()
    document = {
        'version': 1,
        'conditions': conditions,
        'checks': [dataclasses.asdict(check) for check in checks],
        'samples': [dataclasses.asdict(sample) for sample in found.samples],
    }
    (options.output / 'results.json').write_text(
        json.dumps(document, indent=1)
    )
    report.plots(found, options.output)

    noise = statistics.median(sample.noise for sample in found.samples)
    print(', '.join(f'{key}: {value}' for key, value in conditions.items()))
    print(f'Other programs used {noise:.2f} CPUs meanwhile (median).')
    print(report.tables(found), report.verdict(checks), sep='\n\n')
    if options.unpinned or options.rounds < results.MIN_ROUNDS:
        print(
            'This is only a trial: the targets are set for one CPU and at '
            f'least {results.MIN_ROUNDS} rounds.'
        )
    print(f'The samples and plots are in {options.output}.')
    return 0 if all(check.met for check in checks) else 1


if __name__ == '__main__':
    try:
        sys.exit(main())
    except (harness.CommandFailed, OSError) as error:
        sys.exit(f'tools/bench: {error}')
    except KeyboardInterrupt:
        sys.exit(130)
