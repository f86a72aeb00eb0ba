"""The arguments that many commands take."""

import argparse

from storm import model
from storm.client import waiting
from storm.osc.base import Parser

#: For ``add_wait``, where data is moved.
NO_PROGRESS = 'sees no progress for this long'


def add_chain(parser: Parser) -> None:
    parser.add_argument(
        'chain', metavar='<chain>', help='The chain (name or ID)'
    )


def add_volume(parser: Parser) -> None:
    parser.add_argument(
        'volume', metavar='<volume>', help='The volume (name or ID)'
    )


def add_snapshot(
    parser: Parser, volume: str = 'Its volume, if several have that name'
) -> None:
    parser.add_argument(
        'snapshot', metavar='<snapshot>', help='The snapshot (name or ID)'
    )
    parser.add_argument(
        '--volume', metavar='<volume>', help=f'{volume} (name or ID)'
    )


def add_project_domain(parser: Parser) -> None:
    parser.add_argument(
        '--project-domain',
        metavar='<domain>',
        help="The project's domain, if others have that name (name or ID)",
    )


def add_status(parser: Parser) -> None:
    parser.add_argument(
        '--status',
        type=str.upper,
        choices=[status.value for status in model.ProvisioningStatus],
        help='List only those with this provisioning status',
    )


def add_limit(parser: Parser) -> None:
    parser.add_argument(
        '--limit',
        metavar='<count>',
        type=positive,
        help='List only the first so many',
    )


def add_yes(parser: Parser) -> None:
    parser.add_argument(
        '--yes',
        action='store_true',
        help='Do not ask before data is lost. Only a terminal is asked',
    )


def add_wait(parser: Parser, overdue: str = 'takes longer') -> None:
    parser.add_argument(
        '--wait',
        action='store_true',
        help='Wait until it is done; on ERROR, print the reason and fail',
    )
    add_wait_timeout(parser, f'--wait {overdue}')


def add_wait_timeout(parser: Parser, condition: str) -> None:
    parser.add_argument(
        '--wait-timeout',
        metavar='<seconds>',
        type=positive,
        default=waiting.WAIT,
        help=f'Fail if {condition} (default: %(default)d)',
    )


def positive(text: str) -> int:
    if not text.isdecimal() or len(text) > 18 or not int(text):
        raise argparse.ArgumentTypeError(
            f'{text!r} is not a whole number above 0, of at most 18 digits'
        )
    return int(text)
