"""Times as they are typed on a command line."""

import argparse
import datetime
import re

from storm import model

_AGE = re.compile(r'([0-9]{1,9})([smhd])')
_SECONDS = {'s': 1, 'm': 60, 'h': 3600, 'd': 86400}

HELP = 'a time such as 2030-01-31T12:00, by default in UTC, or an age: 90s, 2h'


def add_range(parser: argparse.ArgumentParser) -> None:
    for option, side in ('--since', 'from'), ('--until', 'before'):
        parser.add_argument(
            option,
            metavar='<time>',
            type=parse,
            help=f'Only events {side} then: {HELP}',
        )


def parse(text: str) -> str:
    """Turn a time or an age into what the API takes."""
    try:
        if age := _AGE.fullmatch(text):
            seconds = int(age[1]) * _SECONDS[age[2]]
            time = model.now() - datetime.timedelta(seconds=seconds)
        else:
            time = datetime.datetime.fromisoformat(text)
    except (ValueError, OverflowError):
        raise argparse.ArgumentTypeError(f'{text!r} is not {HELP}') from None
    return time.replace(tzinfo=time.tzinfo or datetime.UTC).isoformat()
