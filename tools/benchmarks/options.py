"""The command line of tools/bench."""

import argparse
import os
import pathlib
import re

from benchmarks import paths
from benchmarks import targets

_PARTS = ['relay', 'chain', 'modes', 'monitor', 'replicate', 'database']
_PARTS += ['find', 'join', 'lifetimes']
_PARTS += ['disperse', 'snapshots', 'leakage']
_PARTS += ['dedup', 'dedup-space', 'dedup-memory', 'dedup-hints', 'clones']
_PARTS += ['misclassified', 'tap-cost']


def _load(text: str) -> str:
    if not re.fullmatch(r'\d+[km]?:\d+', text):
        raise argparse.ArgumentTypeError(f'{text!r} is not like 4k:32')
    return text


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog='tools/bench',
        description='Measure the relay, a whole chain, the three modes, the '
        'monitor, replication and the stores, each beside its baselines.',
        epilog='The exit status is 1 if a target is missed.',
    )
    add = parser.add_argument
    add('--parts', nargs='+', choices=_PARTS, help='to run (all)')
    add('--rounds', type=int, help="runs of each load (each part's own)")
    add('--seconds', type=float, help="length of a run (each part's own)")
    add(
        '--cpu',
        type=int,
        default=max(os.sched_getaffinity(0)),
        help='the CPU that everything is pinned to (%(default)s)',
    )
    add('--pinned', action='store_true', help='run only on that CPU')
    add('--unpinned', action='store_true', help='run only on every CPU')
    add(
        '--files',
        type=int,
        default=targets.FILES,
        help='how many the monitor is to index (%(default)s)',
    )
    add(
        '--tree',
        type=pathlib.Path,
        default='/usr/share',
        help='the files whose leakage is measured (%(default)s)',
    )
    add(
        '--output',
        type=pathlib.Path,
        default='bench-results',
        help='directory for the JSON and the plots (%(default)s)',
    )

    add = parser.add_argument_group(
        'options of the part "relay"', 'With any of these, it runs alone.'
    ).add_argument
    add(
        '--paths',
        nargs='+',
        choices=paths.BUILDERS,
        help=f'to compare ({" ".join(paths.DEFAULT)})',
    )
    add(
        '--loads',
        nargs='+',
        type=_load,
        help=f'each SIZE:DEPTH ({" ".join(targets.RELAY_LOADS)})',
    )
    add(
        '--tgt',
        choices=paths.TGT_SETTINGS,
        help="tgt's iSCSI parameters, for all paths (default)",
    )
    add('--relay', type=pathlib.Path, help='another storm-relay to measure')
    return parser


def parse() -> argparse.Namespace:
    parser = _parser()
    options = parser.parse_args()
    if any(
        n is not None and n <= 0 for n in (options.rounds, options.seconds)
    ):
        parser.error('--rounds and --seconds must be above 0')
    if not 0 < options.files <= 10 * targets.FILES:
        parser.error(f'--files must be from 1 to {10 * targets.FILES}')
    if options.cpu not in os.sched_getaffinity(0):
        parser.error(f'CPU {options.cpu} is not available')
    if options.paths or options.loads or options.tgt or options.relay:
        if set(options.parts or ()) - {'relay'}:
            parser.error(
                '--paths, --loads, --tgt and --relay are for --parts relay'
            )
        options.parts = ['relay']
    if not (options.pinned or options.unpinned):
        options.pinned = options.unpinned = True
    options.parts = list(dict.fromkeys(options.parts or _PARTS))
    options.paths = list(dict.fromkeys(options.paths or paths.DEFAULT))
    options.loads = list(dict.fromkeys(options.loads or targets.RELAY_LOADS))
    options.tgt = options.tgt or 'default'
    return options
